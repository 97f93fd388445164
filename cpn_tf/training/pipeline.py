"""The tf.data pipeline. A batch depends only on the seed and the step."""

import os
from typing import Any

import numpy as np
import tensorflow as tf

from cpn_tf.data.mixture import Mixture
from cpn_tf.errors import InputError
from cpn_tf.models.architecture import Architecture, Example


class Batches:
    """Each replica makes only its own share, so the global batch is the same for any number."""

    def __init__(
        self, architecture: Architecture[Any], data: Mixture, batch_size: int, seed: int
    ) -> None:
        self.architecture, self.data = architecture, data
        self.batch_size, self.seed = batch_size, seed
        self.failure: InputError | None = None  # tf.data would bury it in a trace.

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

    def dataset(self, first_step: int, context: tf.distribute.InputContext) -> tf.data.Dataset:
        """One worker's shares, from `first_step` on, with its replicas taking turns."""
        replicas = context.num_replicas_in_sync
        local = replicas // context.num_input_pipelines
        sample = self.share(first_step, 0, replicas)

        def make(index: np.int64) -> list[np.ndarray]:
            step, replica = divmod(int(index), local)
            try:
                share = self.share(step, context.input_pipeline_id * local + replica, replicas)
            except InputError as error:
                self.failure = error
                raise
            return [share[name] for name in sample]

        def as_tensors(index: tf.Tensor) -> dict[str, tf.Tensor]:
            tensors = tf.numpy_function(make, [index], [array.dtype for array in sample.values()])
            pairs = zip(sample.items(), tensors, strict=True)
            return {name: tf.ensure_shape(tensor, array.shape) for (name, array), tensor in pairs}

        steps = tf.data.Dataset.counter(first_step * local)
        threads = min(8, 1 + (os.cpu_count() or 1) // 4)  # More only fight over the interpreter.
        return steps.map(as_tensors, num_parallel_calls=threads).prefetch(4 * local)
