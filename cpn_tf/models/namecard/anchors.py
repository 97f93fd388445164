"""Anchors, and the RPN's training targets. They are ordered by row, then column, then shape."""

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.boxes import Array
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.clustering import cluster
from cpn_tf.models.namecard.settings import NamecardSettings

SAMPLED_ANCHORS = 256
UNUSED = -1
_NEGATIVE_IOU = 0.3
_THICKNESS_EMPHASIS = np.array([1.0, 1.6])  # A line's IoU hangs on its height more than its length.
# The paper's code: scales 8, 16 and 32 of a 16-pixel cell, and ratios 0.5, 1 and 2.
PAPER_ANCHORS = tuple(
    round(side * ratio**power, 1)
    for side in (128, 256, 512)
    for ratio in (0.5, 1, 2)
    for power in (-0.5, 0.5)
)


def fit_anchors(sizes: np.ndarray, count: int) -> tuple[float, ...]:
    centres = cluster(np.log(sizes) * _THICKNESS_EMPHASIS, count) / _THICKNESS_EMPHASIS
    return tuple(np.exp(centres).round(1).ravel().tolist())


def anchor_boxes(indices: Array, settings: NamecardSettings, stride: int, width: Array) -> Array:
    """`[N, 4]`: the anchors at `indices`, `[N]`, of an input that is `width` pixels wide."""
    ops, shapes = box_ops.ops_for(indices), _shapes(settings)
    cells, columns = indices // len(shapes), width // stride
    places = ops.stack([cells % columns, cells // columns], axis=1)
    centres = (ops.array(places, "float32") + 0.5) * stride
    return box_ops.from_centres(centres, ops.take(shapes, indices % len(shapes), axis=0))


def _shapes(settings: NamecardSettings) -> np.ndarray:
    return np.reshape(settings.anchors, (-1, 2)).astype(np.float32)


def anchor_targets(
    rng: np.random.Generator,
    text: Annotation,
    settings: NamecardSettings,
    stride: int,
    size: tuple[int, int],
) -> dict[str, np.ndarray]:
    """A sample of S anchors, up to half of them positive.

    `anchor_indices` and `anchor_labels` (1, 0 or `UNUSED`) are `[S]`, and eq. 4's `anchor_deltas`
    are `[S, 4]`.
    """
    shapes = _shapes(settings)
    shared = _intersections(text.boxes, shapes, stride, size)
    areas = shapes.prod(axis=1)
    ious = (shared / (box_ops.areas(text.boxes)[:, None, None] + areas - shared)).reshape(
        len(text), shared.shape[1] * len(shapes)
    )
    best = ious.max(axis=0, initial=0)
    is_positive = best > settings.rpn_positive_iou
    is_positive |= ((ious >= ious.max(axis=1, keepdims=True)) & (ious > 0)).any(axis=0)
    on_ignored = _intersections(text.ignored, shapes, stride, size).max(axis=0, initial=0) / areas
    is_negative = (best < _NEGATIVE_IOU) & ~is_positive & (on_ignored.ravel() < 0.3)

    def some(mask: np.ndarray, count: int) -> np.ndarray:
        indices = np.flatnonzero(mask)
        return rng.choice(indices, min(count, len(indices)), replace=False)

    positives = some(is_positive, SAMPLED_ANCHORS // 2)
    room = SAMPLED_ANCHORS - len(positives)
    hard = some(is_negative & (best > 0.1), int(room * settings.hard_negatives))
    chosen = np.r_[positives, hard, some(is_negative, room - len(hard))]

    indices, labels = (
        np.zeros(SAMPLED_ANCHORS, np.int32),
        np.full(SAMPLED_ANCHORS, UNUSED, np.int32),
    )
    indices[: len(chosen)], labels[: len(chosen)] = chosen, is_positive[chosen]
    deltas = np.zeros((SAMPLED_ANCHORS, 4), np.float32)
    if len(positives):
        anchors = anchor_boxes(positives, settings, stride, size[0])
        deltas[: len(positives)] = box_ops.encode(
            text.boxes[ious[:, positives].argmax(axis=0)], anchors
        )
    return {"anchor_indices": indices, "anchor_labels": labels, "anchor_deltas": deltas}


def _intersections(
    boxes: np.ndarray, shapes: np.ndarray, stride: int, size: tuple[int, int]
) -> np.ndarray:
    """`[boxes, cells, shapes]`. On a grid each axis is worked out alone, ten times faster."""

    def along(axis: int) -> np.ndarray:
        centres = (np.arange(size[axis] // stride, dtype=np.float32)[:, None] + 0.5) * stride
        starts = np.maximum(centres - shapes[:, axis] / 2, boxes[:, axis, None, None])
        ends = np.minimum(centres + shapes[:, axis] / 2, boxes[:, axis + 2, None, None])
        return np.maximum(ends - starts, 0)

    shared = along(1)[:, :, None] * along(0)[:, None]
    return shared.reshape(len(boxes), shared.shape[1] * shared.shape[2], len(shapes))
