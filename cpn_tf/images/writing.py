"""Writing pictures that carry nothing of the original's but its pixels and their size."""

import io
import itertools
import re
from collections.abc import Iterable
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, TiffImagePlugin

from cpn_tf import images
from cpn_tf.images import pdf
from cpn_tf.images.pages import Page

SUFFIXES = {
    "JPEG": (".jpg", ".jpeg", ".jpe", ".jfif"),
    "MPO": (".jpg", ".jpeg"),
    "TIFF": (".tif", ".tiff"),
    "HEIF": (".heic", ".heif"),
}
_JPEG = {"quality": 95, "subsampling": 0}
_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": _JPEG,
    "PNG": {"compress_level": 3},
    "WEBP": {"quality": 95},
    "AVIF": {"quality": 90, "speed": 9},
    "HEIF": {"quality": 85},
    "TIFF": {"compression": "tiff_adobe_deflate"},
}
_MOST_ANIMATION_BYTES = 2 << 30  # Pillow holds all of the frames.
_MARKER = re.compile(rb"\xff[^\x00\xff\xd0-\xd7]")
_END, _COMMENT, _APPLICATIONS = 0xD9, 0xFE, range(0xE0, 0xF0)
_ABOUT_COLOUR = (b"JFIF\0", b"ICC_PROFILE", b"Adobe")


def suffixes_of(image_format: str) -> tuple[str, ...]:
    return SUFFIXES.get(image_format, (f".{image_format.lower()}",))


def write_pages(file: BinaryIO, pages: Iterable[tuple[Page, np.ndarray]]) -> None:
    """New pixels for each page of one file, in that file's format. Documents are streamed."""
    pages = iter(pages)
    first = next(pages)
    image_format = "JPEG" if first[0].format in images.JPEG_FORMATS else str(first[0].format)
    pages, options = itertools.chain([first], pages), _OPTIONS.get(image_format, {})
    if image_format == "PDF":
        pdf.write(file, itertools.starmap(_pdf_page, pages))
    elif image_format == "TIFF":
        _write_tiff(file, pages)
    else:
        frames = []
        for page, pixels in pages:
            frames.append((Image.fromarray(pixels), page.milliseconds or 100))
            if len(frames) * pixels.size > _MOST_ANIMATION_BYTES:
                raise ValueError("the animation is too long to write; split it, or save its frames")
        pictures, times = zip(*frames, strict=True)
        if len(frames) > 1:
            options = options | {
                "save_all": True,
                "loop": 0,
                "append_images": pictures[1:],
                "duration": [*times],
            }
        file.write(images.encode(pictures[0], image_format, **options, **_dpi(*first)))


def _write_tiff(file: BinaryIO, pages: Iterable[tuple[Page, np.ndarray]]) -> None:
    writer = TiffImagePlugin.AppendingTiffWriter(file)
    try:
        for page, pixels in pages:
            writer.write(images.encode(pixels, "TIFF", **_OPTIONS["TIFF"], **_dpi(page, pixels)))
            writer.newFrame()
    finally:  # Pillow leaves it open; collected after `file` is closed, it prints a traceback.
        io.BytesIO.close(writer)


def _pdf_page(page: Page, pixels: np.ndarray) -> pdf.JpegPage:
    assert page.size
    return pdf.JpegPage(images.encode(pixels, "JPEG", **_JPEG), pixels.shape[1::-1], page.size)


def _dpi(page: Page, pixels: np.ndarray) -> dict[str, Any]:
    return {"dpi": tuple(72 * np.divide(pixels.shape[1::-1], page.size))} if page.size else {}


def clean_copy(image: images.ImageInput) -> bytes:
    """A JPEG's very pixels with no metadata but the orientation, or anything else as a PNG."""
    data = images.read_for_graph(image)
    if not isinstance(data, bytes) or not data.startswith(images.JPEG_MAGIC):
        return images.encode(images.read_rgb(data), "PNG", **_OPTIONS["PNG"])
    parts, at = [data[:2]], 2
    if (orientation := images.orientation_of(Image.open(io.BytesIO(data)))) > 1:
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        parts.append(b"\xff\xe1" + (len(exif.tobytes()) + 2).to_bytes(2) + exif.tobytes())
    while marker := _MARKER.search(data, at):
        parts.append(data[at : marker.start()])  # A scan's coded data.
        if (kind := marker[0][1]) == _END:  # Previews and videos follow it.
            break
        at = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        is_metadata = kind in _APPLICATIONS or kind == _COMMENT
        if not is_metadata or data.startswith(_ABOUT_COLOUR, marker.end() + 2):
            parts.append(data[marker.start() : at])
    return b"".join([*parts, bytes([0xFF, _END])])
