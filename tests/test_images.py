"""Any picture that a user owns gives the clean copy's boxes, from Python and by REST."""

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks.pages import render_page
from cpn_tf import SAMPLE_PICTURE, InputError, images
from cpn_tf.client import Client
from cpn_tf.core.boxes import pairwise_iou
from tests.helpers import assert_same, encoded, exif, png_claiming, stored_as

DARK_ON_WHITE = np.ascontiguousarray(render_page((330, 170), 40)[0][..., 0])
INK = 255 - DARK_ON_WHITE


def transparent(level):
    return np.dstack([np.full((*INK.shape, 3), level, np.uint8), INK])


def grey(pixels=DARK_ON_WHITE):
    return Image.fromarray(pixels)


LOSSLESS = {
    "grey": encoded(grey()),
    "palette": encoded(grey().convert("P")),
    "16-bit PNG": encoded(DARK_ON_WHITE.astype(np.uint16) * 257),
    "16-bit TIFF": encoded(DARK_ON_WHITE.astype(np.uint16) * 257, "TIFF"),
    "8 bits in 16": encoded(DARK_ON_WHITE.astype(np.uint16)),
    "8 bits in 16, RGB": cv2.imencode(".png", np.dstack([DARK_ON_WHITE.astype(np.uint16)] * 3))[
        1
    ].tobytes(),
    "32-bit TIFF": encoded(grey().convert("I"), "TIFF"),
    "float TIFF": encoded(DARK_ON_WHITE / np.float32(255), "TIFF"),
    "cut-off EXIF": encoded(grey(), exif=b"Exif\0\0II*\0\x08"),
    "CMYK TIFF": encoded(grey().convert("CMYK"), "TIFF"),
    "transparent PNG": encoded(transparent(0)),
    "grey and alpha PNG": encoded(Image.fromarray(transparent(0)).convert("LA")),
    "palette and alpha PNG": encoded(grey().convert("P"), transparency=255),
    "transparent WebP": encoded(transparent(0), "WEBP", lossless=True),
    "BMP": encoded(grey(), "BMP"),
    "GIF": encoded(grey(), "GIF"),
    "turned PNG": encoded(stored_as(DARK_ON_WHITE, 6), exif=exif(6)),
    "turned TIFF": encoded(stored_as(DARK_ON_WHITE, 8), "TIFF", exif=exif(8)),
    "turned WebP": encoded(stored_as(DARK_ON_WHITE, 5), "WEBP", lossless=True, exif=exif(5)),
}


@pytest.fixture(scope="module", params=["python", "rest"])
def way(request):
    if request.param == "python":
        return request.getfixturevalue("detector")
    return Client(request.getfixturevalue("embedded_url"), "cpn")


@pytest.mark.parametrize("kind", LOSSLESS)
def test_every_kind_of_file_under_a_wrong_and_non_ascii_name(kind, way, detector, tmp_path):
    path = tmp_path / "名片 é.jpg"
    path.write_bytes(LOSSLESS[kind])
    assert_same(way.detect(path), detector.detect(DARK_ON_WHITE))
    assert np.array_equal(images.read_rgb(path)[..., 0], DARK_ON_WHITE)


def test_light_ink_on_a_transparent_ground_goes_on_black(way, detector):
    assert_same(way.detect(encoded(transparent(255))), detector.detect(INK))
    assert np.array_equal(images.read_rgb(encoded(transparent(255)))[..., 0], INK)


def test_the_exif_of_an_appended_preview_is_not_the_pictures(way):
    data = encoded(grey(), "JPEG") + encoded(grey(), "JPEG", exif=exif(6))
    assert way.detect(data).width == 330


@pytest.mark.parametrize("kind", ["thumbnail", "profile"])
def test_the_orientation_is_found_behind_other_segments(kind, way):
    thumbnail = b"JFXX\0\x10" + encoded(Image.new("L", (8, 8)), "JPEG", exif=exif(3))
    payloads = [thumbnail] if kind == "thumbnail" else [bytes(65_000)] * 5
    segments = b"".join(b"\xff\xe9" + (len(each) + 2).to_bytes(2) + each for each in payloads)
    data = encoded(stored_as(DARK_ON_WHITE, 6), "JPEG", exif=exif(6))
    assert way.detect(data[:2] + segments + b"\xff" + data[2:]).width == 330


def test_a_cmyk_jpeg(way, detector):
    data = encoded(grey().convert("CMYK"), "JPEG", quality=100)
    assert_same(way.detect(data), detector.detect(images.read_rgb(data)), pixels=0.3)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_exif_orientation(orientation, way, detector):
    tags = exif(orientation, "<>"[orientation % 2])
    data = encoded(stored_as(DARK_ON_WHITE, orientation), "JPEG", quality=100, exif=tags)
    assert np.abs(images.read_rgb(data)[..., 0] - DARK_ON_WHITE.astype(int)).max() < 4
    assert_same(way.detect(data), detector.detect(images.read_rgb(data)))


@pytest.mark.parametrize("orientation", [1, 3, 6])
def test_a_large_jpeg_decoded_at_reduced_size_keeps_its_coordinates(
    orientation, detector, expected
):
    large = np.asarray(Image.open(SAMPLE_PICTURE).resize((720 * 5 + 3, 440 * 5 + 3)))
    found = detector.detect(encoded(stored_as(large, orientation), "JPEG", exif=exif(orientation)))
    assert (found.width, found.height) == (3603, 2203)
    overlaps = pairwise_iou(5 * expected.boxes, found.boxes).max(axis=1)
    assert len(found) == len(expected) and overlaps.min() > 0.6 and overlaps.mean() > 0.85


def test_paths_bytes_pillow_images_and_arrays_agree(way, expected):
    picture = Image.open(SAMPLE_PICTURE)
    for image in str(SAMPLE_PICTURE), SAMPLE_PICTURE.read_bytes(), picture, np.asarray(picture):
        assert_same(way.detect(image), expected)


@pytest.mark.parametrize("size", [(1, 1), (640, 480), (3, 5000), (9000, 1), (2500, 1700)])
@pytest.mark.parametrize("colour", ["white", "black"])
def test_a_blank_picture_gives_an_empty_result(size, colour, way):
    found = way.detect(encoded(Image.new("RGB", size, colour)))
    assert (found.boxes.shape, (found.width, found.height)) == ((0, 4), size)
    assert len(found.words()) == len(found.lines()) == 0


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "empty"),
        (b"just text", "not an intact"),
        (SAMPLE_PICTURE.read_bytes()[:20_000], "JPEG file is damaged or cut off"),
        (SAMPLE_PICTURE.read_bytes()[:30], "JPEG file is damaged or cut off"),
        (encoded(grey())[:-500], "PNG file is cut off"),
        (encoded(grey(), "BMP")[:-500], "truncated"),
        (png_claiming(13_000, 12_000), "limit of 150,000,000 pixels"),
        (png_claiming(2**31 + 5, 2**31 + 5), "limit of 150,000,000 pixels"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_the_cause(data, cause, way, tmp_path):
    (tmp_path / "bad.png").write_bytes(data)
    with pytest.raises(InputError, match=f"bad.png: .*{cause}"):
        way.detect(tmp_path / "bad.png")


def test_a_float_array_is_refused(detector):
    with pytest.raises(InputError, match="uint8"):
        detector.detect(np.zeros((9, 9, 3)))
