"""A run's folder: its recipe, its checkpoint, and its best and last models."""

import contextlib
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from cpn_tf.core.files import atomically
from cpn_tf.errors import CpnError, InputError
from cpn_tf.models.catalogue import DESCRIPTION_FILE
from cpn_tf.models.trained import FORMAT_VERSION, assign, read_arrays, write_arrays
from cpn_tf.training.learner import Learner

RECIPE_FILE, CHECKPOINT_FILE, RENDERED_FOLDER = "recipe.json", "checkpoint.safetensors", "rendered"
_BEST, _VERSION, _LOCK_FILE = "best_merit", "format_version", ".lock"


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.checkpoint = path, path / CHECKPOINT_FILE
        self.best_score = -1.0

    def check(self, recipe: dict[str, Any]) -> None:
        """Refuses a folder that holds anything but a run that agrees with `recipe`."""
        file = self.path / RECIPE_FILE
        if not file.exists():
            names = [entry.name for entry in self.path.glob("[!.]*")]
            if set(names) - {RENDERED_FOLDER}:
                raise InputError(f"{self.path}: holds other files; choose a new --model_dir")
            return
        if not (self.checkpoint.exists() or (self.path / DESCRIPTION_FILE).exists()):
            return  # A run that ended before it saved anything.
        try:
            before = json.loads(file.read_bytes())
        except ValueError as error:
            raise InputError(f"{file}: {error}") from error
        changes = [
            f"{name} was {before.get(name)!r} and is now {value!r}"
            for name, value in json.loads(json.dumps(recipe)).items()
            if before.get(name, value) != value
        ]
        if changes:
            has_model = (self.path / DESCRIPTION_FILE).exists()
            raise InputError(
                f"{self.path}: holds a different run ({'; '.join(changes)})."
                " Choose a new --model_dir"
                + f", with --init_from={self.path} to continue from its weights"
                * has_model
            )

    def claim(self, recipe: dict[str, Any]) -> None:
        for draft in [*self.path.glob(".draft-*"), *self.path.glob("last/.draft-*")]:
            draft.unlink()  # Left by a kill.
        with atomically(self.path / RECIPE_FILE) as draft:
            draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **recipe}, indent=2))

    @contextlib.contextmanager
    def locked(self) -> Iterator[None]:
        """Keeps other runs out. The system lets go of the lock however this process ends."""
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = filelock.FileLock(self.path / _LOCK_FILE).acquire(blocking=False)
        except filelock.Timeout:
            raise InputError(
                f"{self.path}: another run is training here; stop it, or choose a new --model_dir"
            ) from None
        with lock:
            yield

    def classes(self) -> tuple[str, ...]:
        """Those of the run that is to be resumed, whatever today's defaults are."""
        if not self.checkpoint.exists() or not (self.path / RECIPE_FILE).exists():
            return ()
        return tuple(json.loads((self.path / RECIPE_FILE).read_bytes()).get("classes", ()))

    def restore(self, learner: Learner) -> bool:
        if not self.checkpoint.exists():
            return False
        arrays = read_arrays(self.checkpoint)
        if arrays.get(_VERSION, 1) > FORMAT_VERSION:
            raise InputError(f"{self.checkpoint}: written by a newer cpn-tf; upgrade to open it")
        state = learner.state() if _VERSION in arrays else learner.format_1_state()
        assign(state, arrays, self.checkpoint)
        self.best_score = float(arrays[_BEST])
        return True

    def save(self, state: dict[str, Any]) -> None:
        arrays = {name: np.array(variable.numpy()) for name, variable in state.items()}
        self.require_finite(arrays)
        notes = {_BEST: np.array(self.best_score), _VERSION: np.array(FORMAT_VERSION)}
        write_arrays(self.checkpoint, arrays | notes)

    def require_finite(self, arrays: dict[str, np.ndarray]) -> None:
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise self.diverged("a weight is not finite")

    def diverged(self, sign: str) -> CpnError:
        kept = f"; {self.checkpoint} is the last good state" if self.checkpoint.exists() else ""
        return CpnError(
            f"training diverged ({sign}){kept}. Try a lower --learning_rate, in a new --model_dir"
        )
