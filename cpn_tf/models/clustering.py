"""K-means, for fitting templates and anchors to the training boxes."""

import numpy as np

_MAX_POINTS = 20_000
_ROUNDS = 40


def nearest(points: np.ndarray, centres: np.ndarray) -> np.ndarray:
    return np.square(points[:, None] - centres).sum(axis=-1).argmin(axis=1)


def cluster(points: np.ndarray, count: int) -> np.ndarray:
    """`[count, D]` centres. They start at quantiles, so the result needs no seed."""
    points = points[:: 1 + len(points) // _MAX_POINTS]
    ranked = points[np.argsort(points[:, 0], kind="stable")]
    centres = ranked[((np.arange(count) + 0.5) / count * len(ranked)).astype(int)]
    for _ in range(_ROUNDS):
        owners = nearest(points, centres)
        for index in np.unique(owners):
            centres[index] = points[owners == index].mean(axis=0)
    return centres
