"""What the graph reads from a JPEG or PNG file itself. It follows the rules of `images.py`."""

from typing import Any

import tensorflow as tf

from cpn_tf import images

_OTHER_FORMATS = {b"GIF8": "GIF", b"RIFF": "WebP", b"BM": "BMP", b"II*\0": "TIFF", b"MM\0*": "TIFF"}
_START_OF_SCAN = b"\xff\xda"
_PNG_END = b"IEND\xaeB`\x82"
_ORIENTATION_TAG = 0x0112
_TIFF_BYTES = 1 << 16  # An EXIF block is never longer.
_JPEG_HEADER_BYTES = 1 << 18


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
    header = tf.strings.substr(data, 0, tf.where(is_jpeg, _JPEG_HEADER_BYTES, -1))
    end = tf.where(is_jpeg, _START_OF_SCAN, _PNG_END)  # Previews may follow, with their own EXIF.
    header = _split_at(header, end)[0]
    parts = _split_at(header, tf.where(is_jpeg, b"Exif\0\0", b"eXIf"))
    has_exif = (tf.size(parts) > 1) & (
        starts_with(parts[-1], b"II*\0") | starts_with(parts[-1], b"MM\0*")
    )
    return tf.cond(has_exif, lambda: _tiff_orientation(parts[-1]), lambda: tf.constant(1))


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
    colour_type = tf.io.decode_raw(data, tf.uint8, fixed_length=26)[25]
    has_alpha = (colour_type >= 4) | _has(_split_at(data, b"IDAT")[0], b"tRNS")
    return tf.cond(
        has_alpha, lambda: _flatten(tf.io.decode_png(data, 4)), lambda: tf.io.decode_png(data, 3)
    )


def _flatten(rgba: tf.Tensor) -> tf.Tensor:
    rgb, alpha = rgba[..., :3], rgba[..., 3]

    def blend() -> tf.Tensor:
        is_ink = tf.cast(alpha > tf.reduce_max(alpha) // 2, tf.float32)
        lightness = tf.reduce_sum(tf.cast(rgba[..., 1], tf.float32) * is_ink)
        is_light = lightness > images.LIGHT_INK * tf.reduce_sum(is_ink)
        opacity = tf.cast(alpha, tf.uint16)[..., None]
        ground = tf.cast(tf.where(is_light, 0, 255), tf.uint16) * (255 - opacity) + 127
        blended = tf.cast(rgb, tf.uint16) * opacity + ground
        return tf.cast(tf.truncatediv(blended, 255), tf.uint8)

    return tf.cond(tf.reduce_min(alpha) == 255, lambda: rgb, blend)
