"""Rendered pictures of the hard kinds of text that no real set here has labels for."""

import numpy as np

from cpn_tf.rendering import phrases, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, translation
from cpn_tf.rendering.fonts import Font
from cpn_tf.rendering.typesetting import TextStyle, typeset

SIZE, COUNT = (640, 480), 20


def digit_table(rng):
    """A ruled table with one digit in each cell, in Pillow's own font."""
    canvas, em = Canvas(surfaces.flat(np.full(3, 250), SIZE)), rng.uniform(14, 40)
    cell = (em * rng.uniform(1.4, [3, 2])).astype(int)
    canvas.pixels[:: cell[1]] = canvas.pixels[:, :: cell[0]] = 40
    for place in np.ndindex(*np.minimum(SIZE // cell, 7)):
        block = typeset([str(rng.integers(10))], TextStyle(Font(None), em))
        corner = cell * place + (cell - block.size) // 2
        canvas.write(block, translation(*corner), Ink(np.full(3, 20)))
    return canvas.pixels, canvas.annotation()


def sign(rng, font, worn):
    ground = surfaces.colour(rng)
    canvas, style = Canvas(surfaces.flat(ground, SIZE)), TextStyle(font, rng.uniform(36, 72))
    wear = ((surfaces.clouds(rng, SIZE, 90) - 0.3) * 5).clip(0, 1) if worn else None
    lines = [" ".join(phrases.english_word(rng).title() for _ in range(2)) for _ in range(3)]
    ink = Ink(surfaces.contrasting(rng, ground, 90), wear=wear)
    canvas.write(typeset(lines, style), translation(20, 60), ink)
    return surfaces.photograph(rng, canvas.pixels, harshness=0.5), canvas.annotation()


def render(decorative):
    """Pictures with their labels, by kind. `decorative` is a `FontLibrary`."""
    rng, times = np.random.default_rng(0), range(COUNT)
    return {
        "lone digits in ruled tables": [digit_table(rng) for _ in times],
        "worn letters": [sign(rng, Font(None), worn=True) for _ in times],
        "decorative letters": [sign(rng, decorative.choose(rng), False) for _ in times],
    }
