"""Scene text: streets with signs and clutter, or documents, as a camera sees them."""

import cv2
import numpy as np

from cpn_tf.core.random_draws import log_uniform
from cpn_tf.rendering import clutter, signs, surfaces
from cpn_tf.rendering.canvas import Canvas, translation
from cpn_tf.rendering.documents import SIDE, render_document
from cpn_tf.rendering.fonts import FontLibrary
from cpn_tf.rendering.surfaces import Backgrounds

_SIZE = (SIDE, SIDE)


def render_scene(rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds) -> Canvas:
    """One picture of a random kind."""
    kind = rng.random()
    if kind < 0.8:
        canvas = _street(rng, fonts, grounds, count=0 if kind < 0.05 else int(rng.integers(3, 10)))
    else:
        canvas = render_document(rng, fonts, grounds)
        if kind > 0.88:  # A screenshot or a scan.
            return canvas
        view = surfaces.viewpoint(rng, _SIZE, degrees=2.5, skew=0.05)
        canvas.lay_on(grounds.choose(rng, _SIZE), translation(SIDE / 2, SIDE / 2) @ view)
    canvas.pixels = surfaces.photograph(rng, canvas.pixels)
    return canvas


def _street(
    rng: np.random.Generator, fonts: FontLibrary, grounds: Backgrounds, count: int
) -> Canvas:
    canvas = Canvas(grounds.choose(rng, _SIZE))
    for _ in range(rng.integers(0, 5) + 4 * (count == 0)):
        clutter.scatter(rng, canvas, fonts, grounds)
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
