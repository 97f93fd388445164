"""Matching a transcript to the characters that a model found along a straightened word or line.

Everything here is in the strip's pixels, with the text running along x.
"""

from dataclasses import dataclass

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.writing_systems import SQUARE_SCRIPTS, SYMBOL, script_of
from cpn_tf.rendering.fonts import Font, glyph

UNMATCHED = -1
STROKES = "一ー"
_EM = 48
_SQUARE = np.array([0.06, -0.8, 0.94, 0.08]) * _EM  # The ink of a Chinese character.
_STROKE = np.array([0.06, -0.42, 0.94, -0.3]) * _EM
_SPACE, _UNKNOWN_LETTER = 0.3 * _EM, "o"
_MAX_SKIP = 3  # Letters with no box, or boxes with no letter, in a row.
# What a match gains beside the box's score, and what it loses for an odd shape or spacing.
_ANY, _SAME_SCRIPT, _SHAPE, _SPACING, _DRIFT = 0.25, 0.15, 0.15, 0.5, 0.25
_WIDE_GAP = 0.3  # The most that a gap costs for being too wide: transcripts often omit spaces.


@dataclass(frozen=True)
class Layout:
    """Where a plain font would put a transcript's letters, if it filled the strip."""

    letters: list[str]
    scripts: np.ndarray
    word_ids: np.ndarray
    boxes: np.ndarray
    stretch: float  # How much wider than the font's own shape that makes them.

    @classmethod
    def of(cls, text: str, size: np.ndarray, is_column: bool = False) -> "Layout":
        letters, word_ids, inks, pen = [], [], [], 0.0
        for word_id, word in enumerate(text.split()):
            for letter in word:
                ink, advance = (_SQUARE, _EM) if is_column else _metrics(letter)
                letters.append(letter)
                word_ids.append(word_id)
                inks.append(ink + np.array([pen, 0, pen, 0]))
                pen += advance
            pen += _SPACE
        whole = box_ops.around(inks)
        scale = (size - 0.16 * size[1]).clip(1) / box_ops.sizes(whole)  # Labels have a margin.
        boxes = box_ops.transform(np.array(inks), scale, size / 2 - box_ops.centres(whole) * scale)
        scripts = np.array(list(map(script_of, letters)))
        return cls(letters, scripts, np.array(word_ids), boxes, float(scale[0] / scale[1]))


def _metrics(letter: str) -> tuple[np.ndarray, float]:
    """Its ink, from a pen on the baseline, and its advance."""
    if letter in STROKES:
        return _STROKE, _EM
    if script_of(letter) in SQUARE_SCRIPTS:
        return _SQUARE, _EM
    drawn = glyph(Font(None), _EM, letter) or glyph(Font(None), _EM, _UNKNOWN_LETTER)
    assert drawn
    return box_ops.around(drawn.hull + drawn.offset), drawn.advance


def align(
    layout: Layout, boxes: np.ndarray, scores: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, float]:
    """Each letter's box, or `UNMATCHED`, keeping the order of both; and the merit of that match.

    `boxes` are sorted along the strip.
    """
    count, matches = len(layout.letters), np.full(len(layout.letters), UNMATCHED)
    if not len(boxes):
        return matches, 0.0
    found, expected = box_ops.centres(boxes)[:, 0], box_ops.centres(layout.boxes)[:, 0]
    height = box_ops.sizes(box_ops.around(layout.boxes))[1]
    oddness = np.abs(np.log(box_ops.sizes(boxes) / box_ops.sizes(layout.boxes)[:, None])).sum(-1)
    gains = scores + _ANY + _SAME_SCRIPT * (labels == layout.scripts[:, None]) - _SHAPE * oddness
    drift = _DRIFT * np.minimum(np.abs(found - expected[:, None]) / height, 2)

    # best[i, j] is the merit of the best match whose last pair is letter i and box j.
    best, before = np.empty(gains.shape), np.full((*gains.shape, 2), UNMATCHED)
    columns = np.arange(len(boxes))
    earlier = columns - np.arange(1, _MAX_SKIP + 2)[:, None]
    steps, slack = np.where(earlier >= 0, found - found[earlier.clip(0)], 0), 0.2 * height
    best[0] = gains[0] - drift[0]
    for letter in range(1, count):
        rows = np.arange(max(0, letter - _MAX_SKIP - 1), letter)
        excess = np.log((steps + slack) / (expected[letter] - expected[rows, None, None] + slack))
        cost = np.where(excess > 0, np.minimum(_SPACING * excess, _WIDE_GAP), -_SPACING * excess)
        routes = np.where(earlier >= 0, best[rows][:, earlier.clip(0)] - cost, -np.inf)
        row, skip = np.divmod(routes.reshape(-1, len(boxes)).argmax(axis=0), len(earlier))
        onward = routes[row, skip, columns]
        goes_on = onward > -drift[letter]
        best[letter] = gains[letter] + np.where(goes_on, onward, -drift[letter])
        before[letter, goes_on] = np.column_stack([rows[row], earlier[skip, columns]])[goes_on]
    letter, box = map(int, np.unravel_index((best - drift).argmax(), best.shape))
    merit = float(best[letter, box] - drift[letter, box]) / count
    while letter != UNMATCHED and merit > 0:
        matches[letter] = box
        letter, box = before[letter, box]
    return matches, merit


def filled(layout: Layout, matches: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """A box for every letter: the layout, bent to pass through the letters that were matched."""
    is_anchor = (matches != UNMATCHED) & (layout.scripts != SYMBOL)
    if not is_anchor.any():
        return layout.boxes
    expected, anchors = box_ops.centres(layout.boxes), boxes[matches[is_anchor]]
    misses = (box_ops.centres(anchors) - expected[is_anchor]).T
    shift = np.column_stack([np.interp(expected[:, 0], expected[is_anchor, 0], m) for m in misses])
    growth = np.median(box_ops.sizes(anchors) / box_ops.sizes(layout.boxes[is_anchor]), axis=0)
    return box_ops.from_centres(expected + shift, box_ops.sizes(layout.boxes) * growth)
