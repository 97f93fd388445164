"""The pages of a file, one at a time."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from PIL import Image

from cpn_tf import images
from cpn_tf.images import pdf

MAX_PAGES = 10_000


@dataclass(frozen=True, eq=False)
class Page:
    image: images.ImageInput  # What `detect` takes.
    format: str | None = None  # Of its file, as Pillow names it, or "PDF".
    number: int | None = None  # From 1, in a file that can hold pages.
    size: tuple[float, float] | None = None  # In points, where the file says.
    to_points: tuple[float, ...] | None = None  # As in `pdf.Rendered`.
    milliseconds: float | None = None  # Of an animation's frame.


def read_pages(source: images.ImageInput) -> Iterator[Page]:
    """Each page of a PDF or TIFF, each frame of an animation, or else the one picture."""
    if isinstance(source, np.ndarray | Image.Image):
        with images.naming(source):
            yield from [Page(source)] if isinstance(source, np.ndarray) else _frames(source, source)
        return
    with images.naming(source), images.as_file(source) as file:
        if pdf.is_pdf(file):
            with pdf.Document(file) as document:
                for index in range(_checked(len(document))):
                    pixels, size, to_points = document.render(index)
                    yield Page(pixels, "PDF", index + 1, size, to_points)
            return
        whole = file.getvalue() if isinstance(file, io.BytesIO) else source
        yield from _frames(images.open_picture(file), whole)


def _frames(opened: Image.Image, whole: images.ImageInput) -> Iterator[Page]:
    frames = images.frames_of(opened)
    if _checked(len(frames)) == 1 and opened.format != "TIFF":
        yield Page(whole, opened.format, size=_points(opened))
        return
    for number, frame in enumerate(frames, 1):
        opened.seek(frame)
        pixels, milliseconds = images.rgb_of(opened), opened.info.get("duration")
        yield Page(pixels, opened.format, number, _points(opened), None, milliseconds)


def _checked(count: int) -> int:
    if count > MAX_PAGES:
        raise ValueError(f"has {count:,} pages, over the limit of {MAX_PAGES:,}")
    return count


def _points(opened: Image.Image) -> tuple[float, float] | None:
    dpi = np.array(opened.info.get("dpi", (0, 0)), float)
    if not (dpi > 1).all():
        return None
    width, height = (72 * np.array(opened.size) / dpi).tolist()
    is_turned = opened.format != "TIFF" and images.orientation_of(opened) > 4
    return (height, width) if is_turned else (width, height)
