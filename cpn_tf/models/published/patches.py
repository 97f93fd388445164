"""Training patches and their labels (the paper's section 4)."""

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.data import augment
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.architecture import NO_CLASS
from cpn_tf.models.published import templates
from cpn_tf.models.published.network import PATCH_SIDES
from cpn_tf.models.published.settings import PublishedSettings

PATCHES_PER_PICTURE = 20
_MIN_SIDE = 1 / 3.2  # Of a patch; a smaller character has too few pixels to learn from.
_SHIFT, _ZOOM = 0.11, 0.24  # The most that a shifted box moves, of its long side, and log grows.
_SHIFT_TRIES = np.linspace(1, 0, 12) ** 2  # Ever smaller, down to the true box itself.
_HARD_NEGATIVE_IOU = 0.36
_NEGATIVE_TRIES = 3 * PATCHES_PER_PICTURE


def squared(boxes: np.ndarray) -> np.ndarray:
    """Expands each box's shorter side, so that resizing keeps the aspect ratio."""
    return box_ops.from_centres(box_ops.centres(boxes), box_ops.long_sides(boxes)[..., None])


def shifted(rng: np.random.Generator, boxes: np.ndarray, min_iou: float) -> np.ndarray:
    """Each box, moved and resized as much as still overlaps it by more than `min_iou`."""
    noise = rng.uniform(-1, 1, (len(boxes), len(_SHIFT_TRIES), 3)) * _SHIFT_TRIES[:, None]
    boxes = boxes[:, None]
    centres = (
        box_ops.centres(boxes) + _SHIFT * noise[..., :2] * box_ops.long_sides(boxes)[..., None]
    )
    tries = box_ops.from_centres(centres, box_ops.sizes(boxes) * np.exp(_ZOOM * noise[..., 2:]))
    is_close = box_ops.iou(tries, boxes) > min_iou
    is_close[:, -1] = True
    return tries[np.arange(len(boxes)), is_close.argmax(axis=1)]


def negatives(
    rng: np.random.Generator, text: Annotation, size: np.ndarray, settings: PublishedSettings
) -> np.ndarray:
    """Random squares that hold no character. There may be none, on a picture full of text."""
    smallest = min(PATCH_SIDES[settings.variant] / 2, size.min())
    sides = np.exp(rng.uniform(np.log(smallest), np.log(size.min()), (_NEGATIVE_TRIES, 1)))
    centres = size / 2 + rng.uniform(-0.5, 0.5, (_NEGATIVE_TRIES, 2)) * (size - 0.6 * sides)
    is_hard = (rng.random(_NEGATIVE_TRIES) < settings.hard_negatives) & (len(text) > 0)
    if is_hard.any():
        beside = text.boxes[rng.integers(len(text), size=is_hard.sum())]
        reach = np.maximum(box_ops.long_sides(beside)[:, None], smallest)
        sides[is_hard] = reach * np.exp(rng.uniform(-1.1, 1.1, reach.shape))
        centres[is_hard] = box_ops.centres(beside) + reach * rng.normal(0, 0.45, (len(reach), 2))
    squares = box_ops.from_centres(centres, sides)
    overlap = box_ops.pairwise_iou(squares, squared(text.boxes)).max(axis=1, initial=0)
    is_clear = overlap < np.where(is_hard, _HARD_NEGATIVE_IOU, settings.negative_iou)
    on_ignored = box_ops.pairwise_cover(squares, text.ignored).max(axis=1, initial=0)
    return squares[is_clear & (on_ignored < 0.2)]


def make_patches(
    rng: np.random.Generator,
    pixels: np.ndarray,
    text: Annotation,
    is_wanted: np.ndarray,
    classes: np.ndarray,
    settings: PublishedSettings,
) -> dict[str, np.ndarray]:
    """Up to `PATCHES_PER_PICTURE` patches, with their template (K - 1 for none) and offsets.

    `pixels` are `[P, side, side, 3]`, `template` and `class` are `[P]`, and `offsets` `[P, 4]`.
    """
    side = PATCH_SIDES[settings.variant]
    usable = is_wanted & (box_ops.long_sides(text.boxes) >= _MIN_SIDE * side)
    count = min(round(settings.positive_share * PATCHES_PER_PICTURE), 2 * usable.sum())
    chosen = rng.choice(np.flatnonzero(usable), count) if count else np.zeros(0, int)
    gt_boxes = text.boxes[chosen]
    is_exact = rng.random((count, 1)) < 0.1
    positives = squared(np.where(is_exact, gt_boxes, shifted(rng, gt_boxes, settings.positive_iou)))

    # Eqs. 4 to 7, where P is the template's box in the middle of the patch.
    template = templates.template_of(gt_boxes, settings.aspects)
    shares = templates.template_sizes(settings.aspects, 1)[template]
    references = box_ops.from_centres(box_ops.centres(positives), shares * box_ops.sizes(positives))
    offsets = box_ops.encode(gt_boxes, references)

    others = negatives(rng, text, np.array(pixels.shape[1::-1]), settings)
    others = others[: PATCHES_PER_PICTURE - count]
    patches = np.zeros((count + len(others), side, side, 3), np.uint8)
    for patch, square in zip(patches, np.concatenate([positives, others]), strict=True):
        scale = side / box_ops.sizes(square)
        patch[:] = augment.window(pixels, np.diag(scale), -square[:2] * scale, (side, side))
    if settings.recolour and len(patches):
        patches = augment.recolour(rng, patches.reshape(-1, side, 3)).reshape(patches.shape)
    return {
        "pixels": patches,
        "template": np.r_[template, [settings.k - 1] * len(others)].astype(np.int32),
        "offsets": np.r_[offsets, np.zeros((len(others), 4))].astype(np.float32),
        "class": np.r_[classes[chosen], [NO_CLASS] * len(others)].astype(np.int32),
    }
