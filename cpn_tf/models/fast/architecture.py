"""cpn-fast, as the trainer and the exporter see it."""

import functools
import math

import keras
import numpy as np
import tensorflow as tf

from cpn_tf.core import writing_systems
from cpn_tf.data import augment
from cpn_tf.data.mixture import Mixture
from cpn_tf.errors import InputError
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.models.architecture import Architecture, Batch, Example, Finder, Loss, Stage, Weights
from cpn_tf.models.fast import looking, reading_order
from cpn_tf.models.fast.cells import Maps
from cpn_tf.models.fast.examples import cannot_be_seen, random_crop
from cpn_tf.models.fast.finding import find_characters
from cpn_tf.models.fast.losses import compute_losses
from cpn_tf.models.fast.network import FORMAT_2_LAYERS, RESIDUAL, STRIDES, build_network
from cpn_tf.models.fast.search import THOROUGH, Effort
from cpn_tf.models.fast.settings import FastSettings
from cpn_tf.models.fast.targets import make_targets
from cpn_tf.models.layers import frozen


class Fast(Architecture[FastSettings]):
    name = "fast"
    level = "char"
    default_classes = writing_systems.SCRIPTS
    class_layers = ("head",)
    optional_layers = (RESIDUAL,)
    format_2_layers = FORMAT_2_LAYERS

    def build(self) -> keras.Model:
        widths = self.settings.widths
        if len(widths) != len(STRIDES) + 1 or min(widths) < 1:
            raise InputError(f"--widths: expected five numbers above 0, got {widths}")
        return build_network(self.settings, len(self.classes))

    def make_examples(self, data: Mixture, rng: np.random.Generator) -> Example:
        side = math.ceil(self.settings.crop_size / STRIDES[-1]) * STRIDES[-1]
        pixels, text = random_crop(rng, data.choose_set(rng), side, self.settings.turned)
        pixels = augment.recolour(rng, pixels)
        classes, is_hidden = self.class_indices(text.labels), cannot_be_seen(pixels, text.boxes)
        example = make_targets(text, classes, side, is_hidden) | {"pixels": pixels}
        return {name: array[None] for name, array in example.items()}

    def losses(self, network: keras.Model, batch: Batch, stage: Stage) -> dict[str, Loss]:
        dense = network.get_layer("dense")
        maps = Maps.of(dense(tf.cast(batch["pixels"], tf.float32), training=True))
        return compute_losses(maps, _refiners(network), batch, self.classes)

    def finder(self, network: keras.Model, weights: Weights, effort: Effort = THOROUGH) -> Finder:
        dense = frozen(network.get_layer("dense"), weights)
        refiners = [frozen(refiner, weights) for refiner in _refiners(network)]
        # A user's own classes may hold punctuation under any name.
        is_ours = writing_systems.are_scripts(self.classes)
        marks = tf.constant(
            [name == writing_systems.SYMBOL or not is_ours for name in self.classes]
        )
        look = functools.partial(looking.look, dense, refiners)
        nothing = looking.nothing(len(self.classes))
        return functools.partial(find_characters, look, nothing, marks, effort=effort)

    def describe(self, found: Candidates) -> dict[str, tf.Tensor]:
        return {"quads": found.extras.quads, **reading_order.number(found)}


def _refiners(network: keras.Model) -> list[keras.Model]:
    return [network.get_layer(f"refiner{stride}") for stride in STRIDES]


ARCHITECTURE = Fast
