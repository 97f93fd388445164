"""Coordinates in which turned text is upright, for a model to look at a picture through."""

from typing import NamedTuple, Self

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops


class Frame(NamedTuple):
    """At its origin, it has the picture's scale."""

    origin: tf.Tensor  # In the picture.
    direction: tf.Tensor  # Of its x axis.
    depth: tf.Tensor  # In perspective, its rows meet at 1 / depth along that axis.

    @classmethod
    def flat(cls, origin: tf.Tensor, direction: tf.Tensor) -> Self:
        return cls(origin, direction, tf.zeros_like(origin[..., 0]))

    @classmethod
    def around(cls, points: tf.Tensor, direction: tf.Tensor) -> tuple[Self, tf.Tensor]:
        """The flat frame whose top left holds `[N, 2]` points, and the size that they fill."""
        box = quad_ops.bounds(quad_ops.in_frame(points, direction))
        return cls.flat(quad_ops.from_frame(box[:2], direction), direction), box_ops.sizes(box)

    def to_picture(self, points: tf.Tensor) -> tf.Tensor:
        distances = 1 + self.depth * points[..., 0]
        return self.origin + quad_ops.from_frame(points / distances[..., None], self.direction)

    def from_picture(self, points: tf.Tensor) -> tf.Tensor:
        points = quad_ops.in_frame(points - self.origin, self.direction)
        return points / (1 - self.depth * points[..., 0])[..., None]

    def quads(self, boxes: tf.Tensor) -> tf.Tensor:
        """Where its upright boxes lie in the picture."""
        return self.to_picture(tf.gather(boxes, box_ops.CORNERS, axis=-1))
