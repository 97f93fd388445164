"""The architectures and the shipped models, by name. Importable without TensorFlow."""

import importlib
import os
from pathlib import Path
from typing import Any

from cpn_tf.errors import InputError
from cpn_tf.models.fast.settings import FastSettings
from cpn_tf.models.namecard.settings import NamecardSettings
from cpn_tf.models.published.settings import PublishedSettings

# The key is the folder that holds the architecture, as `ARCHITECTURE` in `architecture.py`.
SETTINGS: dict[str, type] = {
    "fast": FastSettings,
    "published": PublishedSettings,
    "namecard": NamecardSettings,
}
DESCRIPTION_FILE, WEIGHTS_FILE, SAVED_MODEL_FILE = (
    "model.json",
    "weights.safetensors",
    "saved_model.pb",
)
SCOUT = "cpn-fast"  # The shipped model that others may run first, to learn where to look.
SEEN_FILE = "trained_on.safetensors"
EXPORT_EXTRAS = "assets.extra"
EXPORT_DESCRIPTION = f"{EXPORT_EXTRAS}/{DESCRIPTION_FILE}"
_SHIPPED = Path(__file__).parents[1] / "weights"


def architecture_class(name: str) -> Any:
    if name not in SETTINGS:
        raise InputError(f"architecture: expected one of {', '.join(SETTINGS)}, got {name!r}")
    return importlib.import_module(f"cpn_tf.models.{name}.architecture").ARCHITECTURE


def shipped_names() -> list[str]:
    return sorted(path.parent.name for path in _SHIPPED.glob(f"*/{DESCRIPTION_FILE}"))


def versions_in(folder: Path) -> list[Path]:
    """An export folder's numbered children, lowest first."""
    children = folder.iterdir() if folder.is_dir() else ()
    numbered = (child for child in children if child.name.isascii() and child.name.isdigit())
    return sorted(numbered, key=lambda child: int(child.name))


def locate(model: str | os.PathLike[str]) -> Path:
    """The folder of a shipped name, a trained model, a SavedModel or an export's last version."""
    if isinstance(model, str) and model in shipped_names():
        return _SHIPPED / model
    folder = Path(model).expanduser()
    for candidate in [folder, *reversed(versions_in(folder))]:
        if (candidate / DESCRIPTION_FILE).is_file() or (candidate / SAVED_MODEL_FILE).is_file():
            return candidate
    raise InputError(
        f"{model}: not a shipped model ({', '.join(shipped_names())}), nor a folder with"
        f" {DESCRIPTION_FILE} or {SAVED_MODEL_FILE}"
    )
