"""Setting lines of text into a coverage mask, keeping each glyph's outline and membership."""

import dataclasses
import re
from dataclasses import dataclass

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.rendering.fonts import Font, Glyph, glyph

# Glyphs are drawn at the next of these sizes and shrunk, so that the glyph cache is used.
_DRAWN_SIZES = (*range(11, 21), 24, 32, 48, 72, 110, 160)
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
            fall = 0 if style.vertical else style.arch * length * (2 * item.x / length - 1) ** 2
            origins.append((item.x + shift[0], item.y + shift[1] + fall))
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


def emboldened(block: Block, extra: int) -> Block:
    """With strokes `extra` pixels thicker, as sign painters make them."""
    mask = np.pad(block.mask, ((0, extra), (0, extra)))
    mask = cv2.dilate(mask, np.ones((extra + 1,) * 2, np.uint8), anchor=(extra, extra))
    hulls = brushed(block.hulls, box_ops.corners([0, 0, extra, extra]))
    return dataclasses.replace(block, mask=mask, hulls=hulls)


def brushed(hulls: list[np.ndarray], brush: np.ndarray) -> list[np.ndarray]:
    """The outlines once a brush with these corners has gone round them."""
    return [(hull[:, None] + brush).reshape(-1, 2) for hull in hulls]


def stencilled(block: Block, bridge: int) -> Block:
    """With a gap of `bridge` pixels down the middle of each wide character."""
    mask = block.mask.copy()
    for x1, y1, x2, y2 in (box_ops.around(hull).astype(int) for hull in block.hulls):
        if x2 - x1 > 6 * bridge:
            mask[max(0, y1) : y2 + 1, (x1 + x2) // 2 - bridge : (x1 + x2) // 2] = 0
    return dataclasses.replace(block, mask=mask)


def dotted(block: Block, pitch: int) -> Block:
    """As a display of lamps `pitch` pixels apart shows it, unless that would lose a character."""
    padded = np.pad(block.mask, [(0, -length % pitch) for length in block.mask.shape])
    is_lit = padded.reshape(len(padded) // pitch, pitch, -1, pitch).mean(axis=(1, 3)) > 80
    centres = (np.argwhere(is_lit)[:, ::-1] + 0.5) * pitch
    corners = 0.4 * pitch * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]])
    hulls = []
    for hull in block.hulls:
        is_own = (centres > hull.min(axis=0) - 1) & (centres < hull.max(axis=0) + 1)
        hulls.append((centres[is_own.all(axis=1), None] + corners).reshape(-1, 2))
    if not all(map(len, hulls)):
        return block
    disc = cv2.circle(np.zeros((41, 41), np.uint8), (20, 20), 17, (255,), -1)
    lamp = cv2.resize(disc, (pitch, pitch), interpolation=cv2.INTER_AREA)
    return dataclasses.replace(block, mask=np.kron(is_lit, lamp), hulls=hulls)


def _set_line(line: str, style: TextStyle, em: int) -> tuple[list[_Placed], float]:
    """Each glyph's top left, from a pen that starts at zero, and the line's length."""
    placed, pen, word = [], 0.0, 0
    for index, character in enumerate(line):
        if character == " ":
            pen += (style.space + max(0.0, 1.6 * style.tracking)) * em
            word += 1
        elif drawn := glyph(style.font, em, character):
            x, y = drawn.offset
            if style.vertical:
                placed.append(_Placed(character, drawn, x - drawn.advance / 2, pen + y, word))
                pen += (1.02 + style.tracking) * em
            else:
                placed.append(_Placed(character, drawn, pen + x, y, word))
                pen += max(drawn.advance + style.tracking * em, 0.8 * drawn.advance)
                pen += style.wobble[index % len(style.wobble)] * em
                pen -= style.kerning * em * bool(_KERNED.match(line, index))
    return placed, pen
