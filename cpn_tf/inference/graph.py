"""The inference graph of a trained model: decode, find, limit and label. Traced once."""

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.picture import Picture, swapped
from cpn_tf.graph_ops.picture_files import require
from cpn_tf.models.trained import TrainedModel

DEFAULT_MAX_DETECTIONS = 1_000_000


def no_pixels() -> tf.Tensor:
    return tf.zeros([0, 0, 3], tf.uint8)


def build_graph(model: TrainedModel) -> tf.types.experimental.ConcreteFunction:
    """`graph(data, pixels, threshold, max_detections)` for one picture, given either way."""
    architecture, network = model.architecture, model.network()
    architecture.prepare_finder()

    def detect(
        data: tf.Tensor, pixels: tf.Tensor, threshold: tf.Tensor, limit: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        with require(threshold <= 1, "threshold: expected a number from 0 to 1"):
            threshold = tf.where(threshold < 0, model.threshold, threshold)
        limit = tf.where(limit < 0, DEFAULT_MAX_DETECTIONS, limit)
        picture = Picture(data, pixels)
        found = architecture.finder(network, model.weights)(picture, threshold)
        boxes = box_ops.clip(found.boxes, tf.cast(picture.size, tf.float32))
        # A box that lies mostly off the picture is an artefact of the padding.
        found = found._replace(boxes=boxes).where(
            box_ops.areas(boxes) > box_ops.areas(found.boxes) / 2
        )
        total = tf.size(found.scores)
        found = found.take(tf.math.top_k(found.scores, tf.minimum(total, limit)).indices)
        return {
            "boxes": found.boxes,
            "scores": found.scores,
            "labels": tf.gather(architecture.classes, found.classes),
            **architecture.describe(found),
            "num_detections": tf.size(found.scores),
            "image_size": swapped(picture.size),
            "truncated": total > limit,
        }

    return tf.function(detect, autograph=False).get_concrete_function(
        tf.TensorSpec([], tf.string),
        tf.TensorSpec([None, None, 3], tf.uint8),
        tf.TensorSpec([], tf.float32),
        tf.TensorSpec([], tf.int32),
    )
