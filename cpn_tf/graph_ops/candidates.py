"""Scored boxes inside the graph, and their suppression."""

from typing import Any, NamedTuple

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.loops import concat_rows, map_bands, take_rows


class Candidates(NamedTuple):
    boxes: tf.Tensor  # [N, 4]
    scores: tf.Tensor  # [N]
    classes: tf.Tensor  # [N] int32
    extras: Any = ()  # A model's own named tuple of further columns, each [N, ...].

    @classmethod
    def concat(cls, *parts: "Candidates") -> "Candidates":
        return concat_rows(*parts)

    def take(self, indices: tf.Tensor) -> "Candidates":
        return take_rows(self, indices)

    def where(self, keep: tf.Tensor) -> "Candidates":
        return self.take(tf.where(keep)[:, 0])

    def transformed(self, scale: tf.Tensor, shift: tf.Tensor = 0.0) -> "Candidates":
        return self._replace(boxes=box_ops.transform(self.boxes, scale, shift))


def suppress(found: Candidates, iou: float) -> Candidates:
    """Non-maximum suppression of upright boxes, in time that grows about as their number does."""

    def survivors(own: tf.Tensor, near: tf.Tensor) -> Candidates:
        rivals = found.take(near)
        kept = tf.image.non_max_suppression(rivals.boxes, rivals.scores, tf.size(near), iou)
        is_own = tf.reduce_any(tf.gather(near, kept)[:, None] == own, axis=1)
        return rivals.take(tf.gather(kept, tf.where(is_own)[:, 0]))

    reach = box_ops.from_centres(box_ops.centres(found.boxes), 1.5 * box_ops.sizes(found.boxes))
    return map_bands(survivors, reach, per_band=512)
