"""The SavedModel's signatures. Each takes and returns batches, as server-side batching requires."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from cpn_tf.core.detections import COLUMNS
from cpn_tf.graph_ops.loops import concat_map
from cpn_tf.graph_ops.picture_files import require
from cpn_tf.inference.base import USE_DEFAULT
from cpn_tf.inference.graph import no_pixels

Outputs = dict[str, tf.Tensor]
_IMAGE_BYTES = tf.TensorSpec([None], tf.string, "image_bytes")
_THRESHOLD = tf.TensorSpec([None], tf.float32, "threshold")
_LIMIT = tf.TensorSpec([None], tf.int32, "max_detections")
_PIXELS = tf.TensorSpec([None, None, None, 3], tf.uint8, "pixels")


def build_signatures(graph: Callable[..., Outputs]) -> dict[str, Any]:
    def serving_default(image_bytes: tf.Tensor) -> Outputs:
        defaults = tf.fill(tf.shape(image_bytes), USE_DEFAULT)
        return with_options(image_bytes, tf.cast(defaults, tf.float32), defaults)

    def with_options(
        image_bytes: tf.Tensor, threshold: tf.Tensor, max_detections: tf.Tensor
    ) -> Outputs:
        ranks = tf.stack(
            [tf.rank(_opaque(each)) for each in (image_bytes, threshold, max_detections)]
        )
        with require(tf.reduce_all(ranks == 1), "expected a list with one value for each image"):
            count = tf.identity(tf.size(image_bytes))
        return _batched(
            lambda i: graph(image_bytes[i], no_pixels(), threshold[i], max_detections[i]), count
        )

    def from_pixels(pixels: tf.Tensor) -> Outputs:
        shape = tf.shape(_opaque(pixels))
        is_rgb = (tf.size(shape) == 4) & (tf.reduce_sum(shape[3:]) == 3)
        with require(is_rgb, "pixels: expected the shape [batch, height, width, 3]"):
            count = tf.identity(tf.shape(pixels)[0])
        defaults = tf.constant(float(USE_DEFAULT)), tf.constant(USE_DEFAULT)
        return _batched(lambda i: graph(tf.constant(b""), pixels[i], *defaults), count)

    inputs: dict[Callable[..., Outputs], list[tf.TensorSpec]] = {
        serving_default: [_IMAGE_BYTES],
        with_options: [_IMAGE_BYTES, _THRESHOLD, _LIMIT],
        from_pixels: [_PIXELS],
    }
    return {
        function.__name__: tf.function(function, specs, autograph=False).get_concrete_function()
        for function, specs in inputs.items()
    }


def _opaque(tensor: tf.Tensor) -> tf.Tensor:
    """Hides the declared shape, which TF Serving does not hold requests to."""
    return tf.raw_ops.PlaceholderWithDefault(input=tensor, shape=None)


def _batched(detect: Callable[[tf.Tensor], Outputs], count: tf.Tensor) -> Outputs:
    """Each picture's outputs as one row, padded to the longest."""

    def rows(index: tf.Tensor) -> Outputs:
        outputs = detect(index)
        return {name: value if name in COLUMNS else value[None] for name, value in outputs.items()}

    outputs = concat_map(rows, count, parallel=1)  # So memory follows the largest picture.
    lengths = outputs["num_detections"]
    is_real = tf.sequence_mask(lengths, tf.maximum(0, tf.reduce_max(lengths)))
    # Row 0 of the padded table is the padding, and row i the batch's i-th box.
    places = tf.cumsum(lengths, exclusive=True)[:, None] + tf.range(tf.shape(is_real)[1]) + 1
    places = tf.where(is_real, places, 0)
    for name in outputs.keys() & COLUMNS:
        value = outputs[name]
        padding = tf.constant(COLUMNS[name].padding, value.dtype, [1, *value.shape[1:]])
        outputs[name] = tf.gather(tf.concat([padding, value], axis=0), places)
    return outputs
