"""Reading pictures with Pillow. The graph follows the same rules in `picture_files.py`."""

import io
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeAlias

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from cpn_tf.errors import InputError

ImageInput: TypeAlias = str | os.PathLike[str] | bytes | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
TOO_LARGE = f"the image has more than the limit of {MAX_PIXELS:,} pixels"
# The last three cannot be read. They are listed so that a folder's run says so.
SUFFIXES = ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .heic .heif .avif".split()
JPEG_MAGIC, PNG_MAGIC = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
OUTSIDE = 128  # The grey beyond a picture's edge, in training and in detection.
# Transparent pictures go on white, unless their ink is lighter than this (0 to 255).
LIGHT_INK = 160

# Pillow warns from 89 megapixels, below our own limit. It still refuses twice that.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF")
_UPRIGHT = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def name_of(image: ImageInput) -> str:
    """What an error message calls the image."""
    return os.fspath(image) if isinstance(image, str | os.PathLike) else "image"


def read_rgb(image: ImageInput) -> np.ndarray:
    """The upright picture as `[height, width, 3]` bytes."""
    with _opened(image) as opened:
        picture = _upright(opened)
        return np.asarray(_flatten(picture) if picture.mode == "RGBA" else picture)


def read_geometry(image: ImageInput) -> tuple[tuple[int, int], int]:
    """The stored `(width, height)` and the EXIF orientation, of a picture that proves intact."""
    with _opened(image) as opened:
        size = opened.size  # A JPEG's changes with the draft, and a TIFF's as it is turned.
        opened.draft(None, (1, 1))  # Decodes a JPEG at an eighth of its size.
        opened.load()
        return (size if opened.format == "JPEG" else opened.size), _orientation(opened)


def read_size(image: ImageInput) -> tuple[int, int]:
    """The upright `(width, height)`, from a JPEG's header alone."""
    with _opened(image) as opened:
        if opened.format in ("PNG", "TIFF"):  # One may end with its EXIF; the other is turned.
            opened.load()
        return opened.size[::-1] if _orientation(opened) > 4 else opened.size


def read_for_graph(image: ImageInput) -> bytes | np.ndarray:
    """JPEG and PNG files untouched, and anything else as upright pixels."""
    if isinstance(image, np.ndarray | Image.Image):
        return read_rgb(image)
    with _naming(image):
        data = image if isinstance(image, bytes) else Path(image).read_bytes()
    return data if data.startswith((JPEG_MAGIC, PNG_MAGIC)) else read_rgb(image)


def read_encoded(image: ImageInput) -> bytes:
    """JPEG and PNG files untouched, and anything else as a PNG."""
    data = read_for_graph(image)
    if isinstance(data, bytes):
        return data
    buffer = io.BytesIO()
    Image.fromarray(data).save(buffer, "PNG", compress_level=1)
    return buffer.getvalue()


@contextmanager
def _naming(image: ImageInput) -> Iterator[None]:
    try:
        yield
    except Image.DecompressionBombError as error:
        raise InputError(f"{name_of(image)}: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        empty = not (image if isinstance(image, bytes) else os.path.getsize(name_of(image)))
        cause = "the file is empty" if empty else f"not an intact {', '.join(_FORMATS)} image"
        raise InputError(f"{name_of(image)}: {cause}") from error
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        cause = getattr(error, "strerror", None) or str(error)
        raise InputError(f"{name_of(image)}: {cause}") from error


@contextmanager
def _opened(image: ImageInput) -> Iterator[Image.Image]:
    with _naming(image):
        if isinstance(image, np.ndarray):
            image = _from_array(image)
        if isinstance(image, Image.Image):
            yield _checked(image)
            return
        if not isinstance(image, str | os.PathLike | bytes):
            raise ValueError(f"expected a path, bytes, Pillow image or array, got {type(image)}")
        # Not by name: Pillow then maps the file, and garbles a TIFF that has an orientation.
        with io.BytesIO(image) if isinstance(image, bytes) else open(image, "rb") as file:
            yield _checked(Image.open(file, formats=_FORMATS))


def _from_array(array: np.ndarray) -> Image.Image:
    if array.dtype != np.uint8 or array.ndim < 2 or array.shape[2:] not in [(), (3,), (4,)]:
        raise ValueError(
            f"expected a uint8 array of [height, width, 3], got {array.dtype} {list(array.shape)}"
        )
    return Image.fromarray(array)


def _checked(image: Image.Image) -> Image.Image:
    if image.width * image.height > MAX_PIXELS:
        raise ValueError(TOO_LARGE)
    if not image.width * image.height:
        raise ValueError("the image has no pixels")
    return image


def _orientation(image: Image.Image) -> int:
    # Not getexif(), which also obeys XMP: browsers and the graph do not. Pillow turns TIFFs itself.
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
    except (SyntaxError, struct.error):
        return 1
    orientation = exif.get(ExifTags.Base.Orientation)
    return orientation if orientation in _UPRIGHT else 1


def _upright(image: Image.Image) -> Image.Image:
    """The picture the right way up, as RGB or RGBA."""
    image.load()
    orientation = _orientation(image)
    if image.mode.startswith(("I", "F")):  # convert() would clip deep grey to white.
        grey = np.asarray(image)
        # 32-bit files do not say what white is, so it is the usual range that holds them.
        ranges = (65535,) if ";16" in image.mode else (1, 255, 65535)
        white = next((top for top in ranges if grey.max() <= top), grey.max())
        image = Image.fromarray((grey * np.float32(255 / white)).clip(0).round().astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    if image.mode != mode:
        image = image.convert(mode)
    return image.transpose(_UPRIGHT[orientation]) if orientation > 1 else image


def _flatten(image: Image.Image) -> Image.Image:
    pixels = np.asarray(image)
    ink = pixels[..., 1][pixels[..., 3] > pixels[..., 3].max() // 2]  # Green, for lightness.
    is_light = ink.size and ink.mean() > LIGHT_INK
    ground = Image.new("RGB", image.size, "black" if is_light else "white")
    ground.paste(image, mask=image)
    return ground
