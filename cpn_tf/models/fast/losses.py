"""The loss: a score trained toward its box's IoU, the box, pose, script, links and small print."""

from collections.abc import Sequence

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.writing_systems import NUMBER, OTHER, SYMBOL
from cpn_tf.graph_ops.loops import concat_rows, take_rows
from cpn_tf.models.architecture import NO_CLASS, Batch, Loss
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast.cells import Maps, Refined, Refiner
from cpn_tf.models.fast.network import BOX, CLASSES, JOINS, NEIGHBOURS, STRIDES
from cpn_tf.models.fast.targets import IGNORED, UNKNOWN

_WEIGHTS = {
    "rough_score": 0.5,
    "score": 1.0,
    "box": 3.0,
    "proportion": 0.5,
    "shape": 0.4,
    "axis": 0.3,
    "heading": 0.9,
    "class": 0.5,
    "neighbour": 0.3,
    "join": 0.4,
    "small_print": 0.6,
    "print_size": 0.3,
    "print_shape": 0.15,
}
_CLASS_WEIGHTS = {NUMBER: 2.5, SYMBOL: 2.0, OTHER: 1.5}  # Or every doubtful 0 is called a letter.
_LEAST_QUALITY = 0.2  # The target score of a box that misses, so that tiny marks are found at all.
_SLACK = 1.0  # Pixels added to each side before a score is set by overlap: a dot is never exact.
_UNTRUSTED_IOU = 0.85  # What a box counts as when its label is too loose to measure it by.
_CROWD = 24  # A crop with more characters weighs less for each, or a page would outweigh ten signs.
_CHARACTER_TARGETS = "boxes shapes directions neighbours joins classes trust weights".split()
_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits


def compute_losses(
    maps: Maps, refiners: Sequence[Refiner], batch: Batch, classes: Sequence[str]
) -> dict[str, Loss]:
    """`batch` has a row for each of the B crops of `maps`, of what `make_targets` gives."""
    crowds = tf.reduce_sum(tf.cast(batch["weights"] > 0, tf.float32), axis=1)
    crop_weights = tf.math.rsqrt(tf.maximum(crowds / _CROWD, 1))
    rough, found, places, owners = [], [], [], []
    for level, stride in enumerate(STRIDES):
        logits, owner = cell_ops.score_logits(maps.cells[level]), batch[f"owners{stride}"]
        is_alarm = (tf.sigmoid(logits) > cell_ops.WORTH_REFINING) & (owner != IGNORED)
        place = tf.cast(tf.where((owner >= 0) | is_alarm), tf.int32)
        found.append(cell_ops.refine(maps, level, refiners[level], place))
        places.append(place)
        owners.append(tf.gather_nd(owner, place))
        rough.append((logits, owner))
    sites = concat_rows(*found)
    crops, owner = tf.concat(places, axis=0)[:, 0], tf.concat(owners, axis=0)

    positives = tf.where(owner >= 0)
    rows = tf.gather_nd(tf.stack([crops, owner], axis=1), positives)
    truth = {name: tf.gather_nd(batch[name], rows) for name in _CHARACTER_TARGETS}
    predicted = take_rows(sites, positives[:, 0])
    errors, quality = _character_errors(predicted, truth, classes)
    weights = 2 * truth["weights"] * tf.gather(crop_weights, rows[:, 0])
    totals = {name: tf.reduce_sum(error * weights) for name, error in errors.items()}

    gt_scores = tf.scatter_nd(positives, quality, tf.shape(owner, tf.int64))
    site_weights = tf.tensor_scatter_nd_update(tf.gather(crop_weights, crops), positives, weights)
    scores = _quality_focal(gt_scores, cell_ops.score_logits(sites.cells))
    totals["score"], totals["rough_score"] = tf.reduce_sum(scores * site_weights), 0.0
    counts = [tf.shape(place)[0] for place in places]
    by_level = zip(
        rough, places, tf.split(gt_scores, counts), tf.split(site_weights, counts), strict=True
    )
    for (logits, owner), place, targets, site_weight in by_level:
        cell_weights = tf.cast(owner != IGNORED, tf.float32) * crop_weights[:, None, None]
        cell_weights = tf.tensor_scatter_nd_update(cell_weights, place, site_weight)
        scores = _quality_focal(tf.scatter_nd(place, targets, tf.shape(owner)), logits)
        totals["rough_score"] += tf.reduce_sum(scores * cell_weights)

    totals["small_print"] = tf.reduce_sum(_where_known(batch["small_print"], maps.small_print))
    for name, measured in ("print_size", maps.print_size), ("print_shape", maps.print_shape):
        totals[name] = tf.reduce_sum(tf.abs(measured - batch[name]) * batch["is_sized"])
    count = tf.reduce_sum(weights) + tf.cast(tf.size(crowds), tf.float32)
    return {name: Loss(_WEIGHTS[name] * total, count) for name, total in totals.items()}


def _character_errors(
    predicted: Refined, truth: Batch, classes: Sequence[str]
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """For P cells that have a character: each kind of error, and the score to aim at, all `[P]`."""
    cells, trust, joins = predicted.cells, truth["trust"], truth["joins"]
    boxes = box_ops.decode(cells[:, BOX], predicted.references)
    slack = _SLACK * tf.constant([-0.5, -0.5, 0.5, 0.5])
    iou = tf.stop_gradient(box_ops.iou(boxes + slack, truth["boxes"] + slack))
    log_sizes = [tf.math.log(box_ops.sizes(each) + _SLACK) for each in (boxes, truth["boxes"])]
    iou += (1 - trust) * tf.nn.relu(_UNTRUSTED_IOU - iou) / 2

    def distance(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.abs(a - b), axis=1)

    class_error = tf.nn.sparse_softmax_cross_entropy_with_logits(
        tf.maximum(truth["classes"], 0), cells[:, CLASSES]
    )
    class_weights = [0.0] + [_CLASS_WEIGHTS.get(name, 1.0) for name in classes]
    in_word, in_line = tf.split(joins, 2, axis=1)
    has_neighbour = tf.repeat(tf.cast(in_line == 1, tf.float32), 2, axis=1)
    offsets = cell_ops.encode_neighbours(truth["neighbours"], predicted.references)
    is_space = tf.cast((in_word == 0) & (in_line == 1), tf.float32)
    # Spaces are few, and each spoils two words.
    join_weights = tf.concat([1 + is_space, tf.ones_like(is_space)], axis=1)
    errors = {
        "box": trust * (1 - box_ops.generalized_iou(boxes, truth["boxes"])),
        # GIoU hardly pulls on a box that is several times too thick.
        "proportion": trust**2 * distance(*log_sizes),
        "shape": trust * distance(predicted.shapes, truth["shapes"]),
        "axis": tf.sqrt(trust) * distance(predicted.axes, cell_ops.doubled(truth["directions"])),
        "heading": tf.reduce_sum(tf.square(predicted.headings - truth["directions"]), axis=1),
        "class": class_error * tf.gather(class_weights, truth["classes"] - NO_CLASS),
        "neighbour": tf.sqrt(trust)
        * distance(cells[:, NEIGHBOURS] * has_neighbour, offsets * has_neighbour),
        "join": tf.reduce_sum(_where_known(joins, cells[:, JOINS]) * join_weights, axis=1),
    }
    return errors, _LEAST_QUALITY + (1 - _LEAST_QUALITY) * iou


def _quality_focal(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    """Li et al., 2020."""
    return _cross_entropy(targets, logits) * tf.square(tf.sigmoid(logits) - targets)


def _where_known(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return _cross_entropy(targets, logits) * tf.cast(targets != UNKNOWN, tf.float32)
