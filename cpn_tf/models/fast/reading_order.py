"""Numbering words and lines in reading order."""

import tensorflow as tf

from cpn_tf import boxes as box_ops
from cpn_tf.inference.candidates import Candidates


def number(found: Candidates) -> dict[str, tf.Tensor]:
    """`word_ids` and `line_ids`, from the extras that `linking.link` leaves."""
    word_names, line_names, steepness = tf.unstack(found.extras, axis=1)
    words, word_boxes = _groups(word_names, found.boxes)
    lines, line_boxes = _groups(line_names, found.boxes)
    is_vertical = tf.math.unsorted_segment_sum(steepness, lines, tf.shape(line_boxes)[0]) > 0
    line_ranks = _rank_lines(line_boxes, is_vertical)
    word_lines = tf.math.unsorted_segment_max(lines, words, tf.shape(word_boxes)[0])
    along = tf.where(tf.gather(is_vertical, word_lines), word_boxes[:, 1], word_boxes[:, 0])
    word_ranks = _ranks(tf.gather(line_ranks, word_lines), along)
    return {"word_ids": tf.gather(word_ranks, words), "line_ids": tf.gather(line_ranks, lines)}


def _groups(names: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each character's group, counted from 0, and each group's box."""
    names, groups = tf.unique(names)
    starts = tf.math.unsorted_segment_min(boxes[:, :2], groups, tf.size(names))
    ends = tf.math.unsorted_segment_max(boxes[:, 2:], groups, tf.size(names))
    return groups, tf.concat([starts, ends], axis=1)


def _rank_lines(boxes: tf.Tensor, is_vertical: tf.Tensor) -> tf.Tensor:
    """Rows from the top; in a row, from the left, and then vertical lines from the right."""
    thickness = tf.where(is_vertical, *tf.unstack(box_ops.sizes(boxes), axis=1))
    levels = boxes[:, 1] + thickness / 2
    downward = tf.argsort(levels)
    levels, thickness = tf.gather(levels, downward), tf.gather(thickness, downward)
    is_new_row = (
        levels - tf.roll(levels, 1, 0) > tf.minimum(thickness, tf.roll(thickness, 1, 0)) / 2
    )
    rows = tf.gather(tf.cumsum(tf.cast(is_new_row, tf.int32)), tf.math.invert_permutation(downward))
    across = tf.where(is_vertical, -boxes[:, 0], boxes[:, 0])
    return _ranks(2 * rows + tf.cast(is_vertical, tf.int32), across)


def _ranks(major: tf.Tensor, minor: tf.Tensor) -> tf.Tensor:
    order = tf.argsort(minor, stable=True)
    order = tf.gather(order, tf.argsort(tf.gather(major, order), stable=True))
    return tf.math.invert_permutation(order)
