"""Scene text: signs, pages, tables and screenshots."""

import dataclasses

import cv2
import numpy as np

from cpn_tf import boxes as box_ops
from cpn_tf.rendering import lookalikes, phrases, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, blend, project, translation
from cpn_tf.rendering.fonts import FontLibrary
from cpn_tf.rendering.phrases import pick
from cpn_tf.rendering.surfaces import Backgrounds, log_uniform
from cpn_tf.rendering.typesetting import Block, TextStyle, typeset

SIDE = 384
_SIZE = (SIDE, SIDE)
_CHINESE_SHARE = 0.36
_MAX_GLYPHS = 260  # In one paragraph; drawing time follows the glyph count.


def render_scene(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> Canvas:
    """One picture of a random kind."""
    kind = rng.random()
    if kind < 0.76:
        canvas = _street(rng, fonts, grounds, signs=0 if kind < 0.03 else int(rng.integers(3, 10)))
    else:
        canvas = _document(rng, fonts, grounds)
        if kind > 0.87:  # A screenshot or a scan.
            return canvas
        view = surfaces.viewpoint(rng, _SIZE, degrees=2.5, skew=0.05)
        canvas.lay_on(grounds.choose(rng, _SIZE), translation(SIDE / 2, SIDE / 2) @ view)
    canvas.pixels = surfaces.photograph(rng, canvas.pixels)
    return canvas


def _street(
    rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds, signs: int
) -> Canvas:
    canvas = Canvas(grounds.choose(rng, _SIZE))
    for _ in range(rng.integers(0, 5)):
        mask = lookalikes.lookalike(rng, fonts, int(log_uniform(rng, 40, 300)))
        view = surfaces.viewpoint(rng, mask.shape[::-1], degrees=3, skew=0.1)
        canvas.stamp(mask, translation(*rng.random(2) * SIDE) @ view, Ink(surfaces.colour(rng)))
    largest = log_uniform(rng, 30, 300)
    sizes = [largest] + [log_uniform(rng, 9, min(largest, 90)) for _ in range(signs)]
    for size in sorted(sizes, reverse=True)[:signs]:
        size = log_uniform(rng, 3, 9) if size < 10.5 else size
        if block := _sign_text(rng, fonts, size):
            _put_up_sign(rng, canvas, fonts, block, size)
    return canvas


def _sign_text(rng: np.random.Generator, fonts: FontLibrary, size: float) -> Block | None:
    chinese = bool(fonts.chinese) and rng.random() < _CHINESE_SHARE
    vertical = rng.random() < (0.3 if chinese else 0.02)
    room = SIDE / size * (1 if chinese or vertical else 1.7)
    length = int(np.clip(room * rng.uniform(0.3, 1), 2, 10 if chinese else 24))
    count = int(rng.integers(1, 2 + min(3, int(SIDE / size / 4)) + (size < 9) * 4))
    if rng.random() < 0.07:
        lines = [phrases.chinese_word(rng, 1) if chinese else phrases.lone_character(rng)]
    else:
        latin = phrases.number_line if rng.random() < 0.15 else phrases.english_line
        line = phrases.chinese_line if chinese else latin
        lines = [line(rng, length)[: length + 3] for _ in range(count)]
    style = TextStyle(
        fonts.choose(rng, chinese),
        size,
        tracking=pick(
            rng, [0, 0, 0, rng.uniform(-0.09, 0), rng.uniform(0, 0.12), rng.random() / 2]
        ),
        leading=rng.uniform(1.1, 1.6),
        stretch=float(np.exp(rng.normal(-0.06, 0.2))),
        align=pick(rng, [0, 0.5]),
        vertical=vertical,
    )
    block = typeset(lines, style)
    return _embolden(block, size) if block and size > 24 and rng.random() < 0.25 else block


def _embolden(block: Block, size: float) -> Block:
    """Thickens the strokes, as sign painters do."""
    extra = int(size / 30) + 1
    mask = np.pad(block.mask, ((0, extra), (0, extra)))
    mask = cv2.dilate(mask, np.ones((extra + 1,) * 2, np.uint8), anchor=(extra, extra))
    hulls = [np.concatenate([hull, hull + extra]) for hull in block.hulls]
    return dataclasses.replace(block, mask=mask, hulls=hulls)


def _put_up_sign(
    rng: np.random.Generator, canvas: Canvas, fonts: FontLibrary, block: Block, size: float
) -> None:
    margin = rng.uniform(0.1, 0.7, 2) * min(size, 70) + 2
    panel = box_ops.corners([*-margin, *(block.size + margin)])
    degrees, skew = pick(rng, [(1, 0.02), (1, 0.02), (3, 0.08), (4, 0.18), (14, 0.1)])
    view = surfaces.viewpoint(rng, block.size + 2 * margin, degrees, skew)
    view = view @ translation(*margin)
    slack = np.abs(SIDE - np.array(block.size)) / 2 + 0.3 * size
    for _ in range(12):
        matrix = translation(*(SIDE / 2 + rng.uniform(-1, 1, 2) * slack)) @ view
        bounds = box_ops.around(project(panel, matrix))
        if (under := canvas.window(bounds)[0]).size and canvas.reserve(bounds):
            break
    else:
        return

    mean, deviation = (value.ravel() for value in cv2.meanStdDev(under))
    if rng.random() < 0.3 + deviation.mean() / (60 if size > 20 else 35):
        mean, deviation = surfaces.colour(rng), np.zeros(3)
        _panel(rng, canvas, block.size + 2 * margin, matrix @ translation(*-margin), mean)
    gap = rng.uniform(28, 110) + deviation.mean() + (size < 16) * 25
    ink = _sign_ink(rng, mean, gap, size)
    canvas.write(block, matrix, ink)

    if rng.random() < 0.2 and size > 12:  # A logo in the text's own colour, beside it.
        logo = lookalikes.logo(rng, fonts, side := int(size * rng.uniform(0.8, 1.6)))
        beside = matrix @ translation(pick(rng, [-side - margin[0] - 6, panel[1, 0] + 6]), 0)
        if canvas.reserve(box_ops.around(project(box_ops.corners([0, 0, side, side]), beside))):
            canvas.stamp(logo, beside, ink)


def _panel(
    rng: np.random.Generator,
    canvas: Canvas,
    size: np.ndarray,
    matrix: np.ndarray,
    colour: np.ndarray,
) -> None:
    mask = np.full(size[::-1].astype(int), 255, np.uint8)
    if rng.random() < 0.2:  # The wall shows through.
        mask //= 4
        mask *= 3
    canvas.stamp(mask, matrix, Ink(surfaces.shaded(rng, colour, rng.uniform(0, 16))))
    if rng.random() < 0.35:
        frame = int(rng.integers(1, 3 + size.min() // 40))
        mask[frame:-frame, frame:-frame] = 0
        canvas.stamp(mask, matrix, Ink(surfaces.colour(rng)))


def _sign_ink(rng: np.random.Generator, ground: np.ndarray, gap: float, size: float) -> Ink:
    colour = surfaces.contrasting(rng, ground, gap)
    ink = Ink(surfaces.shaded(rng, colour, pick(rng, [0, 5, gap / 4])))
    if size < 18:
        return ink
    if rng.random() < 0.14:
        width, edge = int(1 + rng.random() * size / 22), surfaces.contrasting(rng, colour, 70)
        ink = dataclasses.replace(ink, outline=width, outline_colour=edge)
        if rng.random() < 0.25:  # Hollow letters.
            ink = dataclasses.replace(ink, colour=ground, outline_colour=colour)
    if rng.random() < 0.2:
        ink = dataclasses.replace(
            ink,
            shadow=tuple(np.rint(rng.uniform(-0.07, 0.07, 2) * size).astype(int).tolist()),
            shadow_colour=pick(rng, [ground, colour]) * rng.uniform(0.1, 0.6),
            shadow_blur=pick(rng, [0, size / 30]),
        )
    if rng.random() < 0.15:
        flakes = surfaces.clouds(rng, (128, 128), int(rng.integers(12, 128)))
        wear = ((flakes - rng.uniform(-0.1, 0.2)) * 5).clip(0.15, 1)
        ink = dataclasses.replace(ink, wear=wear)
    return ink


def _document(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> Canvas:
    """Bands of paragraphs, tables, pictures and buttons, from the top down."""
    paper = surfaces.colour(rng) if rng.random() < 0.4 else np.full(3, rng.uniform(235, 255))
    paper = np.full(3, 255.0) if rng.random() < 0.25 else paper
    canvas = Canvas(surfaces.flat(paper, _SIZE))
    body = log_uniform(rng, 9, 36) if rng.random() < 0.8 else log_uniform(rng, 2.5, 9)
    top = rng.uniform(-5, 30)
    for _ in range(5):
        if top > SIDE - 10:
            break
        chinese = bool(fonts.chinese) and rng.random() < 0.3
        size = body * pick(rng, [1, 1, 1, 0.8, 1.6])
        size = round(size) if size > 11 else size
        style = TextStyle(fonts.choose(rng, chinese), size, leading=rng.uniform(1.1, 1.7))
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
