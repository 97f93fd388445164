"""Tables of tensors, and graph loops whose steps return varying numbers of rows."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from cpn_tf.core import boxes as box_ops


def take_rows[Table](table: Table, indices: tf.Tensor) -> Table:
    """Rows of a table: any structure of tensors that share their first axis."""
    return tf.nest.map_structure(lambda column: tf.gather(column, indices), table)


def concat_rows[Table](*tables: Table) -> Table:
    return tf.nest.map_structure(lambda *columns: tf.concat(columns, axis=0), *tables)


def any_length(table: Any) -> Any:
    """The shape invariants of a loop's table."""
    return tf.nest.map_structure(lambda column: tf.TensorShape([None, *column.shape[1:]]), table)


def concat_map(step: Callable[[tf.Tensor], Any], count: tf.Tensor, parallel: int = 2) -> Any:
    """Concatenates `step(0)` to `step(count - 1)`, each a structure of tensors with any length."""
    traced = tf.function(step, autograph=False).get_concrete_function(tf.TensorSpec([], tf.int32))
    outputs = tf.nest.flatten(traced.structured_outputs)
    shapes = [tf.TensorShape([None, *output.shape[1:]]) for output in outputs]
    # Each list starts with no rows, so that a loop of no steps has a result.
    lists = [
        tf.TensorArray(output.dtype, count + 1, infer_shape=False, element_shape=shape).write(
            0, tf.zeros([0, *shape[1:]], output.dtype)
        )
        for output, shape in zip(outputs, shapes, strict=True)
    ]

    def body(index: tf.Tensor, lists: list[tf.TensorArray]) -> tuple[tf.Tensor, list[Any]]:
        values = zip(lists, tf.nest.flatten(traced(index)), strict=True)
        return index + 1, [items.write(index + 1, value) for items, value in values]

    _, lists = tf.while_loop(
        lambda index, _: index < count, body, (0, lists), parallel_iterations=parallel
    )
    joined = [
        tf.ensure_shape(items.concat(), shape) for items, shape in zip(lists, shapes, strict=True)
    ]
    return tf.nest.pack_sequence_as(traced.structured_outputs, joined)


def map_bands(step: Callable[[tf.Tensor, tf.Tensor], Any], reach: tf.Tensor, per_band: int) -> Any:
    """Does pairwise work on many boxes in near-linear time, one band of the picture at a time.

    `step(own, near)` gets the indices of the boxes centred in a band, and of all whose `reach`
    touches it. Each box is `own` exactly once.
    """
    spread = tf.reduce_max(reach[:, 2:], axis=0) - tf.reduce_min(reach[:, :2], axis=0)
    axis = tf.cast(spread[1] > spread[0], tf.int32)
    starts, ends, middles = reach[:, axis], reach[:, axis + 2], box_ops.centres(reach)[:, axis]
    order = tf.argsort(middles)

    def band(index: tf.Tensor) -> Any:
        own = order[index * per_band : (index + 1) * per_band]
        touches = (ends >= middles[own[0]]) & (starts <= middles[own[-1]])
        return step(own, tf.cast(tf.where(touches)[:, 0], tf.int32))

    return concat_map(band, (tf.size(order) + per_band - 1) // per_band)
