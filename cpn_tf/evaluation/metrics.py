"""Recall of proposals, average precision, F1 and IoU. docs/evaluation.md defines each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.detections import Detections
from cpn_tf.core.writing_systems import ENGLISH, NUMBER, UNKNOWN
from cpn_tf.labels.sample import Annotation

PROPOSAL_COUNTS = (1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)
IOU_THRESHOLDS = tuple(round(0.5 + 0.05 * step, 2) for step in range(10))
_HOPELESS = 0.15  # Quads whose upright boxes overlap less are no match.
_CHUNK = 512  # Detections compared at once, which bounds time and memory on crowded pages.

Result = tuple[Detections, Annotation]


@dataclass(frozen=True)
class Matches:
    """All detections that count, best first, and the true box that each matched."""

    scores: np.ndarray
    ious: np.ndarray  # 0 for a false alarm.
    labels: np.ndarray
    true_labels: np.ndarray
    true_count: int

    def average_precision(self) -> float:
        """COCO's: the mean of the best precision at or beyond each of 101 recalls."""
        hits = np.cumsum(self.ious > 0)
        precision = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
        reached = np.searchsorted(hits / max(1, self.true_count), np.linspace(0, 1, 101))
        return float(np.append(precision, 0)[reached].mean())

    def at(self, threshold: float) -> dict[str, float]:
        ious = self.ious[self.scores > threshold]
        hits = int((ious > 0).sum())
        return {
            "precision": hits / max(1, len(ious)),
            "recall": hits / max(1, self.true_count),
            "f1": 2 * hits / max(1, len(ious) + self.true_count),
            "mean_iou": float(ious.sum()) / max(1, hits),
        }

    def best_threshold(self) -> float:
        """The middle of the thresholds whose F1 is near the best: steadier than the best."""
        thresholds = np.arange(0.05, 0.995, 0.01)
        f1 = np.array([self.at(threshold)["f1"] for threshold in thresholds])
        return round(float(np.median(thresholds[f1 >= 0.995 * f1.max()])), 2)

    def label_accuracy(self, threshold: float, classes: Sequence[str]) -> float | None:
        """The mean over `classes` of the share of matched boxes that are labelled right."""
        matched = (self.ious > 0) & (self.scores > threshold)
        groups = [self.labels[matched & (self.true_labels == name)] == name for name in classes]
        shares = [group.mean() for group in groups if len(group)]
        return float(np.mean(shares)) if shares else None


def _touching(found: np.ndarray, truth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The indices of each pair of boxes that overlap."""
    parts = [(np.zeros(0, int), np.zeros(0, int))]
    downward = np.argsort(found[:, 1])
    for start in range(0, len(found), _CHUNK):
        band = downward[start : start + _CHUNK]
        near = np.flatnonzero(box_ops.intersection(truth, box_ops.around(found[band])))
        rows, columns = box_ops.intersection(found[band, None], truth[near]).nonzero()
        parts.append((band[rows], near[columns]))
    rows, columns = map(np.concatenate, zip(*parts, strict=True))
    return rows, columns


def _ious(found: Detections, truth: Annotation) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each pair that overlaps, with its IoU: of quads if both have a tilt, or else of boxes."""
    rows, columns = _touching(found.boxes, truth.boxes)
    ious = box_ops.iou(found.boxes[rows], truth.boxes[columns])
    tilted = ~quad_ops.is_box(found.quads)[rows] & ~quad_ops.is_box(truth.quads)[columns]
    tilted &= ious > _HOPELESS
    ious[tilted] = quad_ops.iou(found.quads[rows[tilted]], truth.quads[columns[tilted]])
    return rows, columns, ious


def _on_dont_care(found: Detections, truth: Annotation) -> np.ndarray:
    rows, columns = _touching(found.boxes, truth.ignored)
    shared = quad_ops.shared_areas(found.quads[rows], truth.ignored_quads[columns])
    return rows[shared > quad_ops.areas(found.quads[rows]) / 2]


def match(results: Sequence[Result], iou: float = 0.5, label: str | None = None) -> Matches:
    """Matches one to one, best score first: within the class `label`, or ignoring classes."""
    parts, true_count = [], 0
    for found, truth in results:
        if label is not None:
            found, truth = found[found.labels == label], truth[truth.labels == label]
        found = found[np.argsort(-found.scores, kind="stable")]
        ious, true_labels = np.zeros(len(found)), np.full(len(found), UNKNOWN, object)
        rows, columns, values = _ious(found, truth)
        taken = np.zeros(len(truth), bool)
        order = np.lexsort((-values, rows))
        for pair in order[values[order] > iou]:
            row, column = rows[pair], columns[pair]
            if not ious[row] and not taken[column]:
                ious[row], true_labels[row], taken[column] = (
                    values[pair],
                    truth.labels[column],
                    True,
                )
        counts = np.ones(len(found), bool)
        counts[_on_dont_care(found, truth)] = False
        counts |= ious > 0
        parts.append([column[counts] for column in (found.scores, ious, found.labels, true_labels)])
        true_count += len(truth)
    scores, ious, labels, true_labels = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(-scores, kind="stable")
    return Matches(scores[order], ious[order], labels[order], true_labels[order], true_count)


def best_ious(results: Sequence[Result], counts: Sequence[int] = PROPOSAL_COUNTS) -> np.ndarray:
    """`[counts, true boxes]`: each true box's best IoU among its picture's best proposals."""
    parts = []
    for found, truth in results:
        found = found[np.argsort(-found.scores, kind="stable")[: max(counts)]]
        rows, columns, values = _ious(found, truth)
        ious = np.zeros((len(found), len(truth)), np.float32)
        ious[rows, columns] = values
        parts.append(np.stack([ious[:count].max(axis=0, initial=0) for count in counts]))
    return np.hstack(parts)


def proposal_recall(results: Sequence[Result], label: str | None = None) -> dict[str, Any]:
    """The CPN paper's eq. 12, as `recall[count][iou]`. A proposal's class plays no part."""
    ious = best_ious(results)
    if label is not None:
        ious = ious[:, np.concatenate([truth.labels for _, truth in results]) == label]
    return {
        str(count): {
            f"{iou:g}": float((row > iou).sum() / max(1, len(row))) for iou in IOU_THRESHOLDS
        }
        for count, row in zip(PROPOSAL_COUNTS, ious, strict=True)
    }


def recall_per_image(results: Sequence[Result], threshold: float) -> float:
    """What the name-card paper's code calls mAP: the mean share of a class found on a card."""
    by_class: dict[str, list[float]] = {}
    for result in results:
        for label in np.unique(result[1].labels).tolist():
            by_class.setdefault(label, []).append(
                match([result], 0.6, label).at(threshold)["recall"]
            )
    return float(np.mean([np.mean(shares) for shares in by_class.values()] or 0))


def score(results: Sequence[Result], threshold: float) -> dict[str, Any]:
    """Every measure, as `evaluate` writes them to scores.json."""
    names = np.concatenate([truth.labels for _, truth in results])
    classes = [name for name in np.unique(names).tolist() if name != UNKNOWN]

    def row(iou: float, label: str | None) -> dict[str, float]:
        matches = match(results, iou, label)
        return {
            "boxes": matches.true_count,
            "ap": matches.average_precision(),
            **matches.at(threshold),
        }

    by_iou = {}
    for iou in 0.5, 0.8:
        rows = {label: row(iou, label) for label in classes}
        by_iou[f"{iou:g}"] = {"all": row(iou, None), "classes": rows}
        if rows:
            keys = [key for key in rows[classes[0]] if key != "boxes"]
            means = {key: float(np.mean([each[key] for each in rows.values()])) for key in keys}
            by_iou[f"{iou:g}"]["mean"] = {"boxes": len(names), **means}
    matches = match(results)
    kept = [(found[found.scores > threshold], truth) for found, truth in results]
    return {
        "images": len(results),
        "threshold": threshold,
        "iou": by_iou,
        "proposal_recall": proposal_recall(results),
        "proposal_recall_by_class": {label: proposal_recall(results, label) for label in classes},
        "script_accuracy": matches.label_accuracy(threshold, classes),
        "letter_digit_accuracy": matches.label_accuracy(threshold, [ENGLISH, NUMBER]),
        "recall_per_image": recall_per_image(kept, threshold),
    }
