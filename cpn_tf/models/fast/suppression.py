"""One box for each character, at any angle, from the several cells that see it."""

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import take_rows
from cpn_tf.graph_ops.neighbours import pairs_near
from cpn_tf.models.fast import cells as cell_ops

_RIVAL_IOU, _VOTING_IOU = 0.35, 0.6
# Two boxes are also rivals if this much of one lies on the other, unless it is a far smaller share
# of the other, as a full stop under a T is.
_PART, _LEAST_PART = 0.8, 0.22
# A box is also dropped if this much of it lies under boxes that score this much more: it is a
# stroke of one character, or straddles two. Unless they are this many times as long.
_COVERED, _CLEARER, _LONGEST_WHOLE = 0.6, 0.12, 3.0
_THINNEST = 0.2  # No box counts as thinner than this share of its length.
_REACH = 0.6  # A rival's centre is within this many long sides.


def suppress(found: Candidates, voters_over: float) -> Candidates:
    """Greedy non-maximum suppression of the characters' own rectangles.

    Boxes that score over `voters_over` and nearly coincide with a survivor are averaged into it.
    """
    count, traits = tf.size(found.scores), found.extras
    directions = cell_ops.decode_directions(traits.axes, traits.headings)
    centres, sizes = cell_ops.decode_shapes(traits.shapes, found.boxes, directions)
    i, j = pairs_near(centres, _REACH * box_ops.long_sides(found.boxes), centres)
    scores, others = tf.gather(found.scores, i), tf.gather(found.scores, j)
    i, j = take_rows((i, j), tf.where((scores > others) | (scores == others) & (i <= j))[:, 0])

    # The lesser box is measured in the better one's direction.
    direction = tf.gather(directions, i)
    shapes, boxes = take_rows((traits.shapes, found.boxes), j)
    centre, size = cell_ops.decode_shapes(shapes, boxes, direction)
    offset = quad_ops.in_frame(centre - tf.gather(centres, i), direction)
    lesser = box_ops.from_centres(offset, _thickened(size))
    better = box_ops.from_centres(tf.zeros(2), _thickened(tf.gather(sizes, i)))
    ious, shared = box_ops.iou(better, lesser), box_ops.intersection(better, lesser)
    is_part = shared > _PART * tf.minimum(box_ops.areas(better), box_ops.areas(lesser))
    is_rival = ((ious > _RIVAL_IOU) | is_part & (ious > _LEAST_PART)) & (i != j)
    is_kept = _unbeaten(*take_rows((i, j), tf.where(is_rival)[:, 0]), count)
    is_clearer = tf.gather(is_kept, i) & (
        tf.gather(found.scores, i) > tf.gather(found.scores, j) + _CLEARER
    )
    is_clearer &= box_ops.long_sides(better) < _LONGEST_WHOLE * box_ops.long_sides(lesser)
    covered = tf.math.unsorted_segment_sum(
        tf.where(is_clearer, shared / box_ops.areas(lesser), 0.0), j, count
    )
    is_kept &= covered < _COVERED

    votes = (i == j) | (ious > _VOTING_IOU) & (tf.gather(found.scores, j) > voters_over)
    i, j = take_rows((i, j), tf.where(votes & tf.gather(is_kept, i))[:, 0])
    weights = tf.square(tf.gather(found.scores, j))[:, None]
    weights /= tf.gather(tf.math.unsorted_segment_sum(weights, i, count), i)
    # Not by a matrix product, which a GPU's TF32 would round to several pixels.
    boxes, traits = tf.nest.map_structure(
        lambda column: tf.math.unsorted_segment_sum(tf.gather(column, j) * weights, i, count),
        (found.boxes, traits),
    )
    classes = tf.argmax(traits.class_logits, axis=1, output_type=tf.int32)
    return Candidates(boxes, found.scores, classes, traits).where(is_kept)


def _thickened(sizes: tf.Tensor) -> tf.Tensor:
    """Two boxes of one thin stroke may hardly overlap."""
    return tf.maximum(sizes, _THINNEST * tf.reduce_max(sizes, axis=1, keepdims=True))


def _unbeaten(winners: tf.Tensor, losers: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Which boxes lose to no box that is itself kept. Each round settles one more step of that."""

    def judge(kept: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        losses = tf.cast(tf.gather(kept, winners), tf.int32)
        now = tf.math.unsorted_segment_sum(losses, losers, count) == 0
        return now, tf.reduce_any(now != kept)

    start = tf.ones([count], tf.bool), tf.constant(True)
    return tf.while_loop(lambda _, changed: changed, judge, start)[0]
