"""Importing TensorFlow, set up for this machine and without its start-up messages."""

import os
import shutil
import subprocess
import sys

import numpy as np

CPU_FEATURES: dict[str, bool] = np._core._multiarray_umath.__cpu_features__  # type: ignore[attr-defined]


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
    if CPU_FEATURES.get("AVX2") and (for_batches or not CPU_FEATURES.get("AVX512F")):
        os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(for_batches)))


def has_nvidia_gpu() -> bool:
    """One that the user has not hidden."""
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") or not shutil.which("nvidia-smi"):
        return False
    return subprocess.run(["nvidia-smi", "-L"], capture_output=True).stdout.startswith(b"GPU")
