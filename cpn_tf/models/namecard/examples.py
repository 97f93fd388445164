"""Training crops of cards, with everything random that the step needs."""

import cv2
import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.boxes import Array
from cpn_tf.core.random_draws import log_uniform
from cpn_tf.data import augment
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.namecard.settings import NamecardSettings

MAX_LINES = 64  # In one crop; any more are ignored.
SIZE_MULTIPLE = 32
MAX_SCALE = 3.0  # A small picture is enlarged no more.
_LEAN = 0.04
_FAR, _FAR_ZOOMS = 0.3, (0.55, 0.9)  # This share of crops is of a card that had so few pixels.


def scale_for(size: Array, settings: NamecardSettings) -> Array:
    """The scale at which a picture is shown, from its two sides as an array or a float tensor."""
    ops = box_ops.ops_for(size)
    scale = ops.minimum(settings.short_side / ops.min(size), settings.long_side / ops.max(size))
    return ops.minimum(scale, MAX_SCALE)


def crop_size(settings: NamecardSettings) -> tuple[int, int]:
    width, height = (-(-side // SIZE_MULTIPLE) * SIZE_MULTIPLE for side in settings.crop)
    return width, height


def crop_card(
    rng: np.random.Generator, pixels: np.ndarray, text: Annotation, settings: NamecardSettings
) -> tuple[np.ndarray, Annotation]:
    """A line that the crop shortens is kept; one that it thins is ignored."""
    scale, size = scale_for(np.array(pixels.shape[:2]), settings), crop_size(settings)
    is_strong = settings.augmentation == "strong"
    scale *= log_uniform(rng, 0.7, 1.25) if is_strong else 1
    focus = box_ops.centres(text.boxes[rng.integers(len(text))]) if len(text) else None
    # Straightening levels the rows of a card in perspective, but leaves its letters leaning.
    lean = np.array([[1, rng.laplace(0, _LEAN)], [0, 1]]) if is_strong else None
    pixels, text = augment.crop(rng, pixels, text, scale, size, focus, is_strong, lean)
    if is_strong and rng.random() < _FAR:
        zoom = rng.uniform(*_FAR_ZOOMS)
        small = cv2.resize(pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        pixels = cv2.resize(small, size)
    if settings.augmentation == "paper" or (is_strong and rng.random() < 0.1):
        pixels = augment.paper_grid(rng, pixels)
    elif is_strong:
        pixels = augment.recolour(rng, pixels)

    clipped = box_ops.clip(text.boxes, size)
    thickness = box_ops.sizes(text.boxes).min(axis=1, initial=np.inf)
    left = box_ops.sizes(clipped).min(axis=1, initial=np.inf)
    is_doubtful = ((left < 0.8 * thickness) | (thickness < 4))[left > 0]
    is_doubtful[np.flatnonzero(~is_doubtful)[MAX_LINES:]] = True
    ignored = box_ops.clip(text.ignored, size)
    text = Annotation.of(clipped, text.labels, ignored=ignored[box_ops.areas(ignored) > 0])
    return pixels, text[left > 0].ignoring(is_doubtful)


def region_inputs(
    rng: np.random.Generator, text: Annotation, classes: np.ndarray, settings: NamecardSettings
) -> dict[str, np.ndarray]:
    """The true boxes, padded with empty ones, and what `regions.sample` draws from.

    `boxes` and `ignored` are `[MAX_LINES, 4]`, `classes` is `[MAX_LINES]`, `jittered` is `[J, 4]`,
    and `lottery` has a ticket for each proposal and each jittered box.
    """

    def padded(values: np.ndarray) -> np.ndarray:
        result = np.zeros((MAX_LINES, *values.shape[1:]), values.dtype)
        result[: len(values)] = values[:MAX_LINES]
        return result

    count = settings.training_rois
    jittered = np.zeros((count // 2, 4), np.float32)
    if len(text):  # They give the head positives before the RPN can, and all degrees of overlap.
        boxes = text.boxes[rng.integers(len(text), size=len(jittered))]
        noise = rng.normal(0, 1, boxes.shape) * rng.uniform(0, 1, (len(boxes), 1))
        jittered[:] = box_ops.decode(noise * (0.14, 0.16, 0.3, 0.25), boxes)
    return {
        "boxes": padded(text.boxes),
        "classes": padded(classes),
        "ignored": padded(text.ignored),
        "jittered": jittered,
        "lottery": rng.uniform(1e-6, 1, training_proposals(settings) + len(jittered)).astype(
            np.float32
        ),
    }


def training_proposals(settings: NamecardSettings) -> int:
    return max(settings.proposals, settings.training_rois)
