"""Training targets: which cells answer for which character, and what they should say."""

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.writing_systems import CHINESE, SYMBOL
from cpn_tf.labels.sample import NO_GROUP, Annotation
from cpn_tf.models.fast.network import SMALL_PRINT_LEVEL, STRIDES

BACKGROUND, IGNORED = -1, -2  # In `owners`, beside the indices of characters.
UNKNOWN = -1.0  # In `joins` and `small_print`, beside 0 and 1.
# A character goes to each level where its size spans this many strides.
_SPAN = (2.7, 6.6)
_MIDDLE = 0.2  # Cells within this share of its size from its centre answer for it.
# Text whose characters average fewer pixels is too small to box, and asks for a closer look.
_LEGIBLE = 4.5
_SMALL_PRINT = (10.5, 12.5)  # Between the two, either answer is right.
_CHINESE_DETAIL = 0.9
_MIN_VISIBLE = 0.75
MAX_CHARACTERS = 512  # In one crop; any more are ignored.
_AROUND = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])


def make_targets(text: Annotation, classes: np.ndarray, side: int) -> dict[str, np.ndarray]:
    """Targets for a square crop. `text` may reach outside it.

    `owners` gives each cell's row in `characters`, whose columns are the box, the offsets to the
    next and previous centres, the four joins, the class and the weight of each of its cells.
    """
    text_sizes, links = _text_sizes(text), _links(text)
    clipped = box_ops.clip(text.boxes, (side, side))
    visible = box_ops.areas(clipped) / np.maximum(box_ops.areas(text.boxes), 1e-6)
    usable = (visible >= _MIN_VISIBLE) & (text_sizes >= _LEGIBLE)
    usable[np.flatnonzero(usable)[MAX_CHARACTERS:]] = False
    skipped = (visible > 0) & ~usable
    ignored = np.concatenate([text.ignored, clipped[skipped]])
    # The largest character that each could hold. At coarser levels it is plain background.
    capacities = np.r_[
        box_ops.sizes(text.ignored).min(axis=1), box_ops.long_sides(text.boxes[skipped])
    ]
    masks = [
        _mask(ignored[(capacities >= 1.5 * stride) | (stride == STRIDES[0])], side, stride)
        for stride in STRIDES
    ]
    boxes = clipped[usable]
    owners = np.concatenate([_owners(boxes, *level) for level in zip(masks, STRIDES, strict=True)])
    # Small and thin characters have few cells; this keeps them from being outvoted.
    weights = np.bincount(owners[owners >= 0], minlength=len(boxes)).clip(1) ** -0.5
    characters = np.zeros((MAX_CHARACTERS, 14), np.float32)
    characters[: len(boxes)] = np.column_stack([boxes, links[usable], classes[usable], weights])
    shown = (visible > 0.5) & (text.labels != SYMBOL)
    unlabelled = _mask(text.ignored, side, STRIDES[SMALL_PRINT_LEVEL])
    small_print = _small_print(clipped[shown], text_sizes[shown], unlabelled)
    return {"owners": owners, "characters": characters, "small_print": small_print}


def _text_sizes(text: Annotation) -> np.ndarray:
    """For each character, the mean size of the letters in its line or word."""
    # Chinese needs more pixels, and both of its sides.
    compact = _CHINESE_DETAIL * np.sqrt(box_ops.areas(text.boxes))
    sides = np.where(text.labels == CHINESE, compact, box_ops.long_sides(text.boxes))
    ids = np.where(text.line_ids != NO_GROUP, 2 * text.line_ids, 2 * text.word_ids + 1)
    groups = np.unique(np.where(ids < 0, -1 - np.arange(len(ids)), ids), return_inverse=True)[1]
    weights = np.where(text.labels == SYMBOL, 1e-3, 1)
    return (np.bincount(groups, sides * weights) / np.bincount(groups, weights))[groups]


def _links(text: Annotation) -> np.ndarray:
    """Offsets to the next and previous centres; then if each is in this word, and this line."""
    has_word, has_line = text.word_ids != NO_GROUP, text.line_ids != NO_GROUP
    same_word = has_word[1:] & (text.word_ids[1:] == text.word_ids[:-1])
    same_line = same_word | has_line[1:] & (text.line_ids[1:] == text.line_ids[:-1])
    steps = np.diff(box_ops.centres(text.boxes), axis=0) * same_line[:, None]
    links = np.zeros((len(text), 8), np.float32)
    links[:-1, 0:2], links[1:, 2:4] = steps, -steps
    links[:-1, 4] = links[1:, 5] = same_word
    links[:-1, 6] = links[1:, 7] = same_line
    links[~has_word, 4:6] = UNKNOWN
    links[:, 6:][~has_line[:, None] & (links[:, 6:] == 0)] = UNKNOWN
    return links


def _mask(boxes: np.ndarray, side: int, stride: int) -> np.ndarray:
    """The cells that `boxes` touch."""
    mask = np.zeros((side // stride,) * 2, bool)
    cells = box_ops.clip(boxes, (side, side)) / stride
    for x1, y1, x2, y2 in np.hstack([cells[:, :2], np.ceil(cells[:, 2:])]).astype(int).tolist():
        mask[y1:y2, x1:x2] = True
    return mask


def _owners(boxes: np.ndarray, ignored: np.ndarray, stride: int) -> np.ndarray:
    owners = np.where(ignored, IGNORED, BACKGROUND).astype(np.int32)
    # Thin ones count as smaller, or a row of them would share one cell.
    spans = np.sqrt(box_ops.long_sides(boxes) * np.sqrt(box_ops.areas(boxes))) / stride
    here = np.flatnonzero(
        ((spans >= _SPAN[0]) | (stride == STRIDES[0]))
        & ((spans <= _SPAN[1]) | (stride == STRIDES[-1]))
    )
    centres = box_ops.centres(boxes[here])[:, None] / stride
    cells = centres.astype(int) + _AROUND
    offsets = np.abs(cells + 0.5 - centres)
    reach = np.maximum(_MIDDLE * box_ops.sizes(boxes[here])[:, None] / stride, 0.55)
    chosen = ((offsets <= reach) & (cells >= 0) & (cells < len(owners))).all(axis=-1)
    nearest_last = np.argsort(-offsets.sum(axis=-1)[chosen])  # The last write to a cell wins.
    x, y = cells[chosen][nearest_last].T
    owners[y, x] = here[chosen.nonzero()[0]][nearest_last]
    return owners.ravel()


def _small_print(boxes: np.ndarray, text_sizes: np.ndarray, unlabelled: np.ndarray) -> np.ndarray:
    stride = STRIDES[SMALL_PRINT_LEVEL]
    target = np.where(unlabelled, UNKNOWN, 0).astype(np.float32)
    cells = (box_ops.centres(boxes) // stride).astype(int)
    nearby = (cells[text_sizes < _SMALL_PRINT[1], None] + _AROUND).clip(0, len(target) - 1)
    target[nearby[..., 1], nearby[..., 0]] = UNKNOWN
    x, y = cells[text_sizes < _SMALL_PRINT[0]].T
    target[y, x] = 1
    return target
