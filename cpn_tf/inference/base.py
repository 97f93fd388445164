"""What the local detector and the REST client have in common. It needs no TensorFlow."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import Future

from cpn_tf.core.concurrency import in_order
from cpn_tf.core.detections import Detections
from cpn_tf.errors import CpnError, InputError
from cpn_tf.images import ImageInput, read_for_graph, read_rgb
from cpn_tf.images.pages import Page, read_pages
from cpn_tf.inference import ppocr
from cpn_tf.inference.reading import Recogniser, read_text

USE_DEFAULT = -1  # As the graph's threshold or limit.
NO_LIMIT = 2**31 - 1


class BaseDetector(ABC):
    concurrency = 2  # Pictures in flight: one is decoded while another is in the network.

    level: str | None = None  # What the model's boxes are, if that is known.

    @abstractmethod
    def _detect(self, image: ImageInput, threshold: float, limit: int) -> Detections: ...

    def detect(
        self, image: ImageInput, threshold: float | None = None, max_detections: int | None = None
    ) -> Detections:
        """Finds the text in a path, encoded bytes, a binary file, a Pillow image or an RGB array.

        `threshold` is the lowest score to return; the model has its own default.
        """
        return self._detect(image, *check_settings(threshold, max_detections))

    def detect_many(
        self,
        images: Iterable[ImageInput],
        threshold: float | None = None,
        max_detections: int | None = None,
    ) -> Iterator[Detections]:
        """Like `detect`, for several pictures at a time, in order. The first failure is raised."""
        return (future.result() for future in self.submit(images, threshold, max_detections))

    def submit(
        self,
        images: Iterable[ImageInput],
        threshold: float | None = None,
        max_detections: int | None = None,
    ) -> Iterator[Future[Detections]]:
        """Like `detect_many`, with a future for each picture, so that one failure stops nothing."""
        settings = check_settings(threshold, max_detections)
        work = in_order(lambda image: self._detect(image, *settings), images, self.concurrency)
        return (future for _, future in work)

    def read(
        self,
        image: ImageInput,
        threshold: float | None = None,
        max_detections: int | None = None,
        recogniser: Recogniser | None = None,
    ) -> Detections:
        """Like `detect`, with each box's text. The default recogniser needs the extra `read`.

        >>> detector.read("sign.jpg").text
        """
        recogniser = recogniser or ppocr.recogniser()
        source = read_for_graph(image)
        if not isinstance(source, bytes) or hasattr(image, "read"):  # Decoded, or a spent stream.
            image = source
        found = self.detect(image, threshold, max_detections)
        return read_text(found, read_rgb(image), recogniser).found

    def detect_pages(
        self,
        source: ImageInput,
        threshold: float | None = None,
        max_detections: int | None = None,
        read: bool | Recogniser = False,
    ) -> Iterator[Detections]:
        """A result for each page of a PDF or TIFF, or each frame, or the one picture.

        `read` is True, or a recogniser, to read the text too.
        """
        check_settings(threshold, max_detections)

        def find(page: Page) -> Detections:
            return self.on_page(page, threshold, max_detections, read)

        return (future.result() for _, future in in_order(find, read_pages(source), 1))

    def on_page(
        self,
        page: Page,
        threshold: float | None = None,
        max_detections: int | None = None,
        read: bool | Recogniser = False,
    ) -> Detections:
        """One result of `detect_pages`."""
        if read:
            found = self.read(page.image, threshold, max_detections, None if read is True else read)
        else:
            found = self.detect(page.image, threshold, max_detections)
        return dataclasses.replace(found, page=page.number, to_points=page.to_points)

    def at_level(self, found: Detections, level: str) -> Detections:
        """`found` as characters, words or lines."""
        if found.word_ids is not None:
            return {"word": found.words, "line": found.lines, "char": lambda: found}[level]()
        if self.level not in (None, level):
            raise CpnError(f"this model finds only {self.level} boxes, not {level} boxes")
        if self.level is None:
            raise CpnError("this model does not group characters, so leave out --level")
        return found


def check_settings(threshold: float | None, limit: int | None) -> tuple[float, int]:
    """A caller's threshold and limit, as the graph takes them."""
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"threshold: expected a number from 0 to 1, got {threshold}")
    if limit is not None and limit < 1:
        raise InputError(f"max_detections: expected 1 or more, got {limit}")
    return (
        float(USE_DEFAULT if threshold is None else threshold),
        USE_DEFAULT if limit is None else min(int(limit), NO_LIMIT),
    )
