"""Regions: proposing them from the RPN's outputs, and sampling them to train the head."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.models.architecture import Batch
from cpn_tf.models.namecard.anchors import anchor_boxes
from cpn_tf.models.namecard.settings import NamecardSettings

_PROPOSAL_NMS_IOU = 0.7
_RANKED_PER_PROPOSAL = 10  # Anchors that go into NMS for each proposal that comes out.
_SOFT_IOUS = (0.4, 0.85)  # A soft label rises from 0 to 1 between these.
_POSITIVE_IOU = 0.5
_REGRESSED_IOU = 0.35  # With soft labels; the next refinement then scores the corrected box.
_DELTA_SCALE = np.array([10, 10, 5, 5], np.float32)  # Brings the head's targets near unit size.


class Regions(NamedTuple):
    boxes: tf.Tensor  # [B, R, 4]
    text_share: tf.Tensor  # [B, R] the target for the chance of being text
    classes: tf.Tensor  # [B, R]
    deltas: tf.Tensor  # [B, R, 4]
    is_regressed: tf.Tensor  # [B, R] 0 or 1
    is_used: tf.Tensor  # [B, R] 0 or 1


def propose(
    logits: tf.Tensor,
    deltas: tf.Tensor,
    settings: NamecardSettings,
    stride: int,
    size: tf.Tensor,
    count: int,
) -> tf.Tensor:
    """One picture's best `count` boxes, or fewer. `size` is the input's `(width, height)`."""
    scores = tf.cast(logits[:, 1], tf.float32) - tf.cast(logits[:, 0], tf.float32)
    scores, indices = tf.math.top_k(
        scores, tf.minimum(count * _RANKED_PER_PROPOSAL, tf.size(scores))
    )
    anchors = anchor_boxes(indices, settings, stride, size[0])
    boxes = box_ops.decode(tf.cast(tf.gather(deltas, indices), tf.float32), anchors)
    boxes = box_ops.clip(boxes, tf.cast(size, tf.float32))
    return tf.gather(boxes, tf.image.non_max_suppression(boxes, scores, count, _PROPOSAL_NMS_IOU))


def refine(boxes: tf.Tensor, deltas: tf.Tensor) -> tf.Tensor:
    return box_ops.decode(deltas / _DELTA_SCALE, boxes)


def sample(proposals: tf.Tensor, batch: Batch, settings: NamecardSettings) -> Regions:
    """Chooses among the proposals and the jittered true boxes, by the example's own `lottery`."""
    boxes = tf.concat([proposals, batch["jittered"]], axis=1)
    ious = box_ops.pairwise_iou(boxes, batch["boxes"])
    best, nearest = tf.reduce_max(ious, axis=-1), tf.argmax(ious, axis=-1)
    is_real = tf.reduce_min(box_ops.sizes(boxes), axis=-1) > 1
    is_positive = is_real & (best >= _POSITIVE_IOU)
    on_ignored = tf.reduce_max(box_ops.pairwise_cover(boxes, batch["ignored"]), axis=-1) > 0.4
    is_negative = is_real & ~is_positive & ~on_ignored

    count, lottery = settings.training_rois, batch["lottery"]
    tickets = tf.where(is_positive, lottery, 0.0)
    quota = count // 2 if settings.soft_labels else count // 4
    is_drawn = is_positive & (tickets >= tf.math.top_k(tickets, quota).values[:, -1:])
    priority, chosen = tf.math.top_k(
        tf.where(is_drawn, 2.0, tf.where(is_negative, lottery, 0.0)), count
    )
    boxes, best, nearest = (
        tf.gather(each, chosen, batch_dims=1) for each in (boxes, best, nearest)
    )

    is_used = priority > 0
    is_regressed = is_used & (best >= (_REGRESSED_IOU if settings.soft_labels else _POSITIVE_IOU))
    deltas = box_ops.encode(tf.gather(batch["boxes"], nearest, batch_dims=1), boxes) * _DELTA_SCALE
    text_share = tf.cast(best >= _POSITIVE_IOU, tf.float32)
    if settings.soft_labels:
        low, high = _SOFT_IOUS
        text_share = tf.clip_by_value((best - low) / (high - low), 0, 1)
    return Regions(
        boxes,
        text_share,
        tf.gather(batch["classes"], nearest, batch_dims=1),
        tf.where(is_regressed[..., None], deltas, 0.0),
        tf.cast(is_regressed, tf.float32),
        tf.cast(is_used, tf.float32),
    )
