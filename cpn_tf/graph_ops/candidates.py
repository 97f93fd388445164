"""Scored boxes inside the graph, and their suppression."""

from typing import Any, NamedTuple

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.loops import map_bands

_VOTING_IOU = 0.6


class Candidates(NamedTuple):
    boxes: tf.Tensor  # [N, 4]
    scores: tf.Tensor  # [N]
    classes: tf.Tensor  # [N] int32
    extras: Any = ()  # A model's own named tuple of further columns, each [N, ...].

    @classmethod
    def concat(cls, *parts: "Candidates") -> "Candidates":
        return tf.nest.map_structure(lambda *columns: tf.concat(columns, axis=0), *parts)

    def take(self, indices: tf.Tensor) -> "Candidates":
        return tf.nest.map_structure(lambda column: tf.gather(column, indices), self)

    def where(self, keep: tf.Tensor) -> "Candidates":
        return self.take(tf.where(keep)[:, 0])

    def transformed(self, scale: tf.Tensor, shift: tf.Tensor = 0.0) -> "Candidates":
        return self._replace(boxes=box_ops.transform(self.boxes, scale, shift))

    def shape_invariants(self) -> "Candidates":
        return tf.nest.map_structure(lambda each: tf.TensorShape([None, *each.shape[1:]]), self)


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
    boxes, extras = tf.nest.map_structure(
        lambda own, theirs: tf.where(moves, weights @ theirs / total, own),
        (winners.boxes, winners.extras),
        (voters.boxes, voters.extras),
    )
    return winners._replace(boxes=boxes, extras=extras)
