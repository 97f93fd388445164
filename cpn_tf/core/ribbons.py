"""The band that a word or line runs along, straight or curved, and its pixels laid flat."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops

_PIECE = 4096  # OpenCV's remap refuses 32,767 pixels, so a long strip is made in pieces.
_LEVEL = 0.06  # Corners within this share of the thickness from their box's are upright.


@dataclass(frozen=True, eq=False)
class Ribbon:
    top: np.ndarray  # [K, 2] from the text's left to its right
    bottom: np.ndarray  # [K, 2] the points opposite those

    @classmethod
    def of(cls, outline: np.ndarray) -> Self:
        """From a quad, or any polygon that runs along the top and back along the bottom."""
        half = len(outline) // 2
        return cls(outline[:half], outline[: half - 1 : -1])

    @cached_property
    def _distances(self) -> np.ndarray:
        steps = quad_ops.lengths(np.diff(self.top + self.bottom, axis=0)) / 2
        return np.r_[0, np.cumsum(np.maximum(steps, 1e-3))]

    @cached_property
    def size(self) -> np.ndarray:
        """Its length and its thickness."""
        thickness = quad_ops.lengths(self.bottom - self.top).mean()
        return np.array([self._distances[-1], max(thickness, 1e-3)])

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """Where `[..., 2]` points of the flat ribbon lie in the picture, even past its ends."""
        return self._at(points[..., 0], points[..., 1])

    def _at(self, along: np.ndarray, down: np.ndarray) -> np.ndarray:
        distances = self._distances
        piece = np.searchsorted(distances[1:-1], along)
        share = ((along - distances[piece]) / np.diff(distances)[piece])[..., None]
        top, bottom = (
            (edge[piece] + share * (edge[piece + 1] - edge[piece])).astype(np.float32)
            for edge in (self.top, self.bottom)
        )
        return top + (down / self.size[1]).astype(np.float32)[..., None] * (bottom - top)

    def outline(self, margins: np.ndarray) -> np.ndarray:
        """Its polygon, grown by pixels along it and across it."""
        along = np.r_[-margins[0], self._distances[1:-1], self.size[0] + margins[0]]
        top, bottom = (
            self._at(along, np.array(y)) for y in (-margins[1], self.size[1] + margins[1])
        )
        return np.concatenate([top, bottom[::-1]])

    def crop(self, pixels: np.ndarray, margin: float) -> np.ndarray:
        """Like `strip`, but upright text keeps its very pixels, up to the picture's edge."""
        box = box_ops.around([self.top, self.bottom])
        corners = np.concatenate([self.top, self.bottom[::-1]])
        if len(corners) > 4 or np.abs(corners - box_ops.corners(box)).max() > _LEVEL * self.size[1]:
            return self.strip(pixels, margin=margin)
        x1, y1, x2, y2 = np.r_[np.floor(box[:2] - margin), np.ceil(box[2:] + margin)].clip(0)
        part = pixels[int(y1) : int(y2), int(x1) : int(x2)]
        return part.copy() if part.size else self.strip(pixels, margin=margin)

    def strip(self, pixels: np.ndarray, zoom: float = 1.0, margin: float = 0.0) -> np.ndarray:
        """Its pixels, straight and upright, with `margin` of the picture's pixels on all sides.

        The strip's point `p` is the flat ribbon's `p / zoom - margin`.
        """
        width, height = np.maximum(1, np.ceil((self.size + 2 * margin) * zoom - 1e-3)).astype(int)
        along, down = ((np.arange(count) + 0.5) / zoom - margin for count in (width, height))
        rows = [
            [
                _sampled(pixels, self._at(along[None, x : x + _PIECE], part[:, None]), zoom)
                for x in range(0, width, _PIECE)
            ]
            for part in np.split(down, range(_PIECE, height, _PIECE))
        ]
        return np.vstack([np.hstack(row) for row in rows])


def _sampled(pixels: np.ndarray, points: np.ndarray, zoom: float) -> np.ndarray:
    """The colours at `[height, width, 2]` points, smoothed first where they lie far apart."""
    last = np.array(pixels.shape[1::-1]) - 1
    reach = box_ops.around(points[[0, -1]]) + np.array([-2, -2, 2, 2]) / min(zoom, 1)
    start, end = (corner.clip(0, last).astype(int) for corner in (reach[:2], reach[2:]))
    part = pixels[start[1] : end[1] + 1, start[0] : end[0] + 1]
    points = points - start.astype(np.float32)
    if zoom < 0.7:
        size = np.maximum(1, np.ceil((end - start + 1) * zoom)).astype(int)
        points *= (size / part.shape[1::-1]).astype(np.float32)
        part = cv2.resize(part, size.tolist(), interpolation=cv2.INTER_AREA)
    return cv2.remap(part, points - 0.5, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
