import keras
import numpy as np
import pytest
import tensorflow as tf

from cpn_tf.models.layers import ConvNorm, Pointwise, Stem, frozen, named_weights


@pytest.mark.parametrize("shape", [(1, 3, 5, 4), (2, 1, 7, 4)])
def test_a_pointwise_layer_gives_one_answer_whether_or_not_the_size_is_known(shape):
    rng, layer = np.random.default_rng(0), Pointwise(6, activation="relu", name="mix")
    network = keras.Model(features := keras.Input((None, None, 4)), layer(features))
    inputs, kernel, bias = (rng.normal(size=each) for each in (shape, (1, 1, 4, 6), 6))
    layer.set_weights([kernel, bias])
    any_size = frozen(network, {"mix/kernel": kernel, "mix/bias": bias})
    for call in layer, any_size:
        outputs = call(tf.constant(inputs, tf.float32))
        np.testing.assert_allclose(outputs, (inputs @ kernel[0, 0] + bias).clip(0), atol=1e-5)
    graph = any_size.get_concrete_function().graph
    assert "Conv2D" not in {each.type for each in graph.get_operations()}


def test_a_frozen_stem_is_a_plain_strided_convolution():
    rng, pixels = np.random.default_rng(0), keras.Input((None, None, 3))
    layers = ConvNorm(5, stride=2, name="stem"), Stem(5, name="stem")
    plain, stem = (keras.Model(pixels, layer(pixels)) for layer in layers)
    weights = {name: rng.uniform(0, 1, each.shape) for name, each in named_weights(plain).items()}
    inputs = tf.constant(rng.normal(size=(2, 6, 12, 3)), tf.float32)
    found, wanted = (frozen(each, weights)(inputs).numpy() for each in (stem, plain))
    assert 0 < np.count_nonzero(wanted) < wanted.size
    np.testing.assert_allclose(found, wanted, atol=1e-5)


@pytest.mark.parametrize("kind", [Stem, Pointwise])
def test_a_layer_of_fixed_size_refuses_another_and_can_be_cloned(kind):
    with pytest.raises(TypeError, match="kernel_size"):
        kind(4, kernel_size=5)
    config = kind(4, name="some").get_config()
    assert kind.from_config(config).get_config() == config
