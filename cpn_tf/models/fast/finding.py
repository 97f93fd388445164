"""From a picture to its characters: turn it upright, search it, suppress and link."""

from typing import NamedTuple

import tensorflow as tf

from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import any_length
from cpn_tf.graph_ops.picture import Picture
from cpn_tf.models.fast import linking, search
from cpn_tf.models.fast.suppression import suppress

_SURE = 0.45  # Cells that score more say which way the text runs,
_DOUBTERS = 3.0  # beside this many that are taken to say "upright".
_UPRIGHT = 0.3  # A picture is turned unless its mean heading points this far to the right.
_MOST_TRIES = 3


class _Try(NamedTuple):
    quarters: tf.Tensor  # Clockwise, of the picture.
    uprightness: tf.Tensor


def find_characters(
    look: search.Look, nothing: Candidates, marks: tf.Tensor, picture: Picture, threshold: tf.Tensor
) -> Candidates:
    """`nothing` is a result of `look` with no rows; `marks` says which classes are punctuation."""
    # The threshold must steer neither the search nor the scores.
    quarters, found = _upright(look, nothing, picture, tf.minimum(threshold, linking.PLAUSIBLE))
    found = linking.link(suppress(found, voters_over=linking.PLAUSIBLE), marks)
    return _turned_back(found.where(found.scores > threshold), quarters, picture)


def _upright(
    look: search.Look, nothing: Candidates, picture: Picture, threshold: tf.Tensor
) -> tuple[tf.Tensor, Candidates]:
    """The network reads any angle, but upright best. So a picture on its side is searched again."""

    def attempt(
        quarters: tf.Tensor, tried: tf.Tensor, best: _Try, kept: Candidates
    ) -> tuple[tf.Tensor, tf.Tensor, _Try, Candidates]:
        found = search.find_candidates(look, nothing, picture.turned(quarters), threshold)
        weights = tf.cast(found.scores > _SURE, tf.float32)[:, None]
        heading, axis = (
            (tf.reduce_sum(each * weights, axis=0) + tf.constant([_DOUBTERS, 0]))
            / (tf.reduce_sum(weights) + _DOUBTERS)
            for each in (found.extras.headings, found.extras.axes)
        )
        # A turn that finds next to nothing would look upright by the doubters alone.
        is_better = (heading[0] > best.uprightness) & (
            tf.reduce_sum(weights) >= tf.reduce_sum(tf.cast(kept.scores > _SURE, tf.float32)) / 2
        )
        this = _Try(quarters, heading[0])
        best, kept = tf.cond(is_better, lambda: (this, found), lambda: (best, kept))
        step = tf.where(axis[0] > 0, 2, tf.where(heading[1] > 0, 3, 1))
        following = tf.where(heading[0] > _UPRIGHT, quarters, (quarters + step) % 4)
        return following, tried | (tf.range(4) == quarters), best, kept

    start = tf.constant(0), tf.zeros(4, tf.bool), _Try(tf.constant(0), tf.constant(-9.0))
    _, _, best, found = tf.while_loop(
        lambda quarters, tried, *_: ~tried[quarters],
        attempt,
        (*start, nothing),
        (*tf.nest.map_structure(lambda each: each.shape, start), any_length(nothing)),
        maximum_iterations=_MOST_TRIES,
    )
    return best.quarters, found


def _turned_back(found: Candidates, quarters: tf.Tensor, picture: Picture) -> Candidates:
    right = tf.gather([[1.0, 0], [0, -1], [-1, 0], [0, 1]], quarters)  # Of the turned picture.
    corner = tf.gather([[0.0, 0], [0, 1], [1, 1], [1, 0]], quarters)
    origin = corner * tf.cast(picture.size, tf.float32)
    a, b, quads = (
        origin + quad_ops.from_frame(points, right)
        for points in (found.boxes[:, :2], found.boxes[:, 2:], found.extras.quads)
    )
    extras = found.extras._replace(
        quads=quads, steps=quad_ops.from_frame(found.extras.steps, right)
    )
    return found._replace(boxes=tf.concat([tf.minimum(a, b), tf.maximum(a, b)], 1), extras=extras)
