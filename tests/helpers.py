import io
import struct
import subprocess
import sys
import zlib

import numpy as np
from PIL import Image

from cpn_tf.core import boxes as box_ops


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
