"""Running a detector over a labelled set and scoring it."""

from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from cpn_tf.core.files import fingerprints
from cpn_tf.evaluation import metrics
from cpn_tf.inference.base import NO_LIMIT
from cpn_tf.inference.detector import Detector
from cpn_tf.labels.sample import LabelledSet
from cpn_tf.models import catalogue
from cpn_tf.models.trained import read_seen


def evaluate(
    detector: Detector, data: LabelledSet, threshold: float | None = None
) -> dict[str, Any]:
    """All of `metrics.score`. Recall and AP use every box, however low its score."""
    threshold = detector.threshold if threshold is None else threshold
    # Words and lines are formed from the characters that pass the threshold.
    is_grouped = detector.level == "char" and data.level != "char"
    pictures = [sample.image for sample in data.samples]
    found = detector.detect_many(pictures, threshold if is_grouped else 0.0, NO_LIMIT)
    progress = tqdm(found, total=len(pictures), unit="picture", disable=None, leave=False)
    results = [
        (detector.at_level(each, data.level) if is_grouped else each, sample.annotation)
        for each, sample in zip(progress, data.samples, strict=True)
    ]
    return {"data": str(data.path), "level": data.level, **metrics.score(results, threshold)}


def count_seen(model_folder: Path, data: LabelledSet) -> int:
    """How many of the set's pictures the model is known to have been trained on."""
    seen = np.r_[read_seen(model_folder), read_seen(model_folder / catalogue.EXPORT_EXTRAS)]
    return int(np.isin(fingerprints(sample.image for sample in data.samples), seen).sum())
