"""PDF pages as pixels, and pixels as a PDF."""

import math
import threading
from collections.abc import Iterable
from typing import Any, BinaryIO, NamedTuple, Self

import numpy as np

DPI = 200
_MOST_PIXELS = 40_000_000  # A poster is drawn at fewer dots to the inch.
_LONGEST = 65_000  # Pixels; JPEG holds no more.
_MAGIC, _MAGIC_REACH = b"%PDF-", 1024
_POINTS_PER_INCH = 72
_PAGES_PER_OPENING = 10  # PDFium keeps all that it has parsed until the document is closed.
_LOCK = threading.RLock()  # PDFium must never run in two threads at once.


class Rendered(NamedTuple):
    pixels: np.ndarray
    size: tuple[float, float]  # In points, as it is shown.
    # Pixel (x, y) is the point (a x + c y + e, b x + d y + f) of the page's own coordinates.
    to_points: tuple[float, ...]


def is_pdf(file: BinaryIO) -> bool:
    start = file.read(_MAGIC_REACH)
    file.seek(0)
    return _MAGIC in start and b"\0" not in start.partition(_MAGIC)[0]


class Document:
    def __init__(self, file: BinaryIO) -> None:
        self._file, self._pdf = file, _open(file)

    def __len__(self) -> int:
        with _LOCK:
            return len(self._pdf)

    def render(self, index: int) -> Rendered:
        """The page as a viewer shows it, with its annotations and filled-in fields."""
        with _LOCK:
            if index and not index % _PAGES_PER_OPENING:
                self._pdf.close()
                self._pdf = _open(self._file)
            page = self._pdf[index]
            size = page.get_size()
            scale = min(DPI / _POINTS_PER_INCH, math.sqrt(_MOST_PIXELS / (size[0] * size[1])))
            bitmap = page.render(min(scale, _LONGEST / max(size)), rev_byteorder=True)
            pixels, to_page = bitmap.to_numpy()[..., :3].copy(), bitmap.get_posconv(page).to_page
            height, width = pixels.shape[:2]
            origin, right, down = np.array([to_page(0, 0), to_page(width, 0), to_page(0, height)])
            bitmap.close()
            page.close()
        matrix = np.r_[(right - origin) / width, (down - origin) / height, origin]
        return Rendered(pixels, size, tuple(matrix.round(6).tolist()))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with _LOCK:
            self._pdf.close()


def _open(file: BinaryIO) -> Any:
    import pypdfium2  # Here, as most runs see no PDF.

    with _LOCK:
        document = pypdfium2.PdfDocument(file)
        document.init_forms()
        return document


class JpegPage(NamedTuple):
    data: bytes
    pixels: tuple[int, int]  # Width and height.
    points: tuple[float, float]


def write(file: BinaryIO, pages: Iterable[JpegPage]) -> None:
    """A PDF of nothing but pictures. PDFium would hold them all in memory, and add metadata."""
    offsets: dict[int, int] = {}

    def add(number: int, entries: str, stream: bytes | None = None) -> None:
        offsets[number] = file.tell()
        length = "" if stream is None else f"/Length {len(stream)}"
        file.write(f"{number} 0 obj\n<<{entries}{length}>>\n".encode())
        if stream is not None:
            file.write(b"stream\n" + stream + b"\nendstream\n")
        file.write(b"endobj\n")

    file.write(b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n")
    add(1, "/Type/Catalog/Pages 2 0 R")
    kids: list[str] = []
    for data, (columns, rows), (width, height) in pages:
        at = 3 + 3 * len(kids)
        kids.append(f"{at} 0 R")
        resources = f"/Resources<</XObject<</I {at + 2} 0 R>>>>/Contents {at + 1} 0 R"
        add(at, f"/Type/Page/Parent 2 0 R/MediaBox[0 0 {width:.4f} {height:.4f}]{resources}")
        add(at + 1, "", f"{width:.4f} 0 0 {height:.4f} 0 0 cm /I Do".encode())
        colours = "/ColorSpace/DeviceRGB/BitsPerComponent 8/Filter/DCTDecode"
        add(at + 2, f"/Subtype/Image/Width {columns}/Height {rows}{colours}", data)
    add(2, f"/Type/Pages/Count {len(kids)}/Kids[{' '.join(kids)}]")
    table, size = file.tell(), len(offsets) + 1
    entries = "".join(f"{offsets[number]:010} 00000 n \n" for number in range(1, size))
    file.write(f"xref\n0 {size}\n0000000000 65535 f \n{entries}".encode())
    file.write(f"trailer\n<</Size {size}/Root 1 0 R>>\nstartxref\n{table}\n%%EOF\n".encode())
