"""Business cards: realistic ones, and the name-card paper's simple fake ones."""

import dataclasses

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import writing_systems
from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.rendering import lookalikes, phrases, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, blend, translation
from cpn_tf.rendering.contacts import invent_contact
from cpn_tf.rendering.fonts import Font, FontLibrary, Kind, covers
from cpn_tf.rendering.surfaces import Backgrounds
from cpn_tf.rendering.typesetting import TextStyle, typeset

LONG_SIDE = 768
# Real cards are mostly Chinese, so the paper's fake ones favour the other two classes.
FAKE_CARD_SHARES = {
    writing_systems.ENGLISH: 0.45,
    writing_systems.NUMBER: 0.45,
    writing_systems.CHINESE: 0.1,
}


def render_fake_card(rng: np.random.Generator, fonts: FontLibrary, _: Backgrounds) -> Canvas:
    """Random strings at random places on a plain ground (the paper's section III-B)."""
    paper = surfaces.colour(rng)
    canvas = Canvas(surfaces.flat(paper, (LONG_SIDE, 448)))
    for script in rng.choice(list(FAKE_CARD_SHARES), 12, p=list(FAKE_CARD_SHARES.values())):
        chinese, length = (
            script == writing_systems.CHINESE and fonts.has("chinese"),
            rng.integers(3, 14),
        )
        text = phrases.fill(rng, ("#" if script == writing_systems.NUMBER else "@") * length)
        text = phrases.chinese_word(rng, int(length)) if chinese else text.capitalize()
        if block := typeset(
            [text], TextStyle(fonts.choose(rng, _kind(chinese)), rng.uniform(14, 40))
        ):
            corner = rng.random(2) * np.maximum(np.subtract(canvas.size, block.size), 0)
            if canvas.reserve(np.r_[corner - (30, 4), corner + block.size + (30, 4)]):
                canvas.write(block, translation(*corner), Ink(surfaces.contrasting(rng, paper, 90)))
    return canvas


def render_card(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> Canvas:
    """A designed card, as a scan or as a photo on a desk."""
    canvas = _CardDesigner(rng, fonts, grounds).design()
    kind = rng.random()
    if kind < 0.4:
        size = (np.array(canvas.size) * rng.uniform(1.02, 1.15, 2)).astype(int)
        zoom = rng.uniform(0.72, 1)
        view = np.diag([zoom, zoom, 1]) @ surfaces.viewpoint(rng, canvas.size, 1.5, 0.02)
        canvas.lay_on(grounds.choose(rng, tuple(size)), translation(*size / 2) @ view)
    if kind < 0.75:
        canvas.pixels = surfaces.photograph(rng, canvas.pixels, 0.7 if kind < 0.4 else 0.3)
    return canvas


class _CardDesigner:
    """Draws the artwork, then puts each group of lines wherever there is room for it."""

    def __init__(self, rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> None:
        self.rng, self.fonts, self.grounds = rng, fonts, grounds
        size = (LONG_SIDE, int(LONG_SIDE / rng.uniform(1.55, 1.8)))
        paper = surfaces.colour(rng) if rng.random() < 0.5 else rng.uniform(238, 255, 3)
        paper = surfaces.shaded(rng, paper, pick(rng, [0, 0, 3, 14]))
        self.canvas = Canvas(surfaces.flat(paper, size[::-1] if rng.random() < 0.15 else size))
        self.size = np.array(self.canvas.size)
        self.chinese = fonts.has("chinese") and rng.random() < 0.7
        self.latin_font = fonts.choose(rng)
        self.chinese_font = fonts.choose(rng, _kind(self.chinese))

    def design(self) -> Canvas:
        rng = self.rng
        for _ in range(rng.integers(0, 4)):
            self._ornament()
        contact = invent_contact(rng, self.chinese, not self.chinese or rng.random() < 0.6)
        small = log_uniform(rng, 11, 25)
        align = pick(rng, [0, 0, 0, 0.5, 1])
        if rng.random() < 0.75:
            self._picture(lookalikes.logo(rng, self.fonts, int(rng.uniform(40, 140))))
        self._details(contact.details, small, align)
        name, title = rng.uniform(28, 62), rng.uniform(14, 26)
        person = [(line, name * (0.55 if i else 1)) for i, line in enumerate(contact.name)]
        person += [(line, title) for line in contact.title]
        if self.chinese and rng.random() < 0.12:
            self._group(person[:1], 0, vertical=True)
            person = person[1:]
        self._group(person, align, display=True, beside=rng.random() < 0.3)
        firm = rng.uniform(20, 42)
        lines = [(line, firm * (0.6 if i else 1)) for i, line in enumerate(contact.company)]
        self._group(lines, pick(rng, [align, 0.5]), display=True)
        if rng.random() < 0.45:
            vertical = self.chinese and rng.random() < 0.25
            self._group([(contact.slogan, rng.uniform(12, 26))], 0, display=True, vertical=vertical)
        if rng.random() < 0.3:
            self._picture(lookalikes.matrix_code(rng, int(rng.uniform(60, 130))))
        return self.canvas

    def _ornament(self) -> None:
        rng, (width, height) = self.rng, self.size.tolist()
        mask, kind = np.zeros((height, width), np.uint8), rng.random()
        colour = surfaces.shaded(rng, surfaces.colour(rng), pick(rng, [0, 20]))
        if kind < 0.35:  # A band along one edge.
            band = np.rot90(mask, int(rng.integers(4)))
            band[: int(len(band) * log_uniform(rng, 0.02, 0.42))] = 255
            colour = self.grounds.choose(rng, (width, height)) if rng.random() < 0.15 else colour
        elif kind < 0.6:  # A swoosh from one corner.
            centre = (self.size * rng.integers(2, size=2)).tolist()
            axes = (self.size * rng.uniform(0.1, 0.55, 2)).astype(int).tolist()
            weight = pick(rng, [-1, -1, 2, 12])
            cv2.ellipse(
                mask, centre, axes, rng.uniform(-20, 20), 0, 360, (255,), weight, cv2.LINE_AA
            )
        elif kind < 0.72:  # A frame.
            inset = int(rng.integers(6, 20))
            cv2.rectangle(mask, (inset, inset), (width - inset, height - inset), (255,), 2)
        elif kind < 0.86:  # A watermark.
            mask = cv2.resize(lookalikes.lookalike(rng, self.fonts, 300), (width, height)) // 9
        else:  # A faint texture.
            mask[:], colour = rng.integers(15, 70), self.grounds.choose(rng, (width, height))
        blend(self.canvas.pixels, colour, mask)

    def _find_room(self, size: np.ndarray, margin: tuple[float, float]) -> np.ndarray | None:
        """The top left of a free place, preferring one whose ground is even."""
        free = self.size - size - 24
        if (free < 0).any():
            return None
        for attempt in range(30):
            corner = np.rint(12 + self.rng.beta(0.8, 0.8, 2) * free)
            under, _ = self.canvas.window(np.r_[corner, corner + size])
            is_even = under[::4, ::4].std(axis=(0, 1)).max() < 14 + attempt
            if is_even and self.canvas.reserve(np.r_[corner - margin, corner + size + margin]):
                return corner
        return None

    def _ink(self, corner: np.ndarray, size: np.ndarray) -> Ink:
        ground = np.array(cv2.mean(self.canvas.window(np.r_[corner, corner + size])[0])[:3])
        return Ink(surfaces.contrasting(self.rng, ground, self.rng.uniform(70, 170)))

    def _picture(self, mask: np.ndarray) -> None:
        size = np.array(mask.shape[::-1])
        if (corner := self._find_room(size, (-4, 0))) is not None:
            self.canvas.stamp(mask, translation(*corner), self._ink(corner, size))

    def _font_for(self, line: str, display: bool) -> Font:
        chinese = not line.isascii() or (self.chinese and self.rng.random() < 0.15)
        font = self.chinese_font if chinese else self.latin_font
        if display and self.rng.random() < 0.6:
            font = self.fonts.choose(self.rng, _kind(chinese))
        for _ in range(3):  # Many fonts have only the Simplified or the Traditional forms.
            if not covers(font, line.replace(" ", "")[:4]):
                font = self.fonts.choose(self.rng, _kind(chinese))
        return font

    def _details(self, lines: list[str], size: float, align: float) -> None:
        rng = self.rng
        icons, rows = align == 0 and rng.random() < 0.35, [(line, size) for line in lines]
        while rows:
            count = len(rows) if rng.random() < 0.5 else int(rng.integers(1, len(rows) + 1))
            self._group(rows[:count], align, icons=icons, beside=rng.random() < 0.3)
            rows = rows[count:]

    def _group(
        self,
        lines: list[tuple[str, float]],
        align: float,
        display: bool = False,
        vertical: bool = False,
        icons: bool = False,
        beside: bool = False,
    ) -> None:
        """Stacks lines, each given with its size; `beside` sets them two to a row."""
        rng, blocks = self.rng, []
        for line, size in lines:
            wide = display and rng.random() < 0.4
            tracking = rng.uniform(0, 0.9 if len(line) < 4 else 0.3) if wide else 0
            style = TextStyle(self._font_for(line, display), size, tracking, vertical=vertical)
            block = typeset([line], dataclasses.replace(style, stretch=rng.uniform(0.9, 1.1)))
            blocks += [block] if block else []
        if not blocks:
            return
        em = min(size for _, size in lines)
        sizes = np.array([block.size for block in blocks])
        corners = _arrange(
            sizes, align, rng.uniform(0.05, 0.9) * em, beside * rng.uniform(1.3, 4) * em
        )
        corners[:, 0] += icons * (indent := int(em * rng.uniform(1.4, 2)))
        extent = (corners + sizes).max(axis=0)
        if (origin := self._find_room(extent, (0.7 * em, 0.15 * em))) is None:
            if em > 11:
                smaller = [(line, size * 0.8) for line, size in lines]
                self._group(smaller, align, display, vertical, icons)
            return
        ink = self._ink(origin, extent)
        for block, corner in zip(blocks, corners + origin, strict=True):
            ink = self._ink(corner, np.array(block.size)) if display else ink
            self.canvas.write(block, translation(*corner), ink)
            if icons:
                icon = lookalikes.logo(rng, self.fonts, int(em))
                self.canvas.stamp(icon, translation(corner[0] - indent, corner[1]), ink)
        if rng.random() < 0.25:
            rule = np.full((int(rng.integers(1, 3)), int(extent[0])), 255, np.uint8)
            self.canvas.stamp(rule, translation(origin[0], origin[1] + extent[1] + 1), ink)


def _kind(chinese: bool) -> Kind:
    return "chinese" if chinese else "latin"


def _arrange(sizes: np.ndarray, align: float, leading: float, gutter: float) -> np.ndarray:
    """Top left corners for boxes of `sizes`: in one column, or with a `gutter` in two."""
    columns = 2 if gutter else 1
    corners, top = np.zeros(sizes.shape), 0.0
    first_width = sizes[::columns, 0].max()
    for row in box_ops.members_by_id(np.arange(len(sizes)) // columns):
        height = sizes[row, 1].max()
        corners[row, 1] = top + height - sizes[row, 1]
        corners[row[0], 0] = align * (first_width - sizes[row[0], 0])
        corners[row[1:], 0] = first_width + gutter
        top += height + leading
    return np.rint(corners)
