"""Scene text: streets with signs and clutter, or documents, as a camera sees them."""

import cv2
import numpy as np

from cpn_tf.core.random_draws import log_uniform, pick
from cpn_tf.rendering import clutter, lookalikes, phrases, signs, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, blend, translation
from cpn_tf.rendering.documents import SIDE, render_document
from cpn_tf.rendering.fonts import Font, FontLibrary
from cpn_tf.rendering.seals import stamp_seal
from cpn_tf.rendering.surfaces import Backgrounds
from cpn_tf.rendering.typesetting import TextStyle, typeset

_SIZE = (SIDE, SIDE)


def render_scene(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> Canvas:
    """One picture of a random kind."""
    kind = rng.random()
    if kind < 0.54:
        canvas = _street(rng, fonts, grounds, count=0 if kind < 0.03 else int(rng.integers(3, 10)))
        if kind > 0.46:  # A poster, or a frame of video.
            return canvas
    elif kind < 0.555:  # A blank or a dark scan.
        return _scanned(rng, Canvas(surfaces.flat(np.full(3, pick(rng, [0, 250])), _SIZE)))
    elif kind < 0.58:
        return _faxed(rng, grounds.choose(rng, _SIZE))
    else:
        canvas = render_document(rng, fonts, grounds)
        if kind > 0.76:  # A screenshot.
            return canvas
        view = surfaces.viewpoint(rng, _SIZE, degrees=2.5, skew=0.05 * (kind < 0.68))
        canvas.lay_on(grounds.choose(rng, _SIZE), translation(SIDE / 2, SIDE / 2) @ view)
        if kind > 0.68:
            return _scanned(rng, canvas)
    canvas.pixels = surfaces.photograph(rng, canvas.pixels)
    return canvas


def render_cutout(rng: np.random.Generator, fonts: FontLibrary, _: Backgrounds) -> Canvas:
    """A character, a number or a line that fills its picture, with little margin or none."""
    language, length = fonts.language(rng, chinese_share=0.2), pick(rng, [1, 1, 1, 2, 2, 3, 5, 9])
    text = phrases.line_in(rng, language, length, capitals=0.6)
    text = phrases.fill(rng, "#" * length) if rng.random() < 0.3 else text
    font = fonts.choose(rng, pick(rng, ["book", "latin"]) if language == "latin" else language)
    size = log_uniform(rng, *((11, 48) if length > 3 else pick(rng, [(11, 130), (60, 170)])))
    block = typeset([text[:length]], TextStyle(font, size))
    block = block or typeset(["0"], TextStyle(Font(None), size))  # The font may lack them all.
    assert block
    margins = (rng.uniform(0, 0.2, (2, 2)) * size * (rng.random() < 0.5)).astype(int) - 1
    paper = surfaces.colour(rng)
    canvas = Canvas(surfaces.flat(paper, tuple(block.size + margins.sum(axis=0))))
    canvas.write(block, translation(*margins[0]), Ink(surfaces.contrasting(rng, paper, 90)))
    return canvas


def _scanned(rng: np.random.Generator, canvas: Canvas) -> Canvas:
    """In grey and hard, with specks."""
    grey = cv2.GaussianBlur(cv2.cvtColor(canvas.pixels, cv2.COLOR_RGB2GRAY), (0, 0), 0.6)
    paper = float(np.median(grey[::4, ::4]))
    hard = paper + (grey + rng.normal(0, 3, grey.shape) - paper) * rng.uniform(1, 2.2)
    canvas.pixels = cv2.cvtColor(hard.clip(0, 255).astype(np.uint8), cv2.COLOR_GRAY2RGB)
    blend(canvas.pixels, np.full(3, 255 * (paper < 128)), lookalikes.specks(rng, _SIZE))
    return canvas


def _faxed(rng: np.random.Generator, photo: np.ndarray) -> Canvas:
    """A photo in black and white alone, whose grain clumps into what looks like small print."""
    grey = cv2.cvtColor(photo, cv2.COLOR_RGB2GRAY)
    if rng.random() < 0.3:
        grey = lookalikes.dithered(grey)
    else:
        noisy = grey + surfaces.clouds(rng, _SIZE, int(rng.integers(60, 300))) * rng.uniform(0, 90)
        level = np.quantile(noisy, pick(rng, [0, 0.8]) + rng.uniform(0.01, 0.19))
        grey = (noisy > level) * np.uint8(255)
    return Canvas(cv2.cvtColor(grey, cv2.COLOR_GRAY2RGB))


def _street(
    rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds, count: int
) -> Canvas:
    canvas = Canvas(grounds.choose(rng, _SIZE))
    for _ in range(rng.integers(0, 5) + 4 * (count == 0)):
        clutter.scatter(rng, canvas, fonts, grounds)
    if count and rng.random() < 0.09:
        stamp_seal(rng, canvas, fonts)
    largest = log_uniform(rng, 32, 320)
    sizes = [largest] + [log_uniform(rng, 9, min(largest, 100)) for _ in range(count)]
    for size in sorted(sizes, reverse=True)[:count]:
        signs.put_up(rng, canvas, fonts, grounds, log_uniform(rng, 3, 9) if size < 10.3 else size)
    for _ in range(rng.integers(0, 4)):  # In the gaps, so that it is as plain to see as the signs.
        clutter.scatter(rng, canvas, fonts, grounds, spare_text=True)
    if rng.random() < 0.12:
        clutter.hang_wires(rng, canvas)
    if rng.random() < 0.1:  # Seen through glass.
        share = rng.uniform(0.08, 0.3)
        reflection = grounds.choose(rng, _SIZE)
        canvas.pixels[:] = cv2.addWeighted(canvas.pixels, 1 - share, reflection, share, 0)
    return canvas
