"""Turns characters that share an id into one word or line."""

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import writing_systems


def merge(
    boxes: np.ndarray, labels: np.ndarray, groups: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each group's box, and the label that covers most of its length."""
    merged = box_ops.as_boxes([box_ops.around(boxes[members]) for members in groups])
    along = box_ops.sizes(merged).argmax(axis=1)
    lengths = box_ops.sizes(boxes)
    names = [
        writing_systems.dominant(labels[members], lengths[members, axis])
        for members, axis in zip(groups, along, strict=True)
    ]
    return merged, np.array(names, str)
