"""Things that resemble text and are not: windows, fences, rules, logos and bar codes."""

import cv2
import numpy as np
from PIL import Image

from cpn_tf.core.random_draws import pick
from cpn_tf.rendering.fonts import FontLibrary

_INK = (255,)


def lookalike(rng: np.random.Generator, fonts: FontLibrary, size: int) -> np.ndarray:
    """A coverage mask, about `size` pixels across."""
    if rng.random() < 0.35:
        return logo(rng, fonts, max(10, size // 2))
    mask = np.zeros((max(8, int(size * rng.uniform(0.3, 1))), size), np.uint8)
    pick(rng, [_windows, _windows, _fence, _bricks, bar_code, wires])(rng, mask)
    return mask


def logo(rng: np.random.Generator, fonts: FontLibrary, size: int) -> np.ndarray:
    """An icon, an arrow or a few overlapping shapes, `size` pixels square."""
    if rng.random() < 0.75 and (icon := fonts.icon(rng, 96)):
        side = max(icon.mask.shape)
        mask = np.pad(icon.mask, [((side - length) // 2,) * 2 for length in icon.mask.shape])
    else:
        mask = np.zeros((96, 96), np.uint8)
        if rng.random() < 0.25:
            cv2.arrowedLine(
                mask, (10, 48), (84, 48), _INK, int(rng.integers(6, 18)), tipLength=0.45
            )
            mask = np.rot90(mask, int(rng.integers(4))).copy()
        else:
            for value in (255, 0, 255)[: rng.integers(1, 4)]:
                _shape(rng, mask, value)
    return cv2.resize(mask, (size, size), interpolation=cv2.INTER_AREA)


def plate(width: int, height: int, is_round: bool = False) -> np.ndarray:
    """A rectangle, or the ellipse in it."""
    if not is_round:
        return np.full((height, width), 255, np.uint8)
    disc = cv2.circle(np.zeros((129, 129), np.uint8), (64, 64), 63, _INK, -1, cv2.LINE_AA)
    return cv2.resize(disc, (width, height), interpolation=cv2.INTER_AREA)


def rim(mask: np.ndarray, width: int) -> np.ndarray:
    """The outermost `width` pixels of a shape."""
    return mask - cv2.erode(mask, np.ones((2 * width + 1,) * 2, np.uint8), borderValue=(0,))


def matrix_code(rng: np.random.Generator, size: int) -> np.ndarray:
    """What a QR code looks like."""
    cells = (rng.random((25, 25)) < 0.5).astype(np.uint8) * 255
    for y, x in (0, 0), (0, 18), (18, 0):
        for inset, value in enumerate((255, 0, 255)):
            cells[y + inset : y + 7 - inset, x + inset : x + 7 - inset] = value
    return cv2.resize(cells, (size, size), interpolation=cv2.INTER_NEAREST)


def _shape(rng: np.random.Generator, mask: np.ndarray, value: int) -> None:
    if rng.random() < 0.5:
        centre, axes = rng.integers(36, 60, 2).tolist(), rng.integers(12, 36, 2).tolist()
        cv2.ellipse(mask, centre, axes, rng.uniform(0, 180), 0, 360, (value,), -1)
    else:
        corners = rng.integers(4, 92, (rng.integers(3, 7), 2)).astype(np.int32)
        cv2.fillPoly(mask, [cv2.convexHull(corners)], (value,))


def _windows(rng: np.random.Generator, mask: np.ndarray) -> None:
    width, height = rng.integers(5, max(7, len(mask) // 2), 2).tolist()
    gap, panes = rng.integers(2, 4 + width, 2).tolist(), rng.random() < 0.5
    thickness = pick(rng, [-1, -1, 1, 2])
    for y in range(1, len(mask) - height, height + gap[1]):
        for x in range(1, mask.shape[1] - width, width + gap[0]):
            cv2.rectangle(mask, (x, y), (x + width, y + height), _INK, thickness)
            if panes:
                bar = 0 if thickness < 0 else 255
                mask[y + height // 2, x : x + width] = mask[y : y + height, x + width // 2] = bar


def _fence(rng: np.random.Generator, mask: np.ndarray) -> None:
    pitch = int(rng.integers(5, 28))
    mask[:, np.arange(mask.shape[1]) % pitch < rng.uniform(0.1, 0.5) * pitch] = 255
    for y in rng.integers(len(mask), size=rng.integers(0, 4)):
        mask[y : y + rng.integers(1, 5)] = 255


def _bricks(rng: np.random.Generator, mask: np.ndarray) -> None:
    course, stagger = int(rng.integers(6, 24)), rng.integers(2)
    for row, y in enumerate(range(0, len(mask), course)):
        mask[y] = mask[y : y + course, stagger * (row % 2) * course :: 2 * course] = 255


def bar_code(rng: np.random.Generator, mask: np.ndarray) -> None:
    """Draws one on `mask`, of bars or of squares."""
    if rng.random() < 0.3:
        mask[:, : len(mask)] = matrix_code(rng, len(mask))[:, : mask.shape[1]]
    else:
        bars = np.repeat(rng.random(mask.shape[1]) < 0.5, rng.integers(1, 5))
        mask[:, bars[: mask.shape[1]]] = 255


def wires(rng: np.random.Generator, mask: np.ndarray, thickest: int = 4) -> None:
    for _ in range(rng.integers(2, 7)):
        start, end = (rng.random((2, 2)) * mask.shape[::-1]).astype(int).tolist()
        cv2.line(mask, start, end, _INK, int(rng.integers(1, thickest + 1)), cv2.LINE_AA)


def bullet(rng: np.random.Generator, size: int) -> np.ndarray:
    """A disc, square, triangle, diamond or star: solid, hollow, or hollow with a dot."""
    mask, corners = np.zeros((96, 96), np.uint8), pick(rng, [3, 4, 4, 10, 40, 40])
    angles = 2 * np.pi * (np.arange(corners) + pick(rng, [0, 0.5]) * (corners == 4)) / corners
    reach = np.where(np.arange(corners) % 2 & (corners == 10), 19, 46)
    outline = 48 + reach[:, None] * np.column_stack([np.sin(angles), -np.cos(angles)])
    cv2.fillPoly(mask, [outline.astype(np.int32)], _INK)
    if corners != 10 and rng.random() < 0.55:
        mask = rim(mask, int(rng.integers(3, 9)))
        if corners == 40 and rng.random() < 0.4:
            cv2.circle(mask, (48, 48), int(rng.integers(14, 32)), _INK, -1)
    return cv2.resize(mask, (max(2, size),) * 2, interpolation=cv2.INTER_AREA)


def rule(rng: np.random.Generator, length: int, size: float) -> np.ndarray:
    """A solid, dotted, dashed or double line, beside text of `size`."""
    thickness = max(1, int(size / rng.uniform(8, 24)))
    pitch = max(2 * thickness, int(size * rng.uniform(0.15, 0.7)))
    inked = pick(rng, [pitch, thickness, thickness, max(1, int(0.65 * pitch))])
    mask = np.tile((np.arange(max(1, length)) % pitch < inked) * np.uint8(255), (thickness, 1))
    return np.vstack([mask, 0 * mask, 0 * mask, mask]) if rng.random() < 0.12 else mask


def rays(rng: np.random.Generator, width: int, height: int) -> np.ndarray:
    """A sunburst or, from a far centre, stripes."""
    reach = max(width, height) * pick(rng, [0.5, 1, 8])
    x, y = (np.arange(side) - side / 2 + rng.normal(0, reach) for side in (width, height))
    count = max(5.0, reach / rng.uniform(1.5, 8))
    waves = np.sin(np.arctan2(y[:, None], x) * count) * rng.uniform(0.5, 3)
    return (255 * waves.clip(0, 1)).astype(np.uint8)


def border(rng: np.random.Generator, motif: np.ndarray, width: int, height: int) -> np.ndarray:
    """A frame of one square ornament, repeated."""
    motif = np.pad(motif, (0, int(rng.integers(0, 1 + len(motif) // 3))))
    counts = np.maximum(2, np.array([height, width]) // len(motif))
    ring = 1 - np.pad(np.ones(counts - 2, np.uint8), 1)
    return cv2.resize(np.kron(ring, motif), (width, height))


def tint(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """A pale shade as a printer or a fax makes it, of dots."""
    shade = cv2.resize(rng.uniform(0, rng.uniform(15, 70), (2, 4)).astype(np.uint8), size)
    return dithered(shade) // int(rng.integers(1, 4))


def dithered(grey: np.ndarray) -> np.ndarray:
    return np.asarray(Image.fromarray(grey).convert("1").convert("L"))


def specks(rng: np.random.Generator, size: tuple[int, int]) -> np.ndarray:
    """The dirt and streaks that a scanner leaves."""
    cells = (np.array(size) / rng.uniform(1, [7, 3])).astype(int)
    grain = cv2.resize(rng.random(cells[::-1], np.float32), size, interpolation=cv2.INTER_CUBIC)
    drift = cv2.resize(rng.random((5, 5), np.float32), size) * rng.uniform(0, 0.4)
    values = grain + drift
    return (values > np.quantile(values[::3, ::3], 1 - 10 ** rng.uniform(-3.6, -1.7))) * np.uint8(
        255
    )
