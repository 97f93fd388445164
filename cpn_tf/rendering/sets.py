"""Rendering whole sets of pictures to a folder, on every core."""

import functools
import multiprocessing
import os
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from cpn_tf import images
from cpn_tf.errors import InputError
from cpn_tf.labels import native
from cpn_tf.labels.sample import Annotation
from cpn_tf.rendering.cards import render_card, render_fake_card
from cpn_tf.rendering.fonts import FontLibrary
from cpn_tf.rendering.rarities import render_rarities
from cpn_tf.rendering.scenes import render_cutout, render_scene
from cpn_tf.rendering.surfaces import Backgrounds

KINDS = {
    "scenes": render_scene,
    "rarities": render_rarities,
    "cutouts": render_cutout,
    "cards": render_card,
    "fake_cards": render_fake_card,
}
_PICTURES_PER_TASK = 50
_OURS = ".rendered"  # Marks a folder whose pictures an interrupted run may write again.


class Renderer:
    """Draws labelled pictures. The same seed, index, fonts and backgrounds give the same picture.

    >>> pixels, annotation = Renderer("scenes", seed=1).render(0)
    """

    def __init__(
        self,
        kind: str = "scenes",
        seed: int = 0,
        font_dirs: Sequence[str] = (),
        background_dir: str | None = None,
    ) -> None:
        if kind not in KINDS:
            raise InputError(f"kind: expected one of {', '.join(KINDS)}, got {kind!r}")
        if seed < 0:
            raise InputError(f"seed: expected 0 or more, got {seed}")
        self.kind, self.seed = kind, seed
        self.fonts, self.backgrounds = FontLibrary(font_dirs), Backgrounds(background_dir)

    def render(self, index: int) -> tuple[np.ndarray, Annotation]:
        rng = np.random.default_rng([self.seed, index])
        canvas = KINDS[self.kind](rng, self.fonts, self.backgrounds)
        return canvas.pixels, canvas.annotation()

    def write(self, folder: str | Path, count: int, processes: int | None = None) -> None:
        """Saves pictures `0` to `count - 1` and their labels, which appear last and whole."""
        folder = Path(folder)
        native.require_unused(folder)
        if any(folder.glob("images/*")) and not (folder / _OURS).exists():
            raise InputError(f"{folder / 'images'}: holds other files; choose another folder")
        (folder / "images").mkdir(parents=True, exist_ok=True)
        (folder / _OURS).touch()
        save = functools.partial(self._save, folder)
        processes = min(processes or os.cpu_count() or 1, count // _PICTURES_PER_TASK)
        progress = functools.partial(tqdm, desc="Rendering", total=count, disable=None)
        if processes <= 1:
            native.write(folder, progress(map(save, range(count))))
            return
        context = multiprocessing.get_context("spawn")  # Forking after TensorFlow starts can hang.
        with ProcessPoolExecutor(processes, context, cv2.setNumThreads, (1,)) as pool:
            lines = pool.map(save, range(count), chunksize=_PICTURES_PER_TASK)
            native.write(folder, progress(lines))

    def _save(self, folder: Path, index: int) -> str:
        pixels, annotation = self.render(index)
        name = f"images/{index:06}.jpg"
        quality = int(np.random.default_rng([self.seed, index, 1]).triangular(30, 92, 97))
        (folder / name).write_bytes(images.encode(pixels, "JPEG", quality=quality))
        return native.to_line(name, annotation)
