"""What the Faster R-CNN is shown: the whole picture, or each card in it, straightened."""

from collections.abc import Callable

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import concat_map, take_rows
from cpn_tf.graph_ops.picture import Picture, round_up
from cpn_tf.models.architecture import Finder
from cpn_tf.models.namecard.examples import MAX_SCALE, SIZE_MULTIPLE, scale_for
from cpn_tf.models.namecard.settings import NamecardSettings
from cpn_tf.models.namecard.straightening import find_patches

_LIKELY_CHARACTER = 0.4
_CHARACTER_SIDE = 11.0  # Pixels. A card is scaled to give its characters this size,
_LONGEST = 2.0  # unless that makes it this many times `long_side`.

# From pixels, their size without padding, and a threshold.
LineFinder = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], Candidates]


def on_whole_picture(
    lines_in: LineFinder, settings: NamecardSettings, picture: Picture, threshold: tf.Tensor
) -> Candidates:
    view = picture.view(scale_for(tf.cast(picture.size, tf.float32), settings))
    pixels = view.window(tf.zeros(2), round_up(view.size, SIZE_MULTIPLE))
    return lines_in(pixels, view.size, threshold).transformed(1 / view.scale)


def on_each_card(
    characters: Finder,
    lines_in: LineFinder,
    settings: NamecardSettings,
    picture: Picture,
    threshold: tf.Tensor,
) -> Candidates:
    """The lines, with their quads for `extras`."""
    patches = find_patches(characters(picture, tf.constant(_LIKELY_CHARACTER)))
    most = _LONGEST * settings.long_side / box_ops.long_sides(patches.boxes)
    scales = tf.minimum(_CHARACTER_SIDE / patches.sizes, tf.minimum(most, MAX_SCALE))
    view = picture.view(tf.reduce_max(tf.concat([scales, [1 / 16]], axis=0)))

    def on_card(index: tf.Tensor) -> Candidates:
        frame, box, scale = take_rows((patches.frames, patches.boxes, scales), index)
        size = tf.cast(round_up(box_ops.sizes(box) * scale, SIZE_MULTIPLE), tf.float32)
        corner = tf.round(box_ops.centres(box) * scale - size / 2)
        pixels = view.framed(frame, scale, tf.concat([corner, corner + size], axis=0))
        found = lines_in(pixels, size, threshold).transformed(1 / scale, corner / scale)
        quads = frame.quads(found.boxes)
        found = found._replace(boxes=quad_ops.bounds(quads), extras=quads)
        return found.where(patches.nearest(quad_ops.centres(quads)) == index)

    return concat_map(on_card, tf.size(scales), parallel=1)
