"""Finds every character in a photo, and the text lines on business cards."""

import os
from pathlib import Path
from typing import TYPE_CHECKING

from cpn_tf.core.detections import Detections
from cpn_tf.core.drawing import draw
from cpn_tf.errors import CpnError, InputError

if TYPE_CHECKING:
    from cpn_tf.inference.detector import Detector

__all__ = ["SAMPLE_PICTURE", "CpnError", "Detections", "InputError", "client", "draw", "load"]
__version__ = "0.1.0"
SAMPLE_PICTURE = Path(__file__).with_name("sample.jpg")  # A rendered street sign.


def load(model: str | os.PathLike[str] = "cpn-fast") -> "Detector":
    """Opens a shipped model by name, a training folder or a SavedModel.

    >>> found = cpn_tf.load("cpn-fast").detect("sign.jpg")
    >>> found.boxes, found.scores, found.labels
    """
    from cpn_tf.core.startup import import_tensorflow
    from cpn_tf.models.catalogue import locate

    folder = locate(model)  # First, so that a wrong name fails at once.
    import_tensorflow()
    from cpn_tf.inference.detector import Detector

    return Detector.open(folder)


def __getattr__(name: str) -> object:
    # Late, because `python -m cpn_tf.client` must not find itself imported already.
    if name == "client":
        import importlib

        return importlib.import_module("cpn_tf.client")
    raise AttributeError(f"module 'cpn_tf' has no attribute {name!r}")
