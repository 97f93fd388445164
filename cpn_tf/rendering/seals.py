"""Round seals and badges: text along a ring, about an emblem."""

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.random_draws import pick
from cpn_tf.rendering import lookalikes, phrases, surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, translation
from cpn_tf.rendering.fonts import FontLibrary
from cpn_tf.rendering.lettering import bent
from cpn_tf.rendering.typesetting import TextStyle, typeset


def stamp_seal(rng: np.random.Generator, canvas: Canvas, fonts: FontLibrary) -> None:
    """Adds one, on a plate of its own, if there is room for it."""
    radius = int(rng.uniform(65, 175))
    centre = rng.uniform(0.7 * radius, np.subtract(canvas.size, 0.7 * radius))
    if not canvas.reserve(box_ops.from_centres(centre, np.full(2, 2.0 * radius))):
        return
    is_official = rng.random() < 0.6
    ground = rng.uniform(225, 255, 3) if is_official else surfaces.colour(rng)
    red = np.array([rng.uniform(170, 240), *rng.uniform(0, 70, 2)])
    wear = (surfaces.clouds(rng, (96, 96), 40) * 2.5).clip(0.3, 1) if rng.random() < 0.4 else None
    ink = Ink(red if is_official else surfaces.contrasting(rng, ground, 80), wear=wear)
    view = translation(*centre) @ surfaces.viewpoint(rng, (1, 1), pick(rng, [2, 25]), skew=0)
    disc = lookalikes.plate(2 * radius, 2 * radius, is_round=True)
    canvas.stamp(disc, view @ translation(-radius, -radius), Ink(ground))
    canvas.stamp(lookalikes.rim(disc, 1 + radius // 35), view @ translation(-radius, -radius), ink)
    side = int(radius * rng.uniform(0.35, 0.6))
    emblem = lookalikes.bullet(rng, side) if is_official else lookalikes.logo(rng, fonts, side)
    canvas.stamp(emblem, view @ translation(-side / 2, -side / 2), ink)

    language = fonts.language(rng, chinese_share=0.75 if is_official else 0.1)
    font, size = fonts.choose(rng, language), radius * rng.uniform(0.19, 0.28)
    ring = 0.88 * radius - size / 2
    style = TextStyle(font, size, tracking=rng.uniform(0, 0.2), stretch=rng.uniform(0.65, 1))
    advance = size * style.stretch * (style.tracking + (0.72 if language == "latin" else 1))
    length = int(ring * rng.uniform(2.2, 4.4) / advance)
    arc = typeset([phrases.line_in(rng, language, length, 0.8)[:length]], style)
    if arc and arc.size[0] < 4.7 * ring:
        arc = bent(arc, ring)
        top = -ring - size / 2
        canvas.write(arc, view @ translation(-arc.size[0] / 2, top), ink)
    text = phrases.line_in(rng, language, 5, 0.8)[:5]
    if foot := typeset([text], TextStyle(font, 0.16 * radius)):
        canvas.write(foot, view @ translation(-foot.size[0] / 2, 0.52 * radius), ink)
