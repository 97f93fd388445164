"""Setting lines of text into a coverage mask, keeping each glyph's outline and membership."""

from dataclasses import dataclass

import cv2
import numpy as np

from cpn_tf.rendering.fonts import Font, Glyph, glyph

# Glyphs are drawn at the next of these sizes and shrunk, so that the glyph cache is used.
_DRAWN_SIZES = (*range(11, 21), 24, 32, 48, 72, 110, 160)


@dataclass(frozen=True)
class TextStyle:
    font: Font
    size: float  # Pixels to the em.
    tracking: float = 0.0  # Ems added between characters; below zero they touch.
    leading: float = 1.3  # Ems from line to line.
    stretch: float = 1.0  # Width over the font's own.
    align: float = 0.0  # 0 is left, 0.5 centred and 1 right.
    vertical: bool = False


@dataclass(frozen=True)
class Block:
    mask: np.ndarray  # [height, width] coverage, 0 to 255
    characters: list[str]
    hulls: list[np.ndarray]  # For each character, the corners of its ink in the mask.
    word_ids: list[int]
    line_ids: list[int]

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
    for line_id, line in enumerate(lines):
        placed, length = _set_line(line, style, em)
        along, across = -style.align * length, line_id * style.leading * em
        shift = (-across, along) if style.vertical else (along, across)
        first_word = word_ids[-1] + 1 if word_ids else 0
        for item in placed:
            characters.append(item.character)
            glyphs.append(item.glyph)
            origins.append((item.x + shift[0], item.y + shift[1]))
            word_ids.append(first_word + item.word)
            line_ids.append(line_id)
    if not glyphs:
        return None

    corners = np.rint(origins).astype(int)
    corners -= corners.min(axis=0) - 1  # A clear border, for resampling.
    height, width = (corners[:, ::-1] + [item.mask.shape for item in glyphs]).max(axis=0) + 1
    mask = np.zeros((height, width), np.uint8)
    for drawn, (x, y) in zip(glyphs, corners.tolist(), strict=True):
        window = mask[y : y + drawn.mask.shape[0], x : x + drawn.mask.shape[1]]
        np.maximum(window, drawn.mask, out=window)

    zoom = style.size / em
    size = max(1, round(width * zoom * style.stretch)), max(1, round(height * zoom))
    resized = cv2.resize(mask, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    scale = np.array(size) / (width, height)
    hulls = [(drawn.hull + corner) * scale for drawn, corner in zip(glyphs, corners, strict=True)]
    return Block(resized, characters, hulls, word_ids, line_ids)


def _set_line(line: str, style: TextStyle, em: int) -> tuple[list[_Placed], float]:
    """Each glyph's top left, from a pen that starts at zero, and the line's length."""
    placed, pen, word = [], 0.0, 0
    for character in line:
        if character == " ":
            pen += (0.3 + max(0.0, 1.6 * style.tracking)) * em
            word += 1
        elif drawn := glyph(style.font, em, character):
            x, y = drawn.offset
            if style.vertical:
                placed.append(_Placed(character, drawn, x - drawn.advance / 2, pen + y, word))
                pen += (1.02 + style.tracking) * em
            else:
                placed.append(_Placed(character, drawn, pen + x, y, word))
                pen += max(drawn.advance + style.tracking * em, 0.8 * drawn.advance)
    return placed, pen
