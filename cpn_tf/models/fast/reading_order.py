"""Numbering words and lines in reading order."""

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.candidates import Candidates

_UPRIGHTNESS = 200.0  # Outweighs the ascenders of a few words, and not the tilt of a paragraph.
_AFTER_ALL = 1e7  # Pixels down. Faint boxes go there, or they would chain all rows into one.


def number(found: Candidates) -> dict[str, tf.Tensor]:
    """`word_ids` and `line_ids`, from the extras that `linking.link` leaves."""
    word_names, line_names, steepness = found.extras
    (word_list, words), (line_list, lines) = tf.unique(word_names), tf.unique(line_names)
    is_vertical = tf.math.unsorted_segment_sum(steepness, lines, tf.size(line_list)) > 0
    line_ranks = _rank_lines(found.boxes, lines, is_vertical, is_faint=line_list < 0)
    along = tf.where(tf.gather(is_vertical, lines), found.boxes[:, 1], found.boxes[:, 0])
    word_ranks = _ranks(
        tf.math.unsorted_segment_min(tf.gather(line_ranks, lines), words, tf.size(word_list)),
        tf.math.unsorted_segment_min(along, words, tf.size(word_list)),
    )
    return {"word_ids": tf.gather(word_ranks, words), "line_ids": tf.gather(line_ranks, lines)}


def _rank_lines(
    boxes: tf.Tensor, lines: tf.Tensor, is_vertical: tf.Tensor, is_faint: tf.Tensor
) -> tf.Tensor:
    """Rows from the top; in a row, from the left, and then vertical lines from the right."""
    count, centres, sizes = tf.size(is_vertical), box_ops.centres(boxes), box_ops.sizes(boxes)
    middles = tf.math.unsorted_segment_mean(centres, lines, count)
    is_row = tf.gather(~is_vertical & ~is_faint, lines)
    widths, heights = tf.unstack(tf.math.unsorted_segment_max(sizes, lines, count), axis=1)
    slope = _slope(centres - tf.gather(middles, lines), tf.gather(heights, lines), is_row)
    thickness = tf.where(is_vertical, widths, heights)
    tops = tf.math.unsorted_segment_min(centres[:, 1], lines, count)
    levels = tf.where(is_vertical, tops, middles[:, 1]) - slope * middles[:, 0]
    levels += tf.where(is_faint, _AFTER_ALL, 0.0)

    downward = tf.argsort(levels)
    levels, thickness = tf.gather(levels, downward), tf.gather(thickness, downward)
    is_new_row = (
        levels - tf.roll(levels, 1, 0) > tf.minimum(thickness, tf.roll(thickness, 1, 0)) / 2
    )
    rows = tf.gather(tf.cumsum(tf.cast(is_new_row, tf.int32)), tf.math.invert_permutation(downward))
    across = tf.where(is_vertical, -middles[:, 0], middles[:, 0])
    return _ranks(2 * rows + tf.cast(is_vertical, tf.int32), across)


def _slope(offsets: tf.Tensor, heights: tf.Tensor, counts: tf.Tensor) -> tf.Tensor:
    """The picture's tilt, by least squares over characters' offsets from their lines' middles."""
    dx, dy = tf.unstack(tf.where(counts[:, None], offsets / heights[:, None], 0.0), axis=1)
    return tf.reduce_sum(dx * dy) / (tf.reduce_sum(dx * dx) + _UPRIGHTNESS)


def _ranks(major: tf.Tensor, minor: tf.Tensor) -> tf.Tensor:
    order = tf.argsort(minor, stable=True)
    order = tf.gather(order, tf.argsort(tf.gather(major, order), stable=True))
    return tf.math.invert_permutation(order)
