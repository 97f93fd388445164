"""Random crops and changes of colour. Each takes its randomness from the `rng` it is given."""

import dataclasses
import math

import cv2
import numpy as np
from PIL import Image, ImageEnhance

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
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
_SLIVER = 12  # Pixels of a mosaic that are too few for another picture.


def window(
    pixels: np.ndarray, linear: np.ndarray, shift: np.ndarray, size: tuple[int, int]
) -> np.ndarray:
    """The picture with each point `p` at `linear @ p + shift`, cut to `size`.

    It is resampled as the graph's `View.window` does: halved by averaging, then bilinearly.
    """
    scale = quad_ops.lengths(linear.T).max()
    step = 1 << max(0, math.floor(1e-3 - math.log2(scale)))
    step = min(step, 1 << min(pixels.shape[:2]).bit_length() - 1)
    seen = box_ops.around((box_ops.corners([0, 0, *size]) - shift) @ np.linalg.inv(linear).T)
    start = np.maximum(0, seen[:2] // step - 1).astype(int)
    end = np.minimum(seen[2:] // step + 2, np.array(pixels.shape[1::-1]) // step).astype(int)
    if (end <= start).any():
        return np.full((size[1], size[0], 3), OUTSIDE, np.uint8)
    pixels = pixels[start[1] * step : end[1] * step, start[0] * step : end[0] * step]
    while pixels.shape[1] > end[0] - start[0]:
        pixels = cv2.resize(pixels, (pixels.shape[1] // 2, pixels.shape[0] // 2))
    linear = linear * step
    # OpenCV's coordinates name pixel centres, and ours pixel corners.
    matrix = np.column_stack([linear, shift + linear @ (start + 0.5) - 0.5])
    return cv2.warpAffine(pixels, matrix, size, borderValue=(OUTSIDE,) * 3)


def random_turn(rng: np.random.Generator, share: float) -> np.ndarray:
    """A rotation, this `share` of the time: a half or quarter turn, a tilt, or any angle."""
    if rng.random() >= share:
        return np.eye(2)
    tilt, sideways = rng.normal(0, 18), pick(rng, [90, 270])
    square = pick(rng, [180, 180, 180, sideways, sideways]) + tilt / 3 * (rng.random() < 0.3)
    angle = math.radians(pick(rng, [*[square] * 5, *[tilt] * 2, *[rng.uniform(0, 360)] * 3]))
    return np.array([[math.cos(angle), -math.sin(angle)], [math.sin(angle), math.cos(angle)]])


def crop(
    rng: np.random.Generator,
    pixels: np.ndarray,
    text: Annotation,
    scale: float,
    size: tuple[int, int],
    focus: np.ndarray | None = None,
    stretch: bool = True,
    turn: np.ndarray | None = None,
) -> tuple[np.ndarray, Annotation]:
    """A crop of `size` at about `scale`, near `focus` if given. Boxes are moved but not cut."""
    linear = np.diag(scale * np.exp(rng.laplace(0, _STRETCH * stretch) * np.array([1, -1])))
    linear = linear if turn is None else turn @ linear
    whole = box_ops.around(box_ops.corners([0, 0, *pixels.shape[1::-1]]) @ linear.T)
    spare = size - box_ops.sizes(whole)
    shift = rng.random(2) * spare
    if focus is not None:
        shift = rng.uniform(0.25, 0.75, 2) * size - (linear @ focus - whole[:2])
        shift = shift.clip(np.minimum(spare, 0), np.maximum(spare, 0))
    shift = shift - whole[:2]
    return window(pixels, linear, shift, size), text.transformed(linear, shift)


def as_background(
    rng: np.random.Generator, pixels: np.ndarray, text: Annotation
) -> tuple[np.ndarray, Annotation]:
    """A crop in a mirror, its text ignored: new clutter from the same few photos."""
    # Squares, because a thin region is taken to hold only small characters.
    squares = box_ops.from_centres(
        box_ops.centres(text.boxes), box_ops.long_sides(text.boxes)[:, None]
    )
    ignored = np.concatenate([box_ops.corners(squares), text.ignored_quads])
    orientation = pick(rng, [2, 4])  # EXIF's two mirrors.
    ignored = box_ops.to_upright(ignored, pixels.shape[1::-1], orientation)[:, [1, 0, 3, 2]]
    return cv2.flip(pixels, int(orientation == 2)), Annotation.of(ignored=ignored)


def mosaic(
    rng: np.random.Generator, draw: Draw, side: int, heights: tuple[float, float], turned: float
) -> tuple[np.ndarray, Annotation]:
    """A square with rows of whole pictures, each row between `heights` pixels high."""
    square, parts, top = np.full((side, side, 3), OUTSIDE, np.uint8), [], 0
    gap = int(pick(rng, [0, log_uniform(rng, 3, 40)]))
    while top < side - _SLIVER:
        height, left = min(side - top, int(log_uniform(rng, *heights))), 0
        while left < side - _SLIVER:
            pixels, text = draw(rng)
            scale = np.array([np.exp(rng.normal(0, _STRETCH)), 1]) * height / len(pixels)
            width = int(np.clip(pixels.shape[1] * scale[0], 1, side - left))
            square[top : top + height, left : left + width] = window(
                pixels, np.diag(scale), np.zeros(2), (width, height)
            )
            parts.append(text.transformed(np.diag(scale), np.array([left, top])))
            left += width + gap
        top += height + gap
    quarters = int(rng.integers(1, 4)) * (rng.random() < turned / 2)
    linear = np.linalg.matrix_power(np.array([[0, 1], [-1, 0]]), quarters)
    text = Annotation.join(parts).transformed(linear, (1 - linear.sum(axis=1)) * side / 2)
    return np.ascontiguousarray(np.rot90(square, quarters)), text


def wallpaper(
    pixels: np.ndarray, text: Annotation, corner: np.ndarray, scale: float, tile: int, side: int
) -> tuple[np.ndarray, Annotation]:
    """A square covered with copies of the `tile` pixels at `corner`: a page seen from far off."""
    linear, shift, count = np.eye(2) * scale, -corner * scale, -(-side // tile)
    square = np.tile(window(pixels, linear, shift, (tile, tile)), (count, count, 1))[:side, :side]
    text = _within(text.transformed(linear, shift), tile)
    return square, _tiled([text] * count**2, tile)


def quilt(parts: list[tuple[np.ndarray, Annotation]]) -> tuple[np.ndarray, Annotation]:
    """One square from four square crops of half its side."""
    pixels, texts = zip(*parts, strict=True)
    tile = len(pixels[0])
    square = np.hstack([np.vstack(pixels[:2]), np.vstack(pixels[2:])])
    return square, _tiled([_within(text, tile) for text in texts], tile)


def _within(text: Annotation, tile: int) -> Annotation:
    text = text[box_ops.contain(np.array([0, 0, tile, tile]), box_ops.centres(text.boxes))]
    is_seen = box_ops.areas(box_ops.clip(text.ignored, (tile, tile))) > 0
    return dataclasses.replace(text, ignored_quads=text.ignored_quads[is_seen].clip(0, tile))


def _tiled(texts: list[Annotation], tile: int) -> Annotation:
    """The text of a square of tiles, which are given column by column."""
    places = np.ndindex((math.isqrt(len(texts)),) * 2)
    pairs = zip(texts, places, strict=True)
    return Annotation.join([text.transformed(np.eye(2), tile * np.array(at)) for text, at in pairs])


def recolour(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Changes hue, saturation, contrast and polarity, after what another camera might do."""
    mixing = np.eye(3)[rng.permutation(3) if rng.random() < 0.4 else slice(None)]
    mixing = 1 / 3 + (mixing - 1 / 3) * (0 if rng.random() < 0.08 else rng.uniform(0.5, 1.3))
    gain = log_uniform(rng, 0.42, 1.35) * (-1 if rng.random() < 0.15 else 1)
    offset = 128 * (1 - gain) + rng.normal(0, 18) + rng.normal(0, 5, 3)
    return cv2.transform(_degraded(rng, pixels), np.column_stack([mixing * gain, offset]))


def _degraded(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """Now and then with other tones, uneven light, blur, shake or noise."""
    size = pixels.shape[1], pixels.shape[0]
    if rng.random() < 0.25:
        tones = np.linspace(0, 1, 256) ** log_uniform(rng, 0.55, 1.8)
        pixels = cv2.LUT(pixels, np.rint(255 * tones).astype(np.uint8))
    if rng.random() < 0.15:
        light = cv2.resize(rng.integers(130, 256, (4, 4), np.uint8), size)
        pixels = cv2.multiply(pixels, cv2.merge([light] * 3), scale=1 / 230)
    if (blur := rng.random()) < 0.1:
        pixels = cv2.GaussianBlur(pixels, (5, 5), rng.uniform(0.5, 1.2))
    elif blur < 0.14:
        end = rng.integers(1, 4, 2)
        path = cv2.line(np.zeros((5, 5), np.float32), end.tolist(), (4 - end).tolist(), (1,))
        pixels = cv2.filter2D(pixels, -1, path / path.sum())
    if rng.random() < 0.1:
        noise, gain = rng.integers(0, 256, pixels.shape, np.uint8), rng.uniform(0.02, 0.12)
        pixels = cv2.addWeighted(pixels, 1, noise, gain, -128 * gain)
    return pixels


def paper_grid(rng: np.random.Generator, pixels: np.ndarray) -> np.ndarray:
    """One of the 256 variants of `PAPER_GRID` or, as often as any of them, the original."""
    if rng.integers(257) == 0:
        return pixels
    picture = Image.fromarray(pixels)
    for enhancer, factors in PAPER_GRID:
        picture = enhancer(picture).enhance(pick(rng, factors))
    return np.asarray(picture)
