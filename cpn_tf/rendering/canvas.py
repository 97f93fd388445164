"""A picture that text is painted on, and that knows where each glyph's ink went."""

from dataclasses import dataclass

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.writing_systems import script_of
from cpn_tf.labels.sample import Annotation
from cpn_tf.rendering.lettering import brushed
from cpn_tf.rendering.typesetting import Block

_MIN_VISIBLE = 0.75  # A glyph with less of its box in the picture becomes don't-care.


@dataclass(frozen=True)
class Ink:
    colour: np.ndarray  # One RGB colour, or a picture: of the mask's size, or stretched over it.
    outline: int = 0  # Pixels.
    is_hollow: bool = False  # Only then does the outline count as ink.
    outline_colour: np.ndarray | None = None
    shadow: tuple[int, int] = (0, 0)  # Offset in pixels; a shadow does not count as ink.
    shadow_colour: np.ndarray | None = None
    shadow_blur: float = 0.0  # Zero makes the shadow a solid side, as on raised letters.
    wear: np.ndarray | None = None  # Opacity from 0 to 1, stretched over the text.
    relief: tuple[float, float, float] | None = None  # A lit edge's offset (x, y) and brightness.


def translation(x: float, y: float) -> np.ndarray:
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float64)


def project(points: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    return cv2.perspectiveTransform(np.asarray(points, np.float32)[None], matrix)[0]


def warp(
    picture: np.ndarray, matrix: np.ndarray, size: tuple[int, int], edge: bool = False
) -> np.ndarray:
    """Beyond the picture is black or, with `edge`, its nearest pixel."""
    # OpenCV's coordinates name pixel centres, and ours pixel corners.
    centred = translation(-0.5, -0.5) @ matrix @ translation(0.5, 0.5)
    border = cv2.BORDER_REPLICATE if edge else cv2.BORDER_CONSTANT
    return cv2.warpPerspective(picture, centred, size, borderMode=border)


def blend(pixels: np.ndarray, colour: np.ndarray, mask: np.ndarray) -> None:
    """Lays a colour or a picture over `pixels`, in place, with `mask` (0 to 255) as opacity."""
    top: np.ndarray = np.asarray(colour).clip(0, 255).astype(np.uint8)
    top = cv2.resize(top.reshape(1, 1, 3) if top.ndim == 1 else top, mask.shape[::-1])
    opacity = mask.astype(np.float32) / 255
    pixels[:] = cv2.blendLinear(top, np.ascontiguousarray(pixels), opacity, 1 - opacity)


class Canvas:
    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels: np.ndarray = np.array(pixels, np.uint8, order="C")
        self._taken: list[np.ndarray] = []
        self._characters: list[str] = []
        self._hulls: list[np.ndarray] = []
        self._arrows: list[np.ndarray] = []  # For each glyph, two points along its direction.
        self._word_ids: list[int] = []
        self._line_ids: list[int] = []

    @property
    def size(self) -> tuple[int, int]:
        return self.pixels.shape[1], self.pixels.shape[0]

    def reserve(self, box: np.ndarray) -> bool:
        """Claims `box`, unless it overlaps an earlier claim."""
        box = np.asarray(box, np.float32)
        if box_ops.intersection(box_ops.as_boxes(self._taken), box).any():
            return False
        self._taken.append(box)
        return True

    def window(self, box: np.ndarray) -> tuple[np.ndarray, tuple[int, int]]:
        """The pixels under `box`, as a view, and their top left."""
        x1, y1, x2, y2 = box_ops.clip(np.asarray(box, float), self.size).round().astype(int)
        return self.pixels[y1:y2, x1:x2], (x1, y1)

    def stamp(self, mask: np.ndarray, matrix: np.ndarray, ink: Ink) -> None:
        """Paints a mask that is not text."""
        margin = 2 + ink.outline + max(map(abs, ink.shadow)) + 2 * ink.shadow_blur
        bounds = box_ops.around(project(box_ops.corners([0, 0, *mask.shape[::-1]]), matrix))
        pixels, (x, y) = self.window(bounds + margin * np.array([-1, -1, 1, 1]))
        if not pixels.size:
            return
        size = pixels.shape[1], pixels.shape[0]
        face = body = warp(mask, translation(-x, -y) @ matrix, size)
        if ink.outline:
            disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * ink.outline + 1,) * 2)
            body = cv2.dilate(face, disc)
        if ink.shadow_colour is not None:
            blend(pixels, ink.shadow_colour, _shadow(body, ink))
        if ink.outline_colour is not None:
            blend(pixels, ink.outline_colour, body)
        if ink.wear is not None:
            face = (face * cv2.resize(ink.wear, size)).astype(np.uint8)
        colour = ink.colour
        if colour.shape[:2] == mask.shape:  # A picture of the thing itself moves with it.
            colour = warp(colour.astype(np.float32), translation(-x, -y) @ matrix, size, edge=True)
        blend(pixels, colour, face)
        if ink.relief:
            *light, brightness = ink.relief
            slope = face.astype(np.float32) - warp(face, translation(*light), size)
            shading = cv2.GaussianBlur(slope, (0, 0), 0.7)[..., None] * brightness / 255
            pixels[:] = (pixels + shading).clip(0, 255)

    def write(self, block: Block, matrix: np.ndarray, ink: Ink) -> None:
        """Paints `block` where the homography `matrix` puts it, and labels its glyphs."""
        self.stamp(block.mask, matrix, ink)
        hulls = _project_each(block.hulls, matrix)
        if ink.is_hollow:
            hulls = brushed(hulls, ink.outline * np.array([[1, 0], [-1, 0], [0, 1], [0, -1]]))
        self._characters += block.characters
        self._hulls += hulls
        tails = np.array([hull[0] for hull in block.hulls])
        arrows = np.stack([tails, tails + block.directions], axis=1)
        self._arrows += _project_each(list(arrows), matrix)
        for ids, new_ids in (self._word_ids, block.word_ids), (self._line_ids, block.line_ids):
            first = ids[-1] + 1 if ids else 0
            ids += [first + new_id for new_id in new_ids]

    def lay_on(self, ground: np.ndarray, matrix: np.ndarray) -> None:
        """Moves the whole picture, with its labels, onto `ground`."""
        size = ground.shape[1], ground.shape[0]
        cover = warp(np.full(self.pixels.shape[:2], 255, np.uint8), matrix, size)
        picture, self.pixels = warp(self.pixels, matrix, size), ground.copy()
        blend(self.pixels, picture, cover)
        self._hulls, self._arrows = (_project_each(x, matrix) for x in (self._hulls, self._arrows))

    def annotation(self) -> Annotation:
        if not self._hulls:
            return Annotation.of()
        points, starts = np.concatenate(self._hulls), _starts(self._hulls)

        def extents(values: np.ndarray) -> np.ndarray:
            return np.hstack([ufunc.reduceat(values, starts) for ufunc in (np.minimum, np.maximum)])

        whole, directions = extents(points), quad_ops.unit(np.diff(self._arrows, axis=1))
        each_points = np.repeat(directions[:, 0], list(map(len, self._hulls)), axis=0)
        own = box_ops.corners(extents(quad_ops.in_frame(points, each_points)))
        boxes = box_ops.clip(whole, self.size)
        labels = [script_of(character) for character in self._characters]
        found = Annotation.of(
            boxes,
            labels,
            self._characters,
            self._word_ids,
            self._line_ids,
            quads=quad_ops.from_frame(own, directions),
        )
        visible = box_ops.areas(boxes) / box_ops.areas(whole)
        return found[visible > 0].ignoring(visible[visible > 0] < _MIN_VISIBLE)


def _starts(hulls: list[np.ndarray]) -> np.ndarray:
    return np.cumsum([0] + [len(hull) for hull in hulls[:-1]])


def _project_each(hulls: list[np.ndarray], matrix: np.ndarray) -> list[np.ndarray]:
    return np.split(project(np.concatenate(hulls), matrix), _starts(hulls)[1:]) if hulls else []


def _shadow(body: np.ndarray, ink: Ink) -> np.ndarray:
    def moved(share: float) -> np.ndarray:
        return warp(body, translation(*np.multiply(ink.shadow, share)), body.shape[::-1])

    if ink.shadow_blur:
        return (cv2.GaussianBlur(moved(1), (0, 0), ink.shadow_blur) * 0.7).astype(np.uint8)
    return np.maximum.reduce([moved(share) for share in (0.33, 0.67, 1)])
