"""Words and lines from each character's predicted neighbours, and what a line says of its own."""

from typing import Any, NamedTuple

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import take_rows
from cpn_tf.graph_ops.neighbours import best_of_each, pairs_near, pooled
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast import headings, rescoring, runs
from cpn_tf.models.fast.looking import Traits
from cpn_tf.models.fast.run_ends import meetings

# Boxes over this score are linked, whatever the caller's threshold, so that a doubtful letter
# still holds its word together.
PLAUSIBLE = 0.24
_FAINTNESS = 0.5  # Of two likely neighbours, the fainter counts as missing by this much more.
# How far a neighbour may be from where it was predicted, in character sizes. The second bridges
# a missed character.
_MAX_MISS, _MAX_BRIDGE = 0.9, 1.3
_ACROSS = 2.0  # A miss across the line counts this many times, so that it keeps to its row.
_WIDE_SPACE = 0.7  # Along it, a character's size grows by this share of the predicted step.
_CORNER = 0.4  # The cosine under which two steps make a corner, as a column and a row do.
_JOINED, _BRIDGED = 0.5, 1.0  # Logits that keep two characters in one word: their sum, or each.
# A gap that is this many sizes wider than its line's others is as likely a space as not. Each
# size more or less is worth so many logits, up to the last.
_SPACE, _GAP_WEIGHT, _MOST_GAP_DOUBT = 0.25, 10.0, 3.0
_SKIPPED = 0.5  # A box that lies less than this on the two that skip it is a character of its own.
_UNLIKE, _MARK = 3.0, 14.0  # Sizes that never join: of two letters, and of a letter and a mark.


class Membership(NamedTuple):
    """Boxes too faint to link have negative names."""

    quads: tf.Tensor  # [N, 4, 2]
    words: tf.Tensor  # [N] int32, a name that the word's characters share
    lines: tf.Tensor  # [N] likewise
    remaining: tf.Tensor  # [N] pixels along the line to its last character
    steps: tf.Tensor  # [N, 2] to the line's next character; zero from its last


def link(found: Candidates, marks: tf.Tensor, extent: tf.Tensor) -> Candidates:
    """Rescores boxes by their lines, and gives them a `Membership` for their `Traits`.

    `marks` says which classes are punctuation, and `extent` is the picture's long side.
    """
    is_plausible = found.scores > PLAUSIBLE
    linked, faint = _linked(found.where(is_plausible), marks, extent), found.where(~is_plausible)
    scores = faint.scores * (1 - rescoring.DOUBT / PLAUSIBLE)  # So they stay under every lone box.
    names = -1 - tf.range(tf.size(faint.scores))
    quads = _quads(faint, cell_ops.decode_directions(faint.extras.axes, faint.extras.headings))
    alone = Membership(quads, names, names, 0 * faint.scores, 0 * faint.extras.axes)
    return Candidates.concat(linked, faint._replace(scores=scores, extras=alone))


class _Chains(NamedTuple):
    following: tf.Tensor  # [N] the next in its line; a line's last follows itself
    word_logits: tf.Tensor  # [N] that that is in its word
    is_bridge: tf.Tensor  # [N] whether a character may be missing before that
    is_spur: tf.Tensor  # [N] whether it only leads into a line that has a better way there
    lines: tf.Tensor  # [N] the index of its line's last
    touching: tf.Tensor  # [N] the next, even in another line that its own runs into
    opposed: tf.Tensor  # As in `Meetings`.


def _linked(found: Candidates, marks: tf.Tensor, extent: tf.Tensor) -> Candidates:
    traits, own = found.extras, tf.range(tf.size(found.scores))
    centres, is_mark = box_ops.centres(found.boxes), tf.gather(marks, found.classes)
    no = own < 0

    def run_backward(chains: _Chains) -> tf.Tensor:
        words = runs.names(tf.where(chains.word_logits > 2 * _BRIDGED, chains.following, own))
        courses = runs.courses(centres, chains.following)
        return headings.run_backward(traits, courses, words, chains.lines, chains.opposed)

    def chain(_: tf.Tensor, is_reversed: tf.Tensor, __: _Chains) -> tuple[Any, ...]:
        chains = _chains(found._replace(extras=_reversed(traits, is_reversed)), is_mark)
        is_wrong = tf.cond(tf.reduce_any(is_reversed), lambda: no, lambda: run_backward(chains))
        return tf.reduce_any(is_wrong), is_wrong, chains

    # Lines that read against their links are reversed and linked once more, which also closes an
    # arc. A loop traces the linking only once.
    unlinked = _Chains(own, found.scores, no, no, own, own, tf.stack([own, own], 1))
    *_, chains = tf.while_loop(lambda again, *_: again, chain, (tf.constant(True), no, unlinked))
    following, lines = chains.following, chains.lines
    steps = tf.gather(centres, following) - centres
    _, remaining = runs.walk(following, quad_ops.lengths(steps))
    quads = _quads(found, headings.directions(traits, runs.courses(centres, following), lines))
    words, _ = runs.walk(tf.where(_in_word(chains, quads, steps), following, own), 0 * found.scores)

    company = runs.names(chains.touching)  # Or a faint word would be lost by being cut off.
    scores = rescoring.in_context(found, is_mark, company, chains.is_spur, extent)
    return found._replace(scores=scores, extras=Membership(quads, words, lines, remaining, steps))


def _reversed(traits: Traits, which: tf.Tensor) -> Traits:
    """With the next and the previous swapped for some characters."""
    which = which[:, None]
    return traits._replace(
        to_next=tf.where(which, traits.to_previous, traits.to_next),
        to_previous=tf.where(which, traits.to_next, traits.to_previous),
        word_logits=tf.where(which, tf.reverse(traits.word_logits, [1]), traits.word_logits),
        line_logits=tf.where(which, tf.reverse(traits.line_logits, [1]), traits.line_logits),
    )


def _chains(found: Candidates, is_mark: tf.Tensor) -> _Chains:
    traits, count = found.extras, tf.size(found.scores)
    own, (following, miss) = tf.range(count), _following(found, is_mark)

    def joined(logits: tf.Tensor, both: float, each: float) -> tf.Tensor:
        onward, backward = logits[:, 0], tf.gather(logits[:, 1], following)
        is_sure = tf.minimum(onward, backward) > each
        return (miss < _MAX_MISS) & (onward + backward > both) | (miss < _MAX_BRIDGE) & is_sure

    in_line = joined(traits.word_logits, _JOINED, _BRIDGED) | joined(traits.line_logits, 0, 0)
    across, opposed = meetings(found, tf.where(in_line, following, own))
    is_leap = across != own
    following, miss = tf.where(is_leap, across, following), tf.where(is_leap, _MAX_BRIDGE, miss)
    in_line |= is_leap
    touching = tf.where(in_line, following, own)
    in_line &= ~runs.is_branch(touching, miss - found.scores)
    lines = runs.names(tf.where(in_line, following, own))
    in_line &= lines != own  # Cuts a ring open.
    best_before = best_of_each(tf.where(in_line, following, count), miss - found.scores, count + 1)
    is_first = best_before[:-1] == count
    is_spur = in_line & is_first & (tf.gather(best_before, following) != own)
    following, is_spur = _spliced(
        found.boxes, tf.where(in_line, following, own), is_spur, best_before
    )
    word_logits = traits.word_logits[:, 0] + tf.gather(traits.word_logits[:, 1], following)
    return _Chains(following, word_logits, miss > _MAX_MISS, is_spur, lines, touching, opposed)


def _spliced(
    boxes: tf.Tensor, following: tf.Tensor, is_spur: tf.Tensor, best_before: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """`following` and `is_spur`, with a thin letter or a mark that its line skipped put back in."""
    count = tf.size(following)
    previous = tf.minimum(tf.gather(best_before, following), count - 1)
    before, after = tf.gather(boxes, previous), tf.gather(boxes, following)
    covered = box_ops.intersection(boxes, before) + box_ops.intersection(boxes, after)
    offsets = [box_ops.centres(each) - box_ops.centres(boxes) for each in (before, after)]
    fits = is_spur & (quad_ops.dot(*offsets) < 0) & (covered < _SKIPPED * box_ops.areas(boxes))
    skipped = best_of_each(tf.where(fits, previous, count), covered, count + 1)[:-1]
    is_back = fits & (tf.gather(skipped, previous) == tf.range(count))
    return tf.where(skipped < count, skipped, following), is_spur & ~is_back


def _in_word(chains: _Chains, quads: tf.Tensor, steps: tf.Tensor) -> tf.Tensor:
    """Whether each one's next is in its word. A gap is also judged beside its line's others."""
    reaches = quad_ops.dot(quads, quad_ops.unit(steps)[:, None])
    starts = quad_ops.dot(tf.gather(quads, chains.following), quad_ops.unit(steps)[:, None])
    sides = tf.reduce_max(quad_ops.sizes(quads), axis=1)
    size = pooled(tf.math.unsorted_segment_mean, sides, chains.lines)
    gaps = (tf.reduce_min(starts, axis=1) - tf.reduce_max(reaches, axis=1)) / size
    is_plain = (quad_ops.lengths(steps) > 0) & ~chains.is_bridge
    weights = tf.where(is_plain, tf.sigmoid(chains.word_logits), 0.0)
    total, count = (
        pooled(tf.math.unsorted_segment_sum, each, chains.lines) - each
        for each in (weights * gaps, weights)
    )
    doubt = _GAP_WEIGHT * (gaps - total / (count + 1e-6) - _SPACE)
    doubt = tf.clip_by_value(doubt, -_MOST_GAP_DOUBT, _MOST_GAP_DOUBT) * count / (count + 1)
    least = _JOINED + doubt
    # A missed letter widens a gap, so there its width counts for little.
    return chains.word_logits > tf.where(chains.is_bridge, tf.minimum(least, 2 * _BRIDGED), least)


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
    may_join &= quad_ops.dot(quad_ops.unit(step), quad_ops.unit(-step_back)) > _CORNER
    misses = tf.where(may_join, (forward_miss + backward_miss) / 2, 2 * _MAX_BRIDGE)
    best = best_of_each(i, misses - _FAINTNESS * tf.gather(found.scores, j), tf.size(sides))
    return take_rows((tf.pad(j, [[0, 1]]), tf.concat([misses, [2 * _MAX_BRIDGE]], 0)), best)


def _quads(found: Candidates, directions: tf.Tensor) -> tf.Tensor:
    centres, sizes = cell_ops.decode_shapes(found.extras.shapes, found.boxes, directions)
    return quad_ops.rectangles(centres, sizes, directions)
