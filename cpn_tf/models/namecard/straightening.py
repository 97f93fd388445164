"""Where the cards lie in a photo: a frame for each patch of characters that run the same way."""

import math
from typing import NamedTuple

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops import neighbours
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.frames import Frame
from cpn_tf.graph_ops.loops import take_rows
from cpn_tf.graph_ops.neighbours import pooled

_MOST_CHARACTERS = 2000  # The best, which bounds the time on a page.
_REACH, _ALIKE = 7.0, math.cos(math.radians(10))  # Characters join within this many sizes.
_OUTVOTED = 40  # Fewer characters than this follow their neighbours, if those run the other way.
_UNSURE, _ROUGHLY_ALIKE = 8, math.cos(math.radians(30))  # Fewer may have their tilt this far wrong.
_SMALL_FIRST = -3.0  # The power of a patch's mean size: a large name must not shrink its title.
_MARGIN = 2.5  # Around a patch's characters, in their typical size.
_LEVEL = 0.006  # A patch whose lines all slope less is upright.
# The fit is drawn toward the characters' own direction, and toward parallel lines, by this much.
_TURN_PRIOR, _DEPTH_PRIOR = 20.0, 1000.0

_mean, _total = tf.math.unsorted_segment_mean, tf.math.unsorted_segment_sum


class Patches(NamedTuple):
    frames: Frame  # With a row for each of P patches.
    boxes: tf.Tensor  # [P, 4] in its frame
    sizes: tf.Tensor  # [P] of its characters
    centres: tf.Tensor  # [N, 2] of all the characters, in the picture
    owners: tf.Tensor  # [N] their patches

    def nearest(self, points: tf.Tensor) -> tf.Tensor:
        """The patch of each point's nearest character."""
        distances = quad_ops.lengths(points[:, None] - self.centres)
        return tf.gather(self.owners, tf.argmin(distances, axis=1))


def find_patches(found: Candidates) -> Patches:
    """`found` is cpn-fast's. Its lone characters are left out, as their direction is a guess."""
    _, lines, counts = tf.unique_with_counts(found.extras.lines)
    found = found.where(tf.gather(counts, lines) > 1)
    limit = tf.minimum(tf.size(found.scores), _MOST_CHARACTERS)
    found = found.take(tf.math.top_k(found.scores, limit).indices)
    quads, lines = found.extras.quads, tf.unique(found.extras.lines)[1]
    centres, directions = quad_ops.centres(quads), quad_ops.directions_of(quads)
    sides = pooled(_mean, tf.reduce_max(quad_ops.sizes(quads), axis=1), lines)

    names, owners = tf.unique(_joined(centres, directions, sides, lines))
    count = tf.size(names)
    sizes = _mean(sides**_SMALL_FIRST, owners, count) ** (1 / _SMALL_FIRST)
    courses = quad_ops.unit(_mean(directions, owners, count))
    rough = Frame.flat(_mean(centres, owners, count), courses)
    frames = _fitted(rough, sizes, centres, lines, owners)
    places = take_rows(frames, owners).from_picture(centres)
    extents = 2 * (_MARGIN * tf.gather(sizes, owners) + sides)[:, None]
    boxes = neighbours.hulls(box_ops.from_centres(places, extents), owners, count)
    return Patches(frames, boxes, sizes, centres, owners)


def _joined(
    centres: tf.Tensor, directions: tf.Tensor, sides: tf.Tensor, lines: tf.Tensor
) -> tf.Tensor:
    """A name that each character shares with its line, and with the like lines near that."""
    i, j = neighbours.pairs_near(centres, _REACH * sides, centres)
    agreements = quad_ops.dot(tf.gather(directions, i), tf.gather(directions, j))
    i, j = tf.gather(lines, i), tf.gather(lines, j)
    count, is_alike = tf.size(lines), agreements > _ALIKE
    names = _connected(i[is_alike], j[is_alike], count)
    # A line of digits may be taken for upside down, and is then outvoted. A whole card is not.
    sizes = tf.gather(_total(tf.ones_like(lines), tf.gather(names, lines), count), names)
    fewest = tf.minimum(tf.gather(sizes, i), tf.gather(sizes, j))
    follows = (fewest < _OUTVOTED) & (agreements < -_ALIKE)
    follows |= (fewest < _UNSURE) & (tf.abs(agreements) > _ROUGHLY_ALIKE)
    i, j = (tf.gather(names, each[follows]) for each in (i, j))
    return tf.gather(_connected(i, j, count), tf.gather(names, lines))


def _connected(i: tf.Tensor, j: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """For each of `count` things, the lowest that the pairs `(i, j)` lead to."""
    i, j, own = tf.concat([i, j], 0), tf.concat([j, i], 0), tf.range(count)

    def spread(names: tf.Tensor, _: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        lowest = tf.math.unsorted_segment_min(tf.gather(names, j), i, count)
        lowest = tf.gather(names, tf.minimum(names, lowest))
        return lowest, tf.reduce_any(lowest != names)

    return tf.while_loop(lambda _, changed: changed, spread, (own, tf.constant(True)))[0]


def _fitted(
    rough: Frame, sizes: tf.Tensor, centres: tf.Tensor, lines: tf.Tensor, owners: tf.Tensor
) -> Frame:
    """Least squares of each row's slope against its height: in perspective, rows converge."""
    places = take_rows(rough, owners).from_picture(centres) / tf.gather(sizes, owners)[:, None]
    middles = pooled(_mean, places, lines)
    along, down = tf.unstack(places - middles, axis=1)
    along = tf.where(tf.abs(along) > 2 * tf.abs(down), along, 0.0)  # Not columns.
    bent = -along * middles[:, 1]
    sums = tf.stack([along**2, along * bent, bent**2, along * down, bent * down], axis=1)
    a, b, c, p, q = tf.unstack(_total(sums, owners, tf.size(sizes)), axis=1)
    a, c = a + _TURN_PRIOR, c + _DEPTH_PRIOR
    slope, depth = (c * p - b * q) / (a * c - b * b), (a * q - b * p) / (a * c - b * b)
    turns = quad_ops.unit(tf.stack([tf.ones_like(slope), slope], axis=1))
    directions = quad_ops.from_frame(turns, rough.direction)

    reach = tf.math.unsorted_segment_max(tf.abs(places), owners, tf.size(sizes))
    steepest = tf.abs(directions[:, 1]) + tf.abs(depth) * reach[:, 1]
    is_level = (steepest < _LEVEL) & (directions[:, 0] > 0)
    limit = 0.25 / (reach[:, 0] + _MARGIN)  # Keeps the horizon well outside the patch.
    return Frame(
        rough.origin,
        tf.where(is_level[:, None], [1.0, 0], directions),
        tf.where(is_level, 0.0, tf.clip_by_value(depth, -limit, limit) / sizes),
    )
