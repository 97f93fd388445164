"""Box arithmetic, for NumPy arrays and TensorFlow tensors alike.

A box is `(x1, y1, x2, y2)` in float pixels, with `x1 <= x2`, `y1 <= y2` and width `x2 - x1`.
Functions broadcast over the leading axes, and zero boxes are ordinary input.
"""

import math
from typing import Any

import numpy as np

type Array = Any  # np.ndarray or tf.Tensor

# Keeps exp() finite for an untrained network: a box grows at most 64 times.
MAX_LOG_GROWTH = math.log(64)
# EXIF orientations above 4 transpose the picture; these then mirror it.
FLIPS_X, FLIPS_Y = (2, 3, 6, 7), (3, 4, 7, 8)
CORNERS = [[0, 1], [2, 1], [2, 3], [0, 3]]  # Of a box's numbers, clockwise from the top left.
_EPSILON = 1e-9


def ops_for(*arrays: Array) -> Any:
    """NumPy for arrays, and Keras's functions of the same names for tensors."""
    if all(isinstance(array, np.ndarray | np.generic) for array in arrays):
        return np
    import keras  # Here, so that the client never loads TensorFlow.

    return keras.ops


def as_boxes(values: Any) -> np.ndarray:
    return np.asarray(values, np.float32).reshape(-1, 4)


def sizes(boxes: Array) -> Array:
    """Widths and heights, `[..., 2]`."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: Array) -> Array:
    return (boxes[..., :2] + boxes[..., 2:]) / 2


def long_sides(boxes: Array) -> Array:
    size = sizes(boxes)
    return ops_for(boxes).maximum(size[..., 0], size[..., 1])


def areas(boxes: Array) -> Array:
    size = sizes(boxes)
    return size[..., 0] * size[..., 1]


def from_centres(centre: Array, size: Array) -> Array:
    return ops_for(centre, size).concatenate([centre - size / 2, centre + size / 2], axis=-1)


def transform(boxes: Array, scale: Array, shift: Array = 0.0) -> Array:
    """`boxes * scale + shift`, where each of the two is a scalar or an `(x, y)` pair."""
    corners = [boxes[..., :2] * scale + shift, boxes[..., 2:] * scale + shift]
    return ops_for(*corners).concatenate(corners, axis=-1)


def clip(boxes: Array, size: Any) -> Array:
    """Cuts boxes to an image of `size`, `(width, height)`."""
    ops = ops_for(boxes)
    return ops.minimum(ops.maximum(boxes, 0.0), ops.tile(ops.array(size, boxes.dtype), [2]))


def contain(boxes: Array, points: Array) -> Array:
    """Whether each box holds its point; the right and bottom edges are outside."""
    inside = (points >= boxes[..., :2]) & (points < boxes[..., 2:])
    return inside[..., 0] & inside[..., 1]


def intersection(a: Array, b: Array) -> Array:
    ops = ops_for(a, b)
    overlap = ops.minimum(a[..., 2:], b[..., 2:]) - ops.maximum(a[..., :2], b[..., :2])
    overlap = ops.maximum(overlap, 0.0)
    return overlap[..., 0] * overlap[..., 1]


def iou(a: Array, b: Array) -> Array:
    shared = intersection(a, b)
    return shared / (areas(a) + areas(b) - shared + _EPSILON)


def pairwise_iou(a: Array, b: Array) -> Array:
    """`[..., N, 4]` against `[..., M, 4]` gives `[..., N, M]`."""
    return iou(a[..., :, None, :], b[..., None, :, :])


def pairwise_cover(a: Array, b: Array) -> Array:
    """The share of each box of `a` that lies on each box of `b`, `[..., N, M]`."""
    a = a[..., :, None, :]
    return intersection(a, b[..., None, :, :]) / (areas(a) + _EPSILON)


def generalized_iou(a: Array, b: Array) -> Array:
    """IoU less the empty share of the enclosing box, so that disjoint boxes have a gradient."""
    ops = ops_for(a, b)
    hull = ops.maximum(a[..., 2:], b[..., 2:]) - ops.minimum(a[..., :2], b[..., :2])
    enclosing = hull[..., 0] * hull[..., 1] + _EPSILON
    shared = intersection(a, b)
    union = areas(a) + areas(b) - shared + _EPSILON
    return shared / union - (enclosing - union) / enclosing


def encode(boxes: Array, references: Array) -> Array:
    """R-CNN's `(tx, ty, tw, th)`: eqs. 4 to 7 of the CPN paper. The inverse of `decode`."""
    ops, size = ops_for(boxes, references), sizes(references)
    shift = (centres(boxes) - centres(references)) / size
    return ops.concatenate([shift, ops.log(sizes(boxes) / size)], axis=-1)


def decode(deltas: Array, references: Array) -> Array:
    """The boxes that `deltas` describe. The inverse of `encode`."""
    ops, size = ops_for(deltas, references), sizes(references)
    growth = ops.exp(ops.minimum(deltas[..., 2:], MAX_LOG_GROWTH))
    return from_centres(centres(references) + deltas[..., :2] * size, growth * size)


def around(points: Any) -> np.ndarray:
    """The smallest box around `(x, y)` points, given in any order."""
    points = np.asarray(points, np.float32).reshape(-1, 2)
    return np.concatenate([points.min(axis=0), points.max(axis=0)])


def corners(boxes: Any) -> np.ndarray:
    """`[..., 4, 2]`: each box's corners, clockwise from the top left."""
    return np.asarray(boxes, np.float32)[..., CORNERS]


def turned_corners(box: Any, radians: float) -> np.ndarray:
    """One box's corners, turned clockwise about its centre."""
    cos, sin, centre = math.cos(radians), math.sin(radians), centres(np.asarray(box))
    return (corners(box) - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre


def to_upright(points: np.ndarray, stored_size: tuple[int, int], orientation: int) -> np.ndarray:
    """Moves `[..., 2]` points on stored pixels to where an EXIF orientation shows them."""
    size = np.array(stored_size, np.float32)
    if orientation > 4:
        points, size = points[..., ::-1], size[::-1]
    return np.where([orientation in FLIPS_X, orientation in FLIPS_Y], size - points, points)


def members_by_id(ids: np.ndarray) -> list[np.ndarray]:
    """The positions that share each id, by rising id."""
    order = np.argsort(ids, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(ids[order])) + 1) if len(ids) else []
