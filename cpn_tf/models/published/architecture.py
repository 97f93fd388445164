"""The published CPN, as the trainer and the exporter see it."""

import functools
from typing import Self

import keras
import numpy as np
import tensorflow as tf

from cpn_tf.core.writing_systems import CHINESE, ENGLISH
from cpn_tf.data.mixture import Mixture
from cpn_tf.errors import InputError
from cpn_tf.labels.sample import Annotation, LabelledSet
from cpn_tf.models.architecture import (
    NO_CLASS,
    Architecture,
    Batch,
    Example,
    Finder,
    Loss,
    Stage,
    Weights,
)
from cpn_tf.models.layers import frozen
from cpn_tf.models.published.network import build_network
from cpn_tf.models.published.patches import PATCHES_PER_PICTURE, make_patches
from cpn_tf.models.published.pyramid import find_proposals
from cpn_tf.models.published.settings import PublishedSettings
from cpn_tf.models.published.templates import cluster_aspects

_MAX_DRAWS = 1000


class Published(Architecture[PublishedSettings]):
    name = "published"
    level = "char"
    default_classes = (ENGLISH,)
    class_layers = ("classes",)
    examples_per_draw = PATCHES_PER_PICTURE

    def fitted(self, data: LabelledSet) -> Self:
        if len(self.settings.aspects) == self.settings.k - 1:
            return self
        text = Annotation.join([sample.annotation for sample in data.samples])
        if not len(boxes := text.boxes[self._is_wanted(text.labels)]):
            raise InputError(f"{data.path}: has no boxes to fit the templates to")
        return self.changed(aspects=cluster_aspects(boxes, self.settings.k - 1))

    def _is_wanted(self, labels: np.ndarray) -> np.ndarray:
        """A model for one writing system passes over the other's characters."""
        if self.classes in ((CHINESE,), (ENGLISH,)):
            return (labels == CHINESE) == (self.classes == (CHINESE,))
        return np.ones(len(labels), bool)

    def build(self) -> keras.Model:
        return build_network(self.settings.variant, self.settings.k, len(self.classes))

    def make_examples(self, data: Mixture, rng: np.random.Generator) -> Example:
        parts: list[Example] = []
        for _ in range(_MAX_DRAWS):
            pixels, text = data.choose_set(rng)(rng)
            labels = self._is_wanted(text.labels), self.class_indices(text.labels)
            parts.append(make_patches(rng, pixels, text, *labels, self.settings))
            if sum(len(part["pixels"]) for part in parts) >= PATCHES_PER_PICTURE:
                joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
                return {name: array[:PATCHES_PER_PICTURE] for name, array in joined.items()}
        raise InputError(f"{data.sets[0].path}: its pictures yield no patches to train on")

    def losses(self, network: keras.Model, batch: Batch, stage: Stage) -> dict[str, Loss]:
        """Eqs. 8 to 10. The optimiser's weight decay is eq. 9's last term."""
        k, alpha, template = self.settings.k, self.settings.alpha, batch["template"]
        outputs = network(tf.cast(batch["pixels"], tf.float32), training=True)
        outputs = tf.cast(outputs[:, 0, 0], tf.float32)
        cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits
        offsets = tf.reshape(outputs[:, k : 5 * k], [-1, k, 4])
        is_own = tf.one_hot(template, k) * (1 - tf.one_hot(k - 1, k))  # A negative has no offsets.
        errors = {
            "template": alpha * cross_entropy(template, outputs[:, :k]),
            "offsets": (1 - alpha)
            * is_own[..., None]
            * tf.square(offsets - batch["offsets"][:, None]),
        }
        if len(self.classes) > 1:
            error = cross_entropy(tf.maximum(batch["class"], 0), outputs[:, 5 * k :])
            errors["class"] = alpha * tf.where(batch["class"] == NO_CLASS, 0.0, error)
        count = tf.cast(tf.size(template), tf.float32)
        return {name: Loss(tf.reduce_sum(error), count) for name, error in errors.items()}

    def finder(self, network: keras.Model, weights: Weights) -> Finder:
        return functools.partial(find_proposals, frozen(network, weights), self.settings)


ARCHITECTURE = Published
