"""The paper's eqs. 1 to 3, for the RPN and for the head."""

import tensorflow as tf

from cpn_tf.models.architecture import NO_CLASS, Batch, Loss
from cpn_tf.models.namecard.anchors import UNUSED
from cpn_tf.models.namecard.regions import Regions

_cross_entropy = tf.nn.sparse_softmax_cross_entropy_with_logits


def smooth_l1(error: tf.Tensor, knee: float) -> tf.Tensor:
    """Eq. 3 with its branches the right way round: square below `knee`, linear above."""
    size = tf.abs(error)
    return tf.where(size < knee, 0.5 * tf.square(size) / knee, size - 0.5 * knee)


def rpn_losses(logits: tf.Tensor, deltas: tf.Tensor, batch: Batch) -> dict[str, Loss]:
    """`logits` are `[B, anchors, 2]` and `deltas` `[B, anchors, 4]`."""
    logits, deltas = (
        tf.cast(tf.gather(output, batch["anchor_indices"], batch_dims=1), tf.float32)
        for output in (logits, deltas)
    )
    labels = batch["anchor_labels"]
    is_used, is_positive = tf.cast(labels != UNUSED, tf.float32), tf.cast(labels == 1, tf.float32)
    score = _cross_entropy(tf.maximum(labels, 0), logits) * is_used
    box = smooth_l1(deltas - batch["anchor_deltas"], 1 / 9) * is_positive[..., None]
    return {
        "rpn_score": Loss(tf.reduce_sum(score), tf.reduce_sum(is_used)),
        "rpn_box": Loss(tf.reduce_sum(box), tf.reduce_sum(is_positive)),
    }


def head_losses(logits: tf.Tensor, deltas: tf.Tensor, regions: Regions) -> dict[str, Loss]:
    """The softmax's cross-entropy in two factors, so that a line with no class still counts.

    `logits` are `[B * R, 1 + classes]` and `deltas` `[B * R, 4]`, for R regions in each crop.
    """
    logits = tf.reshape(tf.cast(logits, tf.float32), [*regions.classes.shape, -1])
    deltas = tf.reshape(tf.cast(deltas, tf.float32), regions.deltas.shape)
    is_text = tf.reduce_logsumexp(logits[..., 1:], axis=-1) - logits[..., 0]
    score = tf.nn.sigmoid_cross_entropy_with_logits(regions.text_share, is_text)
    script = _cross_entropy(tf.maximum(regions.classes, 0), logits[..., 1:])
    script *= tf.where(regions.classes == NO_CLASS, 0.0, regions.text_share)
    box = smooth_l1(deltas - regions.deltas, 0.3) * regions.is_regressed[..., None]
    count = tf.reduce_sum(regions.is_used)
    return {
        "head_class": Loss(tf.reduce_sum((score + script) * regions.is_used), count),
        "head_box": Loss(0.5 * tf.reduce_sum(box), count),
    }
