"""One version of a SavedModel, run through the graph-mode loader as TF Serving runs it."""

from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf.json_format import MessageToDict

from cpn_tf.inference.messages import cause_of
from cpn_tf.inference.prepared import optimising_once
from cpn_tf.serving.status import ServingError

_HTTP_STATUS = {
    tf.errors.INVALID_ARGUMENT: 400,
    tf.errors.FAILED_PRECONDITION: 400,
    tf.errors.OUT_OF_RANGE: 400,
    tf.errors.NOT_FOUND: 404,
    tf.errors.RESOURCE_EXHAUSTED: 429,
    tf.errors.UNIMPLEMENTED: 501,
    tf.errors.UNAVAILABLE: 503,
    tf.errors.DEADLINE_EXCEEDED: 504,
}


class Servable:
    """Its session closes when the last request that holds it lets go."""

    def __init__(self, folder: Path, timeout_ms: int = 0) -> None:
        self.version = int(folder.name)
        self._timed = tf.compat.v1.RunOptions(timeout_in_ms=timeout_ms)
        self._session = tf.compat.v1.Session(graph=tf.Graph(), config=optimising_once())
        with self._session.graph.as_default():
            meta_graph = tf.compat.v1.saved_model.load(self._session, ["serve"], str(folder))
        # Copies, so that the rest of the graph's definition can be freed.
        self._signatures = {
            name: type(signature).FromString(signature.SerializeToString())
            for name, signature in meta_graph.signature_def.items()
        }

    def input_dtypes(self, signature: str) -> dict[str, tf.DType]:
        if signature not in self._signatures or not self._signatures[signature].inputs:
            raise ServingError(
                f'Serving signature name: "{signature}" not found in signature def', 400
            )
        inputs = self._signatures[signature].inputs
        return {name: tf.as_dtype(tensor.dtype) for name, tensor in inputs.items()}

    def predict(
        self, signature: str, inputs: dict[str, Any], is_timed: bool = True
    ) -> dict[str, np.ndarray]:
        tensors = self._signatures[signature]
        try:
            return self._session.run(
                {name: tensor.name for name, tensor in tensors.outputs.items()},
                {tensors.inputs[name].name: value for name, value in inputs.items()},
                self._timed if is_timed else None,
            )
        except ValueError as error:  # An input of the wrong rank.
            raise ServingError(str(error), 400) from None
        except tf.errors.OpError as error:
            status = _HTTP_STATUS.get(error.error_code, 500)
            raise ServingError(cause_of(error.message), status) from None

    def signature_defs(self) -> dict[str, Any]:
        return {
            name: MessageToDict(
                signature,
                always_print_fields_with_no_presence=True,
                preserving_proto_field_name=True,
            )
            for name, signature in self._signatures.items()
        }
