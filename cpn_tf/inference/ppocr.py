"""PP-OCR, whose weights come in the wheel of RapidOCR: the `read` extra."""

import functools
import importlib.util
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from cpn_tf.core import quads as quad_ops
from cpn_tf.core.writing_systems import script_of_text
from cpn_tf.errors import CpnError
from cpn_tf.inference.reading import STRIP_HEIGHT, Recogniser, Transcript
from cpn_tf.labels.sample import Annotation

_WIDTH_STEP = 16
_SURE_LINE = 0.88  # A line that is read with a lower score is don't-care.


def require_installed() -> None:
    if not all(map(importlib.util.find_spec, ("rapidocr", "onnxruntime"))):
        raise CpnError(
            'reading needs the extra `read`: in cpn-tf\'s folder, run pip install ".[read]"'
        )


@functools.cache
def recogniser() -> Recogniser:
    """It runs the network itself, as RapidOCR pads every short line to 320 pixels."""
    require_installed()
    import onnxruntime

    folder = Path(importlib.util.find_spec("rapidocr").origin).parent  # type: ignore[union-attr, arg-type]
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.enable_mem_pattern = 3, False
    # Spinning would starve TensorFlow, which is at work on the next page.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = onnxruntime.InferenceSession(max(folder.glob("models/*_rec_*.onnx")), options)
    signs = ["", *session.get_modelmeta().custom_metadata_map["character"].splitlines(), " "]

    def read_strip(strip: np.ndarray) -> Transcript:
        width = max(_WIDTH_STEP, round(strip.shape[1] * STRIP_HEIGHT / len(strip)))
        padded = np.zeros((1, 3, STRIP_HEIGHT, -(-width // _WIDTH_STEP) * _WIDTH_STEP), np.float32)
        resized = cv2.resize(strip, (width, STRIP_HEIGHT))
        padded[0, :, :, :width] = resized.transpose(2, 0, 1)[::-1] / np.float32(127.5) - 1
        chances = session.run(None, {"x": padded})[0][0]
        best = chances.argmax(axis=1)
        starts = np.flatnonzero(np.diff(best, prepend=-1))
        ends, is_sign = np.r_[starts[1:], len(best)], best[starts] > 0
        scores = np.maximum.reduceat(chances[np.arange(len(best)), best], starts)
        places = (starts + ends) / 2 * padded.shape[-1] / len(best) / width
        text = "".join(signs[index] for index in best[starts])
        return Transcript(text, places[is_sign], scores[is_sign])

    return lambda strips: list(map(read_strip, strips))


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
