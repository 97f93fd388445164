"""The convolution block that the networks share, and access to weights by name."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

_MOMENTUM = 0.98
_ACTIVATIONS = {"relu": tf.nn.relu, "linear": lambda x: x}


class ConvNorm(keras.layers.Layer):
    """Convolution, batch norm and activation.

    At inference, and in training when `frozen_norm` is set, the norm is folded into the kernel.
    Otherwise TensorFlow's fused norm is used, which trains 1.5 times faster on a CPU than Keras's.
    `centred` pads both sides equally, as PyTorch does, where TensorFlow's strided "SAME" does not.
    A `silent` layer puts out zeros until it is trained.
    """

    def __init__(
        self,
        filters: int,
        kernel_size: int | tuple[int, int] = 3,
        stride: int = 1,
        activation: str = "relu",
        frozen_norm: bool = False,
        centred: bool = False,
        epsilon: float = 1e-3,
        silent: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.filters, self.stride, self.activation = filters, stride, activation
        self.kernel_size = (kernel_size,) * 2 if isinstance(kernel_size, int) else kernel_size
        self.frozen_norm, self.centred, self.epsilon = frozen_norm, centred, epsilon
        self.silent = silent
        self.constants: tuple[np.ndarray, ...] = ()  # Set by `frozen`.

    def build(self, input_shape: tuple[int, ...]) -> None:
        shape = (*self.kernel_size, input_shape[-1], self.filters)
        self.kernel = self.add_weight(shape, "he_normal", name="kernel", autocast=False)

        def vector(name: str, start: str, **options: Any) -> keras.Variable:
            return self.add_weight((self.filters,), start, name=name, autocast=False, **options)

        gain = "zeros" if self.silent else "ones"
        self.gamma = vector("gamma", gain, trainable=self.silent or not self.frozen_norm)
        self.beta = vector("beta", "zeros", trainable=not self.frozen_norm)
        self.mean = vector("mean", "zeros", trainable=False, aggregation="only_first_replica")
        self.variance = vector(
            "variance", "ones", trainable=False, aggregation="only_first_replica"
        )

    def call(self, inputs: tf.Tensor, training: bool = False) -> tf.Tensor:
        if not training or self.frozen_norm:
            return self._apply(
                inputs, *(self.constants or self.folded(keras.ops.convert_to_tensor))
            )
        kernel, gamma, beta, mean, variance = self._values(keras.ops.convert_to_tensor)
        outputs, batch_mean, batch_variance = tf.compat.v1.nn.fused_batch_norm(
            self._convolve(inputs, kernel), gamma, beta, epsilon=self.epsilon
        )
        self.mean.assign(batch_mean + _MOMENTUM * (mean - batch_mean))
        self.variance.assign(batch_variance + _MOMENTUM * (variance - batch_variance))
        return _ACTIVATIONS[self.activation](outputs)

    def folded(self, read: Callable[[keras.Variable], Any]) -> tuple[Any, Any]:
        """The kernel and bias that include the norm, as arrays of the kind that `read` gives."""
        kernel, gamma, beta, mean, variance = self._values(read)
        scale = gamma * (variance + self.epsilon) ** -0.5
        return kernel * scale, beta - mean * scale

    def _values(self, read: Callable[[keras.Variable], Any]) -> tuple[Any, ...]:
        return tuple(map(read, (self.kernel, self.gamma, self.beta, self.mean, self.variance)))

    def _apply(self, inputs: tf.Tensor, kernel: Any, bias: Any) -> tf.Tensor:
        return self._finish(self._convolve(inputs, kernel), bias)

    def _finish(self, sums: tf.Tensor, bias: Any) -> tf.Tensor:
        return _ACTIVATIONS[self.activation](tf.nn.bias_add(sums, tf.cast(bias, sums.dtype)))

    def _convolve(self, inputs: tf.Tensor, kernel: Any) -> tf.Tensor:
        padding, stride = "SAME", self.stride
        if stride > 1 and self.kernel_size == (1, 1):  # Its gradient is then ten times faster.
            inputs, stride = inputs[:, ::stride, ::stride], 1
        elif stride > 1 and self.centred:
            rows, columns = ([side // 2] * 2 for side in self.kernel_size)
            inputs, padding = tf.pad(inputs, [[0, 0], rows, columns, [0, 0]]), "VALID"
        return tf.nn.conv2d(inputs, tf.cast(kernel, inputs.dtype), stride, padding)

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        sides = (side and -(-side // self.stride) for side in input_shape[1:3])
        return (input_shape[0], *sides, self.filters)

    def get_config(self) -> dict[str, Any]:
        names = "filters kernel_size stride activation frozen_norm centred epsilon silent".split()
        return super().get_config() | {name: getattr(self, name) for name in names}


class Stem(ConvNorm):
    """A 3x3 convolution of stride 2, on RGB whose width is a multiple of 4.

    A CPU is slow on three channels. So a `frozen` one takes four pixels as one of 12 channels.
    """

    def __init__(self, filters: int, **options: Any) -> None:
        super().__init__(filters, kernel_size=3, stride=2, **options)

    def get_config(self) -> dict[str, Any]:
        return _without(super().get_config(), "kernel_size", "stride")

    def _apply(self, inputs: tf.Tensor, kernel: Any, bias: Any) -> tf.Tensor:
        if not self.constants:
            return super()._apply(inputs, kernel, bias)
        count, rows, *_ = tf.unstack(tf.shape(inputs))
        both = [np.pad(kernel, [[0, 0], [left, 5 - left], [0, 0], [0, 0]]) for left in (0, 2)]
        kernel = np.concatenate(both, axis=3).reshape(3, 2, 12, 2 * self.filters)
        pairs = tf.nn.conv2d(tf.reshape(inputs, [count, rows, -1, 12]), kernel, (2, 1), "SAME")
        pairs = self._finish(pairs, np.tile(bias, 2))  # Before the reshape, so that it is fused.
        return tf.reshape(pairs, [count, rows // 2, -1, self.filters])


class Pointwise(keras.layers.Conv2D):
    """A 1x1 convolution.

    oneDNN compiles one for each size of picture, which takes longer than running it. So where
    the size varies, this is a matrix product that TensorFlow does not hand to oneDNN.
    """

    def __init__(self, filters: int, **options: Any) -> None:
        super().__init__(filters, kernel_size=1, **options)

    def get_config(self) -> dict[str, Any]:
        return _without(super().get_config(), "kernel_size")

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        if inputs.shape.is_fully_defined():
            return super().call(inputs)
        cells = tf.reshape(inputs, [-1, inputs.shape[-1]])
        sums = tf.raw_ops.BatchMatMulV3(x=cells, y=self.kernel[0, 0], Tout=cells.dtype)
        shape = [*tf.unstack(tf.shape(inputs))[:3], self.filters]
        return tf.reshape(self.activation(tf.nn.bias_add(sums, self.bias)), shape)


class Doubling(keras.layers.Layer):
    """`UpSampling2D` in one op, where Keras's takes dozens."""

    def call(self, inputs: tf.Tensor) -> tf.Tensor:
        return tf.raw_ops.ResizeNearestNeighbor(images=inputs, size=2 * tf.shape(inputs)[1:3])

    def compute_output_shape(self, input_shape: tuple[Any, ...]) -> tuple[Any, ...]:
        return (input_shape[0], *(side and 2 * side for side in input_shape[1:3]), input_shape[3])


def _without(config: dict[str, Any], *fixed: str) -> dict[str, Any]:
    return {name: value for name, value in config.items() if name not in fixed}


@contextmanager
def precision(policy: str) -> Iterator[None]:
    """Layers made in this block compute in `policy`, such as "mixed_float16"."""
    before = keras.config.dtype_policy()
    keras.config.set_dtype_policy(policy)
    try:
        yield
    finally:
        keras.config.set_dtype_policy(before)


def named_weights(network: keras.Model) -> dict[str, keras.Variable]:
    """Every weight as `layer/weight`, such as `stem/kernel`."""
    return {
        f"{layer.name}/{each.name}": each for layer in _leaves(network) for each in layer.weights
    }


def _leaves(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    if isinstance(layer, keras.Model):
        return [leaf for inner in layer.layers for leaf in _leaves(inner)]
    return [layer]


def frozen(network: keras.Model, weights: Mapping[str, np.ndarray]) -> Callable[..., Any]:
    """The network as one traced function, with `weights` as constants inside it.

    An export then has no variables to lose. A kernel that enters a loop from outside is no constant
    to oneDNN, which without AVX-512 then convolves one picture a thousand times more slowly. No
    variable is read: the graph would keep a weak reference to it, and fail once it is collected.
    """

    def read(layer: keras.layers.Layer, weight: keras.Variable) -> np.ndarray:
        return weights[f"{layer.name}/{weight.name}"].astype(np.float32)

    state = []
    for layer in _leaves(network):
        if isinstance(layer, ConvNorm):
            layer.constants = layer.folded(partial(read, layer))
        else:
            state += [(weight, read(layer, weight)) for weight in layer.weights]
    specs = [tf.TensorSpec(tensor.shape, tf.float32) for tensor in network.inputs]

    def run(*inputs: tf.Tensor) -> Any:
        with keras.StatelessScope(state):
            return network(list(inputs) if len(inputs) > 1 else inputs[0], training=False)

    return tf.function(run, input_signature=specs, autograph=False)
