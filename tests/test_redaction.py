import gc
import json
import os
import re

import numpy as np
import pypdfium2
import pytest
from matplotlib.figure import Figure
from PIL import Image

from cpn_tf import Detections, InputError, images, redact
from cpn_tf.images.pages import read_pages
from cpn_tf.images.writing import write_pages
from cpn_tf.inference import redaction
from tests.helpers import as_detections, encoded, exif, stored_as, written

pytestmark = pytest.mark.usefixtures("shared_model")
LINES = ["Morgan Webster", "Phone 020 7946 0321"]
PIXELS, TRUTH = written(LINES, leading=1.6)


def hidden_text(pixels):
    """The characters of `TRUTH` whose boxes are solid black."""
    boxes = np.rint(TRUTH.boxes).astype(int)
    return "".join(TRUTH.texts[[pixels[y1:y2, x1:x2].max() < 40 for x1, y1, x2, y2 in boxes]])


@pytest.mark.parametrize(
    ("flags", "hidden"),
    [
        ([], "MorganWebsterPhone02079460321"),
        (["--labels=number"], "02079460321"),
        ([r"--match=\d{11}"], "02079460321"),
        (["--labels=number", r"--match=M\S+"], "Morgan02079460321"),
        (["--match=Webster", r"--match=\b7946\b"], "Webster7946"),
    ],
)
def test_what_is_asked_for_is_hidden_and_not_printed(flags, hidden, tmp_path, capsys):
    (tmp_path / "a.jpg").write_bytes(
        encoded(stored_as(PIXELS, 6), "JPEG", exif=exif(6), comment="x")
    )
    assert redact.main([f"{tmp_path}/a.jpg", f"--output_dir={tmp_path}/out", *flags]) == 0
    result = Image.open(tmp_path / "out/a.jpg")
    assert hidden_text(np.asarray(result)) == hidden
    assert not {"exif", "comment"} & result.info.keys()
    rows = json.loads(capsys.readouterr().out)["hidden"]
    assert rows and all(row.keys() == {"box", "quad", "label"} for row in rows)


def test_a_digit_that_was_taken_for_a_letter_is_hidden_too():
    text = written(["Call 555-O1l4 now"])[1]
    rows = as_detections(text, texts=text.texts)
    sure, number = np.zeros(len(text), bool), re.compile(r"\d{3}-\d{4}")
    for chosen in redaction.with_labels(rows, ["number"]), redaction.matching(rows, sure, number):
        assert "".join(text.texts[chosen]) == "555-O1l4"


def test_a_doubtful_word_is_hidden_whole():
    rows, is_doubtful = as_detections(TRUTH, texts=TRUTH.texts), np.zeros(len(TRUTH), bool)
    assert redaction.matching(rows, is_doubtful, re.compile("Web")).sum() == 3
    is_doubtful[12] = True
    assert (
        "".join(TRUTH.texts[redaction.matching(rows, is_doubtful, re.compile("Web"))]) == "Webster"
    )


def test_a_pdf_keeps_its_pages_and_loses_its_text_layer(tmp_path):
    document = pypdfium2.PdfDocument.new()
    for size in (3, 2), (2, 4.5):
        (figure := Figure(size)).text(0.1, 0.5, "Secret 4711", size=16)
        figure.savefig(tmp_path / "page.pdf", metadata={"Author": "Somebody"})
        document.import_pages(pypdfium2.PdfDocument((tmp_path / "page.pdf").read_bytes()))
    assert "4711" in document[0].get_textpage().get_text_range()
    document.save(tmp_path / "a.pdf")
    assert redact.main([f"{tmp_path}/a.pdf", f"--output_dir={tmp_path}/out"]) == 0
    result = pypdfium2.PdfDocument(tmp_path / "out/a.pdf")
    assert [page.get_size() for page in result] == [(216, 144), (144, 324)]
    assert not any(page.get_textpage().count_chars() for page in result)
    assert not result.get_metadata_dict(skip_empty=True)
    pairs = zip(*map(read_pages, (tmp_path / "a.pdf", tmp_path / "out/a.pdf")), strict=True)
    for before, after in pairs:
        assert after.image[tuple((before.image[..., 0] < 128).nonzero())].max() < 60


@pytest.mark.parametrize("name", ["a.tif", "a.gif", "a.webp", "a.png", "a.avif", "a.heic", "a.bmp"])
def test_each_format_is_written_as_itself_with_every_page(name, tmp_path):
    pages = 1 if name.endswith(("bmp", "avif", "heic")) else 2
    more = {"save_all": True, "append_images": [Image.fromarray(PIXELS[::-1, ::-1])]}
    Image.fromarray(PIXELS).save(tmp_path / name, dpi=(300, 300), **(more if pages > 1 else {}))
    assert redact.main([f"{tmp_path}/{name}", f"--output_dir={tmp_path}/out"]) == 0
    before, after = list(read_pages(tmp_path / name)), list(read_pages(tmp_path / "out" / name))
    assert [page.format for page in after] == [before[0].format] * pages
    assert (after[0].size or 0) == pytest.approx(before[0].size or 0, rel=1e-3)
    assert len(hidden_text(images.read_rgb(after[0].image))) == len(TRUTH)


def test_no_input_is_replaced_and_a_file_that_fails_has_no_output(tmp_path, capsys):
    (tmp_path / "a.png").write_bytes(original := encoded(PIXELS))
    pages = encoded(PIXELS, "TIFF", save_all=True, append_images=[Image.fromarray(PIXELS)])
    (tmp_path / "cut.tiff").write_bytes(pages[:-5000])
    assert redact.main([f"{tmp_path}/a.png", f"--output_dir={tmp_path}"]) == 1
    assert redact.main([str(tmp_path), f"--output_dir={tmp_path}/out"]) == 1
    said = capsys.readouterr().err
    assert "is never replaced" in said and "cut.tiff" in said
    assert (tmp_path / "a.png").read_bytes() == original and os.listdir(tmp_path / "out") == [
        "a.png"
    ]
    with pytest.raises(InputError, match="got 'numbers'"):
        redact.main([f"{tmp_path}/a.png", f"--output_dir={tmp_path}/x", "--labels=numbers"])


def test_a_tiff_that_fails_midway_leaves_nothing_to_fail_later(tmp_path, monkeypatch):
    def pages():
        yield next(read_pages(encoded(PIXELS, "TIFF"))), PIXELS
        raise InputError("page 2 is damaged")

    monkeypatch.setattr("sys.unraisablehook", (later := []).append)
    with open(tmp_path / "a.tif", "w+b") as file, pytest.raises(InputError) as error:
        write_pages(file, pages())
    del error
    gc.collect()
    assert not later


def test_a_faint_box_is_hidden_if_it_is_small():
    boxes = np.float32([[0, 0, 10, 10], [20, 20, 320, 320], [400, 20, 700, 320]])
    found = Detections(boxes, np.float32([0.3, 0.3, 0.45]), np.full(3, "english"), 1000, 500)
    assert redaction.worth_hiding(found, 0.5).boxes[:, 0].tolist() == [0, 400]


def test_a_garbled_line_and_misread_brackets_are_hidden():
    _, truth = written(["+1[456]7890", "Telephone", "Margaret"])
    rows = as_detections(truth, texts=truth.texts)
    is_doubtful = (truth.line_ids == 1) & (np.arange(len(truth)) % 2 == 0)
    chosen = redaction.matching(rows, is_doubtful, re.compile(r"\+\d\(\d+\)\d+"))
    assert chosen.tolist() == (truth.line_ids < 2).tolist()


def test_a_number_is_matched_across_wide_spaces_long_dashes_and_a_misread_digit():
    _, truth = written(["020 7946-0L18", "42"], space=1.6)
    texts = np.char.replace(truth.texts, "-", "\u2013")
    rows = as_detections(truth, texts=texts, line_ids=truth.word_ids)
    chosen = redaction.matching(rows, np.zeros(len(rows), bool), re.compile(r"\d[\d -]{10,}\d"))
    assert chosen.tolist() == (truth.line_ids == 0).tolist()
