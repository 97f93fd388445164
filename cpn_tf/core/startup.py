"""Importing TensorFlow, set up for this machine and without its start-up messages."""

import json
import os
import shutil
import subprocess
import sys

import numpy as np

CPU_FEATURES: dict[str, bool] = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]
_ONEDNN, _OUR_CHOICE = "TF_ENABLE_ONEDNN_OPTS", "CPN_TF_CHOSE_ONEDNN"


def import_tensorflow(for_batches: bool = False) -> None:
    """Call before any other import of TensorFlow. TF_CPP_MIN_LOG_LEVEL=0 shows the messages."""
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    os.environ.setdefault("TF_FORCE_GPU_ALLOW_GROWTH", "true")  # Or it takes the whole GPU.
    choose_kernels(for_batches)
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    # Some messages are written before TensorFlow reads that setting.
    terminal = os.dup(2)
    try:
        with open(os.devnull, "w") as sink:
            os.dup2(sink.fileno() if quiet else terminal, 2)
            import tensorflow as tf

            gpus = tf.config.list_physical_devices("GPU")
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
    if quiet:
        tf.get_logger().setLevel("ERROR")
    if not gpus and has_nvidia_gpu():
        print(
            "This machine has a GPU that TensorFlow cannot use, so the CPU does the work. In"
            ' cpn-tf\'s folder, run pip install ".[gpu]"; TF_CPP_MIN_LOG_LEVEL=0 shows the cause.',
            file=sys.stderr,
        )


def choose_kernels(for_batches: bool) -> None:
    """oneDNN trains on batches twice as fast; but on single pictures it needs AVX-512 to gain."""
    if os.environ.pop(_OUR_CHOICE, None) == os.environ.get(_ONEDNN, ""):
        del os.environ[_ONEDNN]  # A parent process chose that, for its own work.
    is_better = CPU_FEATURES.get("AVX2") and (for_batches or not CPU_FEATURES.get("AVX512F"))
    if is_better and _ONEDNN not in os.environ:
        os.environ[_ONEDNN] = os.environ[_OUR_CHOICE] = str(int(for_batches))


def host_count() -> int:
    """How many machines share each batch. TensorFlow reports a TF_CONFIG that is wrong."""
    try:
        cluster = json.loads(os.environ["TF_CONFIG"])["cluster"]
        return sum(len(cluster[role]) for role in ("chief", "worker") if role in cluster)
    except (KeyError, TypeError, ValueError):
        return 1


def has_nvidia_gpu() -> bool:
    """One that the user has not hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU")
