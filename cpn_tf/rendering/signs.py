"""Signs: their words, lettering, panels and viewpoints."""

import dataclasses

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.rendering import clutter, lookalikes, phrases, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, project, translation
from cpn_tf.rendering.fonts import FontLibrary, Kind
from cpn_tf.rendering.lettering import bent, dotted, emboldened, enlarged, stencilled
from cpn_tf.rendering.surfaces import Backgrounds
from cpn_tf.rendering.typesetting import Block, TextStyle, typeset

_CHINESE_SHARE = 0.34


def put_up(
    rng: np.random.Generator, canvas: Canvas, fonts: FontLibrary, grounds: Backgrounds, size: float
) -> None:
    """Adds a sign with letters of `size` pixels to the em, if there is room for it."""
    language = fonts.language(rng, _CHINESE_SHARE)
    is_oblique = size > 14 and rng.random() < (0.07 if language == "latin" else 0.3)
    room = canvas.size[0] * (1 + is_oblique / 2)
    if 18 < size < 100 and rng.random() < 0.12:
        block = display(rng, fonts, size, room)
    else:
        block = _lettering(rng, fonts, size, room, language)
    if not block:
        return
    margin = rng.uniform(0.05, 0.7, 2) * min(size, 70) + 2
    panel = box_ops.corners([*-margin, *(block.size + margin)])
    view = _view(rng, block.size + 2 * margin, is_oblique) @ translation(*margin)
    extent = box_ops.sizes(box_ops.around(project(panel, view)))
    slack = np.abs(canvas.size - extent) / 2 + 0.3 * size
    for _ in range(12):
        matrix = translation(*(np.divide(canvas.size, 2) + rng.uniform(-1, 1, 2) * slack)) @ view
        bounds = box_ops.around(project(panel, matrix))
        if (under := canvas.window(bounds)[0]).size and canvas.reserve(bounds):
            break
    else:
        return

    mean, deviation = (value.ravel() for value in cv2.meanStdDev(under))
    if rng.random() < 0.3 + deviation.mean() / (70 if size > 20 else 35):
        mean, pattern = surfaces.colour(rng), rng.uniform(-80, 80) * (rng.random() < 0.12)
        _panel(rng, canvas, fonts, block, margin, matrix, mean, pattern)
        mean, deviation = mean + pattern / 3, np.full(3, abs(pattern))
    ink = _ink(rng, grounds, mean, float(deviation.mean()), size)
    canvas.write(block, matrix, ink)

    if rng.random() < 0.25 and size > 12:  # A logo in the text's own colour, beside it.
        logo = lookalikes.logo(rng, fonts, side := int(size * rng.uniform(0.8, 1.6)))
        beside = matrix @ translation(pick(rng, [-side - margin[0] - 6, panel[1, 0] + 6]), 0)
        if canvas.reserve(box_ops.around(project(box_ops.corners([0, 0, side, side]), beside))):
            canvas.stamp(logo, beside, ink)


def _lettering(
    rng: np.random.Generator, fonts: FontLibrary, size: float, room: float, language: Kind
) -> Block | None:
    chinese = language != "latin"  # Or a script that is set as Chinese is.
    vertical = rng.random() < (0.35 if chinese else 0.06)
    stretch = float(np.exp(rng.normal(0, 0.2) if chinese else rng.normal(-0.1, 0.25)))
    stretch *= rng.uniform(1.2, 1.7) if rng.random() < 0.06 else 1
    fitting = room / size * (1 if chinese or vertical else 1.8 / stretch)
    length = int(np.clip(fitting * rng.uniform(0.4, 1), 2, 10 if chinese else 24))
    count = int(rng.integers(1, 2 + min(3, int(room / size / 3)) + (size < 9) * 4))
    if rng.random() < (0.05 if chinese else 0.12):
        lines = [phrases.chinese_word(rng, 1) if chinese else phrases.short_text(rng)]
    else:
        lines = [phrases.line_in(rng, language, length)[: length + 3] for _ in range(count)]
        if not chinese and rng.random() < 0.15:
            lines = [phrases.number_line(rng, length)[: length + 3] for _ in range(count)]
    tight, loose = rng.uniform(-0.1, 0), rng.uniform(0, 0.12)
    style = TextStyle(
        fonts.choose(rng, language if chinese else pick(rng, ["latin", "latin", "book"])),
        size,
        tracking=pick(rng, [0, 0, 0, tight, tight, loose, rng.random() ** 2 * 1.1]),
        leading=rng.uniform(1.0, 1.6),
        stretch=stretch,
        align=pick(rng, [0, 0.5]),
        vertical=vertical,
        space=log_uniform(rng, 0.15, 0.42),
        arch=rng.normal(0, 0.1) * (rng.random() < 0.08),
        rule=rng.uniform(-0.3, -0.08) if rng.random() < 0.04 else None,
        kerning=rng.uniform(0, 0.11),
        wobble=tuple(rng.exponential(pick(rng, [0, 0, 0, 0, 0.02, 0.04]), 11)),
    )
    block = typeset(lines, style)
    if block and size > 12 and not vertical and rng.random() < 0.09:
        radius = max(block.size[0] * log_uniform(rng, 0.3, 1.5), 1.8 * block.size[1])
        return bent(block, radius * pick(rng, [1, 1, -1]))
    if block and size > 30 and rng.random() < 0.03:
        return dotted(block, max(3, round(size / (16 if chinese else 11))))
    if block and size > 24 and not chinese and rng.random() < 0.04:
        return stencilled(block, max(1, round(size / rng.uniform(14, 25))))
    if block and size > 24 and rng.random() < (0.4 if chinese else 0.2):
        return emboldened(block, int(size / rng.uniform(22, 45)) + 1)
    return block


def display(rng: np.random.Generator, fonts: FontLibrary, size: float, room: float) -> Block | None:
    """Seven-segment digits, or a dot-matrix printer's or a lamp board's letters."""
    length, rows = int(np.clip(room / size * rng.uniform(0.5, 1.3), 2, 14)), rng.integers(1, 3)
    if fonts.has("segments") and rng.random() < 0.45:
        shapes = ["##.##", "###.#", "#.###", "##:##", "-##.#", "####", "##", "#"]
        lines = [phrases.fill(rng, pick(rng, shapes)) for _ in range(rows)]
        style = TextStyle(
            fonts.choose(rng, "segments"),
            size * 0.8,
            tracking=rng.uniform(-0.05, 0.2),
            leading=rng.uniform(1.2, 1.6),
            stretch=rng.uniform(0.6, 1.05),
        )
        return typeset(lines, style)
    lines = [
        pick(rng, [phrases.number_line(rng, length), phrases.english_line(rng, length, 0.8)])
        for _ in range(rows)
    ]
    font, em = fonts.choose(rng, pick(rng, ["monospace", "book"])), int(rng.integers(10, 14))
    style = TextStyle(font, em, tracking=rng.uniform(0.05, 0.2), space=rng.uniform(0.4, 1.5))
    block, pitch = typeset([line[: length + 2] for line in lines], style), max(3, int(size / em))
    return block and dotted(enlarged(block, pitch), pitch, rng.uniform(0.35, 1))


def _view(rng: np.random.Generator, size: np.ndarray, is_oblique: bool) -> np.ndarray:
    degrees, skew = pick(rng, [(1, 0.02), (1, 0.02), (1, 0.02), (3, 0.08), (4, 0.18), (14, 0.1)])
    view = surfaces.viewpoint(rng, size, 50 if rng.random() < 0.08 else degrees, skew)
    if is_oblique:  # Along the street, rows narrow and climb; from below, uprights lean too.
        narrowing, climb, lean = rng.uniform(0.25, 0.75), rng.normal(0, 0.38), rng.laplace(0, 0.09)
        return np.array([[narrowing, lean, 0], [climb, 1, 0], [0, 0, 1]]) @ view
    slant = -rng.uniform(0.12, 0.35) * (rng.random() < 0.06)
    return np.array([[1, slant, 0], [0, 1, 0], [0, 0, 1]]) @ view


def _panel(
    rng: np.random.Generator,
    canvas: Canvas,
    fonts: FontLibrary,
    block: Block,
    margin: np.ndarray,
    matrix: np.ndarray,
    colour: np.ndarray,
    pattern: float,
) -> None:
    """`pattern` is how much lighter its rays or stripes are; 0 for none."""
    is_round = len(block.characters) < 4 and rng.random() < 0.4
    margin = margin + is_round * 0.15 * np.array(block.size)
    width, height = (block.size + 2 * margin).astype(int).tolist()
    matrix = matrix @ translation(*-margin)
    mask = lookalikes.plate(width, height, is_round)
    opacity = 0.75 if rng.random() < 0.2 else 1  # The wall may show through.
    paint = Ink(surfaces.shaded(rng, colour, rng.uniform(0, 16)))
    canvas.stamp((mask * opacity).astype(np.uint8), matrix, paint)
    if pattern:
        rays = np.minimum(lookalikes.rays(rng, width, height), mask)
        canvas.stamp(rays, matrix, Ink(colour + rng.normal(0, 10, 3) + pattern))
    if margin.min() > 7 and not is_round and rng.random() < 0.15:
        side = int(rng.uniform(4, min(20, 0.75 * margin.min())))
        motif = pick(rng, [lookalikes.bullet(rng, side), lookalikes.logo(rng, fonts, side)])
        frame = lookalikes.border(rng, motif, width, height)
        canvas.stamp(frame, matrix, Ink(surfaces.contrasting(rng, colour, 60)))
    elif rng.random() < 0.35 + is_round / 3:
        frame = lookalikes.rim(mask, int(rng.integers(1, 2 + margin.min() // 2)))
        canvas.stamp(frame, matrix, Ink(surfaces.colour(rng)))
    if margin[0] > 10 and not is_round and rng.random() < 0.3:
        side = int(margin[0] * rng.uniform(0.3, 0.6))
        bolt = clutter.bolt(rng, side)
        rows = pick(rng, [[(height - side) / 2], [3, height - side - 3]])
        for corner in ((x, y) for x in (2, width - side - 2) for y in rows):
            canvas.stamp(bolt.mask, matrix @ translation(*corner), bolt.ink)


def _ink(
    rng: np.random.Generator, grounds: Backgrounds, ground: np.ndarray, noise: float, size: float
) -> Ink:
    gap = rng.uniform(25, 110) + noise + (size < 16) * 25
    colour, finish = surfaces.contrasting(rng, ground, gap), rng.random()
    if finish < 0.12 and size > 12:  # Faded by the sun.
        colour = ground + (colour - ground) * np.clip((18 + noise) / gap, 0.25, 1) * rng.uniform(
            0.7, 1
        )
    ink = Ink(surfaces.shaded(rng, colour, pick(rng, [0, 5, gap / 4]) * (finish >= 0.12)))
    if size < 18 or finish < 0.12:
        return ink
    if 0.92 < finish <= 0.96:  # A watermark.
        pale = np.full(3, 255.0 if ground.mean() < 150 else 0.0)
        return Ink(pale, wear=np.full((2, 2), min(1.0, rng.uniform(0.2, 0.5) + noise / 100)))
    if finish > 0.96:  # Told from the ground mostly by its hue.
        return Ink(
            ground
            + (rng.permutation([1, -1, 0]) + pick(rng, [-0.25, 0.25]))
            * (rng.uniform(18, 60) + noise)
        )
    if finish < 0.17:  # Several colours.
        stripes = [surfaces.contrasting(rng, ground, gap) for _ in range(rng.integers(2, 7))]
        ink = Ink(np.repeat(stripes, 8, axis=0)[None])
    elif finish < 0.22:
        texture = grounds.choose(rng, (96, 96))
        ink = Ink(colour + (texture - texture.mean(axis=(0, 1))) * rng.uniform(0.3, 0.8))
    elif finish < 0.34:  # Raised or cut; now and then of the ground's own material.
        light = rng.choice([-1, 1], 2) * rng.uniform(0.6, 1 + size / 45, 2)
        colour = ground + (colour - ground) * pick(rng, [0.08, 0.3, 1] if noise < 12 else [1])
        ink = Ink(colour, relief=(light[0], light[1], rng.uniform(45, 130)))
    if rng.random() < 0.14:
        width, edge = int(1 + rng.random() * size / 16), surfaces.contrasting(rng, colour, 70)
        ink = dataclasses.replace(ink, outline=width, outline_colour=edge)
        if rng.random() < 0.25 and not ink.relief:  # Hollow letters.
            ink = dataclasses.replace(ink, colour=ground, outline_colour=colour, is_hollow=True)
    if rng.random() < 0.2:
        stands_off = rng.random() < 0.3  # From the wall, so that its shadow falls far away.
        offset = rng.uniform(-1, 1, 2) * size * (0.25 if stands_off else 0.08)
        ink = dataclasses.replace(
            ink,
            shadow=tuple(np.rint(offset).astype(int).tolist()),
            shadow_colour=(ground if stands_off else pick(rng, [ground, colour]))
            * rng.uniform(0.1, 0.6),
            shadow_blur=size / rng.uniform(22, 60) * (stands_off or rng.random() < 0.5),
        )
    if rng.random() < 0.15:
        flakes = surfaces.clouds(rng, (128, 128), int(rng.integers(12, 128)))
        wear = ((flakes - rng.uniform(-0.1, 0.2)) * 5).clip(0.15, 1)
        ink = dataclasses.replace(ink, wear=wear)
    return ink
