"""Pages and screenshots: paragraphs, tables and pictures."""

import numpy as np

from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.rendering import lookalikes, phrases, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, blend, translation
from cpn_tf.rendering.fonts import FontLibrary
from cpn_tf.rendering.surfaces import Backgrounds
from cpn_tf.rendering.typesetting import TextStyle, typeset

SIDE = 384
_MAX_GLYPHS = 260  # In one paragraph; drawing time follows the glyph count.


def render_document(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> Canvas:
    """Bands of paragraphs, tables, pictures and buttons, from the top down."""
    paper = surfaces.colour(rng) if rng.random() < 0.4 else np.full(3, rng.uniform(235, 255))
    paper = np.full(3, 255.0) if rng.random() < 0.25 else paper
    canvas = Canvas(surfaces.flat(paper, (SIDE, SIDE)))
    body = log_uniform(rng, 9, 36) if rng.random() < 0.8 else log_uniform(rng, 2.5, 9)
    top = rng.uniform(-5, 30)
    for _ in range(5):
        if top > SIDE - 10:
            break
        chinese = bool(fonts.chinese) and rng.random() < 0.3
        size = body * pick(rng, [1, 1, 1, 0.8, 1.6])
        size = round(size) if size > 11 else size
        style = TextStyle(
            fonts.choose(rng, chinese),
            size,
            leading=rng.uniform(1.1, 1.7),
            space=rng.uniform(0.21, 0.4),
        )
        ground, kind = paper, rng.random()
        if rng.random() < 0.15:
            canvas.pixels[max(0, int(top) - 4) :] = ground = paper = surfaces.colour(rng)
        ink = Ink(surfaces.contrasting(rng, ground, rng.uniform(70, 200)))
        if kind < 0.2 and size > 8:
            top = _table(rng, canvas, style, ink, top)
        elif kind < 0.3:
            window, _ = canvas.window(np.array([rng.uniform(0, 200), top, SIDE, top + 60]))
            if window.size:
                opaque = np.full(window.shape[:2], 255, np.uint8)
                blend(window, grounds.choose(rng, (240, 60)), opaque)
            top += 60
        else:
            top = _paragraph(rng, canvas, fonts, style, ink, top, chinese)
        top += rng.uniform(0.4, 2) * size + 4
    return canvas


def _paragraph(
    rng: np.random.Generator,
    canvas: Canvas,
    fonts: FontLibrary,
    style: TextStyle,
    ink: Ink,
    top: float,
    chinese: bool,
) -> float:
    left = int(rng.uniform(-5, 60))
    length = int(min(60, SIDE / style.size * (0.9 if chinese else 1.7) * rng.uniform(0.4, 1)))
    lines = [
        phrases.chinese_line(rng, length) if chinese else phrases.english_line(rng, length, 0.08)
        for _ in range(rng.integers(1, 2 + min(_MAX_GLYPHS // length, int(160 / style.size))))
    ]
    if not (block := typeset(lines, style)):
        return top
    canvas.write(block, translation(left, int(top)), ink)
    if left > 1.6 * style.size > 14 and rng.random() < 0.5:
        icon = lookalikes.logo(rng, fonts, int(style.size * 1.1))
        canvas.stamp(icon, translation(left - 1.6 * style.size, top), ink)
    if rng.random() < 0.2:
        rule = np.full((1, block.size[0]), 255, np.uint8)
        canvas.stamp(rule, translation(left, int(top) + block.size[1]), ink)
    return top + block.size[1]


def _table(
    rng: np.random.Generator, canvas: Canvas, style: TextStyle, ink: Ink, top: float
) -> float:
    cell = (style.size * np.array([log_uniform(rng, 1.3, 6), rng.uniform(1.3, 2.2)])).astype(int)
    columns, rows = min(8, SIDE // cell[0] + 1), int(rng.integers(2, 5))
    corner = np.array([rng.integers(0, 30), int(top)])
    rules = np.zeros((rows * cell[1] + 1, columns * cell[0] + 1), np.uint8)
    rules[:: cell[1]] = rules[:, :: cell[0]] = rng.integers(90, 256)
    canvas.stamp(rules, translation(*corner), ink)
    for row, column in np.ndindex(rows, columns):
        text = pick(rng, [phrases.fill(rng, "#"), phrases.number(rng), phrases.english_word(rng)])
        if (block := typeset([text], style)) and (block.size < cell - 2).all():
            origin = corner + cell * (column, row) + (cell - block.size) // 2
            canvas.write(block, translation(*origin), ink)
    return top + rows * cell[1]
