"""Rendered pages and screenshots of any size, with character labels."""

import numpy as np

from cpn_tf.evaluation import metrics
from cpn_tf.rendering import phrases
from cpn_tf.rendering.canvas import Canvas, Ink, translation
from cpn_tf.rendering.fonts import Font
from cpn_tf.rendering.typesetting import TextStyle, typeset

A4_AT_300_DPI, TEN_POINTS_AT_300_DPI = (2480, 3508), 10 * 300 / 72
SCREENSHOT, SCREEN_TEXT = (600, 15_000), 16


def render_page(size, em, font_file=None, seed=0):
    """Paragraphs of English and numbers, `em` pixels to the em. Returns pixels and labels."""
    rng, margin = np.random.default_rng(seed), int(min(size) * 0.07)
    canvas = Canvas(np.full((size[1], size[0], 3), 255, np.uint8))
    style, length = TextStyle(Font(font_file), em), int((size[0] - 2 * margin) / em * 1.7) - 8
    for top in np.arange(margin, size[1] - margin - em, 1.4 * em):
        if rng.random() > 0.12:
            block = typeset([phrases.english_line(rng, max(4, length), capitals=0.03)], style)
            canvas.write(block, translation(margin, int(top)), Ink(np.full(3, 25)))
    return canvas.pixels, canvas.annotation()


def f1_of(found, truth):
    """With punctuation set aside: true marks are don't-care, and boxes labelled so are dropped."""
    truth = truth.ignoring(truth.labels == "symbol")
    return metrics.match([(found[found.labels != "symbol"], truth)]).at(0)["f1"]
