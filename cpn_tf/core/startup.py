"""Importing TensorFlow without its start-up messages."""

import os
import sys


def import_tensorflow() -> None:
    """Call before any other import of TensorFlow. TF_CPP_MIN_LOG_LEVEL=0 shows the messages."""
    if "tensorflow" in sys.modules:
        return
    os.environ["KERAS_BACKEND"] = "tensorflow"
    quiet = os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3") == "3"
    # Some messages are written before TensorFlow reads that setting.
    terminal = os.dup(2)
    try:
        with open(os.devnull, "w") as sink:
            os.dup2(sink.fileno() if quiet else terminal, 2)
            import tensorflow as tf

            tf.config.list_physical_devices()
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)
    if quiet:
        tf.get_logger().setLevel("ERROR")
