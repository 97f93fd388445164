"""A rectangle of a picture at any angle, which a model looks at as if it were upright."""

from typing import NamedTuple, Self

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops


class Frame(NamedTuple):
    origin: tf.Tensor  # Its top left, in the picture.
    direction: tf.Tensor  # Of its top edge.
    size: tf.Tensor  # Float (width, height).

    @classmethod
    def around(cls, points: tf.Tensor, direction: tf.Tensor) -> Self:
        """The least frame in `direction` that holds `[N, 2]` points."""
        box = quad_ops.bounds(quad_ops.in_frame(points, direction))
        return cls(quad_ops.from_frame(box[:2], direction), direction, box_ops.sizes(box))

    def to_picture(self, points: tf.Tensor) -> tf.Tensor:
        return self.origin + quad_ops.from_frame(points, self.direction)

    def quads(self, boxes: tf.Tensor) -> tf.Tensor:
        """Where its upright boxes lie in the picture."""
        return self.to_picture(tf.gather(boxes, box_ops.CORNERS, axis=-1))
