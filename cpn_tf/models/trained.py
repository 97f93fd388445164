"""A trained model, and the self-describing folder that it is stored in."""

import dataclasses
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import keras
import numpy as np
import safetensors.numpy

from cpn_tf.core import options
from cpn_tf.core.files import write_whole
from cpn_tf.errors import InputError
from cpn_tf.models import catalogue
from cpn_tf.models.architecture import Architecture
from cpn_tf.models.layers import named_weights, precision

FORMAT_VERSION = 2
_FLOAT16_MAX = np.finfo(np.float16).max


def write_arrays(path: Path, arrays: dict[str, np.ndarray]) -> None:
    write_whole(path, safetensors.numpy.save(arrays))


def read_arrays(path: Path) -> dict[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except (OSError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: cannot be read as safetensors: {error}") from error


def read_seen(folder: Path) -> np.ndarray:
    path = folder / catalogue.SEEN_FILE
    return read_arrays(path)["fingerprints"] if path.exists() else np.zeros(0, np.int64)


def assign(variables: dict[str, Any], arrays: dict[str, np.ndarray], source: object) -> None:
    """Sets every variable from the array of its name."""
    for name, variable in variables.items():
        shape, array = tuple(variable.shape), arrays.get(name)
        if array is None or array.shape != shape:
            found = "nothing" if array is None else f"shape {array.shape}"
            raise InputError(f"{source}: expected {name} with shape {shape}, found {found}")
        variable.assign(array.astype(keras.backend.standardize_dtype(variable.dtype)))


def require_kept(trained: Iterable[str], kept: Iterable[str], source: object) -> None:
    """A deeper network holds every layer of a shallower one, so `assign` would not notice."""
    if lost := sorted({*trained} - {*kept}):
        raise InputError(f"{source}: these settings would drop its trained {lost[0]}")


@dataclass(frozen=True)
class TrainedModel:
    architecture: Architecture[Any]
    weights: dict[str, np.ndarray]
    threshold: float  # The default: the score that gave the best F1 on held-out pictures.
    source: str = "the model"
    # The fingerprints of the pictures that it was trained on, where they are known.
    seen: np.ndarray = dataclasses.field(default_factory=lambda: np.zeros(0, np.int64))

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Reads JSON and arrays only, so a folder cannot run code."""
        path = folder / catalogue.DESCRIPTION_FILE
        if not path.is_file():
            raise InputError(f"{folder}: is an export; give the model that it was made from")
        try:
            description = json.loads(path.read_bytes())
            if (version := description["format_version"]) > FORMAT_VERSION:
                raise ValueError("written by a newer cpn-tf; upgrade to open it")
            name = description["architecture"]
            kind = catalogue.architecture_class(name)
            settings: Any = options.build(catalogue.SETTINGS[name], description["settings"])
            architecture = kind(settings, description["classes"])
            threshold = float(description["threshold"])
        except KeyError as error:
            raise InputError(f"{path}: {error} is missing") from error
        except (ValueError, TypeError) as error:
            raise InputError(f"{path}: {error}") from error
        weights = read_arrays(source := folder / catalogue.WEIGHTS_FILE)
        if version == 1 and architecture.format_2_layers:
            fresh = named_weights(architecture.build()).items()
            weights |= {
                n: w.numpy() for n, w in fresh if n.startswith(architecture.format_2_layers)
            }
        return cls(architecture, weights, threshold, str(source), read_seen(folder))

    def describe(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "architecture": self.architecture.name,
            "level": self.architecture.level,
            "classes": self.architecture.classes,
            "threshold": self.threshold,
            "settings": dataclasses.asdict(self.architecture.settings),
        }

    def save(self, folder: Path, half: bool = False) -> None:
        """With `half`, stores float16, which halves the file; compute stays float32."""
        weights = {
            name: array.astype(np.float16) if half and np.abs(array).max() < _FLOAT16_MAX else array
            for name, array in self.weights.items()
        }
        write_arrays(folder / catalogue.WEIGHTS_FILE, weights)
        self.save_description(folder)

    def save_description(self, folder: Path) -> None:
        """All but the weights."""
        if len(self.seen):
            write_arrays(folder / catalogue.SEEN_FILE, {"fingerprints": self.seen})
        write_whole(
            folder / catalogue.DESCRIPTION_FILE, json.dumps(self.describe(), indent=2) + "\n"
        )

    def network(self) -> keras.Model:
        """A float32 network with these weights, whatever precision training used."""
        with precision("float32"):
            network = self.architecture.build()
        assign(named_weights(network), self.weights, self.source)
        return network
