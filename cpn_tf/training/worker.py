"""The processes that make batches. Importing this must not import TensorFlow."""

import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import wait
from typing import TYPE_CHECKING, Any

import cv2

from cpn_tf.core.startup import import_tensorflow

if TYPE_CHECKING:
    from cpn_tf.models.architecture import Example
    from cpn_tf.training.pipeline import Batches

_batches: "Batches"


def pool(batches: "Batches", size: int) -> ProcessPoolExecutor:
    """Processes that can run `share`."""
    context = multiprocessing.get_context("spawn")  # Forking after TensorFlow starts can hang.
    return ProcessPoolExecutor(size, context, _start, (_QuietImport(), batches, size))


def share(step: int, replica: int, replicas: int) -> "Example":
    return _batches.share(step, replica, replicas)


class _QuietImport:
    """Unpickled before the batches, whose own imports would print TensorFlow's messages."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _import_without_gpu, ()


def _import_without_gpu() -> None:
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
    import_tensorflow()


def _start(_: _QuietImport, batches: "Batches", size: int) -> None:
    global _batches
    _batches = batches
    batches.data.share_cache_among(size)
    cv2.setNumThreads(1)
    for number in signal.SIGINT, signal.SIGTERM:  # The trainer saves first, and then stops us.
        signal.signal(number, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    wait([multiprocessing.parent_process().sentinel])  # type: ignore[union-attr]
    os._exit(1)
