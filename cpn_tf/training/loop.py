"""The training loop: resume, update, validate, save, and stop cleanly."""

import contextlib
import dataclasses
import math
import os
import signal
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf
from tqdm import tqdm

from cpn_tf.errors import CpnError, InputError
from cpn_tf.training.learner import Learner
from cpn_tf.training.pipeline import Batches, Feed, default_workers
from cpn_tf.training.plan import Plan, Say, make_plan
from cpn_tf.training.recipe import Recipe, Routine
from cpn_tf.training.run_folder import RENDERED_FOLDER, RunFolder
from cpn_tf.training.validation import validate

_LOG_EVERY = 20  # Steps.


@dataclasses.dataclass(frozen=True)
class Outcome:
    step: int
    finished: bool
    examples_per_second: float = math.nan
    input_wait: float = math.nan  # The share of the time spent waiting for batches.


def choose_strategy() -> tf.distribute.Strategy:
    """Several hosts if TF_CONFIG is set, else all GPUs. Call it before any other TensorFlow op."""
    if os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError) as error:
            raise InputError(f"TF_CONFIG: {error}") from error
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def train(
    recipe: Recipe,
    routine: Routine,
    settings: Mapping[str, Any],
    strategy: tf.distribute.Strategy | None = None,
) -> Outcome:
    """Runs or resumes `recipe` in `routine.model_dir`. `settings` are the architecture's."""
    strategy = strategy or choose_strategy()
    if recipe.batch_size % (replicas := strategy.num_replicas_in_sync):
        raise InputError(
            f"--batch_size: {recipe.batch_size} does not divide among {replicas} devices"
        )
    is_chief = strategy.extended.should_checkpoint if strategy.cluster_resolver else True

    def say(message: str) -> None:
        if is_chief:
            tqdm.write(message, sys.stderr)

    say(_devices(strategy))
    folder = RunFolder(Path(routine.model_dir))
    with contextlib.ExitStack() as stack:
        folder.check({"render": recipe.render, "seed": recipe.seed})  # Before writing into it.
        if is_chief:
            stack.enter_context(folder.locked())
        scratch = (
            folder.path if is_chief else Path(stack.enter_context(tempfile.TemporaryDirectory()))
        )
        plan = make_plan(
            recipe, settings, scratch / RENDERED_FOLDER, say, routine.cache_gb, folder.classes()
        )
        folder.check(description := plan.describe())
        with strategy.scope():
            learner = Learner(plan.architecture, plan.recipe, routine.precision)
        if folder.restore(learner):
            say(f"Resuming {folder.path} at step {learner.step} of {recipe.steps}")
        elif plan.start:
            learner.start_from(plan.start)
        else:
            plan.architecture.initialise(learner.network)
        _require_one_step(strategy, learner.step, folder)
        if is_chief:
            folder.claim(description)
        batches = Batches(plan.architecture, plan.data, recipe.batch_size, recipe.seed)
        workers = default_workers() if routine.workers < 0 else routine.workers
        feed = stack.enter_context(Feed(batches, workers))
        return _Run(plan, routine, learner, feed, folder, is_chief, say).to_the_end()


def _devices(strategy: tf.distribute.Strategy) -> str:
    gpus = tf.config.list_physical_devices("GPU")
    names = [
        tf.config.experimental.get_device_details(gpu).get("device_name", gpu.name) for gpu in gpus
    ]
    replicas = strategy.num_replicas_in_sync
    return f"Training on {', '.join(names) or 'the CPU'}" + f"; {replicas} replicas" * (
        replicas > 1
    )


def _require_one_step(strategy: tf.distribute.Strategy, step: int, folder: RunFolder) -> None:
    if strategy.cluster_resolver:
        steps = strategy.gather(strategy.run(tf.function(lambda: tf.constant([step]))), axis=0)
        if len(set(steps.numpy())) > 1:
            raise InputError(f"{folder.path}: to resume, every worker must see the same checkpoint")


class _Run:
    def __init__(
        self,
        plan: Plan,
        routine: Routine,
        learner: Learner,
        feed: Feed,
        folder: RunFolder,
        is_chief: bool,
        say: Say,
    ) -> None:
        self.plan, self.routine, self.learner = plan, routine, learner
        self.folder, self.is_chief, self.say = folder, is_chief, say
        self.feed = feed
        self.saved_at = time.monotonic()
        self.log = tf.summary.create_noop_writer()
        if is_chief:
            self.log = tf.summary.create_file_writer(str(folder.path / "logs"))

    def to_the_end(self) -> Outcome:
        try:
            with _catching_stops() as stop, contextlib.closing(self.log):
                outcome = self._steps(stop)
        except (OSError, tf.errors.OpError) as error:
            cause = getattr(error, "strerror", None) or getattr(error, "message", str(error))
            raise self.feed.failure or CpnError(
                f"{self.folder.path}: training stopped: {cause.strip().splitlines()[-1]}. The last"
                " checkpoint is intact, and the same command resumes from it"
            ) from error
        if outcome.finished:
            self.say(
                f"Done. The best model is {self.folder.path}, the last {self.folder.path / 'last'}"
            )
        else:
            self.say(f"Saved at step {outcome.step}. The same command resumes.")
        return outcome

    def _steps(self, stop: threading.Event) -> Outcome:
        first, last, learner = self.learner.step, self.plan.recipe.steps, self.learner
        if first >= last:
            return Outcome(first, finished=True)
        if first == 0 and self.plan.start:  # So that fine-tuning never ends worse than it began.
            self._validate(0)
        batches = iter(
            learner.strategy.distribute_datasets_from_function(
                lambda context: self.feed.dataset(range(first, last), context),
                tf.distribute.InputOptions(experimental_fetch_to_device=False),
            )
        )
        waiting = working = 0.0
        step, stopping = first, False
        refresh = 0.5 if sys.stderr.isatty() else 30
        with tqdm(total=last, initial=first, unit="step", smoothing=0.02, mininterval=refresh,
                  maxinterval=refresh, disable=not self.is_chief) as progress:  # fmt: skip
            while step < last and not stopping:
                asked = time.perf_counter()
                batch = next(batches)
                received = time.perf_counter()
                report = learner.update(batch, step, stop.is_set())
                step += 1
                # Reading a report waits for the device. All hosts must stop at one step.
                is_shared = step % _LOG_EVERY == 0 or step == last or self._validates(step)
                is_alone = not learner.strategy.cluster_resolver
                is_read = is_shared or self._is_save_due() or (is_alone and stop.is_set())
                losses = report.losses() if is_read else {}
                if step > first + 1:  # The first step traces.
                    waiting += received - asked
                    working += time.perf_counter() - received
                progress.update()
                if is_read:
                    stopping = (is_shared or is_alone) and bool(report.stops > 0)
                    if not math.isfinite(loss := sum(losses.values())):
                        raise self.folder.diverged(f"the loss at step {step} is {loss}")
                    progress.set_postfix_str(f"loss {loss:.3f}", refresh=False)
                    self._after(step, losses, stopping)
        seconds = waiting + working or math.nan
        rate = (step - first - 1) * self.plan.recipe.batch_size / seconds
        self.say(
            f"{rate:.0f} examples a second; {waiting / seconds:.0%} of the time waiting for input"
        )
        return Outcome(step, step == last, rate, waiting / seconds)

    def _after(self, step: int, losses: dict[str, float], stopping: bool) -> None:
        if not self.is_chief:
            return
        if step % _LOG_EVERY == 0:
            self._log_scalars("loss", {"total": sum(losses.values()), **losses}, step)
            self._log_scalars("optimizer", {"rate": self.learner.optimizer.learning_rate}, step)
        is_last = step == self.plan.recipe.steps
        validates = is_last or self._validates(step)
        if validates:
            self._validate(step)  # Before the checkpoint, so that a kill here repeats it.
        if validates or stopping or self._is_save_due():
            self.folder.save(self.learner.state())
            self.saved_at = time.monotonic()

    def _validates(self, step: int) -> bool:
        return step % self.routine.validate_every == 0

    def _is_save_due(self) -> bool:
        return self.is_chief and time.monotonic() - self.saved_at > self.routine.checkpoint_seconds

    def _validate(self, step: int) -> None:
        if not self.is_chief:
            return
        model = dataclasses.replace(self.learner.trained(threshold=0.5), seen=self.plan.seen)
        self.folder.require_finite(model.weights)
        result = validate(model, self.plan.validation)
        result.model.save(self.folder.path / "last")
        is_best = result.merit >= self.folder.best_score
        if is_best:
            result.model.save(self.folder.path)
            self.folder.best_score = result.merit
        figures = ", ".join(f"{name} {100 * value:.1f}" for name, value in result.scores.items())
        self.say(
            f"Step {step}: {figures} at threshold {result.model.threshold}" + " (best)" * is_best
        )
        self._log_scalars("validation", result.scores, step)
        with self.log.as_default(step):
            for index, picture in enumerate(result.pictures):
                tf.summary.image(f"validation/picture_{index}", picture[None])

    def _log_scalars(self, group: str, values: Mapping[str, Any], step: int) -> None:
        with self.log.as_default(step):
            for name, value in values.items():
                tf.summary.scalar(f"{group}/{name}", value)


@contextlib.contextmanager
def _catching_stops() -> Iterator[threading.Event]:
    """Ctrl-C and SIGTERM set the event in place of ending the process."""
    stop = threading.Event()
    is_main = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGINT, signal.SIGTERM) if is_main else ()
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
