"""Inference in the paper's five steps (section 5)."""

from collections.abc import Callable

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.candidates import Candidates, suppress
from cpn_tf.graph_ops.loops import concat_map
from cpn_tf.graph_ops.picture import Picture, View, round_up
from cpn_tf.models.published.network import PATCH_SIDES, STRIDE
from cpn_tf.models.published.settings import PublishedSettings
from cpn_tf.models.published.templates import template_sizes

_MAX_SCALE = 2.5
_TILE = 384  # Pixels. A level runs in tiles, which bounds memory and changes no cell's value.
_BORDER = 8  # Pixels of grey around a level, so that characters at its edge have a patch.

Network = Callable[[tf.Tensor], tf.Tensor]


def find_proposals(
    network: Network, settings: PublishedSettings, picture: Picture, threshold: tf.Tensor
) -> Candidates:
    threshold = tf.maximum(threshold, settings.score_floor)
    scales = pyramid_scales(tf.cast(picture.size, tf.float32), settings)

    def level(index: tf.Tensor) -> Candidates:
        view = picture.view(scales[index])  # Step 1.
        found = _scan(network, settings, view, threshold)
        return found.transformed(1 / view.scale)  # Step 5, early, as NMS compares levels.

    return suppress(concat_map(level, settings.scales, parallel=1), settings.nms_iou)  # Step 4 (3).


def pyramid_scales(size: tf.Tensor, settings: PublishedSettings) -> tf.Tensor:
    """Equal ratios, down to the level where one patch spans the picture's short side."""
    largest = tf.minimum(_MAX_SCALE, settings.top_side / tf.reduce_max(size))
    smallest = tf.minimum(largest, PATCH_SIDES[settings.variant] / tf.reduce_min(size))
    return tf.exp(tf.linspace(tf.math.log(largest), tf.math.log(smallest), settings.scales))


def _scan(
    network: Network, settings: PublishedSettings, view: View, threshold: tf.Tensor
) -> Candidates:
    side = PATCH_SIDES[settings.variant]
    span = round_up(view.size + 2 * _BORDER - side + 1, STRIDE)  # Of the patches' corners.
    grid = (span + _TILE - 1) // _TILE

    def tile(index: tf.Tensor) -> Candidates:
        start = _TILE * tf.stack([index % grid[0], index // grid[0]])
        corner = tf.cast(start - _BORDER, tf.float32)
        pixels = view.window(corner, tf.minimum(_TILE, span - start) - STRIDE + side)
        response = network(pixels[None])[0]  # Steps 2 and 3.
        return decode_response(response, settings, threshold).transformed(1.0, corner)

    return concat_map(tile, grid[0] * grid[1], parallel=1)


def decode_response(
    response: tf.Tensor, settings: PublishedSettings, threshold: tf.Tensor
) -> Candidates:
    """Step 4 (1) and (2): each confident cell's template box, refined."""
    k, side = settings.k, PATCH_SIDES[settings.variant]
    characterness = 1 - tf.nn.softmax(response[..., :k])[..., -1]
    units = tf.where(characterness > threshold)
    cells = tf.gather_nd(response, units)
    template = tf.argmax(cells[:, : k - 1], axis=1)
    # Eq. 11. Its (R - 1) / 2 names the middle pixel, whose centre is at R / 2.
    centres = STRIDE * tf.cast(units[:, ::-1], tf.float32) + side / 2
    coarse = box_ops.from_centres(
        centres, tf.gather(template_sizes(settings.aspects, side), template)
    )
    offsets = tf.gather(tf.reshape(cells[:, k : 5 * k], [-1, k, 4]), template, batch_dims=1)
    class_logits = cells[:, 5 * k :] if response.shape[-1] > 5 * k else cells[:, :1]
    classes = tf.argmax(class_logits, axis=1, output_type=tf.int32)
    return Candidates(box_ops.decode(offsets, coarse), tf.gather_nd(characterness, units), classes)
