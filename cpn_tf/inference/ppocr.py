"""PP-OCR, whose weights come in the wheel of RapidOCR: the `read` extra."""

import functools
import importlib.util
from typing import Any

import numpy as np

from cpn_tf.core import quads as quad_ops
from cpn_tf.core.writing_systems import script_of_text
from cpn_tf.errors import CpnError
from cpn_tf.labels.sample import Annotation

_SURE_LINE = 0.88  # A line that is read with a lower score is don't-care.


def require_installed() -> None:
    if not all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime"))):
        raise CpnError(
            'reading needs the extra `read`: in cpn-tf\'s folder, run pip install ".[read]"'
        )


@functools.cache
def _pipeline() -> Any:
    require_installed()
    from rapidocr import RapidOCR

    return RapidOCR(params={"Global.log_level": "critical", "Global.text_score": 0.0})


def find_lines(pixels: np.ndarray) -> Annotation:
    """Model-labelled lines with their transcripts, for a picture that has no labels."""
    result = _pipeline()(np.ascontiguousarray(pixels[..., ::-1]))
    if not result.txts:
        return Annotation.of()
    quads, labels = quad_ops.as_quads(result.boxes), list(map(script_of_text, result.txts))
    lines = Annotation.of(quad_ops.bounds(quads), labels, result.txts, quads=quads)
    lengths = np.char.str_len(np.char.strip(lines.texts))
    return lines.ignoring((np.array(result.scores) < _SURE_LINE) | (lengths < 2))
