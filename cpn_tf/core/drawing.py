"""Drawing boxes on pictures."""

import hashlib
import zlib
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from cpn_tf import images
from cpn_tf.core import quads as quad_ops
from cpn_tf.core import writing_systems

# The first three are the name-card paper's.
COLOURS = {
    writing_systems.CHINESE: (0, 0, 255),
    writing_systems.ENGLISH: (255, 0, 0),
    writing_systems.NUMBER: (0, 0, 0),
    writing_systems.OTHER: (150, 0, 200),
    writing_systems.SYMBOL: (0, 160, 0),
}
_OTHER_COLOURS = [(230, 120, 0), (150, 0, 200), (0, 150, 160), (200, 0, 120), (110, 130, 0)]
_MARK, _HEADER_BYTES = "Boxes drawn by cpn-tf", 128
_SHIFT = 4  # Bits of a corner that are a fraction of a pixel.
_UPRIGHT = 0.9  # The cosine of about 25 degrees.
_HALO, _DONT_CARE = (255, 255, 255), (140, 140, 140)


class Labelled(Protocol):
    @property
    def quads(self) -> np.ndarray: ...
    @property
    def labels(self) -> np.ndarray: ...


def draw(image: images.ImageInput, found: Labelled) -> Image.Image:
    """A copy of the upright picture, with each quad outlined in its class's colour.

    Text that is not upright has a dot at its top left.
    """
    pixels = np.array(images.read_rgb(image))

    def outline(quad: np.ndarray, colour: tuple[int, ...], width: int) -> None:
        corners = np.rint((quad - 0.5) * (1 << _SHIFT)).astype(np.int32)
        cv2.polylines(pixels, [corners], True, colour, width, cv2.LINE_AA, _SHIFT)

    for quad in getattr(found, "ignored_quads", ()):
        outline(quad, _DONT_CARE, 2)
    widths = np.clip(quad_ops.sizes(found.quads)[:, 1] // 24, 1, 1 + max(pixels.shape) // 500)
    quads, widths = quad_ops.widened(found.quads, (widths + 1) / 2), widths.astype(int).tolist()
    for quad, width in zip(quad_ops.widened(quads, np.ones(len(quads))), widths, strict=True):
        outline(quad, _HALO, width)  # Keeps black visible on dark cards.
    is_turned = quad_ops.directions_of(quads)[:, 0] < _UPRIGHT
    for quad, width, label, turned in zip(quads, widths, found.labels, is_turned, strict=True):
        other = _OTHER_COLOURS[zlib.crc32(label.encode()) % len(_OTHER_COLOURS)]
        outline(quad, colour := COLOURS.get(label, other), width)
        if turned:
            cv2.circle(pixels, quad[0].astype(int).tolist(), 2 * width, colour, -1, cv2.LINE_AA)
    return Image.fromarray(pixels)


def encode(picture: Image.Image, image_format: str, source: Path) -> bytes:
    """A JPEG or a PNG that `is_drawing` will know."""
    text, mark = PngInfo(), _mark(source)
    text.add_text("comment", mark)
    options = {"quality": 92, "comment": mark, "compress_level": 1, "pnginfo": text}
    return images.encode(picture, image_format, **options)


def is_drawing(path: Path, of: Path | None = None) -> bool:
    """Whether we drew this file: of any picture, or of the one given."""
    with path.open("rb") as file:
        return (_mark(of) if of else _MARK).encode() in file.read(_HEADER_BYTES)


def _mark(source: Path) -> str:
    """It tells sources apart without giving away their paths."""
    return f"{_MARK} {hashlib.sha256(bytes(source.resolve())).hexdigest()[:16]}"
