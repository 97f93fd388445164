"""cpn-fast, as the trainer and the exporter see it."""

import functools
import math

import keras
import numpy as np
import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import writing_systems
from cpn_tf.core.random_draws import log_uniform
from cpn_tf.data import augment
from cpn_tf.data.mixture import Mixture
from cpn_tf.errors import InputError
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.architecture import Architecture, Batch, Example, Finder, Loss, Stage, Weights
from cpn_tf.models.fast import reading_order, search
from cpn_tf.models.fast.losses import compute_losses
from cpn_tf.models.fast.network import RESIDUAL, STRIDES, build_network
from cpn_tf.models.fast.settings import FastSettings
from cpn_tf.models.fast.targets import make_targets
from cpn_tf.models.layers import frozen

_CUT_OUT_SIDE = 160  # A picture with a shorter side is a cropped word; several share a crop.


class Fast(Architecture[FastSettings]):
    name = "fast"
    level = "char"
    default_classes = writing_systems.SCRIPTS
    class_layers = ("head",)
    optional_layers = (RESIDUAL,)

    def build(self) -> keras.Model:
        widths = self.settings.widths
        if len(widths) != len(STRIDES) + 1 or min(widths) < 1:
            raise InputError(f"--widths: expected five numbers above 0, got {widths}")
        return build_network(self.settings, len(self.classes))

    def make_examples(self, data: Mixture, rng: np.random.Generator) -> Example:
        side = math.ceil(self.settings.crop_size / STRIDES[-1]) * STRIDES[-1]
        draw = data.choose_set(rng)
        pixels, text = draw(rng)
        if min(pixels.shape[:2]) < _CUT_OUT_SIDE:
            pixels, text = augment.mosaic(rng, draw, side)
        else:
            pixels, text = _crop(rng, pixels, text, side)
        example = make_targets(text, self.class_indices(text.labels), side)
        example["pixels"] = augment.recolour(rng, pixels)
        return {name: array[None] for name, array in example.items()}

    def losses(self, network: keras.Model, batch: Batch, stage: Stage) -> dict[str, Loss]:
        outputs = network(tf.cast(batch["pixels"], tf.float32), training=True)
        return compute_losses(outputs, batch, self.classes)

    def finder(self, network: keras.Model, weights: Weights) -> Finder:
        return functools.partial(search.find_characters, frozen(network, weights))

    def group(self, found: Candidates) -> dict[str, tf.Tensor]:
        return reading_order.number(found)


def _crop(
    rng: np.random.Generator, pixels: np.ndarray, text: Annotation, side: int
) -> tuple[np.ndarray, Annotation]:
    """A crop at about a scale that detection would use, usually around some text."""
    height, width = pixels.shape[:2]
    scale = min(1, math.sqrt(search.FIRST_VIEW_PIXELS / (width * height)))
    focus = None
    if min(width, height) <= 1.6 * side:  # Any crop shows most of it.
        scale *= log_uniform(rng, 0.62, 1.35)
        if len(text) and rng.random() < 0.15:  # Small print as a closer look shows it: soft.
            box = text.boxes[rng.integers(len(text))]
            if box_ops.long_sides(box) < 24:
                scale, focus = log_uniform(rng, 1.5, 3.2), box_ops.centres(box)
    elif rng.random() < 0.2:
        scale *= log_uniform(rng, 0.45, 2.0)
        return augment.as_background(rng, *augment.crop(rng, pixels, text, scale, (side, side)))
    elif rng.random() < 0.12:  # The whole picture, as the pass for huge letters sees it.
        scale *= log_uniform(rng, 0.22, 0.45)
    else:
        scale *= log_uniform(rng, 0.45, 1.6)
        if len(text) and rng.random() < 0.8:
            box = text.boxes[rng.integers(len(text))]
            focus, size = box_ops.centres(box), float(box_ops.long_sides(box))
            if size * scale > 0.75 * side:
                scale = log_uniform(rng, 0.15, 0.75) * side / size
            elif size * scale < 12 and rng.random() < 0.7:
                scale = min(2.5, log_uniform(rng, 10, 32) / size)
    return augment.crop(rng, pixels, text, scale, (side, side), focus)


ARCHITECTURE = Fast
