"""Reading pictures with Pillow. The graph follows the same rules in `picture_files.py`."""

import io
import os
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import cv2
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageSequence, UnidentifiedImageError

from cpn_tf.errors import InputError
from cpn_tf.images import pdf

type ImageInput = str | os.PathLike[str] | bytes | BinaryIO | Image.Image | np.ndarray

MAX_PIXELS = 150_000_000
TOO_LARGE = f"the image has more than the limit of {MAX_PIXELS:,} pixels"
SUFFIXES = ".jpg .jpeg .jpe .jfif .png .webp .tif .tiff .bmp .gif .heic .heif .avif".split()
JPEG_MAGIC, PNG_MAGIC = b"\xff\xd8\xff", b"\x89PNG\r\n\x1a\n"
OUTSIDE = 128  # The grey beyond a picture's edge, in training and in detection.
# Transparent pictures go on white, unless their ink is lighter than this (0 to 255).
LIGHT_INK = 160
DEEP_WHITES = (255, 1023, 4095, 65535)  # What 16-bit files hold: 8, 10, 12 or 16 bits.
JPEG_FORMATS = ("JPEG", "MPO")

# Pillow warns from 89 megapixels, below our own limit. It still refuses twice that.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)

_FORMATS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "GIF", "AVIF", "HEIF")
_HEADER_BYTES = 1 << 16
_SUBFILE_TYPE, _REDUCED = 254, 1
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
    name = image if isinstance(image, str | os.PathLike) else getattr(image, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "image"


def read_rgb(image: ImageInput) -> np.ndarray:
    """The upright picture as `[height, width, 3]` bytes."""
    with _opened(image) as opened:
        return rgb_of(opened)


def rgb_of(opened: Image.Image) -> np.ndarray:
    """Likewise, of the frame that an open file is at."""
    picture = _upright(_checked(opened))
    return np.asarray(_flatten(picture) if picture.mode == "RGBA" else picture)


def read_geometry(image: ImageInput) -> tuple[tuple[int, int], int]:
    """The stored `(width, height)` and the EXIF orientation, of a picture that proves intact."""
    with _opened(image) as opened:
        size = opened.size  # A JPEG's changes with the draft, and a TIFF's as it is turned.
        opened.draft(None, (1, 1))  # Decodes a JPEG at an eighth of its size.
        opened.load()
        return (size if opened.format in JPEG_FORMATS else opened.size), orientation_of(opened)


def read_size(image: ImageInput) -> tuple[int, int]:
    """The upright `(width, height)`, from a JPEG's header alone."""
    with _opened(image) as opened:
        if opened.format in ("PNG", "TIFF"):  # One may end with its EXIF; the other is turned.
            opened.load()
        return opened.size[::-1] if orientation_of(opened) > 4 else opened.size


def read_for_graph(image: ImageInput) -> bytes | np.ndarray:
    """Still JPEG and PNG files untouched, and anything else as upright pixels."""
    if isinstance(image, np.ndarray | Image.Image):
        return read_rgb(image)
    with naming(image), as_file(image) as file:
        data = file.read(_HEADER_BYTES)
        is_animated = data.startswith(PNG_MAGIC) and b"acTL" in data.partition(b"IDAT")[0]
        if data.startswith((JPEG_MAGIC, PNG_MAGIC)) and not is_animated:
            return data + file.read()
        file.seek(0)
        with _only_page(file) as opened:
            return rgb_of(opened)


def read_encoded(image: ImageInput, uncompressed_bytes: int = 0) -> bytes:
    """JPEG and PNG files untouched, and anything else as a PNG: uncompressed, up to that size."""
    data = read_for_graph(image)
    if isinstance(data, bytes):
        return data
    if data.nbytes > uncompressed_bytes:
        return encode(data, "PNG", compress_level=1)
    # Pillow filters the rows even if it compresses nothing.
    plain = cv2.IMWRITE_PNG_COMPRESSION, 0, cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_NONE
    return cv2.imencode(".png", cv2.cvtColor(data, cv2.COLOR_RGB2BGR), plain)[1].tobytes()


def encode(picture: np.ndarray | Image.Image, image_format: str, **options: Any) -> bytes:
    """In memory: given a file, Pillow does not notice when the disk fills."""
    picture = Image.fromarray(picture) if isinstance(picture, np.ndarray) else picture
    picture.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


@contextmanager
def as_file(image: ImageInput) -> Iterator[BinaryIO]:
    """A path, bytes or an open binary file, as a file at its start."""
    if isinstance(image, str | os.PathLike):
        # Pillow is not given the name: it then maps the file, and garbles a turned TIFF.
        with open(image, "rb") as file:
            yield file if file.seekable() else io.BytesIO(file.read())
        return
    if hasattr(image, "read") and not isinstance(image, io.TextIOBase):
        if getattr(image, "seekable", bool)():  # So that one file serves `detect`, then `crops`.
            image.seek(0)  # type: ignore[union-attr]
        image = image.read()
    if not isinstance(image, bytes):
        raise ValueError(
            f"expected a path, bytes, binary file, Pillow image or array, got {type(image)}"
        )
    yield io.BytesIO(image)


def open_picture(file: BinaryIO) -> Image.Image:
    if not file.read(1):
        raise ValueError("the file is empty")
    return Image.open(file, formats=_FORMATS)


def frames_of(opened: Image.Image) -> list[int]:
    """The frames that are pages: not a JPEG's previews, nor a TIFF's thumbnails."""
    count = 1 if opened.format in JPEG_FORMATS else getattr(opened, "n_frames", 1)
    if opened.format != "TIFF" or count == 1:
        return list(range(count))
    kinds = [frame.getexif().get(_SUBFILE_TYPE, 0) for frame in ImageSequence.Iterator(opened)]
    return [index for index, kind in enumerate(kinds) if not kind & _REDUCED] or [0]


@contextmanager
def naming(image: ImageInput) -> Iterator[None]:
    """Turns whatever goes wrong with reading `image` into an error that names it."""
    try:
        yield
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(f"{name_of(image)}: {TOO_LARGE}") from error
    except UnidentifiedImageError as error:
        formats = ", ".join(_FORMATS)
        raise InputError(f"{name_of(image)}: not an intact {formats} or PDF file") from error
    except (
        LookupError,
        ArithmeticError,
        TypeError,
        struct.error,
    ) as error:  # From Pillow's parsers.
        raise InputError(f"{name_of(image)}: the file is damaged or cut off") from error
    except (OSError, SyntaxError, ValueError, EOFError, RuntimeError) as error:
        cause = getattr(error, "strerror", None) or str(error).strip()
        raise InputError(f"{name_of(image)}: {cause}") from error


@contextmanager
def _opened(image: ImageInput) -> Iterator[Image.Image]:
    with naming(image):
        if isinstance(image, np.ndarray | Image.Image):
            yield _checked(_from_array(image) if isinstance(image, np.ndarray) else image)
            return
        with as_file(image) as file, _only_page(file) as opened:
            yield _checked(opened)


@contextmanager
def _only_page(file: BinaryIO) -> Iterator[Image.Image]:
    if pdf.is_pdf(file):
        with pdf.Document(file) as document:
            _require_one(len(document))
            yield Image.fromarray(document.render(0).pixels)
        return
    opened = open_picture(file)
    frames = frames_of(opened)
    _require_one(len(frames))
    if opened.format == "TIFF":
        opened.seek(frames[0])
    yield opened


def _require_one(pages: int) -> None:
    if pages > 1:
        raise ValueError(f"has {pages} pages or frames; call `detect_pages` for a result on each")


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


def orientation_of(image: Image.Image) -> int:
    # Not getexif(), which also obeys XMP: browsers and the graph do not. Pillow turns TIFFs itself.
    exif = Image.Exif()
    try:
        exif.load(image.info.get("exif", b""))
    except (SyntaxError, struct.error):
        return 1
    orientation = exif.get(ExifTags.Base.Orientation)
    return orientation if orientation in _UPRIGHT else 1


def _deep_colour(image: Image.Image) -> np.ndarray | None:
    """A 16-bit RGB file's values. Pillow keeps their high bytes, which may all be zero."""
    tiles, file = getattr(image, "tile", None), getattr(image, "fp", None)
    if image.format != "PNG" or not tiles or not file or tiles[0].args != "RGB;16B":
        return None
    file.seek(0)
    values = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    return None if values is None else values[..., 2::-1]


def _upright(image: Image.Image) -> Image.Image:
    """The picture the right way up, as RGB or RGBA."""
    deep = _deep_colour(image)
    image.load()
    orientation = orientation_of(image)
    if deep is not None or image.mode.startswith(("I", "F")):  # convert() would clip it to white.
        values = np.asarray(image) if deep is None else deep
        # Files do not say what white is, so it is the usual range that holds them.
        ranges = (1, *DEEP_WHITES) if image.mode == "F" else DEEP_WHITES
        white = next((top for top in ranges if values.max() <= top), values.max())
        image = Image.fromarray((values * np.float32(255 / white)).clip(0).round().astype(np.uint8))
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
