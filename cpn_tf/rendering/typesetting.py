"""Setting lines of text into a coverage mask, keeping each glyph's outline and membership."""

import re
from dataclasses import dataclass

import cv2
import numpy as np

from cpn_tf.rendering.fonts import Font, Glyph, glyph

# Glyphs are drawn at the next of these sizes and shrunk, so that the glyph cache is used.
_DRAWN_SIZES = (*range(11, 21), 24, 32, 48, 72, 110, 160)
SUPERSCRIPT, SUBSCRIPT, BASELINE = "\x01\x02\x03"  # In a line, these move the text that follows.
_RISES = {SUPERSCRIPT: 0.38, SUBSCRIPT: -0.16, BASELINE: 0.0}
_WIDEST_SPACE = 3.0  # Ems added to a justified line's spaces.
_KERNED = re.compile(r"[AL][TVWY]|[FPTVWY][AJ.,]|[TVWY][acegorsu]|[rvwy][.,]|f[filt]")


@dataclass(frozen=True)
class TextStyle:
    font: Font
    size: float  # Pixels to the em.
    tracking: float = 0.0  # Ems added between characters; below zero they touch.
    leading: float = 1.3  # Ems from line to line.
    stretch: float = 1.0  # Width over the font's own.
    align: float = 0.0  # 0 is left, 0.5 centred and 1 right.
    vertical: bool = False
    space: float = 0.3  # Ems between words.
    arch: float = 0.0  # How far a line's ends fall below its middle, as a share of its length.
    kerning: float = 0.0  # Ems by which pairs such as AV and To close up.
    wobble: tuple[float, ...] = (0.0,)  # Ems added after each character in turn, as if set by hand.
    justified: bool = False  # Spaces widen until every line is as long as the longest.
    rule: float | None = None  # Ems above the baseline of a stroke under or through each line.


@dataclass(frozen=True)
class Block:
    mask: np.ndarray  # [height, width] coverage, 0 to 255
    characters: list[str]
    hulls: list[np.ndarray]  # For each character, the corners of its ink in the mask.
    word_ids: list[int]
    line_ids: list[int]
    directions: np.ndarray  # [N, 2] from each glyph's left to its right

    @property
    def size(self) -> tuple[int, int]:
        return self.mask.shape[1], self.mask.shape[0]


@dataclass(frozen=True)
class _Placed:
    character: str
    glyph: Glyph
    x: float
    y: float
    word: int


def typeset(lines: list[str], style: TextStyle) -> Block | None:
    """Sets `lines` without the characters that the font lacks; None if that leaves nothing."""
    em = next((size for size in _DRAWN_SIZES if size >= style.size), _DRAWN_SIZES[-1])
    characters, glyphs, origins, line_ids = [], [], [], []
    word_ids: list[int] = []
    rows, rules = [_set_line(line, style, em) for line in lines], []
    longest = max(length for _, length in rows)
    for line_id, (placed, length) in enumerate(rows):
        spaces = placed[-1].word if placed and style.justified else 0
        widening = min((longest - length) / spaces, _WIDEST_SPACE * em) if spaces else 0
        along, across = -style.align * length, line_id * style.leading * em
        shift = (-across, along) if style.vertical else (along, across)
        first_word = word_ids[-1] + 1 if word_ids else 0
        for item in placed:
            characters.append(item.character)
            glyphs.append(item.glyph)
            fall = 0 if style.vertical else style.arch * length * (2 * item.x / length - 1) ** 2
            origins.append((item.x + shift[0] + item.word * widening, item.y + shift[1] + fall))
            word_ids.append(first_word + item.word)
            line_ids.append(line_id)
        if style.rule is not None and not style.vertical:
            rules.append([along, across - style.rule * em, along + length + spaces * widening])
    if not glyphs:
        return None

    corners = np.rint(origins).astype(int)
    corners -= (origin := corners.min(axis=0) - 1)  # A clear border, for resampling.
    height, width = (corners[:, ::-1] + [item.mask.shape for item in glyphs]).max(axis=0) + 1
    height += em // 2 * bool(rules)
    mask = np.zeros((height, width), np.uint8)
    for drawn, (x, y) in zip(glyphs, corners.tolist(), strict=True):
        window = mask[y : y + drawn.mask.shape[0], x : x + drawn.mask.shape[1]]
        np.maximum(window, drawn.mask, out=window)
    for left, top, right in np.rint(np.reshape(rules, (-1, 3)) - origin[[0, 1, 0]]).astype(int):
        mask[top : top + max(1, em // 18), max(0, left) : right] = 255

    zoom = style.size / em
    size = max(1, round(width * zoom * style.stretch)), max(1, round(height * zoom))
    resized = cv2.resize(mask, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    scale = np.array(size) / (width, height)
    hulls = [(drawn.hull + corner) * scale for drawn, corner in zip(glyphs, corners, strict=True)]
    return Block(resized, characters, hulls, word_ids, line_ids, np.tile([1, 0], (len(hulls), 1)))


def _set_line(line: str, style: TextStyle, em: int) -> tuple[list[_Placed], float]:
    """Each glyph's top left, from a pen that starts at zero, and the line's length."""
    placed, pen, word, rise = [], 0.0, 0, 0.0
    for index, character in enumerate(line):
        if character in _RISES:
            rise = _RISES[character]
        elif character == " ":
            pen += (style.space + max(0.0, 1.6 * style.tracking)) * em
            word += 1
        elif drawn := glyph(style.font, round(0.65 * em) if rise else em, character):
            x, y = drawn.offset[0], drawn.offset[1] - rise * em
            if style.vertical:
                placed.append(_Placed(character, drawn, x - drawn.advance / 2, pen + y, word))
                pen += (1.02 + style.tracking) * em
            else:
                placed.append(_Placed(character, drawn, pen + x, y, word))
                pen += max(drawn.advance + style.tracking * em, 0.8 * drawn.advance)
                pen += style.wobble[index % len(style.wobble)] * em
                pen -= style.kerning * em * bool(_KERNED.match(line, index))
    return placed, pen
