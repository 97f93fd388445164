"""The sizes, in pixels, that training and the search agree on."""

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.boxes import Array

FIRST_VIEW_PIXELS = 640 * 480
# No picture is first seen smaller than this, so that the smallest legible print still shows.
_LEAST_SCALE = 0.22
HIDES_PRINT = 0.55  # Under this scale, legible print can look like a speck.
MAX_SCALE = 4.0
LEAST_SQUEEZE = 0.62  # Dense print may be seen at this share of its height.
_LEAST_SIDE = 36.0  # A thinner picture, such as a word cut out with no margin, starts enlarged.
# A text's size is the mean long side of its line's letters.
LEGIBLE = 4.5  # Smaller text is not boxed.
SMALL_PRINT = 15.0  # Smaller text is marked, and measured.


def first_scale(size: Array) -> Array:
    """The scale of the first pass over a picture of float `(width, height)`."""
    ops = box_ops.ops_for(size)
    by_area = ops.sqrt(np.float32(FIRST_VIEW_PIXELS) / (size[0] * size[1]))
    return ops.clip(by_area, _LEAST_SCALE, ops.clip(_LEAST_SIDE / ops.min(size), 1.0, MAX_SCALE))
