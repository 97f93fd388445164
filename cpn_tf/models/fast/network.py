"""The network: plain convolutions, a top-down pyramid and a head at each level."""

import zlib
from typing import Any

import keras
from keras import layers

from cpn_tf.errors import InputError
from cpn_tf.models.fast.settings import FastSettings
from cpn_tf.models.layers import ConvNorm, Doubling, Pointwise, Stem

STRIDES = (4, 8, 16, 32)
PYRAMID_WIDTHS = (32, 48, 64, 64)
SMALL_PRINT_LEVEL = 2
# A cell's outputs. The class logits follow these.
SCORE, BOX, NEIGHBOURS, JOINS = 0, slice(1, 5), slice(5, 9), slice(9, 13)
CLASSES = slice(13, None)
# A refiner's outputs: the character's pose, and then a correction to each of the cell's.
SHAPE, AXIS, HEADING, CORRECTIONS = slice(0, 5), slice(5, 7), slice(7, 9), slice(9, None)
PATCH = 3  # A refiner sees this many cells across.
_REFINER_WIDTH, _PRINT_WIDTH = 128, 32
# These layers came with format 2. Until they are trained, they change nothing.
FORMAT_2_LAYERS = ("refiner", "head_refiner", "print_")
RESIDUAL = "residual_"  # Starts the names of the layers that the settings add.
_DEPTHS = (1, 2, 2, 2)  # Convolutions after each halving.
SCORE_PRIOR = -4.6  # The logit that starts every score at 1%.


def trunk(
    pixels: keras.KerasTensor, settings: FastSettings, prefix: str = ""
) -> list[keras.KerasTensor]:
    """Feature maps at `STRIDES`, from RGB of 0 to 255 whose sides are multiples of 32."""
    for name in "trunk_blocks", "pyramid_blocks":
        if len(counts := getattr(settings, name)) != len(STRIDES):
            raise InputError(f"--{name}: expected four numbers, got {counts}")

    def block(width: int, name: str, **options: Any) -> ConvNorm:
        return ConvNorm(width, frozen_norm=settings.frozen_norm, name=prefix + name, **options)

    def refined(x: keras.KerasTensor, count: int, place: str) -> keras.KerasTensor:
        for index in range(count):
            width, name = x.shape[-1], f"{RESIDUAL}{place}_{index}"
            inner = block(width, f"{name}_in")(x)
            change = block(width, f"{name}_out", activation="linear", silent=True)(inner)
            x = layers.ReLU()(layers.Add()([x, change]))
        return x

    stem, *widths = settings.widths
    x = layers.Rescaling(1 / 64, offset=-2)(pixels)
    x = Stem(stem, frozen_norm=settings.frozen_norm, name=f"{prefix}stem")(x)
    stages = []
    plan = zip(STRIDES, widths, _DEPTHS, settings.trunk_blocks, strict=True)
    for stride, width, depth, blocks in plan:
        x = block(width, f"stage{stride}_down", stride=2)(x)
        for index in range(depth):
            x = block(width, f"stage{stride}_conv{index}")(x)
        x = refined(x, blocks, f"stage{stride}")
        stages.append(x)

    pyramid: list[keras.KerasTensor] = []
    levels = zip(STRIDES, PYRAMID_WIDTHS, stages, settings.pyramid_blocks, strict=True)
    for stride, width, x, blocks in reversed(list(levels)):
        if x.shape[-1] != width:
            x = Pointwise(width, name=f"{prefix}lateral{stride}")(x)
        if pyramid:
            coarser = Pointwise(width, name=f"{prefix}top_down{stride}")(pyramid[0])
            x = layers.Add()([x, Doubling()(coarser)])
        pyramid.insert(0, refined(block(width, f"pyramid{stride}")(x), blocks, f"pyramid{stride}"))
    return pyramid


def build_network(settings: FastSettings, class_count: int) -> keras.Model:
    """Holds the model `dense`, which looks at every cell, and a `refiner` for each stride.

    `dense` gives the pyramid's maps, `[batch, rows, columns, width]`, then each level's cells
    likewise, and then at `SMALL_PRINT_LEVEL` a logit, a size and a shape for small print. A refiner
    is far deeper, and runs only on the few cells that may be characters.
    """
    channels = CLASSES.start + class_count
    dense = _dense(settings, channels)
    pixels = keras.Input((None, None, 3), name="pixels")
    patches = [keras.Input((PATCH * PATCH * width,)) for width in PYRAMID_WIDTHS]
    refined = [
        _refiner(stride, patch.shape[-1], CORRECTIONS.start + channels)(patch)
        for stride, patch in zip(STRIDES, patches, strict=True)
    ]
    return keras.Model([pixels, *patches], [*dense(pixels), *refined], name="cpn_fast")


def _dense(settings: FastSettings, channels: int) -> keras.Model:
    pixels = keras.Input((None, None, 3))
    pyramid = trunk(pixels, settings)
    quiet = keras.initializers.RandomNormal(stddev=0.01)
    cells = [
        Pointwise(channels, kernel_initializer=quiet, name=f"head{stride}")(features)
        for stride, features in zip(STRIDES, pyramid, strict=True)
    ]
    rare, features = keras.initializers.Constant(SCORE_PRIOR), pyramid[SMALL_PRINT_LEVEL]
    small_print = Pointwise(1, bias_initializer=rare, name="small_print")(features)
    # Print that is too small to box needs features of its own.
    texture = layers.Conv2D(
        _PRINT_WIDTH, 3, padding="same", activation="relu", **_repeatable("print_texture")
    )(features)
    both = layers.Concatenate()([features, texture])
    measures = Pointwise(3, kernel_initializer="zeros", name="print_head")(both)
    return keras.Model(pixels, [*pyramid, *cells, small_print, measures], name="dense")


def _refiner(stride: int, inputs: int, outputs: int) -> keras.Model:
    def hidden(name: str) -> layers.Dense:
        return layers.Dense(_REFINER_WIDTH, "relu", **_repeatable(f"refiner{stride}_{name}"))

    patch = keras.Input((inputs,))
    x = hidden("1")(hidden("0")(patch))
    name = f"refiner{stride}_block0_out"
    change = layers.Dense(_REFINER_WIDTH, kernel_initializer="zeros", name=name)
    x = layers.Add()([x, change(hidden("block0_in")(x))])
    x = layers.Dense(outputs, kernel_initializer="zeros", name=f"head_refiner{stride}")(x)
    return keras.Model(patch, x, name=f"refiner{stride}")


def _repeatable(name: str) -> dict[str, Any]:
    """A layer's name, and first weights that follow from it: a migration must repeat."""
    seed = zlib.crc32(name.encode()) >> 1
    return {"name": name, "kernel_initializer": keras.initializers.HeNormal(seed=seed)}
