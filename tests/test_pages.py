import contextlib
import io
import json

import numpy as np
import pypdfium2
import pytest
from PIL import Image

from cpn_tf import InputError, detect, images
from cpn_tf.client import Client
from cpn_tf.images.pages import read_pages
from tests.helpers import assert_same, encoded, written

PAGES = [written([text])[0] for text in ("One", "Page two", "The third page")]


def several(image_format, **options):
    first, *others = map(Image.fromarray, PAGES)
    return encoded(first, image_format, save_all=True, append_images=others, **options)


@pytest.mark.parametrize("image_format", ["PDF", "TIFF", "GIF", "PNG", "WEBP"])
def test_every_page_has_a_result_and_detect_says_how_to_get_them(image_format, detector):
    data = several(image_format, resolution=200)
    found = list(detector.detect_pages(io.BytesIO(data)))
    assert [(each.page, len(each)) for each in found] == [(1, 3), (2, 7), (3, 12)]
    with pytest.raises(InputError, match="3 pages or frames; call `detect_pages`"):
        detector.detect(data)


def test_a_cut_off_animation_is_an_error_and_no_crash():
    data = several("GIF")
    for length in range(40, len(data), 37):
        with contextlib.suppress(InputError):
            assert len([images.read_rgb(page.image) for page in read_pages(data[:length])]) <= 3
    assert len(list(read_pages(Image.open(io.BytesIO(data))))) == 3


def test_the_client_sends_each_page(embedded_url, detector):
    data = several("TIFF")
    pairs = zip(Client(embedded_url).detect_pages(data), detector.detect_pages(data), strict=True)
    for found, wanted in pairs:
        assert_same(found, wanted)


@pytest.mark.parametrize("rotation", [0, 90, 180])
def test_pixels_map_to_the_pages_own_points(rotation, detector):
    document = pypdfium2.PdfDocument(encoded(PAGES[1], "PDF", resolution=72))
    document[0].set_cropbox(100, 20, 450, 190)
    document[0].set_rotation(rotation)
    document.save(buffer := io.BytesIO())
    (found,) = detector.detect_pages(buffer.getvalue())
    points = found.lines().quads[0] @ np.reshape(found.to_points[:4], (2, 2)) + found.to_points[4:]
    wanted = written(["Page two"])[1].grouped("line").quads[0] * (1, -1) + (0, 200)
    np.testing.assert_allclose(points, wanted, atol=3)


@pytest.mark.parametrize("image_format", ["AVIF", "HEIF", "PDF", "MPO"])
def test_what_phones_and_scanners_save_is_one_picture(image_format, detector, tmp_path):
    options = {"save_all": True, "append_images": [Image.new("RGB", (9, 9))]}
    options = options if image_format == "MPO" else {"resolution": 200}
    (tmp_path / "a").write_bytes(encoded(PAGES[1], image_format, quality=95, **options))
    with (tmp_path / "a").open("rb") as file:
        assert_same(detector.detect(file), detector.detect(PAGES[1]), pixels=1.5)


@pytest.mark.usefixtures("shared_model")
def test_a_folders_documents_are_processed_or_named(tmp_path, capsys):
    files = {"a.pdf": several("PDF"), "b.docx": b"PK", "c": encoded(PAGES[0]), "d.pdf": b"%PDF-1.4"}
    for name, data in (files | {"notes.md": b"hello"}).items():
        (tmp_path / name).write_bytes(data)
    assert detect.main([str(tmp_path), f"--output_dir={tmp_path}/out"]) == 1
    said = capsys.readouterr()
    rows = [json.loads(line) for line in said.out.splitlines()]
    assert [row.get("page") for row in rows] == [1, 2, 3, None] and len(rows[0]["to_points"]) == 6
    assert [line.split(": ")[1][-6:] for line in said.err.splitlines()] == ["b.docx", "/d.pdf"]
    assert len(list((tmp_path / "out").iterdir())) == 4
