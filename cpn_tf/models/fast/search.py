"""Choosing where to look: the whole picture, then each patch of small print at the scale it needs.

Boxes are in a frame of the picture, and the sizes named here in the pixels that the network sees.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import tensorflow as tf

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops import neighbours
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.frames import Frame
from cpn_tf.graph_ops.loops import any_length, concat_map, take_rows
from cpn_tf.graph_ops.picture import Picture, View, round_up
from cpn_tf.models.fast.looking import SmallPrint
from cpn_tf.models.fast.network import STRIDES
from cpn_tf.models.fast.scales import HIDES_PRINT, LEAST_SQUEEZE, MAX_SCALE, first_scale

_TILE = 1280.0  # A longer window is cut up, which bounds memory.
_WIDE_MARGIN, _CLOSE_MARGIN = 64.0, 16.0  # Seen around a window: of the whole, and of small print.
_OVERVIEW_STEP = 4.0  # Each pass for huge letters is this much smaller again.
_HUGE = 100.0  # An overview reports the characters that were longer than this in the pass before.
_TOO_SMALL, _COMFORTABLE = 14.0, 17.0  # Print under the first size is enlarged to the second.
_ENOUGH, _CHEAP_PIXELS = 13.5, 100_000  # Or to this size, if it would fill far more than this.
_STILL_TOO_SMALL = 8.0  # In place of `_TOO_SMALL`, within a closer look.
_LEAST_ZOOM = 1.2  # A closer look that gains less is not taken.
_HANDOVER, _CLOSE_LONGEST = 30.0, 110.0  # It alone reports the shorter, and never the longer.
_SHARED_WIDTH, _SHARED_PIXELS, _SHEET_STEP = 512, 80_000, 128  # Of the windows that share sheets.
_OUTWARD = np.array([-1, -1, 1, 1], np.float32)
_SEAM = 4 * _OUTWARD  # Windows overlap, so that no character falls between.

Look = Callable[[tf.Tensor, tf.Tensor, tf.Tensor], tuple[Candidates, SmallPrint]]


class Effort(NamedTuple):
    tries: int  # At finding which way is up.
    overviews: int  # Passes for huge letters.
    zoom: float  # Of the first view, as far as that hides no print.
    too_small: float


THOROUGH = Effort(3, 3, 1.0, _TOO_SMALL)
GLANCE = Effort(2, 0, 0.78, _STILL_TOO_SMALL)  # Enough to tell where text lies, and how it runs.


class Windows(NamedTuple):
    boxes: tf.Tensor  # [W, 4] each reports the characters that are centred in it
    scales: tf.Tensor  # [W]
    squeezes: tf.Tensor  # [W] the scale of its height is less by this factor
    margins: tf.Tensor  # [W]
    lengths: tf.Tensor  # [W, 2] the least and the most long side that it reports

    @property
    def both_scales(self) -> tf.Tensor:
        """`[W, 2]`: of x and of y."""
        return tf.stack([self.scales, self.scales * self.squeezes], axis=1)


class Wishes(NamedTuple):
    boxes: tf.Tensor  # [K, 4] of small print
    scales: tf.Tensor  # [K] that it should be seen at
    squeezes: tf.Tensor  # [K] likewise


def find_candidates(
    look: Look,
    nothing: Candidates,
    picture: Picture,
    frame: Frame,
    size: tf.Tensor,
    threshold: tf.Tensor,
    effort: Effort,
) -> Candidates:
    """The boxes of all cells that score over `threshold`, several for each character.

    It searches `size` from the origin of `frame`. `nothing` is a result of `look` with no rows.
    """
    usual = first_scale(size)
    whole_scale = tf.maximum(effort.zoom * usual, tf.minimum(usual, HIDES_PRINT))

    def look_through(
        windows: Windows, found: Candidates, view: View
    ) -> tuple[Windows, Candidates, View]:
        last_scale = tf.reduce_max(windows.scales)
        view = picture.view_after(view, last_scale)
        seen_boxes, sheets = _laid_out(windows, size)

        def look_at(sheet: tf.Tensor) -> tuple[Candidates, Wishes]:
            some = take_rows((windows, seen_boxes), tf.where(sheets == sheet)[:, 0])
            return _look_at(look, view, frame, *some, size, threshold, effort)

        seen, wishes = concat_map(look_at, tf.reduce_max(sheets) + 1)
        found = Candidates.concat(found, seen)
        windows, found = tf.cond(
            tf.size(wishes.scales) > 0,
            lambda: _handed_over(_closer_windows(wishes), found, last_scale),
            lambda: (take_rows(windows, tf.zeros([0], tf.int32)), found),
        )
        return windows, found, view

    # One loop makes every pass, as each place that calls the network costs time at start-up.
    tables = _first_windows(size, whole_scale, effort.overviews), nothing
    no_view = View(tf.ones([]), size, tf.zeros([0, 0, 3], tf.uint8), tf.zeros([]), tf.zeros(2))
    view_shapes = View(*map(tf.TensorShape, ([], [2], [None, None, 3], [], [2])))
    return tf.while_loop(
        lambda windows, *_: tf.size(windows.scales) > 0,
        look_through,
        (*tables, no_view),
        shape_invariants=(*any_length(tables), view_shapes),
    )[1]


def _first_windows(size: tf.Tensor, whole_scale: tf.Tensor, overviews: int) -> Windows:
    """The whole picture, and smaller copies of it for as long as it could hold huge letters."""
    scales = whole_scale / _OVERVIEW_STEP ** tf.range(1.0 + overviews)
    is_first = scales == scales[0]
    is_needed = is_first | (tf.reduce_min(size) * scales * _OVERVIEW_STEP > _HUGE)
    grids = tf.math.ceil(size * scales[:, None] / _TILE)
    counts = tf.where(is_needed, tf.cast(grids[:, 0] * grids[:, 1], tf.int32), 0)
    numbers = tf.ragged.range(counts)
    scales, grids, is_first = take_rows((scales, grids, is_first), numbers.value_rowids())
    numbers = tf.cast(numbers.values, tf.float32)
    places = tf.stack([numbers % grids[:, 0], numbers // grids[:, 0]], axis=1)
    shortest = tf.where(is_first, 0.0, _HUGE / _OVERVIEW_STEP)
    return Windows(
        tf.concat([places / grids * size, (places + 1) / grids * size], axis=1),
        scales,
        tf.ones_like(scales),
        tf.fill(tf.shape(scales), _WIDE_MARGIN),
        tf.stack([shortest, shortest + float("inf")], axis=1),
    )


def _laid_out(windows: Windows, size: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """The box that each window sees, at its scale; and the sheet that it is stacked in.

    Small windows share a sheet, as a pass costs milliseconds however small it is.
    """
    scales, margins = windows.both_scales, windows.margins[:, None]
    corners = tf.floor(tf.maximum(windows.boxes[:, :2] * scales - margins, 0))
    ends = tf.minimum(windows.boxes[:, 2:] * scales + margins, size * scales)
    widths, heights = tf.unstack(round_up(ends - corners, STRIDES[-1]), axis=1)
    is_small = (widths <= _SHARED_WIDTH) & (widths * heights <= _SHARED_PIXELS)
    is_overview = windows.lengths[:, 0] > 0
    is_small &= is_overview | (windows.margins == _CLOSE_MARGIN)
    widest = tf.reduce_max(tf.where(is_small, widths, 0))
    shared = tf.where(is_overview, widest, round_up(tf.cast(widths, tf.float32), _SHEET_STEP))
    widths = tf.where(is_small, shared, widths)
    kinds = tf.where(is_small, widths, _SHARED_WIDTH + 1 + tf.range(tf.size(widths)))
    batches = tf.cumsum(tf.where(is_small, widths * heights, 0)) // int(_TILE**2)
    extents = tf.cast(tf.stack([widths, heights], axis=1), tf.float32)
    return tf.concat([corners, corners + extents], axis=1), neighbours.split_at_gaps(
        kinds, batches, batches
    )


def _look_at(
    look: Look,
    view: View,
    frame: Frame,
    windows: Windows,
    seen_boxes: tf.Tensor,
    size: tf.Tensor,
    threshold: tf.Tensor,
    effort: Effort,
) -> tuple[Candidates, Wishes]:
    """One pass over `seen_boxes`, which are of one width, stacked from the top."""
    extents = tf.cast(box_ops.sizes(seen_boxes), tf.int32)

    scales = windows.both_scales

    def cut(index: tf.Tensor) -> tf.Tensor:
        return tf.reshape(view.framed(frame, scales[index], seen_boxes[index]), [-1])

    sheet = tf.reshape(concat_map(cut, tf.size(windows.scales)), [-1, extents[0, 0], 3])
    is_overview = windows.lengths[:, 0] > 0
    found, small = look(sheet, threshold, tf.reduce_min(tf.where(is_overview, 1.0, windows.scales)))
    tops = tf.cast(tf.cumsum(extents[:, 1], exclusive=True), tf.float32)
    origins = seen_boxes[:, :2] - tf.stack([0 * tops, tops], axis=1)

    def unstacked(boxes: tf.Tensor) -> tuple[tf.Tensor, Windows, tf.Tensor]:
        """Each box at its window's scale, with that window and the box that it sees."""
        owners = tf.searchsorted(tops[1:], box_ops.centres(boxes)[:, 1])
        origin, window, seen = take_rows((origins, windows, seen_boxes), owners)
        return box_ops.transform(boxes, 1.0, origin), window, seen

    boxes, window, seen = unstacked(found.boxes)
    scale, lengths = window.both_scales, box_ops.long_sides(boxes)
    is_own = box_ops.contain(box_ops.transform(window.boxes, scale) + _SEAM, box_ops.centres(boxes))
    is_cut = (boxes[:, :2] < seen[:, :2] + 1) & (seen[:, :2] > 0)
    is_cut |= (boxes[:, 2:] > seen[:, 2:] - 1) & (seen[:, 2:] < size * scale)
    fits = (lengths >= window.lengths[:, 0]) & (lengths < window.lengths[:, 1])
    traits = found.extras.stretched(boxes, 1 / window.squeezes)
    found = found._replace(boxes=box_ops.transform(boxes, 1 / scale), extras=traits)
    found = found.where(is_own & fits & ~tf.reduce_any(is_cut, axis=1))

    cells, window, _ = unstacked(small.boxes)
    cells = box_ops.transform(cells, 1 / window.both_scales)
    shapes = small.shapes - tf.math.log(window.squeezes)
    small = small._replace(sizes=small.sizes / window.squeezes, shapes=shapes)
    # Less is asked of a closer look, or doubt about the size would send it closer for ever.
    too_small = tf.where(window.margins == _CLOSE_MARGIN, _STILL_TOO_SMALL, effort.too_small)
    is_wished = (small.sizes < too_small) & (window.lengths[:, 0] == 0)
    is_wished &= box_ops.intersection(cells, window.boxes) > 0
    wanted, squeezes = _wanted_scales(small, window.scales, is_wished)
    is_wished &= wanted > _LEAST_ZOOM * window.scales
    cells = box_ops.from_centres(box_ops.centres(cells), 2 * box_ops.sizes(cells))
    wishes = Wishes(box_ops.clip(cells, size), wanted, squeezes)
    return found, take_rows(wishes, tf.where(is_wished)[:, 0])


def _wanted_scales(
    small: SmallPrint, scales: tf.Tensor, is_wished: tf.Tensor
) -> tuple[tf.Tensor, tf.Tensor]:
    """A little print is seen at a comfortable size, and much of it at the least that will do.

    Narrow letters need their width to be told apart, but not their height: it is squeezed.
    """
    zooms = _COMFORTABLE / small.sizes
    pixels = tf.reduce_sum(tf.where(is_wished, box_ops.areas(small.boxes) * zooms**2, 0.0))
    affordable = tf.sqrt(_CHEAP_PIXELS / (pixels + 1))
    thrift = tf.clip_by_value(affordable, _ENOUGH / _COMFORTABLE, 1)
    least = tf.clip_by_value(tf.square(affordable / thrift), LEAST_SQUEEZE, 1)
    squeezes = tf.clip_by_value(tf.exp(-small.shapes), least, 1)
    wanted = scales * zooms
    # Thrift only ever forgoes enlarging, which shows nothing new.
    return tf.minimum(tf.maximum(wanted * thrift, tf.minimum(wanted, 1.0)), MAX_SCALE), squeezes


def _closer_windows(wishes: Wishes) -> Windows:
    """A window for each patch of small print that blank space sets apart, at its mean scale."""
    reach = _CLOSE_MARGIN / wishes.scales[:, None]  # Nearer patches are cheaper to see as one.
    starts, ends = wishes.boxes[:, :2] - reach, wishes.boxes[:, 2:] + reach
    patches = tf.zeros_like(wishes.scales, tf.int32)
    for axis in 1, 0, 1, 0:
        patches = neighbours.split_at_gaps(patches, starts[:, axis], ends[:, axis])
    log_scales = tf.math.log(wishes.scales)
    scales = tf.exp(neighbours.pooled(tf.math.unsorted_segment_mean, log_scales, patches))

    bounds = tf.gather(neighbours.hulls(wishes.boxes, patches, tf.size(patches)), patches)
    grids = tf.math.ceil(box_ops.sizes(bounds) * scales[:, None] / _TILE)
    places = tf.floor(
        (box_ops.centres(wishes.boxes) - bounds[:, :2]) / box_ops.sizes(bounds) * grids
    )
    places = places[:, 1] * grids[:, 0] + places[:, 0]
    tiles = neighbours.split_at_gaps(patches, places, places)
    count = tf.reduce_max(tiles) + 1
    return Windows(
        neighbours.hulls(wishes.boxes, tiles, count),
        tf.math.unsorted_segment_max(scales, tiles, count),
        tf.math.unsorted_segment_mean(wishes.squeezes, tiles, count),
        tf.fill([count], _CLOSE_MARGIN),
        tf.tile([[0, _CLOSE_LONGEST]], [count, 1]),
    )


def _handed_over(
    windows: Windows, found: Candidates, last_scale: tf.Tensor
) -> tuple[Windows, Candidates]:
    """The windows, and what was found without the small characters that they will see better."""
    centres, radii = box_ops.centres(found.boxes), box_ops.long_sides(windows.boxes) / 2
    i, j = neighbours.pairs_near(box_ops.centres(windows.boxes), radii, centres)
    (own, scales), boxes = take_rows((windows.boxes, windows.scales), i), tf.gather(found.boxes, j)
    lengths = box_ops.long_sides(boxes)
    # Seen from far enough, several letters blur into one, which is large in the closer look.
    is_blur = (lengths * last_scale < _TOO_SMALL) & (lengths * scales < _CLOSE_LONGEST)
    is_blur &= last_scale < HIDES_PRINT
    # But that look reports nothing that its edge cuts.
    seen = own + _OUTWARD * (_CLOSE_MARGIN - 2) / scales[:, None]
    is_blur &= box_ops.contain(seen, boxes[:, :2]) & box_ops.contain(seen, boxes[:, 2:])
    is_taken = box_ops.contain(own, box_ops.centres(boxes))
    is_taken = tf.cast(is_taken & (is_blur | (lengths * scales < _HANDOVER)), tf.int32)
    return windows, found.where(
        tf.math.unsorted_segment_sum(is_taken, j, tf.size(found.scores)) == 0
    )
