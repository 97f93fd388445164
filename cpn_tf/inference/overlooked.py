"""Telling text that a picture's labels overlook from the labelling model's false alarms."""

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.detections import Detections
from cpn_tf.core.writing_systems import OTHER
from cpn_tf.inference.line_strips import LineStrip
from cpn_tf.inference.reading import STRIP_HEIGHT, Recogniser, recognised
from cpn_tf.labels.sample import Annotation

CREDIBLE, SURE = 0.52, 0.6  # Scores.
_MODEL_DOUBT = 0.15  # Text this much fainter is still ignored if another model gave the shapes.
_LEGIBLE_SHARE, _LEGIBLE_SIGN = 0.3, 0.5  # So many of a line's boxes must be read, so surely.
_TOO_THIN, _BEYOND_DOUBT = 11, 0.7  # In pixels, and a row's score: no failure to read counts.


def overlooked_text(
    found: Detections,
    pixels: np.ndarray,
    given: Annotation,
    by_model: bool,
    recogniser: Recogniser | None,
) -> np.ndarray:
    """Quads round credible text outside every shape. The rest is false alarms, to learn from."""
    found = found[~lie_on(found, np.concatenate([given.quads, given.ignored_quads]))]
    if not by_model:  # People overlook only small text.
        found = found[box_ops.long_sides(found.boxes) < max(found.width, found.height) / 12]
    if found.line_ids is not None and len(found):
        lines, lengths = found.lines(), np.unique(found.line_ids, return_counts=True)[1]
        least = np.where(lengths > 2, CREDIBLE - 0.1, SURE)
        is_text = lines.scores > least - _MODEL_DOUBT * by_model
        if recogniser and is_text.any():
            credible = found[np.isin(found.line_ids, np.unique(found.line_ids)[is_text])]
            strips = LineStrip.of_each_line(credible.in_reading_order())
            is_text[is_text] = [_may_be_text(each, pixels, recogniser) for each in strips]
        found = lines[is_text]
    return quad_ops.widened(found.quads, quad_ops.sizes(found.quads).min(axis=1, initial=1e9) / 2)


def lie_on(found: Detections, regions: np.ndarray) -> np.ndarray:
    centres, on_any = box_ops.centres(found.boxes), np.zeros(len(found), bool)
    for region in regions:
        on_any |= quad_ops.contain(region, centres)
    return on_any


def _may_be_text(line: LineStrip, pixels: np.ndarray, recogniser: Recogniser) -> bool:
    """A model that is never told that its railings and windows are no text goes on boxing them."""
    rows = line.members
    is_foreign = (rows.labels == OTHER).mean() > 0.5  # The recogniser may not know the script.
    is_clear = len(rows) > 1 and rows.scores.mean() > (CREDIBLE if is_foreign else _BEYOND_DOUBT)
    if is_clear or min(line.ribbon.size) < _TOO_THIN:
        return True
    # Only one way up: on real photos, a second try rescues ornaments and hardly any text.
    ((text, _, scores),) = recognised(recogniser, [line.pixels(pixels, STRIP_HEIGHT)])
    is_read = np.array([sign.isalnum() for sign in text], bool)
    if scores is not None:
        is_read &= np.asarray(scores) > _LEGIBLE_SIGN
    return bool(is_read.sum() >= _LEGIBLE_SHARE * len(rows))
