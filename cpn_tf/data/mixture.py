"""Drawing pictures from several sets by weight."""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from cpn_tf import images
from cpn_tf.core.quads import as_quads
from cpn_tf.labels.sample import Annotation, LabelledSet

type Draw = Callable[[np.random.Generator], tuple[np.ndarray, Annotation]]
_WORTH_CACHING = 2000  # Draws from a set with more pictures rarely repeat.


class Mixture:
    """Pictures are read from disk as they are drawn, so sets may be larger than memory.

    Up to `cache_bytes` of the small sets' pictures stay decoded.
    """

    def __init__(
        self, sets: Sequence[LabelledSet], weights: Sequence[float], cache_bytes: int = 2 << 30
    ) -> None:
        self.sets, self._bounds = sets, np.cumsum(weights) / np.sum(weights)
        self._cache: dict[Path, np.ndarray] = {}
        self._room = cache_bytes

    def share_cache_among(self, copies: int) -> None:
        self._room //= copies

    def choose_set(self, rng: np.random.Generator) -> Draw:
        """A function that draws pictures from one of the sets."""
        index = min(int(np.searchsorted(self._bounds, rng.random())), len(self.sets) - 1)
        return functools.partial(self._draw, self.sets[index])

    def _draw(self, source: LabelledSet, rng: np.random.Generator) -> tuple[np.ndarray, Annotation]:
        sample = source.samples[rng.integers(len(source.samples))]
        pixels = self._cache.get(sample.image)
        if pixels is None:
            pixels = images.read_rgb(sample.image)
            if len(source.samples) <= _WORTH_CACHING or pixels.nbytes < 100_000:
                self._keep(sample.image, pixels)
        if source.complete:
            return pixels, sample.annotation
        everything = as_quads([0, 0, pixels.shape[1], pixels.shape[0]])
        return pixels, dataclasses.replace(sample.annotation, ignored_quads=everything)

    def _keep(self, path: Path, pixels: np.ndarray) -> None:
        if pixels.nbytes <= self._room:
            self._cache[path] = pixels
            self._room -= pixels.nbytes
