"""Model-labelled character boxes, from word boxes, line boxes or loose character boxes."""

import dataclasses
from dataclasses import dataclass

import numpy as np
from PIL import Image

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core.detections import Detections
from cpn_tf.core.writing_systems import script_of
from cpn_tf.inference.base import BaseDetector
from cpn_tf.labels.sample import NO_GROUP, Annotation, LabelledSet, Sample

_EASIEST_SIZE = 40  # Pixels; text is shown to the model at about this size.
_FAINT, _LIKELY, _CREDIBLE, _SURE = 0.08, 0.28, 0.52, 0.6  # Scores.
_MIN_AGREEMENT = 0.6  # Of the characters' union with the box, and of their lengths with its.


@dataclass(frozen=True)
class Derived:
    annotation: Annotation
    agreed: int  # How many of the given boxes the model's characters agreed with.


def derive_characters(detector: BaseDetector, source: LabelledSet, sample: Sample) -> Derived:
    """Characters that agree with a box and its transcript are kept; doubtful text is ignored."""
    pixels, given = images.read_rgb(sample.image), sample.annotation
    if source.level == "char":
        return _tighten(detector, pixels, given)
    parts, agreed = [Annotation.of(ignored=given.ignored)], 0
    for box, text in zip(given.boxes, given.texts.tolist(), strict=True):
        found = _look_at(detector, pixels, box, float(box_ops.sizes(box).min()))
        part = _spell(found, box, text, is_line=source.level == "line")
        agreed += not len(part.ignored)
        parts.append(part)
    if source.complete:
        parts.append(Annotation.of(ignored=_unlabelled_text(detector, pixels, given)))
    else:
        parts.append(Annotation.of(ignored=[0, 0, pixels.shape[1], pixels.shape[0]]))
    return Derived(Annotation.join(parts), agreed)


def _look_at(
    detector: BaseDetector, pixels: np.ndarray, box: np.ndarray, size: float
) -> Detections:
    """The characters centred in `box`, whose text is about `size` pixels high."""
    region = box_ops.clip(box + size * np.array([-1, -1, 1, 1]), pixels.shape[1::-1]).round()
    # The box of a tilted line is far thicker than its text, so it is never shrunk much.
    zoom = np.clip(_EASIEST_SIZE / size, 0.4, 4)
    shape = np.maximum(1, box_ops.sizes(region) * zoom).astype(int)
    view = Image.fromarray(pixels).resize(tuple(shape), Image.Resampling.BILINEAR, tuple(region))
    found = detector.detect(view, _FAINT)
    boxes = box_ops.transform(found.boxes, box_ops.sizes(region) / shape, region[:2])
    found = dataclasses.replace(found, boxes=boxes)
    return found[box_ops.contain(box, box_ops.centres(boxes))]


def _tighten(detector: BaseDetector, pixels: np.ndarray, given: Annotation) -> Derived:
    if not len(given):
        return Derived(given, 0)
    size = float(np.median(box_ops.long_sides(given.boxes)))
    found = _look_at(detector, pixels, box_ops.around(given.boxes), size)
    if not len(found):
        return Derived(given.ignoring(np.ones(len(given), bool)), 0)
    ious = box_ops.pairwise_iou(found.boxes, given.boxes)
    fits = (box_ops.pairwise_cover(found.boxes, given.boxes) > 0.75) & (ious > 0.2)
    merit = fits * found.scores[:, None] * np.sqrt(ious)
    agrees = merit.max(axis=0) > _FAINT
    boxes = np.where(agrees[:, None], found.boxes[merit.argmax(axis=0)], given.boxes)
    return Derived(dataclasses.replace(given, boxes=boxes).ignoring(~agrees), int(agrees.sum()))


def _spell(found: Detections, box: np.ndarray, text: str, is_line: bool) -> Annotation:
    """The characters of one word or line. If they do not add up, the box is marked as ignored."""
    cover = box_ops.pairwise_cover(found.boxes, found.boxes)
    is_part = np.tril(np.maximum(cover, cover.T) > 0.6, -1).any(axis=1)  # Of a better box.
    found, letters = found[~is_part], list("".join(text.split()))
    chosen = found[: len(letters)] if letters else found[found.scores > _LIKELY]
    along = int(box_ops.sizes(box).argmax())
    rest = found.scores[len(chosen) :]
    agrees = (
        len(chosen) >= max(1, len(letters))
        and (letters or chosen.scores.mean() > _CREDIBLE)
        and not (rest > _LIKELY).any()
        and box_ops.iou(box_ops.around(chosen.boxes), box) > _MIN_AGREEMENT
        and box_ops.sizes(chosen.boxes)[:, along].sum() > _MIN_AGREEMENT * box_ops.sizes(box)[along]
    )
    if not agrees:
        sure = found[found.scores > _SURE]
        return Annotation.of(sure.boxes, ignored=box)
    chosen = chosen[np.argsort(box_ops.centres(chosen.boxes)[:, along])]
    line_ids = [0 if is_line else NO_GROUP] * len(chosen)
    if not letters:
        return Annotation.of(chosen.boxes, chosen.labels, line_ids=line_ids)
    word_ids = [index for index, word in enumerate(text.split()) for _ in word]
    return Annotation.of(chosen.boxes, list(map(script_of, letters)), letters, word_ids, line_ids)


def _unlabelled_text(detector: BaseDetector, pixels: np.ndarray, given: Annotation) -> np.ndarray:
    """Credible characters outside every box. Fainter ones are the false alarms to learn from."""
    found = detector.detect(pixels, _LIKELY)
    labelled = np.concatenate([given.boxes, given.ignored])
    found = found[box_ops.pairwise_cover(found.boxes, labelled).max(axis=1, initial=0) < 0.5]
    found = found[box_ops.long_sides(found.boxes) < max(pixels.shape) / 12]  # Labellers see those.
    if found.line_ids is not None:
        lines, lengths = found.lines(), np.unique(found.line_ids, return_counts=True)[1]
        found = lines[lines.scores > np.where(lengths > 2, _CREDIBLE, _SURE)]
    margin = box_ops.sizes(found.boxes).min(axis=1, keepdims=True, initial=np.inf)
    return box_ops.from_centres(box_ops.centres(found.boxes), box_ops.sizes(found.boxes) + margin)
