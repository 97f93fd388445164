"""The network: plain convolutions, a top-down pyramid and a head at each level."""

from collections.abc import Sequence

import keras
from keras import layers

from cpn_tf.models.layers import ConvNorm

STRIDES = (4, 8, 16, 32)
PYRAMID_WIDTHS = (32, 48, 64, 64)
SMALL_PRINT_LEVEL = 2
# A cell's outputs. The class logits follow these.
SCORE, BOX, NEIGHBOURS, JOINS = 0, slice(1, 5), slice(5, 9), slice(9, 13)
CLASSES = slice(13, None)
_DEPTHS = (1, 2, 2, 2)  # Convolutions after each halving.
_RARE = keras.initializers.Constant(-4.6)  # Starts every score at 1%.


def trunk(
    pixels: keras.KerasTensor, widths: Sequence[int], frozen_norm: bool, prefix: str = ""
) -> list[keras.KerasTensor]:
    """Feature maps at `STRIDES`, from RGB of 0 to 255 whose sides are multiples of 32."""

    def block(width: int, name: str, stride: int = 1) -> ConvNorm:
        return ConvNorm(width, stride=stride, frozen_norm=frozen_norm, name=prefix + name)

    x = block(widths[0], "stem", stride=2)(layers.Rescaling(1 / 64, offset=-2)(pixels))
    stages = []
    for stride, width, depth in zip(STRIDES, widths[1:], _DEPTHS, strict=True):
        x = block(width, f"stage{stride}_down", stride=2)(x)
        for index in range(depth):
            x = block(width, f"stage{stride}_conv{index}")(x)
        stages.append(x)

    pyramid: list[keras.KerasTensor] = []
    for stride, width, x in reversed(list(zip(STRIDES, PYRAMID_WIDTHS, stages, strict=True))):
        if x.shape[-1] != width:
            x = layers.Conv2D(width, 1, name=f"{prefix}lateral{stride}")(x)
        if pyramid:
            coarser = layers.Conv2D(width, 1, name=f"{prefix}top_down{stride}")(pyramid[0])
            x = layers.Add()([x, layers.UpSampling2D()(coarser)])
        pyramid.insert(0, block(width, f"pyramid{stride}")(x))
    return pyramid


def build_network(widths: Sequence[int], class_count: int, frozen_norm: bool) -> keras.Model:
    """Outputs `cells`, `[batch, cells, channels]`, finest level first, and `small_print` logits."""
    pixels = keras.Input((None, None, 3), name="pixels")
    pyramid = trunk(pixels, widths, frozen_norm)
    channels = CLASSES.start + class_count
    quiet = keras.initializers.RandomNormal(stddev=0.01)
    cells = [
        layers.Reshape((-1, channels))(
            layers.Conv2D(channels, 1, kernel_initializer=quiet, name=f"head{stride}")(features)
        )
        for stride, features in zip(STRIDES, pyramid, strict=True)
    ]
    small_print = layers.Conv2D(1, 1, bias_initializer=_RARE, name="small_print")
    outputs = {
        "cells": layers.Concatenate(axis=1)(cells),
        "small_print": small_print(pyramid[SMALL_PRINT_LEVEL]),
    }
    return keras.Model(pixels, outputs, name="cpn_fast")
