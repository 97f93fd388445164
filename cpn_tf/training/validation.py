"""Scoring a model in training with the very graph that users will run."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cpn_tf.core.drawing import draw
from cpn_tf.evaluation import metrics
from cpn_tf.inference.detector import Detector
from cpn_tf.labels.sample import Sample
from cpn_tf.models.trained import TrainedModel

_LOWEST_SCORE = 0.05  # Lower boxes barely change AP, and cost most of the time.
_PICTURES, _PICTURE_SIDE = 4, 640


@dataclass(frozen=True)
class Validation:
    model: TrainedModel  # With the threshold that gave the best F1.
    scores: dict[str, float]
    pictures: list[np.ndarray]

    @property
    def merit(self) -> float:
        """What makes a checkpoint the best: it finds boxes, tightly, and names them right."""
        scores = self.scores
        return (3 * scores["ap"] + scores["ap_at_0.8"]) * (1 + scores["class_accuracy"]) / 8


def validate(model: TrainedModel, samples: Sequence[Sample]) -> Validation:
    found = list(Detector.of(model).detect_many([each.image for each in samples], _LOWEST_SCORE))
    results = list(zip(found, [sample.annotation for sample in samples], strict=True))
    matches = metrics.match(results)
    threshold = matches.best_threshold()
    accuracy = matches.label_accuracy(threshold, model.architecture.classes)
    scores = {
        "ap": matches.average_precision(),
        "ap_at_0.8": metrics.match(results, 0.8).average_precision(),
        "f1": matches.at(threshold)["f1"],
        "class_accuracy": 1.0 if accuracy is None else accuracy,
    }
    pictures = []
    for sample, detections in zip(samples[:_PICTURES], found, strict=False):
        picture = draw(sample.image, detections[detections.scores > threshold])
        picture.thumbnail((_PICTURE_SIDE, _PICTURE_SIDE))
        pictures.append(np.asarray(picture))
    return Validation(dataclasses.replace(model, threshold=threshold), scores, pictures)
