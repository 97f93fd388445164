"""Choosing where to look: one pass over the whole picture, then tiles where print is small.

A view is the picture at one scale. Each closer look doubles the scale, and takes over the small
characters of its tiles from the view before it.
"""

from collections.abc import Callable

import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.candidates import Candidates, suppress
from cpn_tf.graph_ops.loops import concat_map
from cpn_tf.graph_ops.picture import Picture, View, round_up, swapped
from cpn_tf.images import OUTSIDE
from cpn_tf.models.fast import cells as cell_ops
from cpn_tf.models.fast import linking
from cpn_tf.models.fast.network import BOX, CLASSES, JOINS, NEIGHBOURS, SMALL_PRINT_LEVEL, STRIDES

FIRST_VIEW_PIXELS = 640 * 480
_FIRST_VIEW_MAX_SIDE = 4096
_MAX_SCALE_TO_DOUBLE = 2.1  # So print is enlarged at most 4.2 times.
_NARROW = 256  # A reduced view with a shorter side may hide text altogether, so it is tiled.
_TOO_REDUCED = 0.1  # So may a view at under this scale, in which a scanned page is plain grey.
_STRIP_SCALE = 3.0  # The closest look at such a picture.
_OVERVIEW_REDUCTION, _OVERVIEW_MIN_SIDE = 4, 100.0  # The pass for huge letters, and their size.
_TILE, _MARGIN = 256, 32  # A tile owns the characters centred in it, and sees a margin more.
_HANDOVER, _TILE_MAX_SIDE = 26.0, 58.0  # In the pixels of the earlier and the closer view.
_SMALL_PRINT_CELL = STRIDES[SMALL_PRINT_LEVEL]
_SMALL_PRINT_LOGIT = -2.0  # A needless look costs a few milliseconds, and a missed one a sign.
# Running text also gets a closer look, as its i and l are too thin to box well. A tile has some
# if this many cells (about two for each letter) are sure of a character under this size.
_CROWD, _CROWD_SIDE, _SURE = 16, 22.0, 0.5
_NMS_IOU = 0.4

Network = Callable[[tf.Tensor], dict[str, tf.Tensor]]


def find_characters(network: Network, picture: Picture, threshold: tf.Tensor) -> Candidates:
    # The threshold must steer neither the search nor the scores.
    found = find_candidates(network, picture, tf.minimum(threshold, linking.PLAUSIBLE))
    found = linking.link(suppress(found, _NMS_IOU, voters_over=linking.PLAUSIBLE))
    return found.where(found.scores > threshold)


def find_candidates(network: Network, picture: Picture, threshold: tf.Tensor) -> Candidates:
    """The boxes of all cells that score over `threshold`, several for each character."""
    size = tf.cast(picture.size, tf.float32)
    scale = _first_scale(size)
    pixels = picture.view(scale).window(tf.zeros(2), round_up(size * scale, STRIDES[-1]))
    found, huge, small_print = _first_looks(network, pixels, threshold)
    found, huge = found.transformed(1 / scale), huge.transformed(1 / scale)

    def look_closer(
        scale: tf.Tensor, wanted: tf.Tensor, found: Candidates
    ) -> tuple[tf.Tensor, tf.Tensor, Candidates]:
        is_covered = tf.gather_nd(wanted, _tile_of(found.boxes, scale, tf.shape(wanted)))
        is_small = box_ops.long_sides(found.boxes) * scale < _HANDOVER
        closer, small_print = _look_at_tiles(network, picture.view(2 * scale), wanted, threshold)
        found = Candidates.concat(found.where(~(is_covered & is_small)), closer)
        return 2 * scale, _tiles_wanted(small_print, closer, size, 2 * scale), found

    _, _, found = tf.while_loop(
        lambda _scale, wanted, _found: tf.reduce_any(wanted),
        look_closer,
        (scale, _tiles_wanted(small_print, found, size, scale), found),
        shape_invariants=(scale.shape, tf.TensorShape([None, None]), found.shape_invariants()),
    )
    return Candidates.concat(found, huge)


def _first_scale(size: tf.Tensor) -> tf.Tensor:
    by_area = tf.sqrt(FIRST_VIEW_PIXELS / (size[0] * size[1]))
    scale = tf.reduce_min([1.0, by_area, _FIRST_VIEW_MAX_SIDE / tf.reduce_max(size)])
    # Strips of any length climb the same scales, so that their time follows their area.
    doublings = tf.round(tf.math.log(_STRIP_SCALE / scale) / tf.math.log(2.0))
    return tf.where(_is_narrow(size, scale), _STRIP_SCALE / 2**doublings, scale)


def _is_narrow(size: tf.Tensor, scale: tf.Tensor) -> tf.Tensor:
    return (tf.reduce_min(size) * scale < _NARROW) & (scale < 0.7)


def _look(
    network: Network, pixels: tf.Tensor, threshold: tf.Tensor
) -> tuple[Candidates, tf.Tensor]:
    """The characters in `pixels`, and the row and column of each cell with small print."""
    outputs = network(pixels[None])
    scores = tf.sigmoid(cell_ops.score_logits(outputs["cells"][0]))
    indices = tf.cast(tf.where(scores > threshold)[:, 0], tf.int32)
    cells = tf.gather(outputs["cells"][0], indices)
    references = cell_ops.reference_boxes(indices, swapped(tf.shape(pixels)))
    boxes = box_ops.decode(cells[:, BOX], references)
    # As shares of the box's size, the offsets hold at any scale.
    neighbours = cell_ops.decode_neighbours(cells[:, NEIGHBOURS], references)
    neighbours /= box_ops.long_sides(boxes)[:, None]
    found = Candidates(
        boxes,
        tf.gather(scores, indices),
        tf.argmax(cells[:, CLASSES], axis=1, output_type=tf.int32),
        linking.Links(*tf.split(neighbours, 2, axis=1), *tf.split(cells[:, JOINS], 2, axis=1)),
    )
    is_small_print = outputs["small_print"][0, :, :, 0] > _SMALL_PRINT_LOGIT
    return found, tf.cast(tf.where(is_small_print), tf.int32)


def _first_looks(
    network: Network, pixels: tf.Tensor, threshold: tf.Tensor
) -> tuple[Candidates, Candidates, tf.Tensor]:
    """The characters in `pixels`, the huge ones in an overview of them, and their small print."""

    # One loop does both: each place that calls the network costs memory at start-up.
    def look(index: tf.Tensor) -> tuple[Candidates, tf.Tensor, tf.Tensor]:
        is_overview = index > 0
        shown = tf.cond(is_overview, lambda: _overview(pixels), lambda: pixels)
        found, small_print = _look(network, shown, threshold)
        small_print = tf.cond(is_overview, lambda: small_print[:0], lambda: small_print)
        return found, tf.fill(tf.shape(found.scores), is_overview), small_print

    found, in_overview, small_print = concat_map(look, tf.constant(2))
    huge = found.where(in_overview).transformed(float(_OVERVIEW_REDUCTION))
    huge = huge.where(box_ops.long_sides(huge.boxes) > _OVERVIEW_MIN_SIDE)
    return found.where(~in_overview), huge, small_print


def _overview(pixels: tf.Tensor) -> tf.Tensor:
    reduced = tf.nn.avg_pool2d(pixels[None], _OVERVIEW_REDUCTION, _OVERVIEW_REDUCTION, "VALID")[0]
    height, width = tf.unstack(-tf.shape(reduced)[:2] % STRIDES[-1])
    return tf.pad(reduced, [[0, height], [0, width], [0, 0]], constant_values=OUTSIDE)


def _tile_of(boxes: tf.Tensor, scale: tf.Tensor, grid: tf.Tensor) -> tf.Tensor:
    """Each box's row and column among the tiles of the view at twice `scale`."""
    tiles = tf.cast(box_ops.centres(boxes) * 2 * scale / _TILE, tf.int32)[:, ::-1]
    return tf.clip_by_value(tiles, 0, grid - 1)


def _tiles_wanted(
    small_print: tf.Tensor, found: Candidates, size: tf.Tensor, scale: tf.Tensor
) -> tf.Tensor:
    """`[rows, columns]`: which tiles of the view at twice `scale` to look at."""
    grid = swapped(round_up(size * 2 * scale, _TILE) // _TILE)
    tiles = tf.minimum(small_print * 2 * _SMALL_PRINT_CELL // _TILE, grid - 1)
    wanted = tf.scatter_nd(tiles, tf.ones_like(tiles[:, 0]), grid) > 0
    is_letter = (found.scores > _SURE) & (box_ops.long_sides(found.boxes) * scale < _CROWD_SIDE)
    crowds = tf.scatter_nd(_tile_of(found.boxes, scale, grid), tf.cast(is_letter, tf.int32), grid)
    may_hide = _is_narrow(size, scale) | (scale < _TOO_REDUCED)
    return (wanted | (crowds >= _CROWD) | may_hide) & (scale < _MAX_SCALE_TO_DOUBLE)


def _look_at_tiles(
    network: Network, view: View, wanted: tf.Tensor, threshold: tf.Tensor
) -> tuple[Candidates, tf.Tensor]:
    """The characters of the wanted tiles, in the picture's pixels, and the view's small print."""
    tiles = tf.cast(tf.where(wanted), tf.int32)
    owned = tf.minimum(_TILE, round_up(view.size, STRIDES[-1]))  # Less, across a thin strip.
    margin_cells, tile_cells = _MARGIN // _SMALL_PRINT_CELL, _TILE // _SMALL_PRINT_CELL

    def look_at(index: tf.Tensor) -> tuple[Candidates, tf.Tensor]:
        corner = tf.cast(swapped(tiles[index]) * _TILE, tf.float32)
        pixels = view.window(corner - _MARGIN, owned + 2 * _MARGIN)
        found, small_print = _look(network, pixels, threshold)
        # Neighbouring tiles overlap a little, so that a character on the seam is never lost.
        own = tf.constant([_MARGIN - 4.0] * 2 + [_MARGIN + _TILE + 4.0] * 2)
        is_own = box_ops.contain(own, box_ops.centres(found.boxes))
        found = found.where(is_own & (box_ops.long_sides(found.boxes) < _TILE_MAX_SIDE))
        cells = small_print - margin_cells
        is_inside = (cells >= 0) & (cells < swapped(owned) // _SMALL_PRINT_CELL)
        cells = tf.boolean_mask(cells, tf.reduce_all(is_inside, axis=1)) + tiles[index] * tile_cells
        return found.transformed(1 / view.scale, (corner - _MARGIN) / view.scale), cells

    return concat_map(look_at, tf.shape(tiles)[0])
