"""The paper's two networks (section 3). Nothing is padded, so one patch gives one output cell."""

import keras
from keras import layers

PATCH_SIDES = {"eng": 29, "chs": 43}  # The paper's R.
STRIDE = 4  # The paper's s: the product of the two poolings' strides.
_POOL = "P3S2"
# Filters and kernel size: (96, 5) is the paper's 96C5S1.
_LAYERS = {
    "eng": [(96, 5), _POOL, (256, 4), _POOL, (384, 3), (512, 2), (256, 1)],
    "chs": [(96, 5), _POOL, (256, 5), _POOL, (384, 3), (384, 3), (512, 2), (512, 2)],
}


def build_network(variant: str, k: int, class_count: int = 1) -> keras.Model:
    """G of eqs. 1 and 2. Each cell has K scores, background last, and then K sets of 4 offsets.

    The paper has no classes. For a model with several, their logits follow.
    """
    pixels = keras.Input((None, None, 3), name="pixels")
    x, number = layers.Rescaling(1 / 64, offset=-2)(pixels), 0
    for layer in _LAYERS[variant]:
        if isinstance(layer, tuple):
            number += 1
            start = "he_normal"
            x = layers.Conv2D(
                *layer, activation="relu", kernel_initializer=start, name=f"conv{number}"
            )(x)
        else:
            x = layers.MaxPooling2D(3, 2)(x)
    quiet = keras.initializers.RandomNormal(stddev=0.001)
    outputs = layers.Conv2D(5 * k, 1, kernel_initializer=quiet, name="output")(x)
    if class_count > 1:
        classes = layers.Conv2D(class_count, 1, kernel_initializer=quiet, name="classes")(x)
        outputs = layers.Concatenate()([outputs, classes])
    return keras.Model(pixels, outputs, name=f"cpn_{variant}")
