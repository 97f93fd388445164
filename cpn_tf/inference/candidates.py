"""Scored boxes inside the graph, and their suppression."""

from typing import NamedTuple

import tensorflow as tf

from cpn_tf import boxes as box_ops
from cpn_tf.inference.loops import map_bands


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


def suppress(found: Candidates, iou: float) -> Candidates:
    """Non-maximum suppression, in time that grows about as the number of boxes does."""

    def survivors(own: tf.Tensor, near: tf.Tensor) -> tf.Tensor:
        boxes, scores = tf.gather(found.boxes, near), tf.gather(found.scores, near)
        kept = tf.gather(near, tf.image.non_max_suppression(boxes, scores, tf.size(near), iou))
        return tf.gather(kept, tf.where(tf.reduce_any(kept[:, None] == own, axis=1))[:, 0])

    reach = box_ops.from_centres(box_ops.centres(found.boxes), 1.5 * box_ops.sizes(found.boxes))
    return found.take(map_bands(survivors, reach, per_band=1024))
