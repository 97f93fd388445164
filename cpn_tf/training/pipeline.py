"""The tf.data pipeline. A batch depends only on the seed and the step."""

import multiprocessing
import os
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import tensorflow as tf

from cpn_tf.data.mixture import Mixture
from cpn_tf.errors import CpnError, InputError
from cpn_tf.models.architecture import Architecture, Example
from cpn_tf.training import worker

_MOST_WORKERS = 16
_AHEAD = 3  # Shares in the making, for each worker.


@dataclass(frozen=True)
class Batches:
    """Each replica makes only its own share, so the global batch is the same for any number."""

    architecture: Architecture[Any]
    data: Mixture
    batch_size: int
    seed: int

    def share(self, step: int, replica: int = 0, replicas: int = 1) -> Example:
        """One replica's part of the batch of `step`."""
        size, per_draw = self.batch_size // replicas, self.architecture.examples_per_draw
        first, skipped = divmod(replica * size, per_draw)
        draws = [
            self.architecture.make_examples(
                self.data, np.random.default_rng([self.seed, step, draw])
            )
            for draw in range(first, first + -(-(skipped + size) // per_draw))
        ]
        return {
            name: np.concatenate([draw[name] for draw in draws])[skipped : skipped + size]
            for name in draws[0]
        }


def default_workers() -> int:
    """A GPU needs every spare core to feed it. On a CPU, training needs them more."""
    cores = os.cpu_count() or 1
    return min(_MOST_WORKERS, cores - 1 if tf.config.list_logical_devices("GPU") else cores // 8)


class Feed:
    """Makes batches ahead of their steps, in `workers` processes or else in one thread.

    tf.data only hands them over. If its own threads ran Python, closing it could deadlock.
    """

    def __init__(self, batches: Batches, workers: int) -> None:
        self.batches, self._ahead = batches, _AHEAD * max(1, workers)
        self.failure: CpnError | None = None  # tf.data would bury it in a trace.
        self._pool: Executor = ThreadPoolExecutor(1)
        self._make = batches.share
        if workers:
            self._pool = worker.pool(batches, workers)
            self._make = worker.share  # type: ignore[assignment]

    def dataset(self, steps: range, context: tf.distribute.InputContext) -> tf.data.Dataset:
        """One host's shares, with its replicas taking turns."""
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        sample, end = self.batches.share(steps.start, 0, replicas), steps.stop * local
        pending: dict[int, Future[Example]] = {}

        def take(index: np.int64) -> list[np.ndarray]:
            try:
                for ahead in range(int(index) + len(pending), min(int(index) + self._ahead, end)):
                    step, replica = divmod(ahead, local)
                    replica += context.input_pipeline_id * local
                    pending[ahead] = self._pool.submit(self._make, step, replica, replicas)
                share = pending.pop(int(index)).result()
            except InputError as error:
                self.failure = error
                raise
            except BrokenExecutor:
                self.failure = CpnError("a process that makes examples died; try fewer --workers")
                for process in multiprocessing.active_children():  # They ignore gentler signals.
                    process.kill()
                raise
            return [share[name] for name in sample]

        def as_tensors(index: tf.Tensor) -> dict[str, tf.Tensor]:
            tensors = tf.numpy_function(take, [index], [array.dtype for array in sample.values()])
            pairs = zip(sample.items(), tensors, strict=True)
            return {name: tf.ensure_shape(tensor, array.shape) for (name, array), tensor in pairs}

        options = tf.data.Options()
        options.autotune.enabled = False  # Or it would add threads of its own.
        return tf.data.Dataset.range(steps.start * local, end).map(as_tensors).with_options(options)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown(cancel_futures=True)
