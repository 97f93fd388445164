"""The loss: a score trained toward its box's IoU, GIoU, the script, the links and small print."""

from collections.abc import Sequence

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core.writing_systems import NUMBER, SYMBOL
from cpn_tf.models.architecture import NO_CLASS, Batch, Loss
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast.network import BOX, CLASSES, JOINS, NEIGHBOURS
from cpn_tf.models.fast.targets import IGNORED, UNKNOWN

_WEIGHTS = {
    "score": 1.0,
    "box": 2.0,
    "class": 0.7,
    "neighbour": 0.25,
    "join": 0.2,
    "small_print": 0.35,
}
_CLASS_WEIGHTS = {NUMBER: 4.0, SYMBOL: 2.0}  # Or every doubtful 0, 1 and 5 is called a letter.
_cross_entropy = tf.nn.sigmoid_cross_entropy_with_logits


def compute_losses(
    outputs: dict[str, tf.Tensor], batch: Batch, classes: Sequence[str]
) -> dict[str, Loss]:
    cells, owners = outputs["cells"], batch["owners"]
    positives = tf.where(owners >= 0)
    rows = tf.stack([positives[:, 0], tf.cast(tf.gather_nd(owners, positives), tf.int64)], axis=1)
    gt_boxes, gt_neighbours, gt_joins, gt_classes, weights = tf.split(
        tf.gather_nd(batch["characters"], rows), [4, 4, 4, 1, 1], axis=1
    )
    gt_classes, weights = tf.cast(gt_classes[:, 0], tf.int32), weights[:, 0]
    predicted = tf.cast(tf.gather_nd(cells, positives), tf.float32)
    size = tf.shape(batch["pixels"])[2:0:-1]
    references = cell_ops.reference_boxes(tf.cast(positives[:, 1], tf.int32), size)
    pred_boxes = box_ops.decode(predicted[:, BOX], references)

    # Quality focal loss (Li et al., 2020). A floor on the target lets tiny marks be found at all.
    quality = 0.2 + 0.8 * tf.stop_gradient(box_ops.iou(pred_boxes, gt_boxes))
    shape = tf.shape(owners, tf.int64)
    gt_scores = tf.scatter_nd(positives, quality, shape)
    cell_weights = tf.tensor_scatter_nd_update(
        tf.cast(owners != IGNORED, tf.float32), positives, 2 * weights
    )
    logits = cell_ops.score_logits(tf.cast(cells[..., :1], tf.float32))
    score = _cross_entropy(gt_scores, logits) * tf.square(tf.sigmoid(logits) - gt_scores)

    class_error = tf.nn.sparse_softmax_cross_entropy_with_logits(
        tf.maximum(gt_classes, 0), predicted[:, CLASSES]
    )
    class_weights = [0.0] + [_CLASS_WEIGHTS.get(name, 1.0) for name in classes]
    neighbour_error = tf.abs(
        predicted[:, NEIGHBOURS] - cell_ops.encode_neighbours(gt_neighbours, references)
    )
    has_neighbour = tf.repeat(tf.cast(gt_joins[:, 2:] == 1, tf.float32), 2, axis=1)
    is_space = tf.cast((gt_joins[:, :2] == 0) & (gt_joins[:, 2:] == 1), tf.float32)
    join_weights = 1 + tf.pad(
        is_space, [[0, 0], [0, 2]]
    )  # Spaces are few, and each spoils two words.
    per_positive = {
        "box": 1 - box_ops.generalized_iou(pred_boxes, gt_boxes),
        "class": class_error * tf.gather(class_weights, gt_classes - NO_CLASS),
        "neighbour": tf.reduce_sum(neighbour_error * has_neighbour, axis=1),
        "join": tf.reduce_sum(_where_known(gt_joins, predicted[:, JOINS]) * join_weights, axis=1),
    }
    # A crowded page would otherwise outweigh ten signs.
    crop_weights = tf.math.rsqrt(
        tf.maximum(tf.reduce_sum(tf.cast(batch["characters"][..., -1] > 0, tf.float32), 1) / 24, 1)
    )
    weights *= 2 * tf.gather(crop_weights, positives[:, 0])
    totals = {name: tf.reduce_sum(error * weights) for name, error in per_positive.items()}
    totals["score"] = tf.reduce_sum(score * cell_weights * crop_weights[:, None])
    small_print = tf.cast(outputs["small_print"][..., 0], tf.float32)
    totals["small_print"] = tf.reduce_sum(_where_known(batch["small_print"], small_print))
    count = tf.reduce_sum(weights) + tf.cast(tf.shape(owners)[0], tf.float32)
    return {name: Loss(_WEIGHTS[name] * total, count) for name, total in totals.items()}


def _where_known(targets: tf.Tensor, logits: tf.Tensor) -> tf.Tensor:
    return _cross_entropy(targets, logits) * tf.cast(targets != UNKNOWN, tf.float32)
