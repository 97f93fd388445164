"""One pass of the network over one window: its characters, and where its print is small."""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Self

import numpy as np
import tensorflow as tf

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import concat_rows
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast.cells import Maps, Refiner
from cpn_tf.models.fast.network import (
    BOX,
    CLASSES,
    JOINS,
    NEIGHBOURS,
    SHAPE,
    SMALL_PRINT_LEVEL,
    STRIDES,
)
from cpn_tf.models.fast.scales import HIDES_PRINT

_FAINTEST = 0.03  # Lower scores are never returned, or a threshold of 0 would box every cell.
_SMALL_PRINT_LOGIT = -1.2  # A needless look costs a few milliseconds, and a missed one a sign.
_SUSPICION = 3.0  # It falls by this for each unit of log scale under `HIDES_PRINT`.
# There, words blur into what looks like larger letters, so unsure print is taken for this size.
_SURE_LOGIT, _HIDDEN_SIZE = 2.0, 5.0
# A mark of this contrast, with nothing else in the cells this far around it, may be a word too
# small for the network to tell from dirt.
_SPECK_CONTRAST, _SPECK_REACH = 20.0, 7
_PLAIN_CONTRAST = 8.0  # A cell with less has nothing in it: not even a photo's grain.


class Traits(NamedTuple):
    """What the network says of a character, beside its box. None of it depends on the scale."""

    shapes: tf.Tensor  # [N, 5] as in `cells.Refined`
    axes: tf.Tensor  # [N, 2] likewise
    headings: tf.Tensor  # [N, 2] likewise
    class_logits: tf.Tensor  # [N, classes]
    to_next: tf.Tensor  # [N, 2] in the box's long sides
    to_previous: tf.Tensor  # [N, 2] likewise
    word_logits: tf.Tensor  # [N, 2] that the next, and the previous, is in this word
    line_logits: tf.Tensor  # [N, 2] likewise

    def stretched(self, boxes: tf.Tensor, heights: tf.Tensor) -> Self:
        """For `boxes` made `heights` times as high, in a picture that is stretched likewise."""
        stretch = tf.stack([tf.ones_like(heights), heights], axis=1)
        longer = box_ops.long_sides(box_ops.transform(boxes, stretch)) / box_ops.long_sides(boxes)
        directions = cell_ops.decode_directions(self.axes, self.headings)
        axes = cell_ops.doubled(quad_ops.unit(directions * stretch))
        return self._replace(
            axes=axes * quad_ops.lengths(self.axes)[:, None],
            to_next=self.to_next * stretch / longer[:, None],
            to_previous=self.to_previous * stretch / longer[:, None],
        )


class SmallPrint(NamedTuple):
    boxes: tf.Tensor  # [K, 4] of the cells that have some
    sizes: tf.Tensor  # [K] of their text
    shapes: tf.Tensor  # [K] the log of its characters' height over their width


def nothing(class_count: int) -> Candidates:
    """A result of `look` with no rows."""
    widths = {"shapes": SHAPE.stop - SHAPE.start, "class_logits": class_count}
    traits = Traits(*(tf.zeros([0, widths.get(name, 2)]) for name in Traits._fields))
    return Candidates(tf.zeros([0, 4]), tf.zeros([0]), tf.zeros([0], tf.int32), traits)


def look(
    dense: Callable[[tf.Tensor], Sequence[tf.Tensor]],
    refiners: Sequence[Refiner],
    pixels: tf.Tensor,
    threshold: tf.Tensor,
    scale: tf.Tensor | float = 1.0,
) -> tuple[Candidates, SmallPrint]:
    """The boxes of all cells that score over `threshold`, several for each character.

    `pixels` show the picture at `scale`.
    """
    maps, parts = Maps.of(dense(pixels[None])), []
    least = tf.clip_by_value(threshold, _FAINTEST, cell_ops.WORTH_REFINING)
    for level, refiner in enumerate(refiners):
        rough = tf.sigmoid(cell_ops.score_logits(maps.cells[level]))
        places = tf.cast(tf.where(_are_worth_refining(rough, least)), tf.int32)
        parts.append((tf.gather_nd(rough, places), cell_ops.refine(maps, level, refiner, places)))
    rough, (references, cells, *pose) = concat_rows(*parts)
    refined = tf.sigmoid(cell_ops.score_logits(cells))
    scores = tf.where(rough > cell_ops.WORTH_REFINING, refined, rough)
    boxes = box_ops.decode(cells[:, BOX], references)
    neighbours = cell_ops.decode_neighbours(cells[:, NEIGHBOURS], references)
    to_next, to_previous = tf.split(neighbours / box_ops.long_sides(boxes)[:, None], 2, axis=1)
    word_logits, line_logits = tf.split(cells[:, JOINS], 2, axis=1)
    shapes, axes, headings = pose
    traits = Traits(
        shapes, axes, headings, cells[:, CLASSES], to_next, to_previous, word_logits, line_logits
    )
    classes = tf.argmax(traits.class_logits, axis=1, output_type=tf.int32)
    found = Candidates(boxes, scores, classes, traits).where(scores > threshold)

    return found, _small_print(maps, pixels, tf.convert_to_tensor(scale))


def _are_worth_refining(rough: tf.Tensor, least: tf.Tensor) -> tf.Tensor:
    """A faint cell beside a better one would only be suppressed, and a page has a great many."""

    def with_faint_peaks() -> tf.Tensor:
        is_peak = rough == tf.nn.max_pool2d(rough[..., None], 3, 1, "SAME")[..., 0]
        return rough > tf.where(is_peak, least, cell_ops.WORTH_REFINING)

    return tf.cond(least < cell_ops.WORTH_REFINING, with_faint_peaks, lambda: rough > least)


def _small_print(maps: Maps, pixels: tf.Tensor, scale: tf.Tensor) -> SmallPrint:
    stride = STRIDES[SMALL_PRINT_LEVEL]
    hiding = tf.nn.relu(tf.math.log(HIDES_PRINT / scale))
    is_print = maps.small_print[0] > _SMALL_PRINT_LOGIT - _SUSPICION * hiding
    places = tf.where(
        tf.cond(scale < HIDES_PRINT, lambda: is_print | _specks(pixels, stride), lambda: is_print)
    )
    is_sure = (tf.gather_nd(maps.small_print[0], places) > _SURE_LOGIT) | (hiding == 0)
    corners = tf.cast(tf.gather(places, [1, 0], axis=1), tf.float32) * stride
    sizes = cell_ops.decode_print_size(tf.gather_nd(maps.print_size[0], places))
    boxes = tf.concat([corners, corners + stride], axis=1)
    shapes = tf.gather_nd(maps.print_shape[0], places)
    return SmallPrint(boxes, tf.where(is_sure, sizes, _HIDDEN_SIZE), shapes)


def _specks(pixels: tf.Tensor, stride: int) -> tf.Tensor:
    rows, columns = tf.unstack(tf.shape(pixels)[:2] // stride)
    cells = tf.reshape(pixels[..., 1], [rows, stride, columns, stride])
    most, least = (reduce(reduce(cells, 1), 2) for reduce in (tf.reduce_max, tf.reduce_min))
    is_edge = (most == images.OUTSIDE) | (
        least == images.OUTSIDE
    )  # Of the picture, which is no mark.
    contrast = tf.where(is_edge, 0.0, most - least)
    is_busy = tf.cast(contrast > _PLAIN_CONTRAST, tf.float32)[None, ..., None]
    ring = 1 - np.pad(np.ones((_SPECK_REACH - 2,) * 2, np.float32), 1)
    around = tf.nn.conv2d(is_busy, ring[..., None, None], 1, "SAME")
    return (contrast > _SPECK_CONTRAST) & (around[0, ..., 0] < 0.5)
