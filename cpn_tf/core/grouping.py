"""Turns characters that share an id into one word or line."""

from typing import NamedTuple

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.writing_systems import SYMBOL

# A run's own course corrects its glyphs' direction once it is about this many characters long.
_TRUSTED_LENGTH = 3.0
_CURVED = 0.3  # A run that strays from straight by more than this share of a character is curved.
_CURVE_POINTS = 24


class Groups(NamedTuple):
    """A row for each id, lowest first."""

    members: list[np.ndarray]
    boxes: np.ndarray
    quads: np.ndarray
    labels: np.ndarray  # The one that covers most of its length; punctuation counts only alone.
    outlines: np.ndarray  # Of objects: a curved run's polygon, for `Ribbon.of`, or else None.


def merge(ids: np.ndarray, boxes: np.ndarray, quads: np.ndarray, labels: np.ndarray) -> Groups:
    """Groups characters that are listed in reading order."""
    members = box_ops.members_by_id(ids)
    if not members:
        return Groups(members, boxes, quads, labels, np.empty(0, object))
    order, counts = np.concatenate(members), np.array([len(each) for each in members])
    boxes, quads, labels = boxes[order], quads[order], labels[order]
    starts, owners = np.cumsum(counts) - counts, np.repeat(np.arange(len(counts)), counts)

    def hulls(rows: np.ndarray) -> np.ndarray:
        low, high = np.minimum.reduceat(rows, starts), np.maximum.reduceat(rows, starts)
        return np.hstack([low[:, :2], high[:, 2:]])

    directions = _directions(quads, labels != SYMBOL, starts, owners)
    own = quad_ops.bounds(quad_ops.in_frame(quads, directions[owners, None]))
    frames, extents = hulls(own), box_ops.sizes(own)
    along = box_ops.sizes(frames).argmax(axis=1)
    names, kinds = np.unique(labels, return_inverse=True)
    covered = np.zeros((len(counts), len(names)))
    lengths = np.where(labels == SYMBOL, 0, extents[np.arange(len(own)), along[owners]])
    np.add.at(covered, (owners, kinds), lengths + 1e-6)

    outlines = np.full(len(counts), None, object)
    excess = box_ops.sizes(frames)[:, 1] / np.maximum.reduceat(quad_ops.sizes(quads)[:, 1], starts)
    is_row = box_ops.sizes(frames)[:, 0] > 2 * np.maximum.reduceat(extents[:, 0], starts)
    for index in np.flatnonzero((counts > 3) & is_row & (excess > 1 + _CURVED)):
        outlines[index] = _outline(quads[starts[index] : starts[index] + counts[index]])
    merged = quad_ops.from_frame(box_ops.corners(frames), directions[:, None]).astype(np.float32)
    return Groups(members, hulls(boxes), merged, names[covered.argmax(axis=1)], outlines)


def _directions(
    quads: np.ndarray, is_letter: np.ndarray, starts: np.ndarray, owners: np.ndarray
) -> np.ndarray:
    """Each run's mean direction, turned a little to fit the row or column of its centres."""
    weights = np.where(is_letter, 1, 0.01)[:, None]

    def means(values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values * weights, starts) / np.add.reduceat(weights, starts)

    directions = quad_ops.unit(means(quad_ops.directions_of(quads)))
    centres = quad_ops.centres(quads)
    x, y = quad_ops.in_frame(centres - means(centres)[owners], directions[owners]).T
    sides = quad_ops.sizes(quads).max(axis=1)
    xx, yy, xy, side = means(np.column_stack([x * x, y * y, x * y, sides])).T
    slope = np.where(xx > yy, xy, -xy) / (np.maximum(xx, yy) + (_TRUSTED_LENGTH * side / 2) ** 2)
    tilt = quad_ops.unit(np.column_stack([np.ones(len(slope)), slope]))
    return quad_ops.from_frame(tilt, directions)


def _outline(quads: np.ndarray) -> np.ndarray | None:
    """A smooth band through characters in reading order, unless they only sit unevenly."""
    centres, extents = quad_ops.centres(quads), quad_ops.sizes(quads)
    distances = np.r_[0, np.cumsum(quad_ops.lengths(np.diff(centres, axis=0)) + 1e-3)]
    places = distances / distances[-1]

    def fitted(degree: int) -> np.ndarray:
        return np.polynomial.polynomial.polyfit(places, centres, degree, w=extents[:, 1])

    def course(curve: np.ndarray, at: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        slopes = np.polynomial.polynomial.polyval(at, np.polynomial.polynomial.polyder(curve)).T
        return np.polynomial.polynomial.polyval(at, curve).T, quad_ops.unit(slopes)

    curve = fitted(min(5, 1 + len(quads) // 3))
    middles, tangents = course(curve, places)
    straight, tangent = course(fitted(1), places)
    bend = np.ptp(quad_ops.in_frame(middles - straight, tangent)[:, 1])
    if bend < _CURVED * extents[:, 1].max():
        return None
    reach = quad_ops.in_frame(quads - middles[:, None], tangents[:, None])
    ends = reach[0, :, 0].min() / distances[-1], 1 + reach[-1, :, 0].max() / distances[-1]
    middles, tangents = course(curve, np.linspace(*ends, _CURVE_POINTS))
    down = quad_ops.downward(tangents)
    top, bottom = middles + down * reach[..., 1].min(), middles + down * reach[..., 1].max()
    return np.concatenate([top, bottom[::-1]]).astype(np.float32)
