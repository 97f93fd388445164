"""What a cell's numbers mean: its reference box, and the encoding of links to neighbours."""

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.models.fast.network import SCORE, SCORE_PRIOR, STRIDES

REFERENCE_STRIDES = 4.0  # A cell's boxes are relative to a square this many strides wide.


def score_logits(cells: tf.Tensor) -> tf.Tensor:
    return cells[..., SCORE] + SCORE_PRIOR


def reference_boxes(indices: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """The squares of the cells at `indices`, for an input of `size`, `(width, height)`."""
    strides = tf.constant(STRIDES)
    counts = (size[0] // strides) * (size[1] // strides)
    level = tf.searchsorted(tf.cumsum(counts), indices, side="right")
    within = indices - tf.gather(tf.cumsum(counts, exclusive=True), level)
    stride = tf.gather(strides, level)
    columns = size[0] // stride
    position = tf.cast(tf.stack([within % columns, within // columns], axis=1), tf.float32)
    stride = tf.cast(stride, tf.float32)[:, None]
    return box_ops.from_centres((position + 0.5) * stride, REFERENCE_STRIDES * stride)


def encode_neighbours(offsets: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """Pixel offsets to the next and the previous centre, squashed so that far ones stay small."""
    return tf.asinh(offsets / box_ops.sizes(references)[:, :1])


def decode_neighbours(encoded: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    return tf.sinh(encoded) * box_ops.sizes(references)[:, :1]
