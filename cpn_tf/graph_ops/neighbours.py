"""Finding what lies near what, in time that grows about as the number of things does."""

import math
from collections.abc import Callable

import tensorflow as tf


def pairs_near(
    points: tf.Tensor, radii: tf.Tensor, targets: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """The indices of each point and each target that is within the point's radius on both axes.

    For each size of radius, the targets are sorted into rows so tall that a point needs only two.
    """
    origin = tf.reduce_min(tf.concat([points - radii[:, None], targets, [[0, 0]]], 0), axis=0)
    (x, y), (target_x, target_y) = (
        tf.unstack(tf.cast(each - origin, tf.float64), axis=1) for each in (points, targets)
    )
    radii = tf.cast(tf.maximum(radii, 1.0), tf.float64)
    heights, kinds = tf.unique(2 ** tf.math.ceil(tf.math.log(2 * radii) / math.log(2)))
    width = tf.reduce_max(tf.concat([x + radii, target_x, [0]], 0)) + 2
    count = tf.cast(tf.size(heights), tf.float64)

    rows = tf.floor(target_y / heights[:, None]) * count + tf.range(count)[:, None]
    keys, order = _sorted(tf.reshape(rows * width + target_x, [-1]))
    first_rows = tf.floor((y - radii) / tf.gather(heights, kinds))
    rows = tf.stack([first_rows, first_rows + 1]) * count + tf.cast(kinds, tf.float64)
    starts, ends = (
        tf.searchsorted(keys, tf.reshape(rows * width + x + side * radii, [-1])) for side in (-1, 1)
    )
    splits, places = tf.raw_ops.RaggedRange(starts=starts, limits=ends, deltas=1, Tsplits=tf.int32)
    askers = tf.searchsorted(splits[1:], tf.range(tf.size(places)), side="right")
    i = askers % tf.maximum(tf.size(x), 1)
    j = tf.gather(order, places) % tf.maximum(tf.size(target_x), 1)
    is_near = tf.abs(tf.gather(target_y, j) - tf.gather(y, i)) <= tf.gather(radii, i)
    near = tf.where(is_near)[:, 0]
    return tf.gather(i, near), tf.gather(j, near)


def split_at_gaps(groups: tf.Tensor, starts: tf.Tensor, ends: tf.Tensor) -> tf.Tensor:
    """Divides each group of intervals wherever none of them covers a point.

    The new groups are numbered from zero, by old group and then along the axis.
    """
    starts, ends = tf.cast(starts, tf.float64), tf.cast(ends, tf.float64)
    shifts = tf.cast(groups, tf.float64) * (tf.reduce_max(ends) - tf.reduce_min(starts) + 1)
    starts, order = _sorted(starts + shifts)
    # Where the first k intervals to start are also the first k to end, there is a gap.
    is_new = starts > tf.concat([[math.inf], _sorted(ends + shifts)[0]], axis=0)[:-1]
    return tf.gather(tf.cumsum(tf.cast(is_new, tf.int32)), tf.math.invert_permutation(order))


def ranks(groups: tf.Tensor, values: tf.Tensor) -> tf.Tensor:
    """Each one's place when sorted by group, and then by value."""
    order = _sorted(tf.cast(values, tf.float32))[1]
    order = tf.gather(order, _sorted(tf.gather(groups, order))[1])
    return tf.math.invert_permutation(order)


def best_of_each(groups: tf.Tensor, costs: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """For each of `count` groups, the index of its least cost; for one with none, `len(costs)`."""
    least, size = tf.math.unsorted_segment_min(costs, groups, count), tf.size(costs)
    indices = tf.where(costs == tf.gather(least, groups), tf.range(size), size)
    return tf.minimum(tf.math.unsorted_segment_min(indices, groups, count), size)


def pooled(reduce: Callable[..., tf.Tensor], values: tf.Tensor, groups: tf.Tensor) -> tf.Tensor:
    """For each row, an `unsorted_segment_...` of its group. Group numbers are under the count."""
    return tf.gather(reduce(values, groups, tf.size(groups)), groups)


def hulls(boxes: tf.Tensor, groups: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """`[count, 4]`: the box around each group's boxes."""
    low = tf.math.unsorted_segment_min(boxes[:, :2], groups, count)
    return tf.concat([low, tf.math.unsorted_segment_max(boxes[:, 2:], groups, count)], axis=1)


def _sorted(values: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Rising, and stable; with their indices."""
    negated, order = tf.math.top_k(-values, tf.size(values))
    return -negated, order
