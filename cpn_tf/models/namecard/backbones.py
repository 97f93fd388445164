"""Backbones. ImageNet layers are named as in timm and torchvision, behind a prefix."""

from dataclasses import dataclass
from typing import Any

import keras
from keras import KerasTensor, layers

from cpn_tf.models.fast.network import trunk
from cpn_tf.models.fast.settings import FastSettings
from cpn_tf.models.layers import ConvNorm, Doubling, Pointwise
from cpn_tf.models.namecard.settings import NamecardSettings

RESNET_DEPTHS = {"resnet18": (2, 2, 2, 2), "resnet50": (3, 4, 6, 3), "resnet101": (3, 4, 23, 3)}
_VGG_STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
_IMAGENET_MEAN, _IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_LINE_WIDTH = 64
_RELU: dict[str, Any] = {"activation": "relu", "kernel_initializer": "he_normal"}


@dataclass(frozen=True)
class Shape:
    strides: tuple[int, ...]  # Of the maps that regions are pooled from. The RPN reads the last.
    rpn_width: int
    head_width: int  # Of the two dense layers; 0 where the head is ResNet's last stage.


def shape_of(backbone: str) -> Shape:
    if backbone == "light":
        return Shape((4, 8), _LINE_WIDTH, 256)
    return Shape((16,), 512, 0 if backbone in RESNET_DEPTHS else 1024)


def build_backbone(settings: NamecardSettings, name: str) -> keras.Model:
    """From RGB of 0 to 255 to the feature maps. Batch norm is frozen."""
    pixels, prefix = keras.Input((None, None, 3)), f"{name}_"
    if (backbone := settings.backbone) == "light":
        return keras.Model(pixels, _light(pixels, settings, prefix), name=name)
    pairs = list(zip(_IMAGENET_MEAN, _IMAGENET_DEVIATION, strict=True))
    x = layers.Rescaling([1 / 255 / d for _, d in pairs], [-m / d for m, d in pairs])(pixels)
    x = _vgg16(x, prefix) if backbone == "vgg16" else _resnet(x, backbone, prefix)
    return keras.Model(pixels, x, name=name)


def _conv(filters: int, size: int, stride: int, name: str, activation: str = "relu") -> ConvNorm:
    return ConvNorm(
        filters, size, stride, activation, frozen_norm=True, centred=True, epsilon=1e-5, name=name
    )


def _resnet(x: KerasTensor, backbone: str, prefix: str) -> KerasTensor:
    x = _conv(64, 7, 2, f"{prefix}conv1")(x)
    x = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(x))
    for stage in 1, 2, 3:
        x = resnet_stage(x, backbone, stage, prefix)
    return x


def resnet_stage(x: KerasTensor, backbone: str, stage: int, prefix: str) -> KerasTensor:
    width = 32 << stage
    for index in range(RESNET_DEPTHS[backbone][stage - 1]):
        name, stride = f"{prefix}layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1
        plan = [(width, 1, 1), (width, 3, stride), (4 * width, 1, 1)]
        if backbone == "resnet18":
            plan = [(width, 3, stride), (width, 3, 1)]
        shortcut = x
        if stride > 1 or x.shape[-1] != plan[-1][0]:
            shortcut = _conv(plan[-1][0], 1, stride, f"{name}.downsample", "linear")(x)
        for number, layer in enumerate(plan, 1):
            x = _conv(*layer, f"{name}.conv{number}", "relu" if number < len(plan) else "linear")(x)
        x = layers.ReLU()(layers.Add()([x, shortcut]))
    return x


def _vgg16(x: KerasTensor, prefix: str) -> KerasTensor:
    position = 0  # In PyTorch's list of layers, which counts activations and poolings.
    for width, depth in _VGG_STAGES:
        if position:
            x, position = layers.MaxPooling2D()(x), position + 1
        for _ in range(depth):
            x = relu_conv(width, 3, f"{prefix}features.{position}")(x)
            position += 2
    return x


def relu_conv(filters: int, size: int | tuple[int, int], name: str) -> layers.Conv2D:
    return layers.Conv2D(filters, size, padding="same", name=name, **_RELU)


def _light(pixels: KerasTensor, settings: NamecardSettings, prefix: str) -> list[KerasTensor]:
    """cpn-fast's pyramid, then wide kernels, since a line is far longer than a character."""
    fast = FastSettings(
        trunk_blocks=settings.trunk_blocks, pyramid_blocks=settings.pyramid_blocks, frozen_norm=True
    )
    finest, *coarser = trunk(pixels, fast, prefix)
    context = None
    for stride, features in zip((32, 16, 8), reversed(coarser), strict=True):
        if context is not None:
            features = layers.Concatenate()([features, Doubling()(context)])
        features = Pointwise(_LINE_WIDTH, name=f"{prefix}line{stride}_mix", **_RELU)(features)
        size = (1, 7) if stride == 8 else (3, 9)
        context = relu_conv(_LINE_WIDTH, size, f"{prefix}line{stride}_along")(features)
    return [finest, context]
