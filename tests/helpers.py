import io
import struct
import subprocess
import sys
import zlib
from pathlib import Path

import numpy as np
from PIL import Image

from cpn_tf import Detections
from cpn_tf.core import boxes as box_ops
from cpn_tf.rendering.canvas import Canvas, Ink, translation
from cpn_tf.rendering.fonts import Font
from cpn_tf.rendering.typesetting import TextStyle, typeset

FORMAT_1 = Path(__file__).parent / "stored/format1"


def command(name, *arguments):
    return [sys.executable, "-m", f"cpn_tf.{name}", *map(str, arguments)]


def run(name, *arguments, **options):
    return subprocess.run(command(name, *arguments), capture_output=True, text=True, **options)


def encoded(picture, image_format="PNG", **options):
    buffer = io.BytesIO()
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(buffer, image_format, **options)
    return buffer.getvalue()


def exif(orientation, endian="<"):
    tags = Image.Exif()
    tags.endian = endian
    tags[0x010F], tags[0x0112] = "A maker", orientation
    return tags.tobytes()


def stored_as(pixels, orientation):
    """What a camera stores so that, with this EXIF orientation, viewers show `pixels`."""
    return np.ascontiguousarray(
        {
            1: pixels,
            2: pixels[:, ::-1],
            3: pixels[::-1, ::-1],
            4: pixels[::-1],
            5: pixels.swapaxes(0, 1),
            6: np.rot90(pixels),
            7: pixels[::-1, ::-1].swapaxes(0, 1),
            8: np.rot90(pixels, -1),
        }[orientation]
    )


def png_claiming(width, height):
    """A small PNG whose header states another size."""
    data = bytearray(encoded(np.zeros((8, 8, 3), np.uint8)))
    data[16:24] = struct.pack(">II", width, height)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    return bytes(data)


def assert_same(found, expected, pixels=0.02):
    assert (found.width, found.height) == (expected.width, expected.height)
    assert len(found) == len(expected) > 0
    nearest = box_ops.pairwise_iou(expected.boxes, found.boxes).argmax(axis=1)
    np.testing.assert_allclose(found.boxes[nearest], expected.boxes, atol=pixels)
    assert found.labels[nearest].tolist() == expected.labels.tolist()


def written(lines, size=(520, 200), em=34, degrees=0, **style):
    """Dark lines in the middle of a light picture, and their labels."""
    canvas = Canvas(np.full((size[1], size[0], 3), 245))
    block = typeset(lines, TextStyle(Font(None), em, **style))
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    centred = translation(*np.floor_divide(block.size, -2))
    canvas.write(
        block, translation(size[0] // 2, size[1] // 2) @ turn @ centred, Ink(np.full(3, 20))
    )
    return canvas.pixels, canvas.annotation()


def as_detections(text, size=(520, 200), **changes):
    """What a perfect model would find."""
    columns = {name: getattr(text, name) for name in ("quads", "word_ids", "line_ids")}
    columns |= {"char_ids": np.arange(len(text)), **changes}
    return Detections(
        text.boxes, np.full(len(text), 0.9, np.float32), text.labels, *size, **columns
    )
