"""Training crops, at the scales and angles that detection meets."""

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.data import augment
from cpn_tf.data.mixture import Draw
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.fast.scales import LEAST_SQUEEZE, MAX_SCALE, first_scale

_CUT_OUT_SIDE = 160  # A picture with a shorter side is a cropped word; several share a crop.
_CUT_OUT_HEIGHTS = (14, 170)
_OVERVIEW_HEIGHTS = (80, 200)  # Of whole pictures, as the pass for huge letters sees them.
_WHOLE = 1.6  # A crop shows most of a picture that is under this many crops across.
_ROOMY = 22  # A picture this many characters across still fills a crop when seen from afar.
# Shares of the crops.
_OVERVIEWS, _FAR_PAGES, _FAR_TEXT, _BACKGROUNDS, _ANYWHERE = 0.025, 0.015, 0.09, 0.06, 0.15
_SQUEEZED, _SQUEEZED_UNDER = 0.35, 17.0  # Of those whose text is shorter than this.
_ENLARGED = 0.8, 0.3  # Of small print: in a large picture, and in one that a crop mostly shows.
# Ranges of the scale, relative to the first pass's.
_WHOLE_ZOOMS, _TEXT_ZOOMS, _ANY_ZOOMS = (0.65, 1.3), (0.6, 1.5), (0.5, 3.0)
# Ranges of a character's long side in the crop.
_CLOSER_SIDES, _FAR_SIDES, _FAR_TILE = (9.0, 24.0), (1.0, 4.0), 64
_FAR_TEXT_SIDES = (2.0, 7.0)
_HUGE_SHARES = (0.15, 0.75)  # Of the crop's side.
_CLOSE_UPS, _CLOSE_UP_ZOOM = 0.2, 3.0  # The share of crops, of text that this zoom can make huge.
_LEAST_DEVIATION = 4.0  # Of the pixels in and around a character that can be seen.


def random_crop(
    rng: np.random.Generator, draw: Draw, side: int, turned: float
) -> tuple[np.ndarray, Annotation]:
    """`[side, side, 3]` pixels and their text, of which a share of `turned` is not upright."""
    pixels, text = draw(rng)
    size = np.array(pixels.shape[1::-1], np.float32)
    if size.min() < _CUT_OUT_SIDE:
        return augment.mosaic(rng, draw, side, _CUT_OUT_HEIGHTS, turned)
    if rng.random() < _OVERVIEWS:
        return augment.mosaic(rng, draw, side, _OVERVIEW_HEIGHTS, turned)

    def crop(
        scale: float, focus: np.ndarray | None = None, length: float = np.inf, side: int = side
    ) -> tuple[np.ndarray, Annotation]:
        scale, turn = min(scale, MAX_SCALE), augment.random_turn(rng, turned)
        if length * scale < _SQUEEZED_UNDER and rng.random() < _SQUEEZED:
            turn = np.diag([1, rng.uniform(LEAST_SQUEEZE, 0.85)])
        return augment.crop(rng, pixels, text, scale, (side, side), focus, turn=turn)

    def character() -> tuple[np.ndarray, float]:
        """The centre and long side of the larger of two, or a dot would often set the scale."""
        box = max((pick(rng, text.boxes) for _ in range(2)), key=box_ops.long_sides)  # type: ignore[arg-type]
        return box_ops.centres(box), float(box_ops.long_sides(box))

    def far_text() -> tuple[np.ndarray, Annotation]:
        focus, length = character()
        part, seen = crop(log_uniform(rng, *_FAR_TEXT_SIDES) / length, focus, side=side // 2)
        return augment.recolour(rng, part), seen

    first, is_whole = float(first_scale(size)), size.min() <= _WHOLE * side
    if not is_whole and rng.random() < _BACKGROUNDS:
        return augment.as_background(rng, *crop(first * log_uniform(rng, *_ANY_ZOOMS)))
    if not len(text) or (not is_whole and rng.random() < _ANYWHERE):
        return crop(first * log_uniform(rng, *_ANY_ZOOMS))
    focus, length = character()
    if size.min() / length > _ROOMY and rng.random() < _FAR_TEXT:
        return augment.quilt([far_text() for _ in range(4)])
    if rng.random() < _FAR_PAGES:
        scale = log_uniform(rng, *_FAR_SIDES) / length
        corner = (focus - _FAR_TILE / scale / 2).clip(0, np.maximum(0, size - _FAR_TILE / scale))
        tile = int(np.clip(size.min() * scale, _FAR_TILE / 2, _FAR_TILE))
        return augment.wallpaper(pixels, text, corner, scale, tile, side)
    close_up = log_uniform(rng, *_HUGE_SHARES) * side / length
    if close_up < _CLOSE_UP_ZOOM and rng.random() < _CLOSE_UPS:
        return crop(close_up, focus)
    scale = first * log_uniform(rng, *(_WHOLE_ZOOMS if is_whole else _TEXT_ZOOMS))
    if length * scale < _CLOSER_SIDES[0] and rng.random() < _ENLARGED[int(is_whole)]:
        return crop(log_uniform(rng, *_CLOSER_SIDES) / length, focus, length)
    if length * scale > _HUGE_SHARES[1] * side:
        return crop(close_up, focus)
    return crop(scale, None if is_whole else focus, length)


def cannot_be_seen(pixels: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """The characters that are hidden or have faded, which would teach seeing text in nothing."""
    around = box_ops.clip(boxes + np.array([-1, -1, 2, 2]), pixels.shape[1::-1])
    x1, y1, x2, y2 = around.astype(int).T
    areas = ((x2 - x1) * (y2 - y1))[:, None]
    mean, square = (
        (sums[y2, x2] - sums[y1, x2] - sums[y2, x1] + sums[y1, x1]) / areas.clip(1)
        for sums in cv2.integral2(pixels)
    )
    return (square - mean**2).max(axis=1) < _LEAST_DEVIATION**2
