"""Numbering characters, words and lines in reading order.

The page is first turned so that most of its text runs to the right. Columns of Chinese then are
rows, with the rightmost on top, and need no rule of their own.
"""

import math

import numpy as np
import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops import neighbours
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.neighbours import pooled, split_at_gaps
from cpn_tf.models.fast import headings
from cpn_tf.models.fast.linking import Membership

# The page's direction is the mean of the lines within this angle of the most common sector.
_SECTORS, _ALONG = 90, math.radians(10)
_STEADY = 8.0  # A line of fewer steps shows its direction poorly, and each has less of a vote.
_THICKEST = 2.0  # A line that is taller than this many of its characters crosses rows.
_ROW_CORE = 0.5  # Lines share a row if these middle shares of their heights overlap.
# Text is read by columns where a gutter has this many lines, this many heights long, on each
# side. Shorter lines are a table's cells, and are read by rows.
_PROSE_LINES, _PROSE_LENGTH = 3, 9.0
_MAX_GUTTERS = 6


def number(found: Candidates) -> dict[str, tf.Tensor]:
    """`char_ids`, `word_ids` and `line_ids`, from each box's `linking.Membership`."""
    members = found.extras
    names, lines = tf.unique(members.lines)
    corners = quad_ops.in_frame(members.quads, _page_direction(members, lines, tf.size(names)))
    boxes = _places(quad_ops.bounds(corners), lines, tf.size(names))
    # Faint boxes go last, or they would chain all rows into one.
    clear, faint = tf.dynamic_partition(tf.range(tf.size(names)), tf.cast(names < 0, tf.int32), 2)
    order = tf.gather(clear, tf.math.invert_permutation(_rank_lines(tf.gather(boxes, clear))))
    line_ids = tf.gather(tf.math.invert_permutation(tf.concat([order, faint], 0)), lines)
    char_ids = neighbours.ranks(line_ids, -members.remaining)
    word_ids = tf.unique(tf.gather(members.words, tf.math.invert_permutation(char_ids)))[1]
    return {"char_ids": char_ids, "word_ids": tf.gather(word_ids, char_ids), "line_ids": line_ids}


def _page_direction(members: Membership, lines: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """That of most of its text. A slanting watermark, however long, does not pull it."""
    ahead = members.remaining - quad_ops.lengths(members.steps) / 2
    behind = pooled(tf.math.unsorted_segment_max, members.remaining, lines) - ahead
    # So weighted, a line's steps add up to its least-squares course, and long lines count most.
    courses, tops, steps = (
        tf.math.unsorted_segment_sum(each, lines, count)
        for each in (
            members.steps * (ahead * behind)[:, None],
            members.quads[:, 1] - members.quads[:, 0],
            tf.sign(members.remaining),
        )
    )
    courses = tf.where(steps[:, None] > 0, courses, tops / 100)  # For a page of lone ones.
    sectors = headings.sectors(courses, _SECTORS)
    weights = steps * tf.minimum(steps / _STEADY, 1) + 0.001
    votes = tf.math.unsorted_segment_sum(weights, sectors, _SECTORS)
    angles = np.arange(_SECTORS) * math.tau / _SECTORS
    agreement = tf.constant((np.cos(angles[:, None] - angles) - np.cos(_ALONG)).clip(0), tf.float32)
    is_along = tf.gather(agreement[tf.argmax(tf.reduce_sum(agreement * votes, 1))], sectors) > 0
    return quad_ops.unit(tf.reduce_sum(tf.where(is_along[:, None], courses, 0.0), axis=0))


def _places(characters: tf.Tensor, lines: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Each line's box. One that crosses rows would chain them, so it is cut down to one."""
    left, top, right, bottom = tf.unstack(neighbours.hulls(characters, lines, count), axis=1)
    height = tf.math.unsorted_segment_max(box_ops.sizes(characters)[:, 1], lines, count)
    # A column stands where it starts, and an arc where most of it is.
    middle = tf.math.unsorted_segment_mean(box_ops.centres(characters)[:, 1], lines, count)
    middle = tf.where(bottom - top > right - left, top + height / 2, middle)
    return tf.where(
        (bottom - top > _THICKEST * height)[:, None],
        tf.stack([left, middle - height / 2, right, middle + height / 2], axis=1),
        tf.stack([left, top, right, bottom], axis=1),
    )


def _rank_lines(boxes: tf.Tensor) -> tf.Tensor:
    """Within each column of prose: by rows, then from the left, then down any stack in a row."""
    widths, heights = tf.unstack(box_ops.sizes(boxes), axis=1)
    is_prose = widths > _PROSE_LENGTH * heights
    groups, _ = tf.while_loop(
        lambda _, may_split: may_split,
        lambda groups, _: _split_at_gutters(boxes, is_prose, groups),
        (tf.zeros_like(widths, tf.int32), tf.math.count_nonzero(is_prose) >= 2 * _PROSE_LINES),
        maximum_iterations=_MAX_GUTTERS,
    )
    groups = split_at_gaps(_rows(boxes, groups), boxes[:, 0], boxes[:, 2])
    return neighbours.ranks(_rows(boxes, groups), boxes[:, 0])


def _rows(boxes: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    cores = box_ops.from_centres(box_ops.centres(boxes), _ROW_CORE * box_ops.sizes(boxes))
    return split_at_gaps(groups, cores[:, 1], cores[:, 3])


def _split_at_gutters(
    boxes: tf.Tensor, is_prose: tf.Tensor, groups: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """Cuts each group at its likeliest gutter, between the rows that cross that gutter."""
    total, least, most = (
        tf.math.unsorted_segment_sum,
        tf.math.unsorted_segment_min,
        tf.math.unsorted_segment_max,
    )
    lefts, rights, heights = boxes[:, 0], boxes[:, 2], box_ops.sizes(boxes)[:, 1]
    # A gutter ends where many long lines start, with room for more on its left.
    may_start = is_prose & (lefts > pooled(least, lefts, groups) + _PROSE_LENGTH * heights)
    edges = split_at_gaps(2 * groups + tf.cast(may_start, tf.int32), lefts, lefts + heights / 2)
    votes = pooled(total, tf.cast(may_start, tf.int32), edges)
    best = tf.gather(neighbours.best_of_each(groups, -votes, tf.size(groups)), groups)
    gutters = tf.gather(pooled(least, lefts - heights / 2, edges), best)

    rows = _rows(boxes, groups)
    crosses = pooled(most, tf.cast((lefts < gutters) & (rights > gutters), tf.int32), rows)
    kinds = most(2 * groups + crosses, rows, tf.reduce_max(rows) + 1)
    is_new = tf.cast(kinds != tf.concat([kinds[:1], kinds[:-1]], axis=0), tf.int32)
    sections = tf.gather(tf.cumsum(is_new), rows)
    is_right = lefts >= gutters
    left, right = (
        pooled(total, tf.cast(is_prose & side, tf.int32), sections)
        for side in (~is_right, is_right)
    )
    splits = (crosses == 0) & (tf.minimum(left, right) >= _PROSE_LINES)
    sides = tf.cast(splits & is_right, tf.float32)
    return split_at_gaps(sections, sides, sides), tf.reduce_any(splits)
