"""TF Serving's warm-up records.

The three wrapping messages are encoded here, because `tensorflow-serving-api` would pin
TensorFlow's version. The tests parse the result with that package.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.wrappers_pb2 import BytesValue

from cpn_tf import SAMPLE_PICTURE, images

WARMUP_FILE = "assets.extra/tf_serving_warmup_requests"


def requests() -> Iterator[tuple[str, dict[str, Any]]]:
    """A signature and its inputs, for each signature."""
    encoded = [SAMPLE_PICTURE.read_bytes()]
    yield "serving_default", {"image_bytes": encoded}
    yield "with_options", {"image_bytes": encoded, "threshold": [-1.0], "max_detections": [-1]}
    yield "from_pixels", {"pixels": images.read_rgb(SAMPLE_PICTURE)[np.newaxis, :96, :128]}


def write(version: Path) -> None:
    with tf.io.TFRecordWriter(str(version / WARMUP_FILE)) as writer:
        for signature, inputs in requests():
            request = _field(1, _field(3, signature.encode()))  # model_spec.signature_name
            for name, value in inputs.items():
                tensor = tf.make_tensor_proto(value)
                request += _field(
                    2, _field(1, name.encode()) + _field(2, tensor.SerializeToString())
                )
            writer.write(_field(6, _field(1, request)))  # PredictionLog.predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    """A length-delimited protobuf field: a `BytesValue` with another field number."""
    return bytes([number << 3 | 2]) + BytesValue(value=payload).SerializeToString()[1:]
