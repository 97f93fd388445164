"""What a cell's numbers mean. Each encoding stands beside its inverse."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.boxes import Array
from cpn_tf.models.fast.network import (
    AXIS,
    CORRECTIONS,
    HEADING,
    PATCH,
    SCORE,
    SCORE_PRIOR,
    SHAPE,
    STRIDES,
)

REFERENCE_STRIDES = 4.0  # A cell's boxes are relative to a square this many strides wide.
WORTH_REFINING = 0.1  # A refiner learns to rescore only the cells that score more.
_PRINT_SIZE = 6.0  # Pixels. What an output of zero stands for.
_RIGHT = np.array([1, 0], np.float32)  # Outputs of zero stand for upright text.
# A character's "next" is its neighbour toward here, however the text is read. Which way is up
# takes a whole line to tell, so links must not depend on it.
ONWARD = np.array([0.924, 0.383], np.float32)

Refiner = Callable[[tf.Tensor], tf.Tensor]


class Maps(NamedTuple):
    """The outputs of the network's `dense` part."""

    features: Sequence[tf.Tensor]  # For each stride, [B, rows, columns, width]
    cells: Sequence[tf.Tensor]  # For each stride, [B, rows, columns, channels]
    small_print: tf.Tensor  # [B, rows, columns] logits
    print_size: tf.Tensor  # [B, rows, columns] see `decode_print_size`
    print_shape: tf.Tensor  # [B, rows, columns] the log of its characters' height over their width

    @classmethod
    def of(cls, outputs: Sequence[tf.Tensor]) -> Self:
        *levels, small_print, measures = outputs
        correction, size, shape = tf.unstack(tf.cast(measures, tf.float32), 3, axis=-1)
        logits = tf.cast(small_print[..., 0], tf.float32) + correction
        return cls(levels[: len(STRIDES)], levels[len(STRIDES) :], logits, size, shape)


class Refined(NamedTuple):
    """All that the network says of N cells."""

    references: tf.Tensor  # [N, 4]
    cells: tf.Tensor  # [N, channels], corrected
    shapes: tf.Tensor  # [N, 5] see `encode_shapes`
    axes: tf.Tensor  # [N, 2] the direction's angle, doubled: the same for text upside down
    headings: tf.Tensor  # [N, 2] the direction; short where the network is unsure


def score_logits(cells: tf.Tensor) -> tf.Tensor:
    return tf.cast(cells[..., SCORE], tf.float32) + SCORE_PRIOR


def refine(maps: Maps, level: int, refiner: Refiner, places: tf.Tensor) -> Refined:
    """Runs a level's refiner on the cells at int32 `places`, `[N, 3]`: picture, row and column."""
    features, stride = maps.features[level], STRIDES[level]
    rows, columns = tf.unstack(tf.shape(features)[1:3])
    count, steps = tf.shape(places)[0], tf.range(PATCH) - PATCH // 2
    padded = tf.pad(places, [[0, _round_count(count) - count], [0, 0]])
    y = tf.clip_by_value(padded[:, 1:2] + steps, 0, rows - 1) + padded[:, :1] * rows
    x = tf.clip_by_value(padded[:, 2:] + steps, 0, columns - 1)
    width = features.shape[-1]
    patches = tf.gather(tf.reshape(features, [-1, width]), y[:, :, None] * columns + x[:, None])
    outputs = tf.cast(refiner(tf.reshape(patches, [-1, PATCH * PATCH * width])), tf.float32)[:count]
    centres = (tf.cast(tf.gather(places, [2, 1], axis=1), tf.float32) + 0.5) * stride
    return Refined(
        box_ops.from_centres(centres, np.float32(REFERENCE_STRIDES * stride)),
        tf.cast(tf.gather_nd(maps.cells[level], places), tf.float32) + outputs[:, CORRECTIONS],
        outputs[:, SHAPE],
        outputs[:, AXIS] + _RIGHT,
        outputs[:, HEADING] + _RIGHT,
    )


def _round_count(count: tf.Tensor) -> tf.Tensor:
    """The next of 16, 24, 32, 48 and so on: oneDNN compiles a kernel for each new shape."""
    doublings = tf.math.log(tf.cast(tf.maximum(count, 16), tf.float32)) / np.log(2)
    step = tf.bitwise.left_shift(1, tf.cast(doublings, tf.int32) - 1)
    return (tf.maximum(count, 16) + step - 1) // step * step


def encode_neighbours(offsets: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    """Pixel offsets to the next and the previous centre, squashed so that far ones stay small."""
    return tf.asinh(offsets / box_ops.sizes(references)[:, :1])


def decode_neighbours(encoded: tf.Tensor, references: tf.Tensor) -> tf.Tensor:
    return tf.sinh(encoded) * box_ops.sizes(references)[:, :1]


def encode_print_size(pixels: np.ndarray) -> np.ndarray:
    return np.log(pixels / _PRINT_SIZE)


def decode_print_size(encoded: tf.Tensor) -> tf.Tensor:
    return _PRINT_SIZE * tf.exp(encoded)


def doubled(directions: Array) -> Array:
    """The unit vector at twice each direction's angle."""
    return quad_ops.from_frame(directions, directions)


def decode_directions(axes: tf.Tensor, headings: tf.Tensor) -> tf.Tensor:
    """Half of each axis's angle, at whichever end is nearer to the heading."""
    angles = tf.atan2(axes[:, 1], axes[:, 0]) / 2
    ends = tf.stack([tf.cos(angles), tf.sin(angles)], axis=1)
    return tf.where(quad_ops.dot(ends, headings)[:, None] < 0, -ends, ends)


def encode_shapes(quads: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """`[N, 5]`: how each quad's rectangle differs from its upright box; zero if it is that box.

    These are its centre's shift, its log size, and its log aspect ratio laid along its doubled
    direction. They do not depend on which side is the top, so doubt about that blunts no box.
    """
    own, upright = np.log(quad_ops.sizes(quads).clip(0.1)), np.log(box_ops.sizes(boxes))
    shift = (quad_ops.centres(quads) - box_ops.centres(boxes)) / box_ops.long_sides(boxes)[:, None]
    aspect = (own[:, :1] - own[:, 1:]) / 2 * doubled(quad_ops.directions_of(quads))
    aspect[:, 0] -= (upright[:, 0] - upright[:, 1]) / 2
    return np.column_stack([shift, (own - upright).mean(axis=1), aspect])


def decode_shapes(
    shapes: tf.Tensor, boxes: tf.Tensor, directions: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The centre and the `(width, height)` of each rectangle, in the given direction."""
    log_width, log_height = tf.unstack(tf.math.log(box_ops.sizes(boxes)), axis=1)
    centres = box_ops.centres(boxes) + shapes[:, :2] * box_ops.long_sides(boxes)[:, None]
    size = shapes[:, 2] + (log_width + log_height) / 2
    aspects = shapes[:, 3:] + ((log_width - log_height) / 2)[:, None] * _RIGHT
    aspect = quad_ops.dot(aspects, doubled(directions))
    return centres, tf.exp(tf.stack([size + aspect, size - aspect], axis=1))
