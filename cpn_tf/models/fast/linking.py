"""Words and lines from each character's predicted neighbours, and what a line says of its own."""

from typing import NamedTuple

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import take_rows
from cpn_tf.graph_ops.neighbours import best_of_each, pairs_near, pooled
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast.looking import Traits

# Boxes over this score are linked, whatever the caller's threshold, so that a doubtful letter
# still holds its word together.
PLAUSIBLE = 0.3
# A score moves this far toward its line's mean. That mean counts `_DOUBTERS` more boxes at
# `PLAUSIBLE`, which lowers a lone bolt and hardly a long line.
_CONTEXT, _DOUBTERS = 0.5, 1.0
# How far a neighbour may be from where it was predicted, in character sizes. The second bridges
# a missed character.
_MAX_MISS, _MAX_BRIDGE = 0.75, 1.3
_ACROSS = 2.0  # A miss across the line counts this many times, so that it keeps to its row.
_WIDE_SPACE = 0.5  # Along it, a character's size grows by this share of the predicted step.
_JOINED, _BRIDGED = 0.5, 1.0  # Logits that keep two characters in one word: their sum, or each.
_UNLIKE, _MARK = 3.0, 14.0  # Sizes that never join: of two letters, and of a letter and a mark.
_STRAIGHT = 0.95  # A line whose characters' directions agree so well gives them all its own.
_DOUBLINGS = 12  # Joins runs of up to 4,096 characters.


class Membership(NamedTuple):
    """Boxes too faint to link have negative names."""

    quads: tf.Tensor  # [N, 4, 2]
    words: tf.Tensor  # [N] int32, a name that the word's characters share
    lines: tf.Tensor  # [N] likewise
    remaining: tf.Tensor  # [N] pixels along the line to its last character
    steps: tf.Tensor  # [N, 2] to the line's next character; zero from its last


def link(found: Candidates, marks: tf.Tensor) -> Candidates:
    """Rescores boxes by their lines, and gives them a `Membership` for their `Traits`.

    `marks` says which classes are punctuation.
    """
    is_plausible = found.scores > PLAUSIBLE
    linked, faint = _linked(found.where(is_plausible), marks), found.where(~is_plausible)
    names = -1 - tf.range(tf.size(faint.scores))
    quads = _quads(faint, cell_ops.decode_directions(faint.extras.axes, faint.extras.headings))
    alone = Membership(quads, names, names, 0 * faint.scores, 0 * faint.extras.axes)
    return Candidates.concat(linked, faint._replace(extras=alone))


def _linked(found: Candidates, marks: tf.Tensor) -> Candidates:
    traits, own = found.extras, tf.range(tf.size(found.scores))
    following, miss = _following(found, tf.gather(marks, found.classes))

    def joined(logits: tf.Tensor, both: float, each: float) -> tf.Tensor:
        onward, backward = logits[:, 0], tf.gather(logits[:, 1], following)
        is_sure = tf.minimum(onward, backward) > each
        return (miss < _MAX_MISS) & (onward + backward > both) | (miss < _MAX_BRIDGE) & is_sure

    in_word = joined(traits.word_logits, _JOINED, _BRIDGED)
    in_line = in_word | joined(traits.line_logits, 0, 0)
    lines = _names(tf.where(in_line, following, own))
    following = tf.where(in_line & (lines != own), following, own)  # Cuts a ring open.
    centres = box_ops.centres(found.boxes)
    steps = tf.gather(centres, following) - centres
    words, _ = _walk(tf.where(in_word, following, own), 0 * miss)
    _, remaining = _walk(following, quad_ops.lengths(steps))
    quads = _quads(found, _directions(traits, steps, following, lines))

    total, members = (
        pooled(tf.math.unsorted_segment_sum, values, lines)
        for values in (found.scores, tf.ones_like(found.scores))
    )
    support = (total + _DOUBTERS * PLAUSIBLE) / (members + _DOUBTERS)
    scores = found.scores + _CONTEXT * (support - found.scores)
    return found._replace(scores=scores, extras=Membership(quads, words, lines, remaining, steps))


def _following(found: Candidates, is_mark: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """For each character, the one that best agrees on being its next, and by how much they miss."""
    centres, sides = box_ops.centres(found.boxes), box_ops.long_sides(found.boxes)
    forward = found.extras.to_next * sides[:, None]
    backward = found.extras.to_previous * sides[:, None]
    reach = _MAX_BRIDGE * (sides + quad_ops.lengths(forward))
    i, j = pairs_near(centres + forward, reach, centres)
    (start, side, step, mark), (end, other_side, step_back, other_mark) = (
        take_rows((centres, sides, forward, is_mark), i),
        take_rows((centres, sides, backward, is_mark), j),
    )
    size, course = tf.maximum(side, other_side), quad_ops.unit(step - step_back)
    length = tf.maximum(size, _WIDE_SPACE * (size + quad_ops.lengths(step - step_back) / 2))
    weights = tf.stack([1 / length, _ACROSS / size], axis=1)
    forward_miss, backward_miss = (
        quad_ops.lengths(quad_ops.in_frame(error, course) * weights)
        for error in (end - start - step, start - end - step_back)
    )
    ratio = tf.where(tf.where(side < other_side, mark, other_mark), _MARK, _UNLIKE)
    may_join = (quad_ops.dot(end - start, step) > 0) & (size < ratio * tf.minimum(side, other_side))
    misses = tf.where(may_join, (forward_miss + backward_miss) / 2, 2 * _MAX_BRIDGE)
    best = best_of_each(i, misses, tf.size(sides))
    return take_rows((tf.pad(j, [[0, 1]]), tf.concat([misses, [2 * _MAX_BRIDGE]], 0)), best)


def _names(following: tf.Tensor) -> tf.Tensor:
    """For each character, one index that its whole run shares: its last, or a ring's lowest."""
    lowest = tf.range(tf.size(following))  # On the way ahead.
    for _ in range(_DOUBLINGS):
        lowest = tf.minimum(lowest, tf.gather(lowest, following))
        following = tf.gather(following, following)
    return tf.gather(lowest, following)


def _walk(following: tf.Tensor, lengths: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The last of each character's run, which follows itself, and the length of the way there."""
    for _ in range(_DOUBLINGS):
        lengths += tf.gather(lengths, following)
        following = tf.gather(following, following)
    return following, lengths


def _directions(
    traits: Traits, steps: tf.Tensor, following: tf.Tensor, lines: tf.Tensor
) -> tf.Tensor:
    """Each character's own direction, unless its line shows that to be wrong: an O has no top."""
    own = cell_ops.decode_directions(traits.axes, traits.headings)
    course = steps + tf.math.unsorted_segment_sum(steps, following, tf.size(lines))
    is_linked, course = quad_ops.lengths(course) > 0, quad_ops.unit(course)
    votes = quad_ops.in_frame(course, traits.headings)
    along, down = tf.unstack(pooled(tf.math.unsorted_segment_sum, votes, lines), axis=1)
    expected = tf.where((down > along)[:, None], -quad_ops.downward(course), course)
    own = tf.where((is_linked & (quad_ops.dot(own, expected) < 0.3))[:, None], expected, own)
    mean = pooled(tf.math.unsorted_segment_mean, own, lines)
    is_straight = quad_ops.lengths(
        pooled(tf.math.unsorted_segment_mean, cell_ops.doubled(own), lines)
    )
    return tf.where(is_straight[:, None] > _STRAIGHT, quad_ops.unit(mean), own)


def _quads(found: Candidates, directions: tf.Tensor) -> tf.Tensor:
    centres, sizes = cell_ops.decode_shapes(found.extras.shapes, found.boxes, directions)
    return quad_ops.rectangles(centres, sizes, directions)
