"""Model-labelled characters, from labelled words, lines or loose character boxes."""

import dataclasses
import itertools
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.detections import Detections
from cpn_tf.core.ribbons import Ribbon
from cpn_tf.core.writing_systems import SYMBOL
from cpn_tf.inference import spelling
from cpn_tf.inference.base import BaseDetector
from cpn_tf.inference.overlooked import CREDIBLE, SURE, lie_on, overlooked_text
from cpn_tf.inference.reading import Recogniser
from cpn_tf.inference.sheets import detect_in_strips
from cpn_tf.labels.sample import NO_GROUP, Annotation, Level

_THICKNESS, _MAX_ZOOM, _MARGIN = 34, 5, 0.3  # A strip's text in pixels, and a share of that more.
_FAINT = 0.1  # The least score that may stand for a letter of a transcript,
_LIKELY = 0.28  # and for one that has none.
# The trust in a box that the model drew surely, that it drew faintly, and that a font stood in for.
_TRUST_SURE, _TRUST_FAINT, _TRUST_GUESSED = 0.4, 0.2, 0.08
_ENOUGH = 0.7  # The share of a transcript's letters that must be found, unless it is short.
_SHORT, _STRETCHES = 14, (0.45, 2.2)  # A font may stand in for this many letters, so squeezed.
_STROKE_ASPECT = 4
_MIN_COVER = 0.6  # With no transcript, the share of a line's length that characters must fill.
_AS_LABELLED = 0.12  # The merit of reading a shape the way that its corners are listed.


@dataclass(frozen=True)
class Derived:
    annotation: Annotation
    given: int  # How many shapes were labelled,
    agreed: int  # and how many of them were turned into characters.


class _Reading(NamedTuple):
    """One way that a labelled shape may run."""

    shape: int
    ribbon: Ribbon
    is_column: bool  # Of upright characters.

    @property
    def thickness(self) -> float:
        return float(self.ribbon.size[0 if self.is_column else 1])

    @property
    def zoom(self) -> float:
        return min(_MAX_ZOOM, _THICKNESS / self.thickness)

    @property
    def margin(self) -> float:
        return _MARGIN * _THICKNESS / self.zoom

    def along(self, values: np.ndarray) -> np.ndarray:
        """Boxes or a size, with x and y swapped for a column. It undoes itself."""
        return values[..., [1, 0, 3, 2][: values.shape[-1]]] if self.is_column else values


def derive_characters(
    detector: BaseDetector,
    pixels: np.ndarray,
    given: Annotation,
    level: Level,
    complete: bool,
    by_model: bool = False,
    recogniser: Recogniser | None = None,
) -> Derived:
    """Each shape is straightened and spelt out. Doubtful and unlabelled text is ignored.

    If the shapes were found `by_model`, any text may be missing from them, however plain. With a
    `recogniser`, what it cannot read outside the shapes is background.
    """
    if level == "char":
        return _tighten(detector, pixels, given)
    # First choices are seen together, then second ones: text that is upside down misleads the
    # model about its neighbours.
    choices = itertools.zip_longest(*(_readings(given, shape) for shape in range(len(given))))
    ranks = [list(filter(None, each)) for each in choices]
    seen = (zip(rank, _look_at(detector, pixels, rank), strict=True) for rank in ranks)
    knows_words = level == "word" or any(" " in text.strip() for text in given.texts)
    best: dict[int, tuple[float, Annotation | None]] = {}
    for reading, found in itertools.chain(*seen):
        text = str(given.texts[reading.shape]).strip()
        merit, part = _spell(found, reading, text) if text else _accept(found, reading)
        merit += _AS_LABELLED * (reading.shape not in best)
        if reading.shape not in best or merit > best[reading.shape][0]:
            best[reading.shape] = merit, part
    parts = [_with_ids(part, level, knows_words) for _, part in best.values() if part is not None]
    is_spelt = np.zeros(len(given), bool)
    is_spelt[[shape for shape, (_, part) in best.items() if part is not None]] = True

    everything = detector.detect(pixels, _LIKELY)
    overlooked = overlooked_text(everything, pixels, given, by_model, recogniser)
    ignored = [given.ignored_quads, given.quads[~is_spelt], overlooked]
    if not complete:
        ignored.append(quad_ops.as_quads([0, 0, pixels.shape[1], pixels.shape[0]]))
    sure = everything[everything.scores > SURE]
    if sure.line_ids is not None:  # A lone one may be an icon.
        sure = sure[np.bincount(sure.line_ids)[sure.line_ids] > 1]
    unspelt = np.vstack(ignored[:3]) if by_model else given.quads[~is_spelt]
    sure = sure[lie_on(sure, unspelt) & ~lie_on(sure, given.quads[is_spelt])]
    trust = [_TRUST_FAINT] * len(sure)
    rest = Annotation.of(sure.boxes, quads=sure.quads, trust=trust, ignored=np.vstack(ignored))
    return Derived(Annotation.join([*parts, rest]), len(given), len(parts))


def _readings(given: Annotation, shape: int) -> list[_Reading]:
    """As labelled first. A steep shape may be a column, or a row turned either way."""
    quad, outline = given.quads[shape], given.outlines[shape]
    labelled = Ribbon.of(quad if outline is None else outline)
    upright = Ribbon.of(quad_ops.most_upright(quad))
    if min(labelled.size) < 2:
        return []
    if upright.size[1] < 1.2 * upright.size[0] or len(given.texts[shape]) == 1:
        return [_Reading(shape, labelled, is_column=False)]
    column = _Reading(shape, upright, is_column=True)
    is_row = labelled.size[0] > labelled.size[1]
    row = labelled if is_row else Ribbon.of(np.roll(quad, -1, axis=0))
    rows = [_Reading(shape, each, False) for each in (row, Ribbon(row.bottom[::-1], row.top[::-1]))]
    return [*rows, column] if is_row else [column, *rows]


def _look_at(
    detector: BaseDetector, pixels: np.ndarray, readings: list[_Reading]
) -> list[Detections]:
    """The upright characters on each flat ribbon, in the picture's scale and in reading order."""
    strips = [each.ribbon.strip(pixels, each.zoom, each.margin) for each in readings]
    results = []
    for reading, found in zip(readings, detect_in_strips(detector, strips, _FAINT), strict=True):
        boxes = box_ops.transform(found.boxes, 1 / reading.zoom, -reading.margin)
        found = dataclasses.replace(
            found, boxes=boxes, quads=found.quads / reading.zoom - reading.margin
        )
        is_inside = box_ops.contain(np.r_[0, 0, reading.ribbon.size], box_ops.centres(boxes))
        found = found[is_inside & (quad_ops.directions_of(found.quads)[:, 0] > 0.5)]
        cover = box_ops.pairwise_cover(found.boxes, found.boxes)
        found = found[~np.tril(np.maximum(cover, cover.T) > 0.65, -1).any(axis=1)]  # Parts of one.
        results.append(found[np.argsort(box_ops.centres(reading.along(found.boxes))[:, 0])])
    return results


def _spell(found: Detections, reading: _Reading, text: str) -> tuple[float, Annotation | None]:
    layout = spelling.Layout.of(text, reading.along(reading.ribbon.size), reading.is_column)
    matches, merit = spelling.align(layout, reading.along(found.boxes), found.scores, found.labels)
    is_matched, is_letter = matches != spelling.UNMATCHED, layout.scripts != SYMBOL
    share = is_matched[is_letter if is_letter.any() else slice(None)].mean()
    surplus = (np.delete(found.scores, matches[is_matched]) > CREDIBLE).sum()
    may_guess = is_letter.any() and len(matches) <= _SHORT
    may_guess = may_guess and _STRETCHES[0] < layout.stretch < _STRETCHES[1]
    if surplus > 0.15 * len(matches) + 0.5 * (share == 1) or not (share >= _ENOUGH or may_guess):
        return merit, None
    boxes = reading.along(spelling.filled(layout, matches, reading.along(found.boxes)))
    quads, trust = box_ops.corners(boxes), np.full(len(boxes), _TRUST_GUESSED)
    chosen = found[matches[is_matched]]
    boxes[is_matched], quads[is_matched] = chosen.boxes, chosen.quads
    trust[is_matched] = np.where(chosen.scores > CREDIBLE, _TRUST_SURE, _TRUST_FAINT)
    flat = Annotation.of(
        boxes, layout.scripts, layout.letters, layout.word_ids, quads=quads, trust=trust
    )
    # A guess at where a dot lies is worth nothing, and a fat box on a stroke would teach more.
    widths, heights = box_ops.sizes(boxes).T
    is_fat = np.isin(layout.letters, list(spelling.STROKES)) & (widths < _STROKE_ASPECT * heights)
    return merit, _on_picture(flat.ignoring(~is_matched & ~is_letter | is_fat), reading.ribbon)


def _accept(found: Detections, reading: _Reading) -> tuple[float, Annotation | None]:
    """With no transcript, the likely characters must fill the shape."""
    found = found[found.scores > _LIKELY]
    lengths = box_ops.sizes(reading.along(found.boxes))[:, 0]
    cover = lengths.sum() / reading.along(reading.ribbon.size)[0]
    if cover < _MIN_COVER or found.scores.mean() < CREDIBLE:
        return 0.0, None
    trust = [_TRUST_FAINT] * len(found)
    flat = Annotation.of(found.boxes, found.labels, quads=found.quads, trust=trust)
    return float(found.scores.mean()), _on_picture(flat, reading.ribbon)


def _on_picture(flat: Annotation, ribbon: Ribbon) -> Annotation:
    quads = ribbon.to_picture(flat.quads)
    boxes = quad_ops.ink_boxes(ribbon.to_picture(box_ops.corners(flat.boxes)), quads)
    ignored = ribbon.to_picture(flat.ignored_quads)
    text = dataclasses.replace(flat, boxes=boxes, quads=quads, ignored_quads=ignored)
    return text[box_ops.areas(boxes) > 0.1]


def _with_ids(part: Annotation, level: Level, knows_words: bool) -> Annotation:
    unknown = np.full(len(part), NO_GROUP, np.int32)
    word_ids = np.maximum(part.word_ids, 0) if level == "word" else part.word_ids
    return dataclasses.replace(
        part,
        word_ids=word_ids if knows_words else unknown,
        line_ids=np.zeros_like(unknown) if level == "line" else unknown,
    )


def _tighten(detector: BaseDetector, pixels: np.ndarray, given: Annotation) -> Derived:
    if not len(given):
        return Derived(given, 0, 0)
    region = Ribbon.of(box_ops.corners(box_ops.around(given.boxes)))
    size = float(np.median(box_ops.long_sides(given.boxes)))
    zoom = min(_MAX_ZOOM, _THICKNESS / size)
    found = detector.detect(region.strip(pixels, zoom, margin=size), _FAINT)
    if not len(found):
        return Derived(given.ignoring(np.ones(len(given), bool)), len(given), 0)
    boxes = box_ops.transform(found.boxes, 1 / zoom, region.top[0] - size)
    ious = box_ops.pairwise_iou(boxes, given.boxes)
    fits = (box_ops.pairwise_cover(boxes, given.boxes) > 0.75) & (ious > 0.2)
    merit = fits * found.scores[:, None] * np.sqrt(ious)
    agrees = merit.max(axis=0) > _FAINT
    boxes = np.where(agrees[:, None], boxes[merit.argmax(axis=0)], given.boxes)
    trust = np.full(len(given), _TRUST_SURE, np.float32)
    tight = dataclasses.replace(given, boxes=boxes, quads=box_ops.corners(boxes), trust=trust)
    return Derived(tight.ignoring(~agrees), len(given), int(agrees.sum()))
