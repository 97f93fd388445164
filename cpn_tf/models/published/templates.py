"""The multi-template strategy: aspect ratios, clustered, and their boxes."""

from collections.abc import Sequence

import numpy as np

from cpn_tf.core import boxes as box_ops
from cpn_tf.models.clustering import cluster, nearest


def _log_aspects(boxes: np.ndarray) -> np.ndarray:
    sizes = box_ops.sizes(boxes)
    return np.log(sizes[:, :1] / sizes[:, 1:])


def cluster_aspects(boxes: np.ndarray, count: int) -> tuple[float, ...]:
    """`count` typical values of width / height, thinnest first."""
    centres = np.exp(cluster(_log_aspects(boxes), count)[:, 0])
    return tuple(sorted(round(float(aspect), 3) for aspect in centres))


def template_of(boxes: np.ndarray, aspects: Sequence[float]) -> np.ndarray:
    return nearest(_log_aspects(boxes), np.log(aspects)[:, None])


def template_sizes(aspects: Sequence[float], side: int) -> np.ndarray:
    """Eq. 3, corrected: the largest `(width, height)` of each aspect ratio within a patch."""
    return np.array([(side * a, side) if a < 1 else (side, side / a) for a in aspects], np.float32)
