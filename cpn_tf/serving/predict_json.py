"""TF Serving's JSON for predict calls, in its row and columnar forms."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import orjson
import tensorflow as tf

from cpn_tf.serving.status import ServingError

_MAX_RANK = 16


def _bad(message: str) -> ServingError:
    return ServingError(message, 400)


@dataclass(frozen=True)
class PredictRequest:
    signature: str
    is_row: bool
    payload: Any

    @classmethod
    def parse(cls, body: bytes) -> Self:
        try:
            document = json.loads(body)  # Not orjson, which refuses NaN and Infinity.
        except (ValueError, RecursionError) as error:
            cause = error if body else "The document is empty"
            raise _bad(f"JSON Parse error: {cause}") from None
        if not isinstance(document, dict):
            raise _bad("JSON Value is not object")
        if ("instances" in document) == ("inputs" in document):
            raise _bad(
                "Missing 'inputs' or 'instances' key, or both are given: expected exactly one"
            )
        if not isinstance(signature := document.get("signature_name", ""), str):
            raise _bad("'signature_name' key must be a string value")
        is_row = "instances" in document
        return cls(
            signature or "serving_default", is_row, document["instances" if is_row else "inputs"]
        )

    def tensors(self, dtypes: Mapping[str, tf.DType]) -> dict[str, np.ndarray]:
        columns = self._columns_of_rows(dtypes) if self.is_row else self.payload
        if not _is_named(columns):
            if len(dtypes) != 1:
                raise _bad(f"inputs must be named, as the signature has several: {sorted(dtypes)}")
            columns = dict.fromkeys(dtypes, columns)
        if missing := sorted(dtypes.keys() - columns.keys()):
            raise _bad(f"Missing named input: {missing[0]} in 'inputs' object")
        return {name: _tensor(name, columns[name], dtype) for name, dtype in dtypes.items()}

    def _columns_of_rows(self, dtypes: Mapping[str, tf.DType]) -> Any:
        rows = self.payload
        if not isinstance(rows, list) or not rows:
            raise _bad("Expecting 'instances' to be a list with at least one value")
        if not any(map(_is_named, rows)):
            return rows
        if not all(_is_named(row) and row.keys() == dtypes.keys() for row in rows):
            raise _bad(f"Each item of 'instances' must hold exactly the inputs {sorted(dtypes)}")
        return {name: [row[name] for row in rows] for name in dtypes}

    def reply(self, outputs: Mapping[str, np.ndarray]) -> bytes:
        columns = {name: _plain(name, np.asarray(value)) for name, value in outputs.items()}
        result: Any = next(iter(columns.values())) if len(columns) == 1 else columns
        if self.is_row:
            if len({np.shape(value)[:1] for value in outputs.values()} - {()}) != 1:
                raise _bad("An output has no shape information or has inconsistent batch size")
            if len(columns) > 1:
                rows = zip(*columns.values(), strict=True)
                result = [dict(zip(columns, row, strict=True)) for row in rows]
        key = "predictions" if self.is_row else "outputs"
        return orjson.dumps({key: result}, option=orjson.OPT_SERIALIZE_NUMPY)


def _is_named(value: Any) -> bool:
    return isinstance(value, dict) and value.keys() != {"b64"}


def _tensor(name: str, nested: Any, dtype: tf.DType) -> np.ndarray:
    try:
        items = np.array(nested, object)
        if items.ndim > _MAX_RANK:
            raise ValueError("the lists are nested too deeply")
        if dtype == tf.string:
            return np.array([_bytes(item) for item in items.flat], object).reshape(items.shape)
        allowed = {int, float} if dtype.is_floating else {bool} if dtype.is_bool else {int}
        if not set(map(type, items.flat)) <= allowed:
            raise TypeError(f"JSON Value is not of expected type: {dtype.name}")
        # TF Serving reads narrow integers as int32, and then lets them wrap.
        is_narrow = dtype.is_integer and dtype.size < 4
        return items.astype(np.int32 if is_narrow else dtype.as_numpy_dtype).astype(
            dtype.as_numpy_dtype
        )
    except OverflowError:
        raise _bad(f"Failed to process input {name}: not of expected type: {dtype.name}") from None
    except (ValueError, TypeError) as error:
        raise _bad(f"Failed to process input {name}: {error}") from None


def _bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode()
    if not isinstance(value, dict) or _is_named(value) or not isinstance(value["b64"], str):
        raise ValueError('expected a string or {"b64": ...}, in lists of equal length')
    try:
        return base64.b64decode(value["b64"], validate=True)
    except ValueError:
        digits = "".join(value["b64"].split())  # TF Serving takes it wrapped or unpadded too.
    try:
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except ValueError:
        raise ValueError("Unable to base64 decode") from None


def _plain(name: str, value: np.ndarray) -> Any:
    def text(item: Any) -> Any:
        if isinstance(item, list):
            return [text(each) for each in item]
        if name.endswith("_bytes"):
            return {"b64": base64.b64encode(item).decode()}
        return item.decode(errors="replace")

    return text(value.tolist()) if value.dtype.kind in "OS" else value
