"""A line laid flat for a recogniser, and the way back from a place on it to the picture."""

import dataclasses
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.detections import Detections
from cpn_tf.core.ribbons import Ribbon

_MARGIN = 0.14  # Of the line's thickness, on all sides.
_LEAST_THICKNESS = 0.7  # Of its widest character: a lone dash is shown as one, and not as a slab.
_LEAST_PITCH = 0.47  # Of the strip's height. Narrower characters, as seen from aside, are widened.
_SAMPLES = 64  # Points along a curved line, among which each character finds its place.


@dataclass(frozen=True, eq=False)
class LineStrip:
    members: Detections  # In reading order.
    ribbon: Ribbon
    is_column: bool  # Of upright characters, which are then set side by side.

    @classmethod
    def of_each_line(cls, found: Detections) -> list[Self]:
        """`found` is in reading order. If it has no line ids, each box is a line."""
        is_grouped = found.line_ids is not None and found.word_ids is not None
        ids = np.asarray(found.line_ids) if is_grouped else np.arange(len(found))
        lines, strips = found.lines() if is_grouped else found, []
        for rows, quad, ribbon in zip(
            box_ops.members_by_id(ids), lines.quads, lines.ribbons(), strict=True
        ):
            members, (length, thickness) = found[rows], ribbon.size
            travel = quad_ops.centres(members.quads[-1]) - quad_ops.centres(members.quads[0])
            along, down = quad_ops.in_frame(travel, quad_ops.directions_of(quad))
            least = _LEAST_THICKNESS * quad_ops.sizes(members.quads)[:, 0].max() * is_grouped
            if thickness < least:
                size = np.array([length, least])
                ribbon = Ribbon.of(
                    quad_ops.rectangles(quad_ops.centres(quad), size, quad_ops.directions_of(quad))
                )
            strips.append(cls(members, ribbon, bool(down > abs(along) and thickness > length)))
        return strips

    def upside_down(self) -> Self:
        members = self.members[::-1]
        members = dataclasses.replace(members, quads=np.roll(members.quads, 2, axis=1))
        return type(self)(members, Ribbon(self.ribbon.bottom[::-1], self.ribbon.top[::-1]), False)

    def pixels(self, picture: np.ndarray, height: int) -> np.ndarray:
        if not self.is_column:
            zoom = height / (self.ribbon.size[1] + 2 * self._margin)
            strip = self.ribbon.strip(picture, zoom, self._margin)
            width = round(_LEAST_PITCH * height * (len(self.members) + 1))
            return strip if width <= strip.shape[1] else cv2.resize(strip, (width, height))
        side, cells = self.ribbon.size[0], []
        for quad in self.members.quads:
            size = np.array([side, max(quad_ops.sizes(quad)[1], _LEAST_THICKNESS * side)])
            cell = quad_ops.rectangles(quad_ops.centres(quad), size, quad_ops.directions_of(quad))
            strip = Ribbon.of(cell).strip(picture, height / size.max(), _MARGIN / 2 * size.min())
            cells.append(cv2.resize(strip, (height, height)))
        return np.hstack(cells)

    @cached_property
    def spans(self) -> np.ndarray:
        """`[N, 2]`: where each member starts and ends, from 0 to 1 along the strip."""
        count, (length, thickness) = len(self.members), self.ribbon.size
        if self.is_column:
            return (np.arange(count)[:, None] + np.array([0, 1])) / count
        along = np.linspace(0, length, 2 if len(self.ribbon.top) == 2 else _SAMPLES)
        spine = self.ribbon.to_picture(np.column_stack([along, np.full(len(along), thickness / 2)]))
        offsets = quad_ops.centres(self.members.quads)[:, None] - spine[:-1]
        nearest = quad_ops.lengths(offsets).argmin(axis=1)
        course = quad_ops.unit(np.diff(spine, axis=0))[nearest]
        middles = along[nearest] + quad_ops.dot(offsets[np.arange(count), nearest], course)
        halves = quad_ops.sizes(self.members.quads)[:, :1] * np.array([-0.5, 0.5])
        return (middles[:, None] + halves + self._margin) / (length + 2 * self._margin)

    @property
    def gaps(self) -> np.ndarray:
        """`[N]`: the space before each member, in the line's thickness."""
        length, thickness = self.ribbon.size
        shares = self.spans[:, 0] - np.r_[self.spans[0, 0], self.spans[:-1, 1]]
        return shares * (length + 2 * self._margin) / thickness

    def quads_at(self, places: np.ndarray) -> np.ndarray:
        """For characters that have no box: the line's thickness, and a typical one's width."""
        length, thickness = self.ribbon.size
        middles = places * (length + 2 * self._margin) - self._margin
        width = np.median(quad_ops.sizes(self.members.quads)[:, 0])
        centres = np.column_stack([middles, np.full(len(places), thickness / 2)])
        flat = box_ops.from_centres(centres, np.array([width, thickness]))
        return self.ribbon.to_picture(box_ops.corners(flat))

    @property
    def _margin(self) -> float:
        return _MARGIN * float(self.ribbon.size[1])
