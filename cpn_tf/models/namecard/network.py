"""The Faster R-CNN's three networks, and the RoI pooling between them."""

from collections.abc import Sequence
from typing import Any

import keras
import tensorflow as tf
from keras import layers

from cpn_tf.core import boxes as box_ops
from cpn_tf.models.layers import Pointwise
from cpn_tf.models.namecard import backbones
from cpn_tf.models.namecard.settings import NamecardSettings

POOLED_SIDE = 7


def roi_pool(features: tf.Tensor, rois: tf.Tensor, stride: int) -> tf.Tensor:
    """`[B, H, W, C]` and pixel boxes `[B, R, 4]` give `[B * R, 7, 7, C]`, from bin centres."""
    # The outer cells are repeated, or a bin between their centres and the edge would read zeros.
    padded = tf.pad(tf.cast(features, tf.float32), [[0, 0], [1, 1], [1, 1], [0, 0]], "SYMMETRIC")
    boxes = tf.reshape(rois, [-1, 4]) / stride + 1
    # crop_and_resize puts its outer samples on the box's edges, and counts from cell centres.
    half_bin = box_ops.sizes(boxes) / (2 * POOLED_SIDE)
    samples = tf.concat([boxes[:, :2] + half_bin, boxes[:, 2:] - half_bin], axis=1) - 0.5
    last = tf.cast(tf.shape(padded)[1:3] - 1, tf.float32)
    shares = tf.gather(samples, [1, 0, 3, 2], axis=1) / tf.tile(last, [2])
    owners = tf.repeat(tf.range(tf.shape(rois)[0]), tf.shape(rois)[1])
    pooled = tf.image.crop_and_resize(padded, tf.stop_gradient(shares), owners, [POOLED_SIDE] * 2)
    return tf.cast(pooled, features.dtype)


class RoiPooling(layers.Layer):
    """Pools each region, widened by `margin` times its thickness, from each feature map."""

    def __init__(self, strides: Sequence[int], margin: float, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)  # Half floats cannot hold pixel positions.
        self.strides, self.margin = strides, margin

    def call(self, maps: list[tf.Tensor], rois: tf.Tensor) -> tf.Tensor:
        sizes = box_ops.sizes(rois)
        # A region may miss more of a line's length than of its thickness.
        reach = tf.sqrt(sizes * tf.reduce_min(sizes, axis=-1, keepdims=True))
        rois = box_ops.from_centres(box_ops.centres(rois), sizes + 2 * self.margin * reach)
        pairs = zip(maps, self.strides, strict=True)
        return tf.concat([roi_pool(features, rois, stride) for features, stride in pairs], axis=-1)

    def compute_output_spec(self, maps: list[Any], rois: Any) -> keras.KerasTensor:
        channels = sum(features.shape[-1] for features in maps)
        return keras.KerasTensor((None, POOLED_SIDE, POOLED_SIDE, channels), maps[0].dtype)

    def get_config(self) -> dict[str, Any]:
        return super().get_config() | {"strides": self.strides, "margin": self.margin}


def build_network(
    settings: NamecardSettings, class_count: int, with_draft: bool = False
) -> keras.Model:
    """Holds the models `backbone`, `rpn` and `head`, and the layer `roi_pooling`.

    `with_draft` adds `draft`: the RPN's own backbone in the first two alternating steps.
    """
    shape = backbones.shape_of(settings.backbone)
    pixels, rois = keras.Input((None, None, 3), name="pixels"), keras.Input((None, 4), name="rois")
    maps = tf.nest.flatten(backbones.build_backbone(settings, "backbone")(pixels))
    rpn = _rpn(maps[-1].shape[-1], shape.rpn_width, len(settings.anchors) // 2)
    pooled = RoiPooling(shape.strides, settings.roi_margin, name="roi_pooling")(maps, rois)
    outputs = [*rpn(maps[-1]), *_head(pooled.shape[1:], settings.backbone, class_count)(pooled)]
    if with_draft:
        outputs += tf.nest.flatten(backbones.build_backbone(settings, "draft")(pixels))
    return keras.Model([pixels, rois], outputs, name="namecard")


def _quiet(deviation: float) -> dict[str, Any]:
    return {"kernel_initializer": keras.initializers.RandomNormal(stddev=deviation)}


def _rpn(channels: int, width: int, anchor_count: int) -> keras.Model:
    """For each of a cell's k anchors, two logits (background, text) and four deltas."""
    features = keras.Input((None, None, channels))
    x = backbones.relu_conv(width, 3, "rpn_conv")(features)
    logits = Pointwise(2 * anchor_count, name="rpn_logits", **_quiet(0.01))(x)
    deltas = Pointwise(4 * anchor_count, name="rpn_deltas", **_quiet(0.001))(x)
    outputs = [layers.Reshape((-1, 2))(logits), layers.Reshape((-1, 4))(deltas)]
    return keras.Model(features, outputs, name="rpn")


def _head(pooled_shape: tuple[int, ...], backbone: str, class_count: int) -> keras.Model:
    """For each region, logits (the background's first) and four deltas."""
    pooled = keras.Input(pooled_shape)
    if width := backbones.shape_of(backbone).head_width:
        x = layers.Flatten()(pooled)
        for name in "head_dense1", "head_dense2":
            x = layers.Dense(width, activation="relu", name=name)(x)
    else:
        x = backbones.resnet_stage(pooled, backbone, 4, "head_")
        x = layers.Flatten()(layers.AveragePooling2D(x.shape[1])(x))
    logits = layers.Dense(1 + class_count, name="head_classes", **_quiet(0.01))(x)
    deltas = layers.Dense(4, name="head_deltas", **_quiet(0.001))(x)
    return keras.Model(pooled, [logits, deltas], name="head")
