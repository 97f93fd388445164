"""Serving the highest version in a folder, and moving to a new one without dropping a request."""

import gc
from collections.abc import Callable
from pathlib import Path
from typing import Any

from cpn_tf.errors import InputError
from cpn_tf.models import catalogue
from cpn_tf.serving import warmup
from cpn_tf.serving.servable import Servable

_LOAD_ATTEMPTS = 5  # A version that is still being copied in fails at first.


class Versions:
    def __init__(self, base_path: Path, timeout_ms: int, say: Callable[[str], None]) -> None:
        self.base_path, self.timeout_ms, self.say = base_path, timeout_ms, say
        self.current: Servable | None = None
        self._states: dict[int, tuple[str, str]] = {}  # The state, and why a load failed.
        self._failures: dict[tuple[int, int], int] = {}
        self.refresh()
        if self.current is None:
            causes = [cause for _, cause in self._states.values()]
            cause = causes[0] if causes else "no numbered version is here; run cpn_tf.export first"
            raise InputError(f"{base_path}: {cause}")

    def refresh(self) -> None:
        """Moves to the highest version that loads. Until it is warm, the old one serves."""
        for folder in reversed(catalogue.versions_in(self.base_path)):
            if (self.current and self.current.version == int(folder.name)) or self._load(folder):
                return

    def _load(self, folder: Path) -> bool:
        number = int(folder.name)
        attempt = number, max(path.lstat().st_mtime_ns for path in [folder, *folder.rglob("*")])
        if self._failures.get(attempt, 0) >= _LOAD_ATTEMPTS:
            return False
        self._states[number] = "LOADING", ""
        try:
            servable = Servable(folder, self.timeout_ms)
            if (folder / catalogue.EXPORT_DESCRIPTION).exists():
                for signature, inputs in warmup.requests():
                    servable.predict(signature, inputs, is_timed=False)
        except Exception as error:  # Whatever is wrong with it, the old version must go on.
            self._failures[attempt] = self._failures.get(attempt, 0) + 1
            self._states[number] = "END", f"version {number} failed to load: {error}"
            if self.current or len(catalogue.versions_in(self.base_path)) > 1:
                self.say(self._states[number][1])
            return False
        retired, self.current = self.current, servable
        self._states[number] = "AVAILABLE", ""
        if retired:
            self._states[retired.version] = "END", ""
        del retired
        gc.collect()  # A graph is full of cycles.
        self.say(f"Serving version {number} of {self.base_path}")
        return True

    def statuses(self) -> list[dict[str, Any]]:
        return [
            {
                "version": str(number),
                "state": state,
                "status": {"error_code": "UNKNOWN" if cause else "OK", "error_message": cause},
            }
            for number, (state, cause) in sorted(self._states.copy().items(), reverse=True)
        ]
