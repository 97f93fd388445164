"""Bounding what the server holds at once, so that no load can exhaust its memory."""

import asyncio
import contextlib
import io
import math
from collections.abc import AsyncIterator, Mapping

import numpy as np
from PIL import Image

from cpn_tf.images import JPEG_MAGIC, MAX_PIXELS, PNG_MAGIC
from cpn_tf.serving.status import ServingError

_MOST_NUMBERS = 20_000_000


class Budget:
    """An amount that requests borrow from. One that needs more than all of it runs alone."""

    def __init__(self, total: int, unit: str, patience: float) -> None:
        self.total, self.unit, self.patience = total, unit, patience
        self._free, self._changed = total, asyncio.Condition()
        self._turn = asyncio.Lock()  # First come, first served, or a large request would starve.

    @contextlib.asynccontextmanager
    async def holding(self, amount: int) -> AsyncIterator[None]:
        """Waits up to `patience` seconds for room, and then refuses with a 503."""
        amount = min(amount, self.total)
        try:
            async with asyncio.timeout(self.patience), self._turn, self._changed:
                await self._changed.wait_for(lambda: self._free >= amount)
                self._free -= amount
        except TimeoutError:
            message = f"The server is busy: {self.total:,} {self.unit} are in flight. Try again"
            raise ServingError(message, 503) from None
        try:
            yield
        finally:
            self._free += amount
            async with self._changed:
                self._changed.notify_all()


def cost_of_parsing(body: bytes) -> int:
    """In pixels: a number in JSON takes Python about as much memory as four pixels do."""
    if (numbers := body.count(b",")) > _MOST_NUMBERS:
        message = f"The request has over {_MOST_NUMBERS:,} values; send the picture as JPEG or PNG"
        raise ServingError(message, 413)
    return 4 * numbers


def largest_picture(inputs: Mapping[str, np.ndarray]) -> int:
    """Its pixels, by the headers. The graph takes a request's pictures one at a time."""
    encoded = [item for each in inputs.values() if each.dtype == object for item in each.flat]
    raw = [math.prod(each.shape[1:3]) for each in inputs.values() if each.ndim == 4]
    return max([*map(_pixels_of, encoded), *raw], default=0)


def _pixels_of(data: bytes) -> int:
    try:
        pixels = math.prod(Image.open(io.BytesIO(data), formats=("JPEG", "PNG")).size)
    except Image.DecompressionBombError:
        return 0
    except (OSError, ValueError, SyntaxError):  # The graph's decoder may yet accept it.
        return MAX_PIXELS * data.startswith((JPEG_MAGIC, PNG_MAGIC))
    return pixels if pixels <= MAX_PIXELS else 0  # The graph refuses that from its header.
