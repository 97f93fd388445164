"""Which runs of linked characters go on in which, where the network's own links stop.

It can tell that a line goes on over a wider space than it can measure. And its links turn round
where a line passes square to `cells.ONWARD`, as the side of a seal does.
"""

from typing import NamedTuple

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import take_rows
from cpn_tf.graph_ops.neighbours import best_of_each, pairs_near
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast import runs
from cpn_tf.models.fast.headings import AGREEMENT

# Two runs are one line if their ends' logits add up to the first, and they lie within the second
# along it and the third across it, in sizes, which differ by less than the last.
_GOES_ON, _LONGEST_LEAP, _ASIDE, _ALIKE = -2.5, 7.0, 0.8, 2.0
_LONGEST_TURN = 2.5  # Two runs whose links run opposite ways must end so near.


class Meetings(NamedTuple):
    leaps: tf.Tensor  # [N] for a run's last, the first of the run that it goes on in; else itself
    opposed: tf.Tensor  # [M, 2] two firsts, or two lasts, of one line; each pair in both orders


def meetings(found: Candidates, following: tf.Tensor) -> Meetings:
    """`following` gives each character's next; a run's last follows itself."""
    traits, count = found.extras, tf.size(following)
    centres, sides = box_ops.centres(found.boxes), box_ops.long_sides(found.boxes)
    is_last = following == tf.range(count)
    before = tf.math.unsorted_segment_max(tf.where(is_last, 0.0, sides), following, count)
    sizes = tf.reduce_max([before, sides, tf.gather(sides, following)], 0)  # An end may be a comma.

    ends = tf.cast(tf.where(tf.stack([is_last, before <= 0], axis=1)), tf.int32)
    owners, is_first = ends[:, 0], ends[:, 1] == 1
    points, sizes, outward = take_rows((centres, sizes, _axes(found, following)), owners)
    outward = tf.where(is_first[:, None], -outward, outward)
    reach = _LONGEST_LEAP / 2 * sizes
    i, j = pairs_near(points + outward * reach[:, None], reach, points)
    (start, size, course, onward, from_first), (end, other_size, back, backward, to_first) = (
        take_rows((points, sizes, outward, tf.gather_nd(traits.line_logits, ends), is_first), each)
        for each in (i, j)
    )
    larger, is_opposed = tf.maximum(size, other_size), from_first == to_first
    offsets = quad_ops.in_frame(end - start, quad_ops.unit(course - back)) / larger[:, None]
    along, aside = offsets[:, 0], tf.abs(offsets[:, 1])
    meets = (aside < tf.minimum(along, _ASIDE)) & (quad_ops.dot(course, back) < -AGREEMENT)
    meets &= ~is_opposed | (along < _LONGEST_TURN)
    costs = tf.where(meets, along + aside, float("inf"))
    for each in i, j:  # No line leaps over what lies in its way.
        meets &= tf.gather(best_of_each(each, costs, 2 * count), each) == tf.range(tf.size(i))
    meets &= (onward + backward > _GOES_ON) & (larger < _ALIKE * tf.minimum(size, other_size))

    i, j = tf.gather(owners, i), tf.gather(owners, j)
    jumps = tf.where(meets & to_first & ~from_first, j - i, 0)
    leaps = tf.range(count) + tf.math.unsorted_segment_sum(jumps, i, count)
    return Meetings(leaps, tf.stack([i, j], axis=1)[meets & is_opposed])


def _axes(found: Candidates, following: tf.Tensor) -> tf.Tensor:
    """Each one's way along its row or its column: a step is too rough to follow far."""
    traits = found.extras
    directions = cell_ops.decode_directions(traits.axes, traits.headings)
    steps = 2 * runs.courses(box_ops.centres(found.boxes), following)
    steps += quad_ops.unit(traits.to_next - traits.to_previous)
    steps = quad_ops.in_frame(steps, directions)
    is_main = tf.abs(steps) > tf.reduce_mean(tf.abs(steps), axis=1, keepdims=True)
    return quad_ops.from_frame(tf.where(is_main, tf.sign(steps), 0.0), directions)
