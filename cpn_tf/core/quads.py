"""Quads: the corners of text at any angle.

A quad is `[4, 2]` pixels: the top left, top right, bottom right and bottom left of the text as it
is read. A direction is a unit vector `(x, y)` from the text's left to its right.
"""

from typing import Any

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.boxes import Array

_CORNER_SIGNS = np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]], np.float32)
_EPSILON = 1e-9
_CUT = 0.13  # Ink seldom fills a quad's corners, so this share of each side is cut off.


def as_quads(values: Any) -> np.ndarray:
    """`[N, 4, 2]`, from quads or from upright boxes."""
    values = np.asarray(values, np.float32)
    if values.shape[-2:] == (4, 2):
        return values.reshape(-1, 4, 2)
    return box_ops.corners(box_ops.as_boxes(values))


def bounds(quads: Array) -> Array:
    """The upright box around each quad, or each other row of points."""
    ops = box_ops.ops_for(quads)
    # A short axis reduces ten times faster when it is first in memory.
    points = np.moveaxis(quads, -2, 0).copy() if ops is np else ops.moveaxis(quads, -2, 0)
    low, high = ops.min(points, axis=0, initial=np.inf), ops.max(points, axis=0, initial=-np.inf)
    return ops.concatenate([low, high], axis=-1)


def ink_boxes(a: Array, b: Array) -> Array:
    """The likely upright box of ink that fills two quads. Exact if one is that box already."""
    ops = box_ops.ops_for(a, b)

    def without_corners(quads: Array) -> Array:
        cuts = [quads + _CUT * (ops.roll(quads, way, axis=-2) - quads) for way in (1, -1)]
        return bounds(ops.concatenate(cuts, axis=-2))

    a, b = without_corners(a), without_corners(b)
    return ops.concatenate([ops.maximum(a, b)[:, :2], ops.minimum(a, b)[:, 2:]], axis=1)


def centres(quads: Array) -> Array:
    return (quads[..., 0, :] + quads[..., 1, :] + quads[..., 2, :] + quads[..., 3, :]) / 4


def lengths(vectors: Array) -> Array:
    return box_ops.ops_for(vectors).sqrt(dot(vectors, vectors))


def dot(a: Array, b: Array) -> Array:
    return a[..., 0] * b[..., 0] + a[..., 1] * b[..., 1]


def unit(vectors: Array) -> Array:
    """A vector of no length points right."""
    vectors = vectors + np.array([_EPSILON, 0], np.float32)
    return vectors / lengths(vectors)[..., None]


def downward(directions: Array) -> Array:
    """From the top of the text to its bottom."""
    return box_ops.ops_for(directions).stack([-directions[..., 1], directions[..., 0]], axis=-1)


def in_frame(vectors: Array, directions: Array) -> Array:
    """Each vector's parts along its direction and down from it."""
    parts = [dot(vectors, directions), dot(vectors, downward(directions))]
    return box_ops.ops_for(*parts).stack(parts, axis=-1)


def from_frame(vectors: Array, directions: Array) -> Array:
    """The inverse of `in_frame`."""
    return vectors[..., :1] * directions + vectors[..., 1:] * downward(directions)


def directions_of(quads: Array) -> Array:
    return unit(quads[..., 1, :] - quads[..., 0, :] + quads[..., 2, :] - quads[..., 3, :])


def sizes(quads: Array) -> Array:
    """The width and height of the rectangle around each quad, in its own direction."""
    return box_ops.sizes(bounds(in_frame(quads, directions_of(quads)[..., None, :])))


def rectangles(middles: Array, extents: Array, directions: Array) -> Array:
    """`[..., 4, 2]` from centres, `(width, height)` and directions, each `[..., 2]`."""
    offsets = extents[..., None, :] * (_CORNER_SIGNS / 2)
    return middles[..., None, :] + from_frame(offsets, directions[..., None, :])


def widened(quads: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """Each quad's rectangle, grown on all sides by its margin in pixels."""
    extents = sizes(quads) + 2 * np.asarray(margins, np.float32)[..., None]
    return rectangles(centres(quads), extents, directions_of(quads))


def contain(quads: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Whether each convex quad holds its point. The two broadcast."""
    edges = np.roll(quads, -1, axis=-2) - quads
    return (dot(points[..., None, :] - quads, downward(edges)) >= 0).all(axis=-1)


def iou(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """`[N]`, for `[N, 4, 2]` convex quads in pairs."""
    shared, own, other = shared_areas(a, b), areas(a), areas(b)
    return shared / (own + other - shared + _EPSILON)


def shared_areas(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    shared = box_ops.intersection(bounds(a), bounds(b))
    for index in np.flatnonzero((shared > 0) & ~(is_box(a) & is_box(b))):
        origin = a[index, 0]  # OpenCV's floats are coarse far from it.
        shared[index] = cv2.intersectConvexConvex(a[index] - origin, b[index] - origin)[0]
    return shared


def is_box(quads: np.ndarray) -> np.ndarray:
    """Whether each quad fills its upright box."""
    return areas(quads) > 0.9999 * box_ops.areas(bounds(quads))


def areas(quads: np.ndarray) -> np.ndarray:
    """Below zero for corners that run anticlockwise."""
    return (
        dot(downward(quads[..., 2, :] - quads[..., 0, :]), quads[..., 3, :] - quads[..., 1, :]) / 2
    )


def most_upright(quad: np.ndarray) -> np.ndarray:
    """Four corners in either order, clockwise from the one that leaves them most upright."""
    quad = quad[::-1] if areas(quad) < 0 else quad
    starts = np.stack([np.roll(quad, -start, axis=0) for start in range(4)])
    return starts[directions_of(starts)[:, 0].argmax()]


def is_ribbon(points: np.ndarray) -> bool:
    """Whether a polygon can be read as a top edge, and then a bottom edge of as many points."""
    half = len(points) // 2
    top, bottom = points[:half], points[: half - 1 : -1]
    return len(points) % 2 == 0 and bool(
        (areas(np.stack([top[:-1], top[1:], bottom[1:], bottom[:-1]], axis=1)) > 0).all()
    )


def around(points: np.ndarray, is_ordered: bool = False) -> np.ndarray:
    """The quad of a labelled shape: a box's two corners, or a polygon's.

    `is_ordered` says that a clockwise polygon starts at the text's top left, and runs along its top
    and back along its bottom. Otherwise the text is taken to be as near upright as it can be.
    """
    if len(points) < 3:
        return box_ops.corners(box_ops.around(points))
    is_ordered = is_ordered and is_ribbon(points)
    if len(points) == 4 and cv2.isContourConvex(points):
        return points if is_ordered else most_upright(points)
    if not is_ordered:
        return most_upright(cv2.boxPoints(cv2.minAreaRect(points)))
    half = len(points) // 2
    direction = directions_of(points[[0, half - 1, half, -1]])
    return from_frame(box_ops.corners(box_ops.around(in_frame(points, direction))), direction)
