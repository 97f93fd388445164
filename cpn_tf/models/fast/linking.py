"""Words and lines from each character's predicted neighbours, numbered in reading order."""

import tensorflow as tf

from cpn_tf import boxes as box_ops
from cpn_tf.inference.candidates import Candidates
from cpn_tf.inference.loops import map_bands

# How far a neighbour may be from where it was predicted, in character sizes. The second bridges
# a missed character in a line.
_MAX_MISS, _MAX_BRIDGE = 0.75, 1.3
_REACH = 3.0  # Neighbours are sought this many character sizes away, at most.
_DOUBLINGS = 12  # Joins runs of up to 4,096 characters.


def link(found: Candidates) -> dict[str, tf.Tensor]:
    """`word_ids` and `line_ids`, from `found.extras`: next and previous offsets, then joins."""
    following, miss = _following(found)
    is_close = miss < _MAX_MISS
    here, there = found.extras[:, 4:], tf.gather(found.extras[:, 4:], following)
    in_word = is_close & (here[:, 0] + there[:, 1] > 0)
    in_line = in_word | (is_close & (here[:, 2] + there[:, 3] > 0))
    in_line |= (miss < _MAX_BRIDGE) & (tf.minimum(here[:, 2], there[:, 3]) > 0)
    own = tf.range(tf.shape(following)[0])
    words, word_boxes = _groups(tf.where(in_word, following, own), found.boxes)
    lines, line_boxes = _groups(tf.where(in_line, following, own), found.boxes)

    line_count = tf.shape(line_boxes)[0]
    steps = tf.abs(found.extras[:, :2]) * tf.cast(in_line, tf.float32)[:, None]
    is_vertical = tf.math.unsorted_segment_sum(steps[:, 1] - steps[:, 0], lines, line_count) > 0
    line_ranks = _rank_lines(line_boxes, is_vertical)
    word_lines = tf.math.unsorted_segment_max(lines, words, tf.shape(word_boxes)[0])
    along = tf.where(tf.gather(is_vertical, word_lines), word_boxes[:, 1], word_boxes[:, 0])
    word_ranks = _ranks(tf.gather(line_ranks, word_lines), along)
    return {"word_ids": tf.gather(word_ranks, words), "line_ids": tf.gather(line_ranks, lines)}


def _following(found: Candidates) -> tuple[tf.Tensor, tf.Tensor]:
    """For each character, the one that best agrees on being its next, and by how much they miss."""
    centres, sides = box_ops.centres(found.boxes), box_ops.long_sides(found.boxes)
    forward, backward = (found.extras[:, i : i + 2] * sides[:, None] for i in (0, 2))

    def best_of(own: tf.Tensor, near: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        def of_own(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, own)[:, None]

        def of_near(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, near)[None]

        # One axis at a time: broadcasting over a last axis of 2 is several times slower.
        steps = [of_near(centres[:, axis]) - of_own(centres[:, axis]) for axis in (0, 1)]
        misses = [
            tf.sqrt(
                sum(
                    tf.square(step - sign * pick(offsets[:, axis]))
                    for axis, step in enumerate(steps)
                )
            )
            for sign, pick, offsets in ((1, of_own, forward), (-1, of_near, backward))
        ]
        cost = (misses[0] + misses[1]) / (2 * tf.maximum(of_own(sides), of_near(sides)))
        is_ahead = sum(step * of_own(forward[:, axis]) for axis, step in enumerate(steps)) > 0
        cost = tf.where(is_ahead, cost, float("inf"))
        best = tf.gather(near, tf.argmin(cost, axis=1))
        return own, best, tf.reduce_min(cost, axis=1)

    reach = box_ops.from_centres(centres, 2 * _REACH * sides[:, None])
    own, best, miss = map_bands(best_of, reach, per_band=256)
    order = tf.math.invert_permutation(own)
    return tf.gather(best, order), tf.gather(miss, order)


def _groups(following: tf.Tensor, boxes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each character's group, and each group's box. A run's last character follows itself."""
    lowest = tf.range(tf.shape(following)[0])  # On the way ahead; it names a run that is a ring.
    for _ in range(_DOUBLINGS):
        lowest = tf.minimum(lowest, tf.gather(lowest, following))
        following = tf.gather(following, following)
    names, groups = tf.unique(tf.gather(lowest, following))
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
