"""Which way is up for linked characters. One alone seldom shows it, so their runs vote."""

import math

import tensorflow as tf

from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.neighbours import pooled
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast.looking import Traits

AGREEMENT = 0.6  # The cosine over which two directions are taken for one.
_CONTEXT_VOTES = 3.0  # A run's surroundings count as this many characters.
_STRAIGHT = 0.95  # A line whose characters' directions agree so well gives them all its own.


def run_backward(
    traits: Traits, courses: tf.Tensor, words: tf.Tensor, lines: tf.Tensor, opposed: tf.Tensor
) -> tf.Tensor:
    """Whether each character is read against its links. `opposed` is as in `Meetings`."""
    total, count = tf.math.unsorted_segment_sum, tf.size(lines)
    implied = _implied_directions(traits, courses, lines)
    votes = quad_ops.dot(traits.headings, implied)
    own = pooled(total, votes, lines)
    page = quad_ops.dot(tf.reduce_mean(traits.headings, axis=0), implied)
    page = _CONTEXT_VOTES * pooled(tf.math.unsorted_segment_mean, page, lines)
    # Of two opposed runs one is backward, unless both are sure: a badge's upper and lower arcs.
    these, those = tf.unstack(opposed, axis=1)
    sway = tf.gather(total(-tf.gather(own, those), tf.gather(lines, these), count), lines)
    sway = tf.clip_by_value(sway, -_CONTEXT_VOTES, _CONTEXT_VOTES)
    is_backward = own + tf.where(sway == 0, page, sway) < 0

    # Those two can meet inside a word, whose less sure part is then linked to the wrong arc.
    sureness = pooled(total, tf.where(is_backward, -votes, votes), words)
    is_inside = tf.reduce_sum(tf.gather(tf.reduce_min(traits.word_logits, 1), opposed), 1) > 0
    is_astray = is_inside & (tf.gather(is_backward, these) == tf.gather(is_backward, those))
    is_astray &= tf.gather(sureness, these) < tf.minimum(tf.gather(sureness, those), _CONTEXT_VOTES)
    astray = total(tf.cast(is_astray, tf.int32), tf.gather(words, these), count)
    return is_backward != (tf.gather(astray, words) > 0)


def directions(traits: Traits, courses: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
    """Each character's own direction, unless its line shows that to be wrong: an O has no top."""
    implied = _implied_directions(traits, courses, lines)
    is_linked = quad_ops.lengths(courses)[:, None] > 0
    lone = traits.headings + _CONTEXT_VOTES * tf.reduce_mean(traits.headings, axis=0)
    own = cell_ops.decode_directions(traits.axes, tf.where(is_linked, implied, lone))
    # The course at a comma is steep, so the whole line's counts too.
    overall = quad_ops.unit(pooled(tf.math.unsorted_segment_sum, implied, lines))
    agreement = tf.maximum(quad_ops.dot(own, implied), quad_ops.dot(own, overall))
    own = tf.where(is_linked & (agreement[:, None] < AGREEMENT), implied, own)
    mean = pooled(tf.math.unsorted_segment_mean, own, lines)
    is_straight = quad_ops.lengths(
        pooled(tf.math.unsorted_segment_mean, cell_ops.doubled(own), lines)
    )
    return tf.where(is_straight[:, None] > _STRAIGHT, quad_ops.unit(mean), own)


def sectors(vectors: tf.Tensor, count: int) -> tf.Tensor:
    """The nearest of `count` directions that are spaced evenly, clockwise from the right."""
    turns = tf.atan2(vectors[..., 1], vectors[..., 0]) / math.tau
    return tf.cast(tf.round(turns * count), tf.int32) % count


def _implied_directions(traits: Traits, courses: tf.Tensor, lines: tf.Tensor) -> tf.Tensor:
    """The direction of characters that are read along `courses`, as a row or else as a column."""
    rowness = quad_ops.dot(traits.axes, cell_ops.doubled(courses))
    is_row = pooled(tf.math.unsorted_segment_sum, rowness, lines) >= 0
    return tf.where(is_row[:, None], courses, -quad_ops.downward(courses))
