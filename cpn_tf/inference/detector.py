"""The Python call."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np
import tensorflow as tf

from cpn_tf import images
from cpn_tf.core.detections import Detections
from cpn_tf.errors import InputError
from cpn_tf.inference.base import BaseDetector
from cpn_tf.inference.graph import build_graph, no_pixels
from cpn_tf.inference.messages import cause_of
from cpn_tf.labels.sample import Level
from cpn_tf.models import catalogue
from cpn_tf.models.trained import TrainedModel


class Detector(BaseDetector):
    """A loaded model. It may be called from several threads at once."""

    def __init__(self, graph: Callable[..., dict[str, tf.Tensor]], description: dict[str, Any]):
        self._graph = graph
        self.level: Level = description["level"]
        self.classes: tuple[str, ...] = tuple(description["classes"])
        self.threshold: float = description["threshold"]

    @classmethod
    def of(cls, model: TrainedModel) -> Self:
        return cls(build_graph(model), model.describe())

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / catalogue.SAVED_MODEL_FILE).is_file():
            return cls.of(TrainedModel.load(folder))
        try:
            description = json.loads((folder / catalogue.EXPORT_DESCRIPTION).read_bytes())
            export = tf.saved_model.load(str(folder))
        except (OSError, ValueError, tf.errors.OpError) as error:
            raise InputError(f"{folder}: not an intact export of cpn-tf: {error}") from error
        return cls(lambda *inputs: export.detect(*inputs), description)

    def _detect(self, image: images.ImageInput, threshold: float, limit: int) -> Detections:
        source = images.read_for_graph(image)
        data, pixels = (b"", source) if isinstance(source, np.ndarray) else (source, no_pixels())
        try:
            outputs = self._graph(*map(tf.convert_to_tensor, (data, pixels, threshold, limit)))
        except tf.errors.InvalidArgumentError as error:
            raise InputError(f"{images.name_of(image)}: {cause_of(error.message)}") from None
        return Detections.from_outputs({name: value.numpy() for name, value in outputs.items()})
