"""What the graph reads from a JPEG or PNG file itself. It follows the rules of `images`."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from cpn_tf import images
from cpn_tf.graph_ops.loops import concat_map

_OTHER_FORMATS = {
    b"GIF8": "GIF",
    b"RIFF": "WebP",
    b"BM": "BMP",
    b"II*\0": "TIFF",
    b"MM\0*": "TIFF",
    b"%PDF": "PDF",
}
_APP1, _START_OF_SCAN, _EXIF = 0xE1, 0xDA, b"Exif\0\0"
_PNG_END = b"IEND\xaeB`\x82"
_ORIENTATION_TAG = 0x0112
_TIFF_BYTES = 1 << 16  # An EXIF block is never longer.
_MAX_SEGMENTS = 10_000
_STRIP_PIXELS = 1 << 21


def require(condition: tf.Tensor, message: Any) -> Any:
    """A block whose ops run only if `condition` holds; otherwise the caller gets `message`."""
    return tf.control_dependencies([tf.raw_ops.Assert(condition=condition, data=[message])])


def starts_with(data: tf.Tensor, magic: bytes) -> tf.Tensor:
    return tf.strings.substr(data, 0, len(magic)) == magic


def stored_size(data: tf.Tensor) -> tf.Tensor:
    """`(width, height)` from the header. Refuses other formats, and pictures over the limit."""
    is_jpeg = starts_with(data, images.JPEG_MAGIC)
    cause = tf.where(data == b"", "the image is empty", "not an image: expected JPEG or PNG bytes")
    for magic, name in _OTHER_FORMATS.items():
        cause = tf.where(
            starts_with(data, magic), f"{name} is not supported: send JPEG or PNG", cause
        )
    with require(is_jpeg | starts_with(data, images.PNG_MAGIC), cause):
        size = tf.cond(
            is_jpeg,
            lambda: tf.io.extract_jpeg_shape(data, tf.int64)[1::-1],
            lambda: _png_size(data),
        )
    return checked_size(size)


def checked_size(size: tf.Tensor) -> tf.Tensor:
    pixels = tf.reduce_prod(tf.cast(size, tf.float64))
    cause = tf.where(pixels > 0, images.TOO_LARGE, "the image has no pixels")
    with require((pixels > 0) & (pixels <= images.MAX_PIXELS), cause):
        return tf.ensure_shape(tf.identity(tf.cast(size, tf.int32)), [2])


def _png_size(data: tf.Tensor) -> tf.Tensor:
    header = tf.io.decode_raw(data, tf.int32, little_endian=False, fixed_length=24)
    with require(_has(data, _PNG_END), "the PNG file is cut off"):
        return tf.cast(header[4:6], tf.int64) % (1 << 32)


def _split_at(data: tf.Tensor, marker: Any) -> tf.Tensor:
    return tf.raw_ops.StringSplitV2(input=data[None], sep=marker, maxsplit=1).values


def _has(data: tf.Tensor, marker: bytes) -> tf.Tensor:
    return tf.size(_split_at(data, marker)) > 1


def orientation(data: tf.Tensor) -> tf.Tensor:
    """The EXIF orientation, 1 to 8; 1 if there is none."""
    is_jpeg = starts_with(data, images.JPEG_MAGIC)
    block = tf.cond(is_jpeg, lambda: _jpeg_exif(data), lambda: _png_exif(data))
    is_tiff = starts_with(block, b"II*\0") | starts_with(block, b"MM\0*")
    return tf.cond(is_tiff, lambda: _tiff_orientation(block), lambda: tf.constant(1))


def _jpeg_exif(data: tf.Tensor) -> tf.Tensor:
    """Steps from segment to segment, as any may hold a thumbnail with markers of its own."""
    size = tf.strings.length(data)

    def text_at(position: tf.Tensor, length: int) -> tf.Tensor:
        return tf.strings.substr(data, tf.minimum(position, size), length)

    def step(position: tf.Tensor, _: tf.Tensor, __: tf.Tensor) -> tuple[tf.Tensor, ...]:
        start = tf.io.decode_raw(text_at(position, 4), tf.uint8, fixed_length=4)
        lead, kind, high, low = tf.unstack(tf.cast(start, tf.int32), 4)
        is_exif = (kind == _APP1) & (text_at(position + 4, len(_EXIF)) == _EXIF)
        is_padding = (lead != 0xFF) | (kind == 0xFF)
        is_over = ~is_padding & (is_exif | (kind == _START_OF_SCAN)) | (position >= size)
        length = tf.where(is_padding, 1, 2 + 256 * high + low)
        return position + tf.where(is_over, 0, length), is_over, is_exif

    position, _, is_exif = tf.while_loop(
        lambda _, is_over, __: ~is_over,
        step,
        (tf.constant(2), tf.constant(False), tf.constant(False)),
        maximum_iterations=_MAX_SEGMENTS,
    )
    return tf.where(is_exif, text_at(position + 4 + len(_EXIF), _TIFF_BYTES), b"")


def _png_exif(data: tf.Tensor) -> tf.Tensor:
    parts = _split_at(_split_at(data, _PNG_END)[0], b"eXIf")  # Previews may follow the end.
    return tf.where(tf.size(parts) > 1, parts[-1], b"")


def _tiff_orientation(block: tf.Tensor) -> tf.Tensor:
    octets = tf.io.decode_raw(block, tf.uint8, fixed_length=_TIFF_BYTES)
    is_little_endian = octets[0] == ord("I")

    def short(position: tf.Tensor) -> tf.Tensor:
        first, second = (
            tf.cast(tf.gather(octets, tf.minimum(position + step, _TIFF_BYTES - 1)), tf.int32)
            for step in (0, 1)
        )
        return tf.where(is_little_endian, first + 256 * second, 256 * first + second)

    directory = short(tf.where(is_little_endian, 4, 6))
    entries = directory + 2 + 12 * tf.range(short(directory))
    # Some cameras write the value as a long, whose low half comes last in big-endian files.
    is_late = (short(entries + 2) == 4) & ~is_little_endian
    values = short(entries + tf.where(is_late, 10, 8))
    is_it = (short(entries) == _ORIENTATION_TAG) & (values <= 8)
    return tf.maximum(1, tf.reduce_max(tf.where(is_it, values, 1)))


def decode_jpeg(data: tf.Tensor, halvings: tf.Tensor) -> tf.Tensor:
    """RGB bytes at 1, 1/2, 1/4 or 1/8 of the size, which the decoder does at little cost."""

    def at_ratio(ratio: int) -> Any:
        return lambda: tf.io.decode_jpeg(data, 3, ratio, dct_method="INTEGER_ACCURATE")

    return tf.switch_case(halvings, [at_ratio(ratio) for ratio in (1, 2, 4, 8)])


def decode_png(data: tf.Tensor) -> tf.Tensor:
    """RGB bytes, with any transparency laid on white, or on black under light ink."""
    depth, colour_type = tf.unstack(tf.io.decode_raw(data, tf.uint8, fixed_length=26)[24:], 2)
    has_alpha = (colour_type >= 4) | _has(_split_at(data, b"IDAT")[0], b"tRNS")
    return tf.switch_case(
        tf.where(has_alpha, 2, tf.cast(depth == 16, tf.int32)),
        [
            lambda: tf.io.decode_png(data, 3),
            lambda: _as_bytes(tf.io.decode_png(data, 3, tf.uint16)),
            lambda: _flatten(tf.io.decode_png(data, 4)),
        ],
    )


def _by_strips(work: Callable[[tf.Tensor], Any], pixels: tf.Tensor) -> Any:
    """Concatenates `work` of each strip, so that its wider numbers never fill the memory."""
    rows = tf.maximum(1, _STRIP_PIXELS // tf.shape(pixels)[1])
    count = (tf.shape(pixels)[0] + rows - 1) // rows
    return concat_map(lambda index: work(pixels[index * rows : (index + 1) * rows]), count)


def _map_colours(work: Callable[[tf.Tensor], tf.Tensor], pixels: tf.Tensor) -> tf.Tensor:
    flat = _by_strips(lambda strip: tf.reshape(tf.cast(work(strip), tf.uint8), [-1]), pixels)
    return tf.reshape(flat, [tf.shape(pixels)[0], tf.shape(pixels)[1], 3])


def _as_bytes(deep: tf.Tensor) -> tf.Tensor:
    whites = tf.constant(images.DEEP_WHITES, tf.float32)
    white = tf.reduce_min(tf.where(whites >= tf.cast(tf.reduce_max(deep), tf.float32), whites, 1e9))
    return _map_colours(lambda strip: tf.round(tf.cast(strip, tf.float32) * (255 / white)), deep)


def _flatten(rgba: tf.Tensor) -> tf.Tensor:
    most = tf.reduce_max(_by_strips(lambda strip: tf.reduce_max(strip[..., 3])[None], rgba))

    def excess(strip: tf.Tensor) -> tf.Tensor:
        lightness = tf.cast(strip[..., 1], tf.float32) - images.LIGHT_INK
        return tf.reduce_sum(lightness * tf.cast(strip[..., 3] > most // 2, tf.float32))[None]

    ground = tf.cast(tf.where(tf.reduce_sum(_by_strips(excess, rgba)) > 0, 0, 255), tf.uint16)

    def blend(strip: tf.Tensor) -> tf.Tensor:
        def blended() -> tf.Tensor:
            opacity = tf.cast(strip[..., 3:], tf.uint16)
            total = tf.cast(strip[..., :3], tf.uint16) * opacity + (ground * (255 - opacity) + 127)
            return tf.cast(tf.truncatediv(total, 255), tf.uint8)

        return tf.cond(tf.reduce_min(strip[..., 3]) == 255, lambda: strip[..., :3], blended)

    return _map_colours(blend, rgba)
