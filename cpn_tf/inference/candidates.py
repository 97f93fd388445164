"""Scored boxes inside the graph, and their suppression."""

from typing import NamedTuple

import tensorflow as tf

from cpn_tf import boxes as box_ops
from cpn_tf.inference.loops import map_bands

_VOTING_IOU = 0.6


class Candidates(NamedTuple):
    boxes: tf.Tensor  # [N, 4]
    scores: tf.Tensor  # [N]
    classes: tf.Tensor  # [N] int32
    extras: tf.Tensor  # [N, E] whatever else a model keeps about each box

    @classmethod
    def of(cls, boxes: tf.Tensor, scores: tf.Tensor, classes: tf.Tensor) -> "Candidates":
        return cls(boxes, scores, classes, tf.zeros_like(boxes[:, :1]))

    @classmethod
    def concat(cls, *parts: "Candidates") -> "Candidates":
        return cls(*(tf.concat(columns, axis=0) for columns in zip(*parts, strict=True)))

    def take(self, indices: tf.Tensor) -> "Candidates":
        return Candidates(*(tf.gather(column, indices) for column in self))

    def where(self, keep: tf.Tensor) -> "Candidates":
        return self.take(tf.where(keep)[:, 0])

    def transformed(self, scale: tf.Tensor, shift: tf.Tensor = 0.0) -> "Candidates":
        return self._replace(boxes=box_ops.transform(self.boxes, scale, shift))

    def shape_invariants(self) -> "Candidates":
        return Candidates(*(tf.TensorShape([None, *column.shape[1:]]) for column in self))


def suppress(found: Candidates, iou: float, voters_over: float | None = None) -> Candidates:
    """Non-maximum suppression, in time that grows about as the number of boxes does.

    With `voters_over`, boxes that score over it and nearly coincide with a survivor are averaged
    into its box and extras.
    """

    def survivors(own: tf.Tensor, near: tf.Tensor) -> Candidates:
        rivals = found.take(near)
        kept = tf.image.non_max_suppression(rivals.boxes, rivals.scores, tf.size(near), iou)
        is_own = tf.reduce_any(tf.gather(near, kept)[:, None] == own, axis=1)
        winners = rivals.take(tf.gather(kept, tf.where(is_own)[:, 0]))
        if voters_over is None:
            return winners
        return _averaged(winners, rivals, voters_over)

    reach = box_ops.from_centres(box_ops.centres(found.boxes), 1.5 * box_ops.sizes(found.boxes))
    return map_bands(survivors, reach, per_band=512)


def _averaged(winners: Candidates, rivals: Candidates, voters_over: float) -> Candidates:
    voters = rivals.where(rivals.scores > voters_over)
    agree = box_ops.pairwise_iou(winners.boxes, voters.boxes) > _VOTING_IOU
    weights = tf.cast(agree, tf.float32) * tf.square(voters.scores)
    total = tf.reduce_sum(weights, axis=1, keepdims=True)
    moves = (winners.scores[:, None] > voters_over) & (total > 0)
    boxes, extras = (
        tf.where(moves, weights @ theirs / total, own)
        for own, theirs in ((winners.boxes, voters.boxes), (winners.extras, voters.extras))
    )
    return winners._replace(boxes=boxes, extras=extras)
