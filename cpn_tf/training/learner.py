"""The network with its optimiser, and one update of them on any number of devices."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from cpn_tf.models.architecture import Architecture, Batch, Stage
from cpn_tf.models.layers import named_weights, precision
from cpn_tf.models.trained import TrainedModel, assign, require_kept
from cpn_tf.training.muon import Muon
from cpn_tf.training.recipe import Recipe

_OPTIMIZERS = {"adamw": keras.optimizers.AdamW, "muon": Muon, "sgd": keras.optimizers.SGD}
_FIRST_LOSS_SCALE = 2.0**12
_LEAST_LOSS_SCALE = 2.0**-12  # Gradients that overflow even so have diverged.
_LOSS_SCALE_GROWTH = 2 ** (1 / 1000)  # Doubles in 1,000 steps that do not overflow.


class Report(NamedTuple):
    terms: dict[str, tf.Tensor]
    stops: tf.Tensor  # How many workers want to stop.

    def losses(self) -> dict[str, float]:
        return {name: float(value) for name, value in self.terms.items()}


class Learner:
    """Make it inside the strategy's scope."""

    def __init__(
        self, architecture: Architecture[Any], recipe: Recipe, policy: str = "auto"
    ) -> None:
        self.architecture, self.recipe = architecture, recipe
        self.strategy = tf.distribute.get_strategy()
        self.policy = policy
        if self.policy == "auto":
            self.policy = "mixed_float16" if tf.config.list_logical_devices("GPU") else "float32"
        keras.utils.set_random_seed(recipe.seed)
        with precision(self.policy):
            self.network = architecture.build_for_training()
        self.weights = named_weights(self.network)

        kind = _OPTIMIZERS[recipe.optimizer]
        momentum = {"momentum": 0.9} if recipe.optimizer == "sgd" else {"beta_2": 0.99}
        self.optimizer = kind(self._learning_rate, weight_decay=recipe.weight_decay, **momentum)
        self.optimizer.exclude_from_weight_decay(var_names=["gamma", "beta", "bias"])
        # Newer layers go last, so that a format 1 checkpoint's slots keep their numbers.
        names = {id(variable): name for name, variable in self.weights.items()}
        self.optimizer.build(
            sorted(
                self.network.trainable_variables,
                key=lambda each: names[id(each)].startswith(architecture.format_2_layers),
            )
        )
        self.optimizer._all_reduce_sum_gradients = list  # They are summed already, to be clipped.
        # Our own loss scaling: Keras's optimiser for it fails on several replicas.
        self.loss_scale = tf.Variable(
            _FIRST_LOSS_SCALE if self.policy == "mixed_float16" else 1.0,
            trainable=False,
            aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA,
        )
        self._updates = {
            stage: tf.function(self._updater(stage), autograph=False)
            for stage in architecture.stages
        }

    @property
    def step(self) -> int:
        return int(self.optimizer.iterations.numpy())

    def stage_at(self, step: int) -> Stage:
        stages = self.architecture.stages
        return stages[step * len(stages) // self.recipe.steps]

    def start_from(self, model: TrainedModel) -> None:
        """Takes a model's weights. Classes that it has keep theirs; new ones start afresh."""
        arrays = self.architecture.complete(dict(model.weights))
        require_kept(model.weights, self.weights, model.source)
        old, new = model.architecture.classes, self.architecture.classes
        for name, variable in self.weights.items():
            if name.startswith(self.architecture.optional_layers):
                arrays.setdefault(name, variable.numpy())
            if old != new and name.startswith(self.architecture.class_layers):
                fresh, shared = variable.numpy(), variable.shape[-1] - len(new)
                if name in arrays and fresh.shape[:-1] == arrays[name].shape[:-1]:
                    fresh[..., :shared] = arrays[name][..., :shared]
                    for label in set(old) & set(new):
                        column = arrays[name][..., shared + old.index(label)]
                        fresh[..., shared + new.index(label)] = column
                arrays[name] = fresh
        assign(self.weights, arrays, model.source)

    def state(self) -> dict[str, Any]:
        """Every variable that resuming needs, by name."""
        slots = {f"optimizer/{i}": variable for i, variable in enumerate(self.optimizer.variables)}
        return {**self.weights, **slots, "loss_scale": self.loss_scale}

    def format_1_state(self) -> dict[str, Any]:
        """The part of `state` that a checkpoint of format 1 holds. The rest starts afresh."""
        new = [name for name in self.weights if name.startswith(self.architecture.format_2_layers)]
        slots = [f"optimizer/{index}" for index in range(len(self.optimizer.variables))]
        count = len(new) * (1 if self.recipe.optimizer == "sgd" else 2)
        lacking = {*new, *slots[len(slots) - count :]}
        return {name: variable for name, variable in self.state().items() if name not in lacking}

    def trained(self, threshold: float) -> TrainedModel:
        weights = {name: np.array(variable.numpy()) for name, variable in self.weights.items()}
        architecture = self.architecture.at_stage(self.stage_at(max(0, self.step - 1)))
        return TrainedModel(architecture, architecture.essential(weights), threshold)

    def update(self, batch: Any, step: int, wants_stop: bool = False) -> Report:
        """Starts update number `step`. On a GPU, only reading the report waits for it."""
        return Report(*self._updates[self.stage_at(step)](batch, tf.constant(float(wants_stop))))

    def _learning_rate(self) -> tf.Tensor:
        recipe, stages = self.recipe, len(self.architecture.stages)
        step = tf.cast(self.optimizer.iterations, tf.int64)
        progress = tf.cast(step * stages % recipe.steps, tf.float32) / recipe.steps
        rising = tf.minimum(1.0, (progress + stages / recipe.steps) / max(recipe.warmup, 1e-9))
        if recipe.schedule == "step":
            return recipe.learning_rate * rising * tf.where(progress < 0.7, 1.0, 0.1)
        return recipe.learning_rate * rising * (1 + tf.cos(math.pi * progress)) / 2

    def _updater(self, stage: Stage) -> Callable[[Any, tf.Tensor], Any]:
        variables = [
            variable
            for name, variable in self.weights.items()
            if variable.trainable and stage.trains(name)
        ]

        def on_replica(batch: Batch, wants_stop: tf.Tensor) -> tuple[Any, ...]:
            sources = [variable.value for variable in variables]
            with tf.GradientTape(watch_accessed_variables=False) as tape:
                tape.watch(sources)
                terms = self.architecture.losses(self.network, batch, stage)
                counts = _sum_over_replicas(tf.stack([term.count for term in terms.values()]))
                totals = tf.stack([term.total for term in terms.values()])
                losses = totals / tf.stop_gradient(tf.maximum(counts, 1.0))
                scaled = tf.reduce_sum(losses) * self.loss_scale
            gradients = tape.gradient(scaled, sources, unconnected_gradients="zero")
            *gradients, losses, stops = _sum_over_replicas(
                [*map(tf.convert_to_tensor, gradients), losses, tf.identity(wants_stop)]
            )
            norm = tf.linalg.global_norm(gradients) / self.loss_scale
            factor = 1 / self.loss_scale
            if self.recipe.clip_norm:
                factor *= self.recipe.clip_norm / tf.maximum(norm, self.recipe.clip_norm)
            losses = tf.where(self.loss_scale < _LEAST_LOSS_SCALE, math.nan, losses)
            report = dict(zip(terms, tf.unstack(losses), strict=True)), stops
            return [gradient * factor for gradient in gradients], tf.math.is_finite(norm), report

        def update(batch: Any, wants_stop: tf.Tensor) -> Any:
            gradients, *shared = self.strategy.run(on_replica, (batch, wants_stop))
            is_finite, report = self.strategy.experimental_local_results(shared)[0]

            def apply() -> None:
                self.strategy.run(lambda own: self.optimizer.apply(own, variables), (gradients,))

            def skip() -> None:  # Even zeros would move the weights, by momentum and decay.
                self.optimizer.iterations.value.assign_add(1)

            if self.policy == "mixed_float16":  # An overflow costs the batch and halves the scale.
                tf.cond(is_finite, apply, skip)
                self.loss_scale.assign(
                    self.loss_scale * tf.where(is_finite, _LOSS_SCALE_GROWTH, 0.5)
                )
            else:
                apply()
            return report

        return update


def _sum_over_replicas(values: Any) -> Any:
    return tf.distribute.get_replica_context().all_reduce(tf.distribute.ReduceOp.SUM, values)
