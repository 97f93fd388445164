"""A character's score, given its line: company lifts a faint letter, and a lone box is doubted."""

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.neighbours import pooled

# A score moves this far toward its line's, which is the mean moved this far toward the best. It
# rises by no more than the last, or a stroke that was taken for a letter would pass.
_CONTEXT, _BEST, _MOST_LIFT = 0.95, 0.32, 0.14
_MARK_WEIGHT = 0.25  # In a line's means. A dot's box is never exact, so it always scores low.
# A score loses this over its line's count, which lowers a lone bolt and hardly a long line. Under
# this many pixels it loses less: small lone boxes are mostly text, and large ones mostly things.
DOUBT, _THING = 0.2, 36.0
# The picture is a cut-out if its best box spans this share of it. That box keeps this of its doubt.
_CUT_OUT, _CUT_OUT_DOUBT = 0.5, 0.25
# Enlarged grain and dither look like lines of print. One of this many of the picture's pixels
# loses this much, a smaller one up to twice that, and one of the last size nothing.
_GRAIN, _GRAIN_DOUBT, _PRINT = 5.5, 0.12, 7.5


def in_context(
    found: Candidates, is_mark: tf.Tensor, lines: tf.Tensor, is_spur: tf.Tensor, extent: tf.Tensor
) -> tf.Tensor:
    """A spur, which its line passes by, keeps its own. `extent` is the picture's long side."""
    scores, sides = found.scores, box_ops.long_sides(found.boxes)
    weights = tf.where(is_mark, _MARK_WEIGHT, 1.0)
    count, total, mean, size = (
        pooled(tf.math.unsorted_segment_sum, each, lines)
        for each in (tf.ones_like(scores), weights, weights * scores, weights * sides)
    )
    mean, size = mean / total, size / total
    best = pooled(tf.math.unsorted_segment_max, scores, lines)
    lift = tf.minimum(_CONTEXT * (mean + _BEST * (best - mean) - scores), _MOST_LIFT)
    is_cut_out = (scores == tf.reduce_max(scores)) & (sides > _CUT_OUT * extent)
    lift -= DOUBT * tf.where(is_cut_out, _CUT_OUT_DOUBT, tf.minimum(size / _THING, 1)) / count
    grain = tf.clip_by_value((_PRINT - size) / (_PRINT - _GRAIN), 0, 2)
    lift -= _GRAIN_DOUBT * grain * (1 - 1 / count)
    return tf.nn.relu(scores + tf.where(is_spur, 0.0, lift))
