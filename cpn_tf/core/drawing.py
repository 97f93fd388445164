"""Drawing boxes on pictures."""

import zlib
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import writing_systems

# The first three are the name-card paper's.
COLOURS = {
    writing_systems.CHINESE: (0, 0, 255),
    writing_systems.ENGLISH: (255, 0, 0),
    writing_systems.NUMBER: (0, 0, 0),
    writing_systems.SYMBOL: (0, 160, 0),
}
_OTHER_COLOURS = [(230, 120, 0), (150, 0, 200), (0, 150, 160), (200, 0, 120), (110, 130, 0)]
_MARK, _HEADER_BYTES = "Boxes drawn by cpn-tf", 128
_HALO, _DONT_CARE = (255, 255, 255), (140, 140, 140)


class Labelled(Protocol):
    @property
    def boxes(self) -> np.ndarray: ...
    @property
    def labels(self) -> np.ndarray: ...


def draw(image: images.ImageInput, found: Labelled) -> Image.Image:
    """A copy of the upright picture, with a box in its class's colour around each detection."""
    picture = Image.fromarray(images.read_rgb(image))
    pen = ImageDraw.Draw(picture)
    for box in getattr(found, "ignored", ()):
        pen.rectangle(box.tolist(), outline=_DONT_CARE, width=2)
    widths = np.clip(box_ops.sizes(found.boxes)[:, 1] // 24, 1, 1 + max(picture.size) // 500)
    outlines = found.boxes.round() + widths[:, None] * (-1, -1, 1, 1) - (0, 0, 1, 1)
    for box, width in zip(outlines, widths, strict=True):  # Keeps black visible on dark cards.
        pen.rectangle((box + np.array([-1, -1, 1, 1])).tolist(), outline=_HALO, width=int(width))
    for box, width, label in zip(outlines, widths, found.labels, strict=True):
        other = _OTHER_COLOURS[zlib.crc32(label.encode()) % len(_OTHER_COLOURS)]
        pen.rectangle(box.tolist(), outline=COLOURS.get(label, other), width=int(width))
    return picture


def save_drawing(picture: Image.Image, path: Path) -> None:
    """Saves a JPEG or a PNG that `is_drawing` will know."""
    text = PngInfo()
    text.add_text("comment", _MARK)
    picture.save(path, quality=92, comment=_MARK, compress_level=1, pnginfo=text)


def is_drawing(path: Path) -> bool:
    """Whether we drew this file, and so may replace it."""
    with path.open("rb") as file:
        return _MARK.encode() in file.read(_HEADER_BYTES)
