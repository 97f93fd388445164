"""Muon (Jordan et al., 2024) for convolution kernels, which Keras's own Muon leaves to Adam."""

import math
from typing import Any

import keras
import tensorflow as tf

_MOMENTUM = 0.9
_QUINTIC, _ITERATIONS = (3.4445, -4.7750, 2.0315), 4
_HIDDEN_WIDTH = 128  # A narrower dense layer is taken for an output.
_ADAM_RMS = 0.2  # Steps of this size let AdamW's rate and decay serve (Liu et al., 2025).


def orthogonalised(matrix: tf.Tensor) -> tf.Tensor:
    """`matrix` with its singular values moved near 1, by Newton-Schulz iteration."""
    a, b, c = _QUINTIC
    gram = tf.matmul(matrix, matrix, transpose_a=True)
    norm = tf.norm(gram) + 1e-16  # At least the square of the largest singular value.
    # A kernel is far taller than wide, so the iteration runs on its small Gram matrix.
    gram, identity = gram / norm, tf.eye(matrix.shape[1])
    factor = identity * tf.math.rsqrt(norm)
    for _ in range(_ITERATIONS):
        step = a * identity + b * gram + c * gram @ gram
        factor, gram = factor @ step, step @ gram @ step
    return matrix @ factor


class Muon(keras.optimizers.AdamW):
    """Orthogonal steps for kernels over 1x1 and wide dense ones, and AdamW's for the rest."""

    def update_step(self, gradient: tf.Tensor, variable: Any, learning_rate: tf.Tensor) -> None:
        shape = variable.shape
        is_kernel = len(shape) == 4 and math.prod(shape[:2]) > 1
        if not is_kernel and not (len(shape) == 2 and shape[0] >= shape[1] >= _HIDDEN_WIDTH):
            super().update_step(gradient, variable, learning_rate)
            return
        momentum = self._momentums[self._get_variable_index(variable)]
        average = gradient + _MOMENTUM * (momentum - gradient)
        self.assign(momentum, average)
        ahead = tf.reshape(gradient + _MOMENTUM * (average - gradient), [-1, variable.shape[-1]])
        size = learning_rate * _ADAM_RMS * math.sqrt(max(ahead.shape))
        self.assign_sub(variable, tf.reshape(orthogonalised(ahead), variable.shape) * size)
