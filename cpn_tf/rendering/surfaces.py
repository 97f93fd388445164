"""Colours, backgrounds, viewpoints and what a camera does to a picture."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core.files import list_images
from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.errors import InputError

_LUMA = np.array([0.299, 0.587, 0.114])


def colour(rng: np.random.Generator) -> np.ndarray:
    """Near white, near black, muted or vivid, as paint is."""
    kind = rng.random()
    if kind < 0.5:
        grey = rng.uniform(190, 255) if kind < 0.28 else rng.uniform(0, 60)
        return (grey + rng.normal(0, 8, 3)).clip(0, 255)
    vivid = rng.beta(0.6, 0.6, 3) * 255
    return vivid + (vivid.mean() - vivid) * rng.uniform(0, 0.7)


def contrasting(rng: np.random.Generator, ground: np.ndarray, gap: float) -> np.ndarray:
    """A colour whose lightness is at least `gap` from that of `ground`, or else black or white."""
    for _ in range(12):
        if abs(((candidate := colour(rng)) - ground) @ _LUMA) >= gap:
            return candidate
    return np.full(3, 0.0 if ground @ _LUMA > 128 else 255.0)


def clouds(rng: np.random.Generator, size: tuple[int, int], cells: int) -> np.ndarray:
    """Smooth noise, about 0 to 1, with `cells` bumps across."""
    coarse = rng.random((cells, cells), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def shaded(rng: np.random.Generator, base: np.ndarray, spread: float) -> np.ndarray:
    """A tiny picture that, stretched, is `base` with a gradient."""
    cells = int(rng.integers(2, 5))
    return (base + rng.normal(0, spread, (cells, cells, 1)) + rng.normal(0, spread / 4, 3)).clip(
        0, 255
    )


def flat(base: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return cv2.resize(np.array(base, ndmin=3).astype(np.uint8), size)


class Backgrounds:
    """Crops of the photos in `folder`, mixed with generated textures."""

    def __init__(self, folder: str | None = None) -> None:
        self._photos: Sequence[Path] = list_images(Path(folder)) if folder else ()
        if folder and not self._photos:
            raise InputError(f"{folder}: no background pictures here")

    def choose(self, rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
        if rng.random() < 0.04:  # Blotches of every colour.
            cells = rng.integers(3, 40, 2)
            return cv2.resize(rng.integers(0, 256, (*cells, 3), np.uint8), size)
        if not self._photos or rng.random() < 0.15:
            picture = flat(shaded(rng, colour(rng), 25), size)
            grain = clouds(rng, size, int(log_uniform(rng, 4, 200))) - 0.5
            return (picture + grain[..., None] * rng.uniform(0, 60)).clip(0, 255).astype(np.uint8)
        photo = images.read_rgb(pick(rng, self._photos))
        zoom = min(photo.shape[1] / size[0], photo.shape[0] / size[1]) * rng.uniform(0.45, 1)
        width, height = max(1, int(size[0] * zoom)), max(1, int(size[1] * zoom))
        x, y = rng.integers((photo.shape[1] - width + 1, photo.shape[0] - height + 1))
        return cv2.resize(photo[y : y + height, x : x + width], size)


def viewpoint(
    rng: np.random.Generator, size: Sequence[float] | np.ndarray, degrees: float, skew: float
) -> np.ndarray:
    """A homography that centres a rectangle of `size` on the origin, turned and foreshortened."""
    angle = np.radians(rng.normal(0, degrees))
    cos, sin = np.cos(angle), np.sin(angle)
    shear = rng.normal(0, skew, 2) * (0.8, 0.6)
    depth = rng.normal(0, skew, 2).clip(-0.3, 0.3) * 2 / max(size)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    tilt = np.array([[1, shear[0], 0], [shear[1], 1, 0], [*depth, 1]])
    return turn @ tilt @ np.array([[1, 0, -size[0] / 2], [0, 1, -size[1] / 2], [0, 0, 1]])


def photograph(rng: np.random.Generator, pixels: np.ndarray, harshness: float = 1.0) -> np.ndarray:
    """Adds uneven light, a cast shadow or glare, blur and sensor noise."""
    size = pixels.shape[1], pixels.shape[0]
    light = 1.1 - clouds(rng, size, int(rng.integers(2, 6))) * rng.uniform(0, 0.55) * harshness
    if rng.random() < 0.2 * harshness:
        edge = np.zeros(pixels.shape[:2], np.float32)
        cv2.fillPoly(edge, [(rng.uniform(-0.5, 1.5, (4, 2)) * size).astype(np.int32)], (1,))
        light *= 1 - cv2.blur(edge, (int(rng.integers(2, 25)),) * 2) * rng.uniform(0.2, 0.55)
    lit = cv2.multiply(pixels, cv2.merge([light] * 3), dtype=cv2.CV_32F)
    if rng.random() < 0.15 * harshness:
        spot = box_ops.from_centres(rng.random(2) * 16, rng.uniform(1, 5, 2))
        glare = np.zeros((16, 16), np.float32)
        cv2.rectangle(glare, spot[:2].astype(int).tolist(), spot[2:].astype(int).tolist(), (1,), -1)
        glare = cv2.resize(cv2.GaussianBlur(glare, (0, 0), 1.3), size) * rng.uniform(0.3, 0.75)
        lit = lit + (255 - lit) * glare[..., None]
    if rng.random() < 0.6:
        sigmas = 0.3 + rng.exponential(0.4 * harshness) * rng.uniform(0.6, 1.2, 2)
        lit = cv2.GaussianBlur(lit, (0, 0), min(sigmas[0], 1.8), sigmaY=min(sigmas[1], 1.8))
    if rng.random() < 0.2:  # A camera's sharpening leaves halos.
        lit = cv2.addWeighted(lit, 1.8, cv2.GaussianBlur(lit, (0, 0), 1.5), -0.8, 0)
    noise = (rng.random(pixels.shape[:2], np.float32) - 0.5) * rng.exponential(8 * harshness)
    return cv2.add(lit, cv2.merge([noise] * 3), dtype=cv2.CV_8U)
