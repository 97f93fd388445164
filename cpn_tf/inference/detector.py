"""The Python call."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import tensorflow as tf

from cpn_tf import images
from cpn_tf.core.detections import Detections
from cpn_tf.errors import InputError
from cpn_tf.inference import graph_cache
from cpn_tf.inference.base import BaseDetector
from cpn_tf.inference.messages import cause_of
from cpn_tf.inference.prepared import PreparedGraph, prepare
from cpn_tf.labels.sample import Level
from cpn_tf.models import catalogue

if TYPE_CHECKING:
    from cpn_tf.models.trained import TrainedModel

_NO_PIXELS = np.zeros((0, 0, 3), np.uint8)


class Detector(BaseDetector):
    """A loaded model. It may be called from several threads at once."""

    def __init__(self, graph: Callable[..., dict[str, Any]], description: dict[str, Any]):
        self._graph = graph
        self.level: Level = description["level"]
        self.classes: tuple[str, ...] = tuple(description["classes"])
        self.threshold: float = description["threshold"]

    @classmethod
    def of(cls, model: "TrainedModel") -> Self:
        graph = PreparedGraph(_prepared(model))
        return cls(graph, graph.description)

    @classmethod
    def open(cls, folder: Path) -> Self:
        if not (folder / catalogue.SAVED_MODEL_FILE).is_file():
            graph = PreparedGraph(graph_cache.cached(folder, lambda: _prepared(folder)))
            return cls(graph, graph.description)
        try:
            description = json.loads((folder / catalogue.EXPORT_DESCRIPTION).read_bytes())
            export = tf.saved_model.load(str(folder))
        except (OSError, ValueError, tf.errors.OpError) as error:
            raise InputError(f"{folder}: not an intact export of cpn-tf: {error}") from error

        def run(*inputs: Any) -> dict[str, Any]:
            outputs = export.detect(*map(tf.convert_to_tensor, inputs))
            return {name: value.numpy() for name, value in outputs.items()}

        return cls(run, description)

    def _detect(self, image: images.ImageInput, threshold: float, limit: int) -> Detections:
        source = images.read_for_graph(image)
        data, pixels = (b"", source) if isinstance(source, np.ndarray) else (source, _NO_PIXELS)
        try:
            return Detections.from_outputs(self._graph(data, pixels, threshold, limit))
        except tf.errors.InvalidArgumentError as error:
            raise InputError(f"{images.name_of(image)}: {cause_of(error.message)}") from None


def _prepared(model: "TrainedModel | Path") -> bytes:
    # Here, so that a start from the cache loads none of the code that builds models.
    from cpn_tf.inference.graph import build_graph
    from cpn_tf.models.trained import TrainedModel

    model = TrainedModel.load(model) if isinstance(model, Path) else model
    return prepare(build_graph(model), model.describe())
