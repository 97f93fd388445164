"""Detecting in many small strips at the cost of a few pictures."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.detections import Detections
from cpn_tf.images import OUTSIDE
from cpn_tf.inference.base import BaseDetector

_SHEET_PIXELS = 280_000  # A model sees a picture of this size without reducing it.


def detect_in_strips(
    detector: BaseDetector, strips: Sequence[np.ndarray], threshold: float
) -> list[Detections]:
    """What is found in each strip, in its own pixels."""
    sheets: list[list[int]] = []
    width = height = 0
    for index in sorted(range(len(strips)), key=lambda each: -strips[each].shape[1]):
        if not sheets or (height + len(strips[index])) * width > _SHEET_PIXELS:
            sheets.append([])
            width, height = strips[index].shape[1], 0
        sheets[-1].append(index)
        height += len(strips[index])
    results: dict[int, Detections] = {}
    for indices in sheets:
        found = _detect_in_sheet(detector, [strips[index] for index in indices], threshold)
        results.update(zip(indices, found, strict=True))
    return [results[index] for index in range(len(strips))]


def _detect_in_sheet(
    detector: BaseDetector, strips: Sequence[np.ndarray], threshold: float
) -> list[Detections]:
    tops = np.cumsum([0, *map(len, strips)])
    sheet = np.full((tops[-1], strips[0].shape[1], 3), OUTSIDE, np.uint8)
    for strip, top in zip(strips, tops, strict=False):
        sheet[top : top + len(strip), : strip.shape[1]] = strip
    found = detector.detect(sheet, threshold)
    owners = np.searchsorted(tops, box_ops.centres(found.boxes)[:, 1]) - 1
    shifts = np.column_stack([np.zeros(len(found)), -tops[owners]]).astype(np.float32)
    boxes, quads = box_ops.transform(found.boxes, 1, shifts), found.quads + shifts[:, None]
    found = dataclasses.replace(found, boxes=boxes, quads=quads)
    return [found[owners == index] for index in range(len(strips))]
