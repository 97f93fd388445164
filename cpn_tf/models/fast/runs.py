"""Runs of characters, given as `following`: each one's next, where a run's last follows itself."""

import tensorflow as tf

from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.neighbours import best_of_each

_DOUBLINGS = 12  # Joins runs of up to 4,096 characters.
_BRANCH = 3  # A shorter run into the middle of a line is only more boxes of its characters.


def names(following: tf.Tensor) -> tf.Tensor:
    """For each character, one index that its whole run shares: its last, or a ring's lowest."""
    lowest = tf.range(tf.size(following))  # On the way ahead.
    for _ in range(_DOUBLINGS):
        lowest = tf.minimum(lowest, tf.gather(lowest, following))
        following = tf.gather(following, following)
    return tf.gather(lowest, following)


def walk(following: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The last of each character's run, which follows itself, and the length of the way there."""
    for _ in range(_DOUBLINGS):
        lengths += tf.gather(lengths, following)
        following = tf.gather(following, following)
    return following, lengths


def courses(centres: tf.Tensor, following: tf.Tensor) -> tf.Tensor:
    """The unit vector along the run at each character; zero at a lone one."""
    steps = tf.gather(centres, following) - centres
    steps += tf.math.unsorted_segment_sum(steps, following, tf.size(following))
    return tf.math.divide_no_nan(steps, quad_ops.lengths(steps)[:, None])


def is_branch(following: tf.Tensor, costs: tf.Tensor) -> tf.Tensor:
    """Where long runs lead to one character, all but the best link. They would be shuffled."""
    count = tf.size(following)
    is_long = is_linked = following != tf.range(count)
    for _ in range(_BRANCH - 1):
        is_long = is_linked & (
            tf.math.unsorted_segment_sum(tf.cast(is_long, tf.int32), following, count) > 0
        )
    best = best_of_each(tf.where(is_long, following, count), costs, count + 1)
    return is_long & (tf.gather(best, following) != tf.range(count))
