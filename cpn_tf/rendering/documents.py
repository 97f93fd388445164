"""Pages and screenshots: paragraphs, columns, lists, tables, forms, code and pictures."""

import dataclasses

import cv2
import numpy as np

from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.rendering import lookalikes, phrases, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, blend, translation
from cpn_tf.rendering.fonts import FontLibrary, Kind
from cpn_tf.rendering.surfaces import Backgrounds
from cpn_tf.rendering.typesetting import TextStyle, typeset

SIDE = 384
_MAX_GLYPHS = 220  # In one paragraph; drawing time follows the glyph count.
_LONE_SIGNS = "-----+*/=%?xX0O1I–—"


def render_document(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> Canvas:
    """Bands of different kinds, from the top down."""
    paper = surfaces.colour(rng) if rng.random() < 0.4 else np.full(3, rng.uniform(235, 255))
    paper = np.full(3, 255.0) if rng.random() < 0.3 else paper
    canvas = Canvas(
        surfaces.flat(surfaces.shaded(rng, paper, 14 * (rng.random() < 0.1)), (SIDE,) * 2)
    )
    body = log_uniform(rng, *pick(rng, [*[(11, 40)] * 10, (8, 13), (8, 13), (3, 11)]))
    if rng.random() < 0.12:
        _show_through(rng, canvas, fonts, paper)
    top = rng.uniform(-5, 30)
    for _ in range(6):
        if top > SIDE - 10:
            break
        if rng.random() < 0.12:
            canvas.pixels[max(0, int(top) - 4) :] = paper = surfaces.colour(rng)
        band = Band(rng, canvas, fonts, paper, body * pick(rng, [1, 1, 1, 0.8, 1.6]), top)
        if rng.random() < 0.06:
            window, _ = canvas.window(np.array([rng.uniform(0, 200), top, SIDE, top + 60]))
            if window.size:
                opaque = np.full(window.shape[:2], 255, np.uint8)
                blend(window, grounds.choose(rng, (240, 60)), opaque)
            top += 60
        else:
            if rng.random() < 0.05:
                canvas.stamp(lookalikes.tint(rng, (SIDE, 90)), translation(0, int(top)), band.ink)
            others = [band.columns, band.table, band.form, band.items, band.code, band.ornaments]
            others += [band.table, band.form, band.label]
            top = pick(rng, [band.paragraph] * 8 + others * (band.size > 8))()
        top += rng.uniform(0.4, 2) * band.size + 4
    return canvas


def _show_through(
    rng: np.random.Generator, canvas: Canvas, fonts: FontLibrary, paper: np.ndarray
) -> None:
    """The back of the sheet: faint, blurred and in a mirror."""
    style = TextStyle(fonts.choose(rng, "book"), log_uniform(rng, 10, 26))
    lines = [phrases.english_line(rng, int(rng.integers(8, 30))) for _ in range(rng.integers(2, 7))]
    if block := typeset(lines, style):
        mask = cv2.GaussianBlur(np.fliplr(block.mask), (0, 0), rng.uniform(0.6, 1.3))
        faint = Ink(paper - np.sign(paper.mean() - 128) * rng.uniform(10, 35))
        canvas.stamp(mask, translation(*rng.uniform(-20, 0.7 * SIDE, 2)), faint)


class Band:
    """Text in one style. Each public method draws a kind of band, and returns its bottom."""

    def __init__(
        self,
        rng: np.random.Generator,
        canvas: Canvas,
        fonts: FontLibrary,
        paper: np.ndarray,
        size: float,
        top: float,
        language: Kind | None = None,
    ) -> None:
        self.rng, self.canvas, self.fonts = rng, canvas, fonts
        self.size, self.top = round(size) if size > 11 else size, int(top)
        self.language = language or fonts.language(rng, chinese_share=0.22)
        faces: list[Kind] = ["latin", "book", "book", "book", "monospace"]
        face = pick(rng, faces) if self.language == "latin" else self.language
        self.style = TextStyle(
            fonts.choose(rng, face),
            self.size,
            leading=rng.uniform(1.05, 1.8),
            space=0.6 if face == "monospace" else rng.uniform(0.21, 0.38),
        )
        colour = surfaces.contrasting(rng, paper, rng.uniform(70, 200))
        if rng.random() < 0.1 and size > 11:  # Pale.
            colour = paper + (colour - paper) * rng.uniform(24, 70) / np.abs(colour - paper).mean()
        self.ink = Ink(colour)

    def paragraph(self) -> float:
        rng, style, finish = self.rng, self.style, self.rng.random()
        if finish < 0.14:
            style = dataclasses.replace(style, rule=pick(rng, [-0.07, -0.13, 0.27, 0.35]))
        elif finish < 0.3:
            style = dataclasses.replace(style, tracking=rng.uniform(0.2, 1.4), leading=2.2)
        elif finish < 0.56:
            style = dataclasses.replace(style, justified=True)
        elif finish < 0.74 and self.language in ("chinese", "japanese"):
            style = dataclasses.replace(style, vertical=True)
        width = SIDE * rng.uniform(0.4, 1) / (1 + style.vertical + 1.5 * style.tracking)
        width = max(width, 4 * self.size * (1 + style.tracking)) if style.tracking else width
        rows = rng.integers(1 + 2 * style.justified, 4 + int(min(5, 120 / self.size)))
        return self._prose(style, rng.uniform(-5, 60), width, int(rows))[1]

    def columns(self) -> float:
        style = dataclasses.replace(self.style, justified=self.rng.random() < 0.4)
        rows, width = int(self.rng.integers(3, 7)), SIDE * self.rng.uniform(0.4, 0.6)
        right, bottom = self._prose(style, self.rng.uniform(-40, 10), width, rows)
        gutter = self.size * self.rng.uniform(1.2, 3.5)
        return max(bottom, self._prose(style, right + gutter, width, rows)[1])

    def items(self) -> float:
        """A list with bullets or icons, in one column or two."""
        rng, pitch = self.rng, self.size * self.rng.uniform(1.3, 2)
        side = int(self.size * rng.uniform(0.3, 1.15))
        mark = lookalikes.bullet(rng, side)
        if rng.random() < 0.3:
            mark = lookalikes.logo(rng, self.fonts, side := int(self.size))
        rows, left, indent = int(rng.integers(2, 5)), rng.uniform(2, 40), rng.uniform(0.25, 0.9)
        while left < SIDE * 0.7:
            right = 0.0
            for y in self.top + pitch * np.arange(rows):
                self.canvas.stamp(mark, translation(left, y + (self.size - side) / 2), self.ink)
                x = left + side + indent * self.size
                right = max(right, self._put(self._phrase(4 * self.size), x, y)[0])
            left = right + self.size * pick(rng, [1.2, 2.5, SIDE])
        return self.top + rows * pitch

    def ornaments(self) -> float:
        """A row of one shape, as of a rating, tick boxes or a border."""
        rng, side = self.rng, int(self.size * self.rng.uniform(0.6, 1.6))
        mark, pitch = lookalikes.bullet(rng, side), side * rng.uniform(1.1, 2.4)
        left = rng.uniform(0, 60)
        if rng.random() < 0.3:
            left = self._put(self._phrase(4 * self.size), left, self.top)[0] + self.size
        for x in np.arange(left, SIDE, pitch)[: rng.integers(3, 16)]:
            self.canvas.stamp(mark, translation(int(x), self.top), self.ink)
        return self.top + max(side, self.size)

    def label(self) -> float:
        """A bar code, a square code or a large outline, with its text."""
        rng, side = self.rng, int(self.rng.uniform(50, 130))
        left, text = rng.uniform(0, 120), pick(rng, [self._phrase(side), phrases.number(rng)])
        if rng.random() < 0.3 and (block := typeset([text], self.style)):
            size = np.add(block.size, rng.uniform(0.6, 1.2, 2) * side).astype(int)
            frame = lookalikes.plate(int(size[0]), int(size[1]), is_round=rng.random() < 0.7)
            frame = lookalikes.rim(frame, int(rng.integers(1, 9)))
            self.canvas.stamp(frame, translation(left, self.top), self.ink)
            self._put(text, *((left, self.top) + (size - block.size) / 2))
            return self.top + size[1]
        code = np.zeros((side, int(side * rng.uniform(1.2, 3))), np.uint8)
        lookalikes.bar_code(rng, code)
        self.canvas.stamp(code, translation(int(left), self.top), self.ink)
        text = pick(rng, [text, phrases.fill(rng, "# ###### ######"), phrases.fill(rng, "#" * 10)])
        return self._put(text, left, self.top + side + self.size * rng.uniform(0.1, 0.6))[1]

    def form(self) -> float:
        """Rows of a label and a value far to its right, with rules under or between them."""
        rng, pitch = self.rng, self.size * self.rng.uniform(1.3, 2.6)
        rows, left, stroke = int(rng.integers(2, 6)), rng.uniform(0, 30), rng.random()
        rule = lookalikes.rule(rng, SIDE, self.size)
        numbering = pick(rng, [".", ".", ")", *[""] * 6])
        for row, y in enumerate(self.top + pitch * np.arange(rows)):
            label = f"{row + rows - 1}{numbering}" if numbering else self._phrase(5 * self.size)
            end = self._put(label, left, y)[0]
            start = max(end + 2.5 * self.size, SIDE * rng.uniform(0.55, 0.75))
            self._put(pick(rng, [phrases.number(rng), self._phrase(4 * self.size), ""]), start, y)
            if stroke < 0.5:
                self.canvas.stamp(
                    rule, translation(0, int(y + 0.45 * (pitch + self.size))), self.ink
                )
            elif stroke < 0.75:  # A leader.
                leader = rule[:, : int(start - end - self.size)]
                place = translation(int(end + self.size / 2), int(y + 0.75 * self.size))
                self.canvas.stamp(leader, place, self.ink)
        return self.top + rows * pitch

    def code(self) -> float:
        font, rows = self.fonts.choose(self.rng, "monospace"), self.rng.integers(2, 6)
        style = dataclasses.replace(self.style, font=font, space=0.6)
        lines = ["  " * self.rng.integers(3) + phrases.code_line(self.rng) for _ in range(rows)]
        return self._put("\n".join(lines), self.rng.uniform(0, 40), self.top, style)[1]

    def table(self) -> float:
        rng, is_tight = self.rng, self.rng.random() < 0.35
        rows, height = int(rng.integers(2, 5)), int(self.size * rng.uniform(1.15, 2.4))
        left, align = int(rng.integers(0, 30)), pick(rng, [0.1, 0.5, 0.9])
        shade = int(rng.integers(90, 256)) * (is_tight or rng.random() < 0.8)
        while left < SIDE - 20:
            digits = "#" * int(rng.integers(2, 8))
            texts = [phrases.fill(rng, digits) if is_tight else self._cell() for _ in range(rows)]
            blocks = [typeset([text], self.style) for text in texts]
            room = rng.uniform(0.15, 0.5) if is_tight else rng.uniform(0.8 + 1.2 * (not shade), 3.5)
            width = (
                int(max(block.size[0] if block else 0 for block in blocks) + room * self.size) + 1
            )
            rules = np.zeros((rows * height + 1, width + 1), np.uint8)
            rules[::height] = rules[:, ::width] = shade
            self.canvas.stamp(rules, translation(left, self.top), self.ink)
            for row, block in enumerate(blocks):
                if block:
                    spare = np.subtract((width + 1, height), block.size)
                    corner = (left, self.top + row * height) + spare * (
                        0.5 if is_tight else align,
                        0.5,
                    )
                    self.canvas.write(block, translation(*np.rint(corner)), self.ink)
            left += width
        return self.top + rows * height

    def _cell(self) -> str:
        rng = self.rng
        lone = pick(rng, [phrases.fill(rng, "#"), pick(rng, _LONE_SIGNS)])
        return pick(rng, [lone, lone, phrases.number(rng), self._phrase(2 * self.size)])

    def _phrase(self, width: float) -> str:
        length = int(min(60, width / self.size * (1.8 if self.language == "latin" else 0.95)))
        return phrases.line_in(self.rng, self.language, max(1, length), capitals=0.1)

    def _prose(self, style: TextStyle, left: float, width: float, rows: int) -> tuple[float, float]:
        rng = self.rng
        shortest = pick(rng, [0.5, 0.7]) if style.justified else 0.7
        lines = [self._phrase(width * rng.uniform(shortest, 1)) for _ in range(rows)]
        lines = lines[: 1 + _MAX_GLYPHS // len(lines[0])]
        return self._put("\n".join(lines), left, self.top, style)

    def _put(
        self, text: str, left: float, top: float, style: TextStyle | None = None
    ) -> tuple[float, float]:
        """Writes lines of text, and returns their right and their bottom."""
        if not (block := typeset(text.split("\n"), style or self.style)):
            return left, top
        self.canvas.write(block, translation(int(left), int(top)), self.ink)
        return left + block.size[0], top + block.size[1]
