"""Random crops and changes of colour. Each takes its randomness from the `rng` it is given."""

import cv2
import numpy as np
from PIL import Image, ImageEnhance

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.data.mixture import Draw
from cpn_tf.images import OUTSIDE
from cpn_tf.labels.sample import Annotation

# The name-card paper's section III-A: 4 x 4 x 4 x 4 variants of each card.
PAPER_GRID = (
    (ImageEnhance.Brightness, (0.5, 0.8, 1.2, 1.5)),
    (ImageEnhance.Color, (0.5, 0.8, 1.2, 1.5)),
    (ImageEnhance.Contrast, (0.5, 0.8, 1.2, 1.5)),
    (ImageEnhance.Sharpness, (0.2, 0.5, 2.0, 3.0)),
)
_STRETCH = 0.09  # Typical size of the log of the change in aspect ratio.


def window(
    pixels: np.ndarray, scale: np.ndarray, shift: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """The picture times `scale`, plus `shift`, cut to `size`; resampled as `View.window` does."""
    start = np.floor(np.maximum(0, -shift / scale - 2)).astype(int)
    end = np.ceil(np.maximum(0, (size - shift) / scale + 2)).astype(int)
    pixels, shift = pixels[start[1] : end[1], start[0] : end[0]], shift + start * scale
    while scale.max() <= 0.5 and min(pixels.shape[:2]) > 1:
        height, width = pixels.shape[0] // 2, pixels.shape[1] // 2
        pixels = cv2.resize(pixels[: 2 * height, : 2 * width], (width, height))
        scale = scale * 2
    if not pixels.size:
        return np.full((size[1], size[0], 3), OUTSIDE, np.uint8)
    matrix = np.column_stack([np.diag(scale), shift + (scale - 1) / 2])
    return cv2.warpAffine(pixels, matrix, size, borderValue=(OUTSIDE,) * 3)


def crop(
    rng: np.random.Generator,
    pixels: np.ndarray,
    text: Annotation,
    scale: float,
    size: tuple[int, int],
    focus: np.ndarray | None = None,
    stretch: bool = True,
) -> tuple[np.ndarray, Annotation]:
    """A crop of `size` at about `scale`, near `focus` if given. Boxes are moved but not cut."""
    scales = scale * np.exp(rng.laplace(0, _STRETCH * stretch) * np.array([1, -1]))
    spare = size - scales * pixels.shape[1::-1]
    shift = rng.random(2) * spare
    if focus is not None:
        shift = rng.uniform(0.25, 0.75, 2) * size - focus * scales
        shift = shift.clip(np.minimum(spare, 0), np.maximum(spare, 0))
    return window(pixels, scales, shift, size), text.transformed(scales, shift)


def as_background(
    rng: np.random.Generator, pixels: np.ndarray, text: Annotation
) -> tuple[np.ndarray, Annotation]:
    """A square crop mirrored or turned, its text ignored: new clutter from the same few photos."""
    orientation, size = int(rng.integers(2, 9)), pixels.shape[1::-1]
    # Squares, because a thin region is taken to hold only small characters.
    squares = box_ops.from_centres(
        box_ops.centres(text.boxes), box_ops.long_sides(text.boxes)[:, None]
    )
    ignored = box_ops.to_upright(np.concatenate([squares, text.ignored]), size, orientation)
    pixels = pixels.transpose(1, 0, 2) if orientation > 4 else pixels
    flips = [orientation in axis for axis in (box_ops.FLIPS_Y, box_ops.FLIPS_X)]
    pixels = np.flip(pixels, tuple(np.flatnonzero(flips)))
    return np.ascontiguousarray(pixels), Annotation.of(ignored=ignored)


def mosaic(rng: np.random.Generator, draw: Draw, side: int) -> tuple[np.ndarray, Annotation]:
    """A square filled with rows of small pictures."""
    square, parts, top = np.full((side, side, 3), OUTSIDE, np.uint8), [], 0
    while top < side - 12:
        height, left = min(side - top, int(log_uniform(rng, 22, 110))), 0
        while left < side - 12:
            pixels, text = draw(rng)
            scale = np.array([np.exp(rng.normal(0, 2 * _STRETCH)), 1]) * height / len(pixels)
            width = int(np.clip(pixels.shape[1] * scale[0], 1, side - left))
            square[top : top + height, left : left + width] = window(
                pixels, scale, np.zeros(2), (width, height)
            )
            parts.append(text.transformed(scale, np.array([left, top])))
            left += width
        top += height
    return square, Annotation.join(parts)


def recolour(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Changes hue, saturation, contrast and polarity, and now and then blurs."""
    mixing = np.eye(3)[rng.permutation(3) if rng.random() < 0.4 else slice(None)]
    mixing = 1 / 3 + (mixing - 1 / 3) * (0 if rng.random() < 0.08 else rng.uniform(0.5, 1.3))
    gain = log_uniform(rng, 0.42, 1.35) * (-1 if rng.random() < 0.15 else 1)
    offset = 128 * (1 - gain) + rng.normal(0, 18) + rng.normal(0, 5, 3)
    pixels = cv2.transform(pixels, np.column_stack([mixing * gain, offset]))
    if rng.random() < 0.1:
        pixels = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.5, 1.2))
    return pixels


def paper_grid(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """One of the 256 variants of `PAPER_GRID` or, as often as any of them, the original."""
    if rng.integers(257) == 0:
        return pixels
    picture = Image.fromarray(pixels)
    for enhancer, factors in PAPER_GRID:
        picture = enhancer(picture).enhance(pick(rng, factors))
    return np.asarray(picture)
