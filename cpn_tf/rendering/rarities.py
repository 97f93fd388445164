"""Sheets of the kinds of text that scenes hold too seldom for a model to learn them."""

import dataclasses

import cv2
import numpy as np

from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.rendering import lookalikes, phrases, signs, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, translation
from cpn_tf.rendering.documents import SIDE, Band
from cpn_tf.rendering.fonts import FontLibrary, Kind
from cpn_tf.rendering.seals import stamp_seal
from cpn_tf.rendering.surfaces import Backgrounds
from cpn_tf.rendering.typesetting import TextStyle, typeset

_SIZE = (SIDE, SIDE)


def render_rarities(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> Canvas:
    paper = pick(rng, [np.full(3, 255.0), rng.uniform(215, 255, 3), surfaces.colour(rng)])
    canvas = Canvas(surfaces.flat(surfaces.shaded(rng, paper, pick(rng, [0, 0, 12])), _SIZE))
    if (kind := rng.random()) < 0.07:
        for _ in range(6):
            stamp_seal(rng, canvas, fonts)
    elif kind < 0.17:
        canvas = _subtitled(rng, fonts, Canvas(grounds.choose(rng, _SIZE)))
    elif kind < 0.29:
        _stray_labels(rng, canvas, fonts, grounds, paper)
    else:
        _passages(rng, canvas, fonts, paper)
    if rng.random() < 0.3:
        canvas.pixels = surfaces.photograph(rng, canvas.pixels, harshness=0.6)
    return canvas


def _subtitled(rng: np.random.Generator, fonts: FontLibrary, frame: Canvas) -> Canvas:
    top = rng.uniform(0, 60)
    while top < SIDE - 30:
        language, size = fonts.language(rng, chinese_share=0.2), log_uniform(rng, 14, 44)
        lengths = [pick(rng, [1, 6, 14, 20]) for _ in range(rng.integers(1, 3))]
        lines = [
            pick(rng, ["", "- "])
            + phrases.line_in(rng, language, length, 0.1)[:length]
            + pick(rng, ["", ".", "...", "?", "!", ","])
            for length in lengths
        ]
        font = fonts.choose(rng, "book" if language == "latin" else language)
        if block := typeset(lines, TextStyle(font, size, align=pick(rng, [0, 0.5]))):
            fill = np.array([255, 255, pick(rng, [255, 255, 60])])
            ink = Ink(fill, int(1 + rng.random() * size / 9), outline_colour=np.zeros(3))
            frame.write(block, translation(int(rng.uniform(0, 90)), int(top)), ink)
            top += block.size[1]
        top += rng.uniform(15, 70)
    return frame


def _stray_labels(
    rng: np.random.Generator,
    canvas: Canvas,
    fonts: FontLibrary,
    grounds: Backgrounds,
    paper: np.ndarray,
) -> None:
    """Lone characters and short words, as round a scan or a chart, and often at the very edge."""
    side = int(rng.uniform(80, 260))
    corner = rng.uniform(20, SIDE - side - 20, 2)
    disc = lookalikes.plate(side, side, is_round=True)
    shape = pick(rng, [disc, lookalikes.rim(disc, int(rng.uniform(0.1, 0.3) * side))])
    shape = cv2.GaussianBlur(np.pad(shape, 20), (0, 0), rng.uniform(3, 8))
    canvas.stamp(shape, translation(*corner - 20), Ink(grounds.choose(rng, (side, side))))
    canvas.reserve(np.r_[corner, corner + side])
    ink = Ink(surfaces.contrasting(rng, paper, 90))
    for _ in range(30):
        text = pick(rng, [*[phrases.short_text(rng)] * 3, phrases.english_line(rng, 6, 0.7)])
        style = TextStyle(fonts.choose(rng, "book"), round(log_uniform(rng, 9, 30)))
        if block := typeset([text], style):
            room = np.subtract(_SIZE, block.size)
            place = np.rint(rng.uniform(-0.15, 1.15, 2).clip(0, 1) * room)
            apart = 2 * style.size * np.array([-1, -0.5, 1, 0.5])
            if canvas.reserve(np.r_[place, place + block.size] + apart):
                canvas.write(block, translation(*place), ink)


def _passages(
    rng: np.random.Generator, canvas: Canvas, fonts: FontLibrary, paper: np.ndarray
) -> None:
    top = rng.uniform(0, 20)
    for _ in range(8):
        if top > SIDE - 20:
            break
        band = _RareBand(rng, canvas, fonts, paper, log_uniform(rng, 11, 42), top, "latin")
        kinds = [band.parted] * 4 + [band.struck, band.raised, band.justified, band.display]
        kinds += [band.table, band.form, band.code, band.ornaments]
        top = pick(rng, kinds)() + rng.uniform(0.6, 1.6) * band.size


class _RareBand(Band):
    def parted(self) -> float:
        """Kana, Hangul and Chinese of few strokes, each of which looks like several signs."""
        rng, length = self.rng, int(SIDE / self.size)
        languages: list[Kind] = ["japanese", "japanese", "korean", "korean", "chinese"]
        language = pick(rng, languages)
        rows = range(rng.integers(2, 5))
        lines = [phrases.line_in(rng, language, int(rng.uniform(0.4, 1) * length)) for _ in rows]
        if language == "chinese":
            lines = [phrases.with_few_strokes(rng, line) for line in lines]
        return self._lines(lines, font=self.fonts.choose(rng, language))

    def struck(self) -> float:
        lines = [self._phrase(SIDE * self.rng.uniform(0.5, 0.9)) for _ in range(3)]
        return self._lines(lines, rule=self.rng.uniform(0.2, 0.38))

    def raised(self) -> float:
        length = int(1.5 * SIDE / self.size)
        return self._lines([phrases.english_line(self.rng, length, 0.1, raised=1) for _ in "123"])

    def justified(self) -> float:
        style = dataclasses.replace(self.style, justified=True)
        width = min(0.9 * SIDE, self.size * self.rng.uniform(9, 18))
        return self._prose(style, self.rng.uniform(0, 30), width, int(self.rng.integers(3, 7)))[1]

    def display(self) -> float:
        block = signs.display(self.rng, self.fonts, self.size * self.rng.uniform(1.3, 2.6), SIDE)
        if not block:
            return self.top
        self.canvas.write(block, translation(int(self.rng.uniform(0, 40)), self.top), self.ink)
        return self.top + block.size[1]

    def _lines(self, lines: list[str], **changes: object) -> float:
        style = dataclasses.replace(self.style, **changes)  # type: ignore[arg-type]
        return self._put("\n".join(lines), self.rng.uniform(0, 40), self.top, style)[1]
