"""The Faster R-CNN, as the trainer and the exporter see it."""

import functools
from collections.abc import Sequence
from typing import Self, cast

import keras
import numpy as np
import tensorflow as tf

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core.writing_systems import CHINESE, ENGLISH, NUMBER
from cpn_tf.data.mixture import Mixture
from cpn_tf.errors import InputError
from cpn_tf.graph_ops.candidates import Candidates, suppress
from cpn_tf.graph_ops.picture import swapped
from cpn_tf.labels.sample import LabelledSet
from cpn_tf.models import catalogue
from cpn_tf.models.architecture import Architecture, Batch, Example, Finder, Loss, Stage, Weights
from cpn_tf.models.fast.architecture import Fast
from cpn_tf.models.fast.search import GLANCE
from cpn_tf.models.layers import frozen, named_weights
from cpn_tf.models.namecard import anchors, examples, finding, losses, regions
from cpn_tf.models.namecard.backbones import shape_of
from cpn_tf.models.namecard.network import build_network
from cpn_tf.models.namecard.pretrained import pretrained_weights
from cpn_tf.models.namecard.settings import NamecardSettings
from cpn_tf.models.trained import TrainedModel, assign

# The paper's section II-B. Steps 1 and 2 start from the same weights, and share none.
ALTERNATING = (
    Stage("1: RPN", ("draft_", "rpn_")),
    Stage("2: detector, on step 1's proposals", ("backbone_", "head_")),
    Stage("3: RPN, on the detector's backbone", ("rpn_",)),
    Stage("4: head", ("head_",)),
)
_ANCHOR_PICTURES = 300  # Anchors are fitted to about this many of the first set's pictures.
_SAME_LINE_IOU = 0.7  # Boxes of different classes that overlap more are one line.


class Namecard(Architecture[NamecardSettings]):
    name = "namecard"
    level = "line"
    default_classes = (CHINESE, ENGLISH, NUMBER)
    class_layers = ("head_classes",)

    def fitted(self, data: LabelledSet) -> Self:
        settings = self.settings
        for name, values in ("crop", settings.crop), ("anchors", settings.anchors):
            if len(values) % 2 or min(values, default=1) <= 0 or len(settings.crop) != 2:
                raise InputError(f"--{name}: expected width,height above 0, got {values}")
        if settings.anchors or not settings.fit_anchors:
            return self.changed(anchors=settings.anchors or anchors.PAPER_ANCHORS)
        samples = [sample for sample in data.samples if len(sample.annotation)]
        if not samples:
            raise InputError(f"{data.path}: has no boxes to fit the anchors to")
        sizes = [
            box_ops.sizes(sample.annotation.boxes)
            * examples.scale_for(np.array(images.read_geometry(sample.image)[0]), settings)
            for sample in samples[:: 1 + len(samples) // _ANCHOR_PICTURES]
        ]
        fitted = anchors.fit_anchors(np.concatenate(sizes), settings.fit_anchors)
        return self.changed(anchors=fitted)

    @property
    def stages(self) -> Sequence[Stage]:
        return ALTERNATING if self.settings.training == "alternating" else super().stages

    @property
    def _stride(self) -> int:
        return shape_of(self.settings.backbone).strides[-1]

    def build(self) -> keras.Model:
        return build_network(self.settings, len(self.classes), with_draft=self.settings.draft_rpn)

    def build_for_training(self) -> keras.Model:
        return build_network(self.settings, len(self.classes), with_draft=len(self.stages) > 1)

    def at_stage(self, stage: Stage) -> Self:
        return self.changed(draft_rpn=stage in ALTERNATING[:2])

    def essential(self, weights: Weights) -> Weights:
        if self.settings.draft_rpn:
            return weights
        return {name: array for name, array in weights.items() if not name.startswith("draft_")}

    def complete(self, weights: Weights) -> Weights:
        return {
            name.replace("backbone_", "draft_"): array for name, array in weights.items()
        } | weights

    def initialise(self, network: keras.Model) -> None:
        source, variables = self.settings.backbone_weights, named_weights(network)
        if source != "random":
            arrays = pretrained_weights(self.settings.backbone, source, variables)
            assign({name: variables[name] for name in arrays}, arrays, source)
            return
        for name, variable in variables.items():  # Or a deep ResNet's sums would overflow.
            if name.endswith(("conv2/gamma", "conv3/gamma")):
                variable.assign(variable * 0.3)

    def make_examples(self, data: Mixture, rng: np.random.Generator) -> Example:
        settings = self.settings
        pixels, text = examples.crop_card(rng, *data.choose_set(rng)(rng), settings)
        example = {
            "pixels": pixels,
            **anchors.anchor_targets(
                rng, text, settings, self._stride, examples.crop_size(settings)
            ),
            **examples.region_inputs(rng, text, self.class_indices(text.labels), settings),
        }
        return {name: array[None] for name, array in example.items()}

    def losses(self, network: keras.Model, batch: Batch, stage: Stage) -> dict[str, Loss]:
        def maps_of(backbone: str) -> list[tf.Tensor]:
            return tf.nest.flatten(
                network.get_layer(backbone)(tf.cast(batch["pixels"], tf.float32))
            )

        uses_draft = stage in ALTERNATING[:2]
        maps = maps_of("draft" if uses_draft else "backbone")
        logits, deltas = network.get_layer("rpn")(maps[-1])
        terms = losses.rpn_losses(logits, deltas, batch) if stage.trains("rpn_") else {}
        if stage.trains("head_"):
            proposals = self._training_proposals(tf.stop_gradient(logits), tf.stop_gradient(deltas))
            sampled = regions.sample(proposals, batch, self.settings)
            maps = maps_of("backbone") if uses_draft else maps
            pooled = network.get_layer("roi_pooling")(maps, sampled.boxes)
            logits, deltas = network.get_layer("head")(pooled)
            terms |= losses.head_losses(logits, deltas, sampled)
        return terms

    def _training_proposals(self, logits: tf.Tensor, deltas: tf.Tensor) -> tf.Tensor:
        count = examples.training_proposals(self.settings)
        size = tf.constant(examples.crop_size(self.settings))

        def padded(outputs: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            boxes = regions.propose(*outputs, self.settings, self._stride, size, count)
            return tf.pad(boxes, [[0, count - tf.shape(boxes)[0]], [0, 0]])

        proposals = tf.map_fn(padded, (logits, deltas), fn_output_signature=tf.float32)
        return tf.stop_gradient(tf.ensure_shape(proposals, [logits.shape[0], count, 4]))

    def prepare_finder(self) -> None:
        if self.settings.straighten:
            model = TrainedModel.load(catalogue.locate(catalogue.SCOUT))
            finder = cast(Fast, model.architecture).finder
            self._scout = functools.partial(finder, model.network(), model.weights, GLANCE)

    def finder(self, network: keras.Model, weights: Weights) -> Finder:
        settings, pool = self.settings, network.get_layer("roi_pooling")
        backbone, rpn, head = (
            frozen(network.get_layer(name), weights) for name in ("backbone", "rpn", "head")
        )
        draft = frozen(network.get_layer("draft"), weights) if settings.draft_rpn else None

        def lines_in(pixels: tf.Tensor, shown: tf.Tensor, threshold: tf.Tensor) -> Candidates:
            """`shown` is the size of `pixels` without their padding."""
            maps = tf.nest.flatten(backbone(pixels[None]))
            logits, deltas = rpn((tf.nest.flatten(draft(pixels[None])) if draft else maps)[-1])
            size = swapped(tf.shape(pixels))
            boxes = regions.propose(
                logits[0], deltas[0], settings, self._stride, size, settings.proposals
            )
            for _ in range(settings.refinements):
                logits, deltas = head(pool(maps, boxes[None]))
                boxes = box_ops.clip(regions.refine(boxes, deltas), shown)
            found = _per_class(boxes, tf.nn.softmax(logits)[:, 1:], threshold, settings.nms_iou)
            return suppress(found, _SAME_LINE_IOU)

        if not settings.straighten:
            return functools.partial(finding.on_whole_picture, lines_in, settings)
        return functools.partial(finding.on_each_card, self._scout(), lines_in, settings)

    def describe(self, found: Candidates) -> dict[str, tf.Tensor]:
        return {"quads": found.extras} if self.settings.straighten else super().describe(found)


def _per_class(boxes: tf.Tensor, scores: tf.Tensor, threshold: tf.Tensor, iou: float) -> Candidates:
    """Per-class NMS, as one NMS on boxes that are moved apart by class."""
    pairs = tf.cast(tf.where(scores > threshold), tf.int32)
    found = Candidates(tf.gather(boxes, pairs[:, 0]), tf.gather_nd(scores, pairs), pairs[:, 1])
    apart = found.boxes + tf.cast(pairs[:, 1:], tf.float32) * (tf.reduce_max(boxes) + 1)
    return found.take(tf.image.non_max_suppression(apart, found.scores, tf.size(found.scores), iou))


ARCHITECTURE = Namecard
