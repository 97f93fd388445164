"""The two random draws that NumPy's generator lacks."""

from collections.abc import Sequence

import numpy as np


def pick[T](rng: np.random.Generator, options: Sequence[T]) -> T:
    """Unlike `rng.choice`, takes options of any type and returns one unchanged."""
    return options[int(rng.integers(len(options)))]


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
