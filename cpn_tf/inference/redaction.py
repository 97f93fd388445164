"""Choosing what to hide, and hiding it. Every doubt is settled toward hiding."""

import dataclasses
import re
import unicodedata
from collections.abc import Collection

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.detections import Detections
from cpn_tf.core.writing_systems import NUMBER, SQUARE_SCRIPTS

# Shares of the model's own threshold, for characters of these shares of the picture's long side.
# Large text is seldom faint, and one large false box hides much of a photo.
THRESHOLD_SHARES, _SIZES = (0.5, 0.83), (0.02, 0.08)
_MARGIN, _LEAST_MARGIN = 0.16, 1.5  # A share of the text's thickness, and pixels.
_END_MARGIN = 0.45  # Past the ends of a line that is hidden whole, where a faint mark may be.
_SHORT = 2  # A word of so few letters beside a number may be part of it.
_LONG, _GARBLED = 6, 0.3  # A line so long, with this share of doubtful signs, may hold anything.
_WIDE_SPACE = 4.0  # In the text's height.
_DASHES = "[\u2010-\u2015\u2212]"
_AS_DIGITS = str.maketrans("OoQDIl|iZzSsGbBg[]{}", "0000111122556689()()")
_SHIFT = 4  # Bits of a corner that are a fraction of a pixel.


def worth_hiding(found: Detections, threshold: float) -> Detections:
    """The rows that may be text, for a model whose own threshold is `threshold`."""
    sizes = quad_ops.sizes(found.quads).max(axis=1, initial=0) / max(found.width, found.height)
    return found[found.scores > threshold * np.interp(sizes, _SIZES, THRESHOLD_SHARES)]


def with_labels(rows: Detections, labels: Collection[str]) -> np.ndarray:
    """Which of `rows`, in reading order, have one of `labels` or may be a digit of a number."""
    chosen = np.isin(rows.labels, list(labels))
    if NUMBER not in labels or rows.word_ids is None or not len(rows):
        return chosen
    is_square = np.isin(rows.labels, SQUARE_SCRIPTS)
    is_new = np.diff(rows.word_ids, prepend=-1).astype(bool) | np.diff(is_square, prepend=False)
    runs, firsts = np.cumsum(is_new) - 1, np.flatnonzero(is_new)
    is_number = np.bincount(runs, rows.labels == NUMBER) > 0
    same_line = np.diff(np.asarray(rows.line_ids)[firsts]) == 0
    is_beside = np.r_[False, is_number[:-1] & same_line] | np.r_[is_number[1:] & same_line, False]
    is_part = is_beside & (np.bincount(runs) <= _SHORT) & ~is_square[firsts]
    return chosen | (is_number | is_part)[runs]


def matching(rows: Detections, is_doubtful: np.ndarray, pattern: re.Pattern[str]) -> np.ndarray:
    """Which of `rows`, read and in reading order, hold part of a match in their line's text."""
    texts, chosen = np.asarray(rows.texts).tolist(), np.zeros(len(rows), bool)
    words = np.arange(len(rows)) if rows.word_ids is None else rows.word_ids
    lines = words if rows.line_ids is None else rows.line_ids
    for line in box_ops.members_by_id(lines):
        chosen[line] = len(line) >= _LONG and is_doubtful[line].mean() > _GARBLED
    for line in box_ops.members_by_id(_rejoined(rows.quads, lines)):
        starts = np.r_[False, np.diff(words[line]) != 0]
        has_letter = np.array([texts[i].isalpha() for i in line])
        # A number's spaces may be real or imagined, and a digit may have been read as a letter.
        for spaces in starts, starts & (has_letter | np.roll(has_letter, 1)):
            pieces = [" " * int(space) + texts[i] for i, space in zip(line, spaces, strict=True)]
            for signs in pieces, [unicodedata.normalize("NFKC", piece) for piece in pieces]:
                owners, text = np.repeat(line, list(map(len, signs))), "".join(signs)
                dashed = re.sub(_DASHES, "-", text)
                for reading in {text, dashed, _digits_mended(dashed)}:
                    for match in pattern.finditer(reading):
                        held = [i for i in range(*match.span()) if not reading[i].isspace()]
                        if held:
                            chosen[owners[held[0]] : owners[held[-1]] + 1] = True
    return chosen | np.isin(words, np.intersect1d(words[chosen], words[is_doubtful]))


def _rejoined(quads: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Ids that also join a line to the next across a wide space, as between a number's groups."""
    steps = np.diff(quad_ops.centres(quads), axis=0)
    along, down = quad_ops.in_frame(steps, quad_ops.directions_of(quads[1:])).T
    heights = np.maximum(*(quad_ops.sizes(each)[:, 1] for each in (quads[1:], quads[:-1])))
    is_near = (along > 0) & (along < _WIDE_SPACE * heights) & (np.abs(down) < heights * 0.6)
    return np.r_[0, np.cumsum((np.diff(lines) != 0) & ~is_near)][: len(lines)]


def _digits_mended(text: str) -> str:
    """With what looks like a digit or a round bracket made one, where it touches a digit."""
    lookalikes = re.escape("".join(map(chr, _AS_DIGITS)))
    run = rf"[\d{lookalikes}]+"
    text = re.sub(
        run, lambda m: m[0].translate(_AS_DIGITS) if re.search(r"\d", m[0]) else m[0], text
    )
    return re.sub(r"(?<=\d)[A-Za-z]{1,2}(?=-?\d)", lambda m: "0" * len(m[0]), text)  # Any, inside.


def hide(pixels: np.ndarray, rows: Detections, chosen: np.ndarray) -> tuple[np.ndarray, Detections]:
    """A copy in solid black over each run of chosen `rows`, gaps and all; and those runs.

    `rows` are in reading order.
    """
    runs, is_whole = rows[chosen], np.zeros(chosen.sum(), bool)
    if rows.line_ids is not None and len(runs):
        is_new = np.diff(rows.line_ids, prepend=-1).astype(bool) | np.diff(chosen, prepend=False)
        ids = np.cumsum(is_new)[chosen]
        is_whole = ~np.isin(rows.line_ids[chosen], rows.line_ids[~chosen])[np.unique(ids, True)[1]]
        runs = dataclasses.replace(runs, line_ids=ids, texts=None).lines()
    pixels = np.array(pixels)

    def fill(polygon: np.ndarray) -> None:
        corners = np.rint((polygon - 0.5) * (1 << _SHIFT)).astype(np.int32)
        cv2.fillPoly(pixels, [corners], (0, 0, 0), shift=_SHIFT)

    for ribbon, whole in zip(runs.ribbons(), is_whole, strict=True):
        margins = np.full(2, max(_LEAST_MARGIN, _MARGIN * ribbon.size.min()))
        if whole:
            margins[ribbon.size.argmax()] = max(_LEAST_MARGIN, _END_MARGIN * ribbon.size.min())
        fill(ribbon.outline(margins))
    quads = rows.quads[chosen]  # A band may cut the corners of a tight curve.
    for quad in quad_ops.widened(quads, np.full(len(quads), _LEAST_MARGIN)):
        fill(quad)
    return pixels, runs
