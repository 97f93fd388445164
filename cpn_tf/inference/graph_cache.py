"""Optimised graphs, kept between starts. The cache is never needed: any fault only costs time."""

import contextlib
import hashlib
import importlib.metadata
import os
import platform
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tensorflow as tf

from cpn_tf.core.files import cache_folder, write_whole
from cpn_tf.core.startup import CPU_FEATURES
from cpn_tf.models import catalogue

_KEPT = 8  # The entries that were used last.
_DIGEST_BYTES = hashlib.sha256().digest_size
_PACKAGE = Path(__file__).parents[1]


def cached(model_folder: Path, make: Callable[[], bytes]) -> bytes:
    """What `make` gives for this model, with this code, TensorFlow and hardware."""
    try:
        key = _key(model_folder)
        path = cache_folder("graphs") / key
    except OSError:
        return make()
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if hashlib.sha256(data := stored[_DIGEST_BYTES:]).digest() == stored[:_DIGEST_BYTES]:
            with contextlib.suppress(OSError):
                path.touch()
            return data
    data = make()
    with contextlib.suppress(OSError):
        if _key(model_folder) == key:  # Training may have replaced the model meanwhile.
            write_whole(path, hashlib.sha256(data).digest() + data)
        for old in sorted(path.parent.iterdir(), key=os.path.getmtime)[:-_KEPT]:
            old.unlink()
    return data


def _key(model_folder: Path) -> str:
    digest = hashlib.sha256()
    folders = dict.fromkeys([model_folder, catalogue.locate(catalogue.SCOUT)])
    names = catalogue.DESCRIPTION_FILE, catalogue.WEIGHTS_FILE
    models = (folder / name for folder in folders for name in names)
    for path in [*models, *sorted(_PACKAGE.rglob("*.py"))]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    gpus = tf.config.get_visible_devices("GPU")
    surroundings = [
        [
            tf.__version__,
            tf.version.GIT_VERSION,
            np.__version__,
            importlib.metadata.version("keras"),
        ],
        [platform.machine(), platform.system(), CPU_FEATURES],
        [tf.config.experimental.get_device_details(gpu) for gpu in gpus],
        sorted(item for item in os.environ.items() if item[0].startswith(("TF_", "ONEDNN_"))),
    ]
    digest.update(repr(surroundings).encode())
    return digest.hexdigest()
