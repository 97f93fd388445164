"""Words and lines from each character's predicted neighbours, and scores that heed the line."""

import tensorflow as tf

from cpn_tf import boxes as box_ops
from cpn_tf.inference.candidates import Candidates
from cpn_tf.inference.loops import map_bands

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


def link(found: Candidates) -> Candidates:
    """Rescores boxes whose extras are the next and previous offsets, then the four joins.

    Their new extras are a name for the word, one for the line, and how steeply the line runs.
    Boxes too faint to link get negative names.
    """
    is_plausible = found.scores > PLAUSIBLE
    linked, faint = _linked(found.where(is_plausible)), found.where(~is_plausible)
    names = tf.cast(-1 - tf.range(tf.size(faint.scores)), tf.float32)
    alone = tf.stack([names, names, tf.zeros_like(names)], axis=1)
    return Candidates.concat(linked, faint._replace(extras=alone))


def _linked(found: Candidates) -> Candidates:
    following, miss = _following(found)
    is_close, is_near = miss < _MAX_MISS, miss < _MAX_BRIDGE
    dx, dy, _, _, word_on, word_back, line_on, line_back = tf.unstack(found.extras, axis=1)

    def joined(onward: tf.Tensor, backward: tf.Tensor, both: float, each: float) -> tf.Tensor:
        backward = tf.gather(backward, following)
        is_sure = tf.minimum(onward, backward) > each
        return is_close & (onward + backward > both) | is_near & is_sure

    in_word = joined(word_on, word_back, _JOINED, _BRIDGED)
    in_line = in_word | joined(line_on, line_back, 0, 0)
    own = tf.range(tf.size(following))
    words, lines = (_runs(tf.where(on, following, own)) for on in (in_word, in_line))
    steepness = tf.where(in_line, tf.abs(dy) - tf.abs(dx), 0.0)
    extras = tf.stack([tf.cast(words, tf.float32), tf.cast(lines, tf.float32), steepness], axis=1)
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
    forward, backward = (found.extras[:, i : i + 2] * sides[:, None] for i in (0, 2))

    def best_of(own: tf.Tensor, near: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        def of_own(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, own)[:, None]

        def of_near(values: tf.Tensor) -> tf.Tensor:
            return tf.gather(values, near)[None]

        # One axis at a time: broadcasting over a last axis of 2 is several times slower.
        steps = [of_near(centres[:, axis]) - of_own(centres[:, axis]) for axis in (0, 1)]
        misses = [
            tf.sqrt(
                sum(
                    tf.square(step - sign * pick(offsets[:, axis]))
                    for axis, step in enumerate(steps)
                )
            )
            for sign, pick, offsets in ((1, of_own, forward), (-1, of_near, backward))
        ]
        cost = (misses[0] + misses[1]) / (2 * tf.maximum(of_own(sides), of_near(sides)))
        is_ahead = sum(step * of_own(forward[:, axis]) for axis, step in enumerate(steps)) > 0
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
