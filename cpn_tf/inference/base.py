"""What the local detector and the REST client have in common. It needs no TensorFlow."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from cpn_tf.core.detections import Detections
from cpn_tf.errors import CpnError, InputError
from cpn_tf.images import ImageInput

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
        """Finds the text in a path, encoded bytes, a Pillow image or an RGB array.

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
        pending: deque[Future[Detections]] = deque()
        with ThreadPoolExecutor(self.concurrency) as pool:
            for image in images:
                pending.append(pool.submit(self._detect, image, *settings))
                if len(pending) > self.concurrency:
                    yield pending.popleft()
            yield from pending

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
