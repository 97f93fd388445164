"""A picture inside the graph, which models look at through scaled windows."""

from typing import NamedTuple

import tensorflow as tf

from cpn_tf import images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.graph_ops import picture_files
from cpn_tf.graph_ops.frames import Frame
from cpn_tf.graph_ops.loops import concat_map

_MAX_JPEG_HALVINGS = 3
_STRIP_ROWS = 512
_FAR = 64.0  # Pixels. Nearer points would lose precision.


def swapped(pair: tf.Tensor) -> tf.Tensor:
    """`(x, y)` from `(y, x)`, or back. TensorFlow's shape inference fails on `[::-1]`."""
    return tf.stack([pair[1], pair[0]])


def round_up(size: tf.Tensor, multiple: int) -> tf.Tensor:
    """Float lengths as int32 multiples of `multiple`; a rounding error does not add one."""
    return tf.maximum(1, tf.cast(tf.math.ceil(size / multiple - 1e-3), tf.int32)) * multiple


def _halvings(scale: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.maximum(0.0, -tf.math.log(scale) / tf.math.log(2.0) + 1e-3), tf.int32)


def _averaged(pixels: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Bytes reduced to `size`, in strips, as the op's floats take four times the room."""
    width, height = tf.unstack(size)
    step = tf.shape(pixels)[0] // height

    def strip(index: tf.Tensor) -> tf.Tensor:
        top = index * _STRIP_ROWS
        rows = tf.minimum(_STRIP_ROWS, height - top)
        part = pixels[top * step : (top + rows) * step]
        averages = tf.image.resize(part, [rows, width], "area")
        return tf.reshape(tf.cast(averages + 0.5, tf.uint8), [-1])

    strips = concat_map(strip, (height + _STRIP_ROWS - 1) // _STRIP_ROWS)
    return tf.reshape(strips, [height, width, 3])


class View(NamedTuple):
    """The upright picture at `scale`. Only the windows asked for are ever resampled."""

    scale: tf.Tensor
    size: tf.Tensor  # Float (width, height) at this scale.
    pixels: tf.Tensor  # Bytes, reduced by a power of two to less than twice the view's size.
    reduction: tf.Tensor  # That power of two.
    offset: tf.Tensor  # Where `pixels` start in the picture.

    def window(self, corner: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
        """`[height, width, 3]` float RGB, from float `corner` and int32 `size`, both `(x, y)`."""
        # crop_and_resize takes the first and last pixel centres, y first, as shares of size - 1.
        # It gives each box to one thread, so each row is a box.
        rows = tf.range(size[1], dtype=tf.float32)
        ends = [
            tf.stack([0 * rows + x, rows], axis=1) for x in (0, tf.cast(size[0] - 1, rows.dtype))
        ]
        centres = corner + 0.5 + tf.stack(ends, axis=1)
        source = (centres / self.scale - self.offset) / self.reduction - 0.5
        last = tf.cast(tf.shape(self.pixels)[:2] - 1, tf.float32)
        # A picture one pixel across has no share to name, so it reads as the grey outside.
        boxes = tf.reshape(tf.reverse(source, [2]) / tf.maximum(last, 1), [-1, 4])
        window = tf.image.crop_and_resize(
            self.pixels[None],
            boxes,
            tf.zeros_like(rows, tf.int32),
            [1, size[0]],
            extrapolation_value=images.OUTSIDE,
        )
        return tf.ensure_shape(tf.squeeze(window, 1), [None, None, 3])

    def framed(self, frame: Frame, scale: tf.Tensor, box: tf.Tensor) -> tf.Tensor:
        """Like `window`, of `frame` at a `scale` up to this view's. `box` is at that scale.

        `scale` is one number, or one for x and one for y.
        """
        part = quad_ops.bounds(frame.quads(box_ops.transform(box, 1 / scale)))
        view = self._zoomed(scale, part)
        corner, size = box[:2], tf.cast(box_ops.sizes(box), tf.int32)

        def turned() -> tf.Tensor:
            # A homography is fixed by where it takes three points, and by their weights.
            points = (corner + 0.5 + tf.constant([[_FAR, 0], [0, _FAR], [0, 0]])) / scale
            sources = (frame.to_picture(points) - view.offset) / view.reduction - 0.5
            rows = tf.pad(sources, [[0, 0], [0, 1]], constant_values=1)
            rows *= 1 + frame.depth * points[:, :1]
            matrix = tf.transpose(tf.concat([(rows[:2] - rows[2]) / _FAR, rows[2:]], axis=0))
            window = tf.raw_ops.ImageProjectiveTransformV3(
                images=view.pixels[None],
                transforms=tf.reshape(matrix / matrix[2, 2], [1, 9])[:, :8],
                output_shape=swapped(size),
                fill_value=images.OUTSIDE,
                interpolation="BILINEAR",
            )
            return tf.ensure_shape(tf.cast(window[0], tf.float32), [None, None, 3])

        is_upright = (frame.direction[0] == 1) & (
            frame.depth == 0
        )  # Which is far faster to resample.
        return tf.cond(is_upright, lambda: view.window(corner + frame.origin * scale, size), turned)

    def _zoomed(self, scale: tf.Tensor, part: tf.Tensor) -> "View":
        """The same pixels at another scale, for windows inside the picture's box `part`."""
        held = swapped(tf.shape(self.pixels))
        step = tf.bitwise.left_shift(1, _halvings(tf.reduce_max(scale) * self.reduction))
        step = tf.minimum(step, tf.reduce_min(held))
        corners = (tf.reshape(part, [2, 2]) - self.offset) / self.reduction
        end = tf.clip_by_value(tf.cast(corners[1], tf.int32) // step + 2, 1, held // step)
        start = tf.clip_by_value(tf.cast(corners[0], tf.int32) // step - 1, 0, end - 1)

        def reduced() -> tf.Tensor:
            (x1, y1), (x2, y2) = tf.unstack(start * step), tf.unstack(end * step)
            return _averaged(self.pixels[y1:y2, x1:x2], end - start)

        pixels = tf.cond(step > 1, reduced, lambda: self.pixels)
        skipped = tf.cast(tf.where(step > 1, start * step, 0), tf.float32) * self.reduction
        reduction = self.reduction * tf.cast(step, tf.float32)
        return View(scale, self.size / self.scale * scale, pixels, reduction, self.offset + skipped)


class Picture:
    """An encoded JPEG or PNG or, where `pixels` is not empty, upright RGB bytes."""

    def __init__(self, data: tf.Tensor, pixels: tf.Tensor) -> None:
        is_raw = tf.size(pixels) > 0
        self._stored_size = tf.cond(
            is_raw,
            lambda: picture_files.checked_size(swapped(tf.shape(pixels))),
            lambda: picture_files.stored_size(data),
        )
        with tf.control_dependencies([self._stored_size]):  # Nothing is decoded before the checks.
            self._data = data = tf.identity(data)
        self._is_jpeg = picture_files.starts_with(data, images.JPEG_MAGIC)
        self._pixels = tf.cond(
            is_raw | self._is_jpeg, lambda: pixels, lambda: picture_files.decode_png(data)
        )
        orientation = picture_files.orientation(data)
        self._is_transposed = orientation > 4
        self._flips = tf.stack(
            [tf.reduce_any(orientation == axis) for axis in (box_ops.FLIPS_X, box_ops.FLIPS_Y)]
        )

    @property
    def size(self) -> tf.Tensor:
        """int32 `(width, height)`, upright."""
        return self._turned(self._stored_size)

    def view_after(self, earlier: View, scale: tf.Tensor) -> View:
        """Like `view`, but it decodes nothing if `earlier` was reduced as much."""
        reduction = tf.cast(tf.bitwise.left_shift(1, _halvings(scale)), tf.float32)
        same = earlier._replace(scale=scale, size=tf.cast(self.size, tf.float32) * scale)
        return tf.cond(earlier.reduction == reduction, lambda: same, lambda: self.view(scale))

    def view(self, scale: tf.Tensor) -> View:
        halvings = _halvings(scale)
        wanted = tf.bitwise.left_shift(1, halvings)
        jpeg_halvings = tf.where(self._is_jpeg, tf.minimum(halvings, _MAX_JPEG_HALVINGS), 0)
        pixels = tf.cond(
            self._is_jpeg,
            lambda: picture_files.decode_jpeg(self._data, jpeg_halvings),
            lambda: self._pixels,
        )
        # A remainder of under one reduced pixel is dropped, so that the factor is exact.
        reduced = tf.maximum(1, self._stored_size // wanted)
        width, height = tf.unstack(reduced * tf.bitwise.left_shift(1, halvings - jpeg_halvings))
        pixels = tf.ensure_shape(pixels[:height, :width], [None, None, 3])
        pixels = tf.cond(
            halvings > jpeg_halvings, lambda: _averaged(pixels, reduced), lambda: pixels
        )
        flips = self._flips
        pixels = tf.cond(
            self._is_transposed, lambda: tf.transpose(pixels, [1, 0, 2]), lambda: pixels
        )
        pixels = tf.cond(
            tf.reduce_any(flips),
            lambda: tf.reverse(pixels, tf.where(swapped(flips))[:, 0]),
            lambda: pixels,
        )
        offset = tf.where(flips, self.size - self._turned(reduced) * wanted, 0)
        size, wanted, offset = (tf.cast(value, tf.float32) for value in (self.size, wanted, offset))
        return View(scale, size * scale, pixels, wanted, offset)

    def _turned(self, size: tf.Tensor) -> tf.Tensor:
        return tf.where(self._is_transposed, swapped(size), size)
