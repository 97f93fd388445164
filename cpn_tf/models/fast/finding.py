"""From a picture to its characters: turn it upright, search it, suppress and link."""

import math
from typing import NamedTuple

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.frames import Frame
from cpn_tf.graph_ops.loops import any_length
from cpn_tf.graph_ops.neighbours import pairs_near
from cpn_tf.graph_ops.picture import Picture
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast import linking, search
from cpn_tf.models.fast.headings import sectors
from cpn_tf.models.fast.suppression import suppress

_SURE = 0.45  # Cells that score more say which way the text runs,
_DOUBTERS = 3.0  # beside this many that are taken to say "upright".
_UPRIGHT = 0.3  # A picture is turned unless its mean heading points this far to the right.
# It is also turned if its axes agree this well on a tilt of this much.
_AGREED, _TILT = 0.7, math.radians(17)
_SECTORS = 24  # No two tries are in one sector.
_SAME_IOU = 0.6
_QUARTERS = [[1.0, 0], [0, 1], [-1, 0], [0, -1]]


class _Try(NamedTuple):
    direction: tf.Tensor
    uprightness: tf.Tensor


def find_characters(
    look: search.Look,
    nothing: Candidates,
    marks: tf.Tensor,
    picture: Picture,
    threshold: tf.Tensor,
    effort: search.Effort,
) -> Candidates:
    """`nothing` is a result of `look` with no rows; `marks` says which classes are punctuation."""
    # The threshold must steer neither the search nor the scores.
    least = tf.minimum(threshold, linking.PLAUSIBLE)
    frame, found, unturned = _upright(look, nothing, picture, least, effort)
    extent = tf.cast(tf.reduce_max(picture.size), tf.float32)
    found = linking.link(suppress(found, voters_over=linking.PLAUSIBLE), marks, extent)
    return _turned_back(found.where(found.scores > threshold), frame, unturned)


def _upright(
    look: search.Look,
    nothing: Candidates,
    picture: Picture,
    threshold: tf.Tensor,
    effort: search.Effort,
) -> tuple[Frame, Candidates, tf.Tensor]:
    """The network reads any angle, but upright best. So a turned picture is searched again.

    Returns the best frame, what was found in it, and the sure boxes of the picture as it lies.
    """
    corners = tf.cast(picture.size, tf.float32) * box_ops.corners([0, 0, 1, 1])

    def attempt(
        direction: tf.Tensor, tried: tf.Tensor, best: _Try, kept: Candidates, first: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, _Try, Candidates, tf.Tensor]:
        frame, size = Frame.around(corners, direction)
        found = search.find_candidates(look, nothing, picture, frame, size, threshold, effort)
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
        this = _Try(direction, heading[0])
        best, kept = tf.cond(is_better, lambda: (this, found), lambda: (best, kept))
        following = quad_ops.from_frame(_turn(heading, axis), direction)
        first = tf.cond(tried[0], lambda: first, lambda: found.boxes[found.scores > _SURE])
        tried |= tf.range(_SECTORS) == sectors(direction, _SECTORS)
        return following, tried, best, kept, first

    right = tf.constant(_QUARTERS[0])
    start = right, tf.zeros(_SECTORS, tf.bool), _Try(right, tf.constant(-9.0))
    tables = nothing, nothing.boxes
    _, _, best, found, first = tf.while_loop(
        lambda direction, tried, *_: ~tried[sectors(direction, _SECTORS)],
        attempt,
        (*start, *tables),
        (*tf.nest.map_structure(lambda each: each.shape, start), *any_length(tables)),
        maximum_iterations=effort.tries,
    )
    return Frame.around(corners, best.direction)[0], found, first


def _turn(heading: tf.Tensor, axis: tf.Tensor) -> tf.Tensor:
    """Which way the text runs: by whole quarters, which blur nothing, unless it is tilted."""
    quarters = tf.where(axis[0] > 0, 2, tf.where(heading[1] > 0, 1, 3))
    square = tf.gather(_QUARTERS, tf.where(heading[0] > _UPRIGHT, 0, quarters))
    exact = cell_ops.decode_directions(axis[None], heading[None])[0]
    is_tilted = tf.reduce_min(tf.abs(exact)) > math.sin(_TILT)
    return tf.where(is_tilted & (quad_ops.lengths(axis) > _AGREED), exact, square)


def _turned_back(found: Candidates, frame: Frame, unturned: tf.Tensor) -> Candidates:
    turned, quads = frame.quads(found.boxes), frame.to_picture(found.extras.quads)
    is_square = tf.reduce_min(tf.abs(frame.direction)) == 0
    boxes = tf.cond(
        is_square,
        lambda: quad_ops.bounds(turned),
        lambda: _tightened(quad_ops.ink_boxes(turned, quads), unturned),
    )
    steps = quad_ops.from_frame(found.extras.steps, frame.direction)
    return found._replace(boxes=boxes, extras=found.extras._replace(quads=quads, steps=steps))


def _tightened(estimates: tf.Tensor, seen: tf.Tensor) -> tf.Tensor:
    """A quad does not say which of its corners hold ink, and a box that was seen upright does."""
    radii = box_ops.long_sides(estimates) / 4
    i, j = pairs_near(box_ops.centres(estimates), radii, box_ops.centres(seen))
    ious = box_ops.iou(tf.gather(estimates, i), tf.gather(seen, j))
    weights = tf.nn.relu(ious - _SAME_IOU)[:, None]
    boxes, total = (
        tf.math.unsorted_segment_sum(each, i, tf.size(radii))
        for each in (weights * tf.gather(seen, j), weights)
    )
    return tf.where(total > 0, tf.math.divide_no_nan(boxes, total), estimates)
