"""Training targets: which cells answer for which character, and what they should say."""

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.writing_systems import SQUARE_SCRIPTS, SYMBOL
from cpn_tf.labels.sample import NO_GROUP, Annotation
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast.network import SMALL_PRINT_LEVEL, STRIDES
from cpn_tf.models.fast.scales import LEGIBLE, SMALL_PRINT

BACKGROUND, IGNORED = -1, -2  # In `owners`, beside the indices of characters.
UNKNOWN = -1.0  # In `joins` and `small_print`, beside 0 and 1.
MAX_CHARACTERS = 768  # In one crop; any more are ignored.
# A character goes to each level where its size spans this many strides.
_SPAN = (2.7, 6.6)
_MIDDLE = 0.2  # Cells within this share of its size from its centre answer for it.
_EITHER = 1.3  # Text up to this many times `SMALL_PRINT` may be marked as small, or not.
_SQUARE_DETAIL = 0.9  # Chinese needs more pixels than a letter does, and both of its sides.
_MARK_SHARE = 0.4  # Of the size of its text, that a punctuation mark is taken to have.
_THIN = 2.5  # A model draws a character this many times longer than wide too loosely to learn from.
_LONE_WEIGHT = 2.0  # Lone characters are few, and no line will lift their scores.
_LARGE, _LARGE_WEIGHT = 32.0, 2.0  # So are large ones; the weight rises with the size from here.
_MIN_VISIBLE = 0.75
_HOLDS = 1.5  # An ignored region this many strides thick could hold a character of that level.
_PIECES = 8  # A tilted region is ignored as this many upright boxes.
_AROUND = np.array([(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)])


def make_targets(
    text: Annotation, classes: np.ndarray, side: int, is_hidden: np.ndarray | bool = False
) -> dict[str, np.ndarray]:
    """Targets for a square crop. `text` may reach outside it; its hidden characters are ignored.

    `owners{stride}`, `[rows, columns]`, gives each cell's character. These have `MAX_CHARACTERS`
    rows: `boxes` (4), `shapes` (5), `directions` (2), `neighbours` (4: offsets to the next and the
    previous centre, in `cells.ONWARD`'s order), `joins` (4: whether those are in this word, then
    in this line), `classes`, `trust`, and `weights` (of each of its cells; 0 in unused rows).
    `small_print`, `print_size`, `print_shape` and `is_sized` are `[rows, columns]` at
    `SMALL_PRINT_LEVEL`.
    """
    clipped = box_ops.clip(text.boxes, (side, side))
    visible = box_ops.areas(clipped) / np.maximum(box_ops.areas(text.boxes), 1e-6)
    neighbours, joins = _links(text)
    shown = np.flatnonzero(visible > 0)
    text, clipped, visible = text[shown], clipped[shown], np.where(is_hidden, 0, visible)[shown]
    sizes = quad_ops.sizes(text.quads)
    text_sizes = _text_sizes(text, sizes)
    usable = (visible >= _MIN_VISIBLE) & (text_sizes >= LEGIBLE)
    usable[np.flatnonzero(usable)[MAX_CHARACTERS:]] = False

    regions, thickness = _pieces(text.ignored_quads)
    ignored = np.concatenate([regions, clipped[~usable]])
    capacities = np.r_[thickness, sizes[~usable].max(axis=1)]
    owners = {}
    for stride in STRIDES:
        mask = _mask(
            ignored[(capacities >= _HOLDS * stride) | (stride == STRIDES[0])], side, stride
        )
        owners[f"owners{stride}"] = _owners(clipped[usable], sizes[usable], mask, stride)
    cells = np.concatenate([each[each >= 0] for each in owners.values()])
    is_thin = (sizes.max(axis=1) > _THIN * sizes.min(axis=1)) | (text.labels == SYMBOL)
    emphasis = np.where((joins[shown[usable]] == 0).all(axis=1), _LONE_WEIGHT, 1)
    emphasis = emphasis * np.clip(sizes[usable].max(axis=1) / _LARGE, 1, _LARGE_WEIGHT)
    characters = {
        "boxes": clipped[usable],
        "shapes": cell_ops.encode_shapes(text.quads[usable], text.boxes[usable]),
        "directions": quad_ops.directions_of(text.quads[usable]),
        "neighbours": neighbours[shown[usable]],
        "joins": joins[shown[usable]],
        "classes": classes[shown[usable]],
        "trust": np.where(is_thin, text.trust**2, text.trust)[usable],
        # Small and thin characters have few cells; this keeps them from being outvoted.
        "weights": emphasis * np.bincount(cells, minlength=usable.sum()).clip(1) ** -0.5,
    }
    is_marked = (visible > 0.5) & ((text.labels != SYMBOL) | (text_sizes < LEGIBLE))
    widths, heights = (_line_means(text, sides) for sides in box_ops.sizes(text.boxes).T)
    shapes = np.log(heights / widths)
    unlabelled = _mask(regions, side, STRIDES[SMALL_PRINT_LEVEL])
    return {
        **owners,
        **{name: _padded(values) for name, values in characters.items()},
        **_small_print(clipped[is_marked], text_sizes[is_marked], shapes[is_marked], unlabelled),
    }


def _padded(values: np.ndarray) -> np.ndarray:
    dtype = np.float32 if values.dtype.kind == "f" else np.int32
    result = np.zeros((MAX_CHARACTERS, *values.shape[1:]), dtype)
    result[: len(values)] = values
    return result


def _text_sizes(text: Annotation, sizes: np.ndarray) -> np.ndarray:
    """For each character, the mean size of the letters in its line or word."""
    compact = _SQUARE_DETAIL * np.sqrt(sizes[:, 0] * sizes[:, 1])
    sides = np.where(np.isin(text.labels, SQUARE_SCRIPTS), compact, sizes.max(axis=1))
    return _line_means(text, sides / np.where(text.labels == SYMBOL, _MARK_SHARE, 1))


def _line_means(text: Annotation, sides: np.ndarray) -> np.ndarray:
    """Over the letters of each character's line or word; over its marks if it has no letters."""
    ids = np.where(text.line_ids != NO_GROUP, 2 * text.line_ids, 2 * text.word_ids + 1)
    groups = np.unique(np.where(ids < 0, -1 - np.arange(len(ids)), ids), return_inverse=True)[1]
    weights = np.where(text.labels == SYMBOL, 1e-3, 1)
    return (np.bincount(groups, sides * weights) / np.bincount(groups, weights))[groups].clip(0.3)


def _links(text: Annotation) -> tuple[np.ndarray, np.ndarray]:
    """`neighbours` and `joins`, each `[N, 4]`."""
    has_word, has_line = text.word_ids != NO_GROUP, text.line_ids != NO_GROUP
    same_word = has_word[1:] & (text.word_ids[1:] == text.word_ids[:-1])
    same_line = same_word | has_line[1:] & (text.line_ids[1:] == text.line_ids[:-1])
    steps = np.diff(box_ops.centres(text.boxes), axis=0) * same_line[:, None]
    to_next, to_previous, words, lines = np.zeros((4, len(text), 2), np.float32)
    to_next[:-1], to_previous[1:] = steps, -steps
    words[:-1, 0] = words[1:, 1] = same_word
    lines[:-1, 0] = lines[1:, 1] = same_line
    words[~has_word] = UNKNOWN
    lines[~has_line[:, None] & (lines == 0)] = UNKNOWN
    is_reversed = _runs_backward(text.quads, to_next, np.r_[0, np.cumsum(~same_line)][: len(text)])[
        :, None
    ]
    onward, back = np.where(is_reversed, [to_previous, to_next], [to_next, to_previous])
    joins = [np.where(is_reversed, each[:, ::-1], each) for each in (words, lines)]
    return np.hstack([onward, back]), np.hstack(joins)


def _runs_backward(quads: np.ndarray, steps: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Whether each character's row, or its column, runs against `cells.ONWARD`."""
    directions = quad_ops.directions_of(quads)
    along, down = (
        np.bincount(lines, each)[lines] for each in quad_ops.in_frame(steps, directions).T
    )
    course = np.where((down > np.abs(along))[:, None], quad_ops.downward(directions), directions)
    return quad_ops.dot(course, cell_ops.ONWARD) < 0


def _pieces(quads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Upright boxes that cover the quads and little else, and the thickness of each one's quad."""
    sizes = quad_ops.sizes(quads)
    quads = np.where((sizes[:, 1] > sizes[:, 0])[:, None, None], np.roll(quads, 1, axis=1), quads)
    shares = np.linspace(0, 1, _PIECES + 1)[:, None, None, None]
    cuts = quads[:, [0, 3]] * (1 - shares) + quads[:, [1, 2]] * shares
    boxes = quad_ops.bounds(np.concatenate([cuts[:-1], cuts[1:]], axis=2))
    return boxes.reshape(-1, 4), np.tile(sizes.min(axis=1), _PIECES)


def _mask(boxes: np.ndarray, side: int, stride: int) -> np.ndarray:
    """The cells that `boxes` touch."""
    count, cells = side // stride + 1, box_ops.clip(boxes, (side, side)) / stride
    x1, y1, x2, y2 = np.hstack([cells[:, :2], np.ceil(cells[:, 2:])]).astype(int).T
    corners = np.concatenate([y1 * count + x1, y2 * count + x2, y1 * count + x2, y2 * count + x1])
    signs = np.repeat([1, 1, -1, -1], len(boxes))
    steps = np.bincount(corners, signs, count * count).reshape(count, count)
    return steps.cumsum(axis=0).cumsum(axis=1)[:-1, :-1] > 0


def _owners(boxes: np.ndarray, sizes: np.ndarray, ignored: np.ndarray, stride: int) -> np.ndarray:
    owners = np.where(ignored, IGNORED, BACKGROUND).astype(np.int32)
    # Thin ones count as smaller, or a row of them would share one cell.
    areas = sizes[:, 0] * sizes[:, 1]
    spans = np.sqrt(sizes.max(axis=1) * np.sqrt(areas)) / stride
    here = np.flatnonzero(
        ((spans >= _SPAN[0]) | (stride == STRIDES[0]))
        & ((spans <= _SPAN[1]) | (stride == STRIDES[-1]))
    )
    boxes = boxes[here]
    centres = box_ops.centres(boxes)[:, None] / stride
    cells = centres.astype(int) + _AROUND
    offsets = np.abs(cells + 0.5 - centres)
    fill = np.minimum(1, areas[here] / box_ops.areas(boxes))  # Low for a thin letter on a slant.
    reach = np.maximum(_MIDDLE * (box_ops.sizes(boxes) * fill[:, None])[:, None] / stride, 0.55)
    chosen = ((offsets <= reach) & (cells >= 0) & (cells < len(owners))).all(axis=-1)
    nearest_last = np.argsort(-offsets.sum(axis=-1)[chosen])  # The last write to a cell wins.
    x, y = cells[chosen][nearest_last].T
    owners[y, x] = here[chosen.nonzero()[0]][nearest_last]
    return owners


def _small_print(
    boxes: np.ndarray, text_sizes: np.ndarray, shapes: np.ndarray, unlabelled: np.ndarray
) -> dict[str, np.ndarray]:
    """Size and shape are those of a cell's smallest text, where `is_sized` says that it has any."""
    marks = np.where(unlabelled, UNKNOWN, 0).astype(np.float32)
    sizes, shape = np.full(marks.shape, np.inf), np.zeros_like(marks)
    smallest_last = np.argsort(-text_sizes)  # The last write to a cell wins.
    x, y = (box_ops.centres(boxes[smallest_last]) // STRIDES[SMALL_PRINT_LEVEL]).astype(int).T
    sizes[y, x], shape[y, x] = text_sizes[smallest_last], shapes[smallest_last]
    is_sized = sizes < _EITHER * SMALL_PRINT
    nearby = (np.argwhere(is_sized)[:, None] + _AROUND).clip(0, len(marks) - 1)
    marks[nearby[..., 0], nearby[..., 1]] = UNKNOWN
    marks[sizes < SMALL_PRINT] = 1
    return {
        "small_print": marks,
        "print_size": np.where(is_sized, cell_ops.encode_print_size(sizes), 0).astype(np.float32),
        "print_shape": shape,
        "is_sized": is_sized.astype(np.float32),
    }
