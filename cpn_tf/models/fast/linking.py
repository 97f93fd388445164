"""Words and lines from each character's predicted neighbours, and scores that heed the line."""

from typing import NamedTuple

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import map_bands

# Boxes over this score are linked, whatever the caller's threshold, so that a doubtful letter
# still holds its word together.
PLAUSIBLE = 0.3
# A score moves this far toward its line's mean. That mean counts `_DOUBTERS` more boxes at
# `PLAUSIBLE`, which lowers a lone bolt and hardly a long line.
_CONTEXT, _DOUBTERS = 0.5, 1.5
# How far a neighbour may be from where it was predicted, in character sizes. The second bridges
# a missed character.
_MAX_MISS, _MAX_BRIDGE = 0.75, 1.3
_JOINED, _BRIDGED = 0.5, 1.0  # Logits that keep two characters in one word: their sum, or each.
_REACH = 3.0  # Neighbours are sought this many character sizes away, at most.
_DOUBLINGS = 12  # Joins runs of up to 4,096 characters.


class Links(NamedTuple):
    """What a character says of its neighbours. Offsets are shares of its own long side."""

    to_next: tf.Tensor  # [N, 2]
    to_previous: tf.Tensor  # [N, 2]
    word_logits: tf.Tensor  # [N, 2] that the next, and the previous, is in this word
    line_logits: tf.Tensor  # [N, 2] likewise


class Membership(NamedTuple):
    """Boxes too faint to link have negative names."""

    words: tf.Tensor  # [N] int32, a name that the word's characters share
    lines: tf.Tensor  # [N] likewise
    steepness: tf.Tensor  # [N] above 0 where the line runs more down than across


def link(found: Candidates) -> Candidates:
    """Rescores boxes by their lines, and gives them a `Membership` for their `Links`."""
    is_plausible = found.scores > PLAUSIBLE
    linked, faint = _linked(found.where(is_plausible)), found.where(~is_plausible)
    names = -1 - tf.range(tf.size(faint.scores))
    alone = Membership(names, names, tf.zeros_like(faint.scores))
    return Candidates.concat(linked, faint._replace(extras=alone))


def _linked(found: Candidates) -> Candidates:
    following, miss = _following(found)
    is_close, is_near, links = miss < _MAX_MISS, miss < _MAX_BRIDGE, found.extras

    def joined(logits: tf.Tensor, both: float, each: float) -> tf.Tensor:
        onward, backward = logits[:, 0], tf.gather(logits[:, 1], following)
        is_sure = tf.minimum(onward, backward) > each
        return is_close & (onward + backward > both) | is_near & is_sure

    in_word = joined(links.word_logits, _JOINED, _BRIDGED)
    in_line = in_word | joined(links.line_logits, 0, 0)
    own = tf.range(tf.size(following))
    words, lines = (_runs(tf.where(on, following, own)) for on in (in_word, in_line))
    dx, dy = tf.unstack(tf.abs(links.to_next), axis=1)
    extras = Membership(words, lines, tf.where(in_line, dy - dx, 0.0))
    return found._replace(scores=_in_context(found.scores, lines), extras=extras)


def _in_context(scores: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
    total, members = (
        tf.gather(tf.math.unsorted_segment_sum(values, lines, tf.size(lines)), lines)
        for values in (scores, tf.ones_like(scores))
    )
    support = (total + _DOUBTERS * PLAUSIBLE) / (members + _DOUBTERS)
    return scores + _CONTEXT * (support - scores)


def _following(found: Candidates) -> tuple[tf.Tensor, tf.Tensor]:
    """For each character, the one that best agrees on being its next, and by how much they miss."""
    centres, sides = box_ops.centres(found.boxes), box_ops.long_sides(found.boxes)
    forward, backward = (
        found.extras.to_next * sides[:, None],
        found.extras.to_previous * sides[:, None],
    )

    def best_of(own: tf.Tensor, near: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        def of_own(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, own)[:, None]

        def of_near(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, near)[None]

        # One axis at a time: broadcasting over a last axis of 2 is several times slower.
        dx, dy = (of_near(centres[:, axis]) - of_own(centres[:, axis]) for axis in (0, 1))
        next_x, next_y = of_own(forward[:, 0]), of_own(forward[:, 1])
        back_x, back_y = of_near(backward[:, 0]), of_near(backward[:, 1])
        forward_miss = tf.sqrt(tf.square(dx - next_x) + tf.square(dy - next_y))
        backward_miss = tf.sqrt(tf.square(dx + back_x) + tf.square(dy + back_y))
        cost = (forward_miss + backward_miss) / (2 * tf.maximum(of_own(sides), of_near(sides)))
        is_ahead = dx * next_x + dy * next_y > 0
        cost = tf.where(is_ahead, cost, float("inf"))
        best = tf.gather(near, tf.argmin(cost, axis=1))
        return own, best, tf.reduce_min(cost, axis=1)

    reach = box_ops.from_centres(centres, 2 * _REACH * sides[:, None])
    own, best, miss = map_bands(best_of, reach, per_band=256)
    order = tf.math.invert_permutation(own)
    return tf.gather(best, order), tf.gather(miss, order)


def _runs(following: tf.Tensor) -> tf.Tensor:
    """For each character, one index that its whole run shares. A run's last follows itself."""
    lowest = tf.range(tf.shape(following)[0])  # On the way ahead; it names a run that is a ring.
    for _ in range(_DOUBLINGS):
        lowest = tf.minimum(lowest, tf.gather(lowest, following))
        following = tf.gather(following, following)
    return tf.gather(lowest, following)
