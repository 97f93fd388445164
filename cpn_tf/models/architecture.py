"""The interface between a model and the trainer, the evaluator and the exporter."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import keras
import numpy as np
import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.data.mixture import Mixture
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.picture import Picture
from cpn_tf.labels.sample import LabelledSet, Level

type Example = dict[str, np.ndarray]
type Weights = dict[str, np.ndarray]
type Batch = dict[str, tf.Tensor]
type Finder = Callable[[Picture, tf.Tensor], Candidates]
NO_CLASS = -1


class Loss(NamedTuple):
    """A sum and what to divide it by. The trainer adds the counts of all replicas first."""

    total: tf.Tensor
    count: tf.Tensor


@dataclass(frozen=True)
class Stage:
    """A part of training. Stages share the steps equally, each with its own rate schedule."""

    name: str = "joint"
    layers: tuple[str, ...] = ("",)  # It trains the weights whose names start with one of these.

    def trains(self, name: str) -> bool:
        """Whether it trains this weight, or the layers with this prefix."""
        return name.startswith(self.layers)


class Architecture[Settings](ABC):
    """A Keras functional network with its training examples, losses and decoding."""

    name: ClassVar[str]
    level: ClassVar[Level]
    default_classes: ClassVar[tuple[str, ...]]
    examples_per_draw: ClassVar[int] = 1
    # Weights whose names start with one of these end with a column for each class.
    class_layers: ClassVar[tuple[str, ...]] = ()
    # These change nothing when new, so fine-tuning may add them to a model that has none.
    optional_layers: ClassVar[tuple[str, ...]] = ()
    # Format 1 lacks these. They change nothing when new, so its migration adds them as they start.
    format_2_layers: ClassVar[tuple[str, ...]] = ()

    def __init__(self, settings: Settings, classes: Sequence[str]) -> None:
        self.settings, self.classes = settings, tuple(classes)

    def changed(self, **settings: Any) -> Self:
        return type(self)(dataclasses.replace(self.settings, **settings), self.classes)  # type: ignore[type-var]

    def fitted(self, data: LabelledSet) -> Self:
        """With the settings filled in that come from the first training set."""
        return self

    @abstractmethod
    def build(self) -> keras.Model:
        """The network, with random weights. Layers with weights have unique names."""

    def build_for_training(self) -> keras.Model:
        """The network, with any layers that only training needs."""
        return self.build()

    def at_stage(self, stage: Stage) -> Self:
        """The model that training has made so far, during `stage`."""
        return self

    def essential(self, weights: Weights) -> Weights:
        """Of the weights of `build_for_training`, those of `build`."""
        return weights

    def complete(self, weights: Weights) -> Weights:
        """The weights of `build_for_training`, from those of `build`."""
        return weights

    def initialise(self, network: keras.Model) -> None:
        """Loads the pretrained weights that a new run starts from, if any."""

    @property
    def stages(self) -> Sequence[Stage]:
        return [Stage()]

    @abstractmethod
    def make_examples(self, data: Mixture, rng: np.random.Generator) -> Example:
        """`examples_per_draw` examples as stacked arrays of fixed shapes, using only `rng`."""

    @abstractmethod
    def losses(self, network: keras.Model, batch: Batch, stage: Stage) -> dict[str, Loss]:
        """Runs the network on a batch and returns the terms of the loss."""

    def prepare_finder(self) -> None:
        """Builds any further network that `finder` runs, as a graph may not make variables."""

    @abstractmethod
    def finder(self, network: keras.Model, weights: Weights) -> Finder:
        """Graph code that finds the boxes scoring over a threshold. Called inside that graph."""

    def describe(self, found: Candidates) -> dict[str, tf.Tensor]:
        """Further outputs with a row for each final box, named as in `detections.COLUMNS`."""
        return {"quads": tf.gather(found.boxes, box_ops.CORNERS, axis=1)}

    def class_indices(self, labels: np.ndarray) -> np.ndarray:
        """A model with one class gives it to every box."""
        if len(self.classes) == 1:
            return np.zeros(len(labels), np.int32)
        known: dict[Any, int] = {name: index for index, name in enumerate(self.classes)}
        return np.array([known.get(label, NO_CLASS) for label in labels.tolist()], np.int32)
