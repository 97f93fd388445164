import dataclasses
import importlib.util
import json

import numpy as np
import pytest

from cpn_tf import SAMPLE_PICTURE, CpnError, crop, detect, images
from cpn_tf.inference import ppocr
from cpn_tf.inference.line_strips import LineStrip
from cpn_tf.inference.reading import Transcript, read_text
from tests.helpers import as_detections, encoded, written

LINES = ["Harbour Road 27", "Tel 555-0134"]
PIXELS, TRUTH = written(LINES[:1])


@pytest.mark.parametrize("degrees", [0, 20, 90, 180])
def test_each_character_word_and_line_has_its_text(degrees, detector):
    pixels, truth = written(LINES, (360, 360), degrees=degrees)
    found = detector.read(pixels)
    assert found.text == "\n".join(LINES) == found.to_dict()["text"]
    assert found.words().texts.tolist() == " ".join(LINES).split()
    assert found.in_reading_order().labels.tolist() == truth.labels.tolist()
    np.testing.assert_allclose(found.in_reading_order().boxes, truth.boxes, atol=4)


def test_a_column_of_chinese_is_read_from_the_top(detector):
    assert "欢迎光临" in detector.read(SAMPLE_PICTURE).text.split()


def spelt(found, text, rows=slice(None)):
    """`found`, read by a recogniser that puts `text` where these true characters are."""
    (whole,) = LineStrip.of_each_line(as_detections(TRUTH))
    places = whole.spans.mean(axis=1)[rows]
    read = read_text(found, PIXELS, lambda _: [Transcript(text, places, np.ones(len(text)))])
    return read.found.in_reading_order()


def test_a_sign_with_no_box_gets_one_and_shifts_nothing():
    found = spelt(as_detections(TRUTH)[np.arange(13) != 3], "HarbourRoad27")
    assert found.text == LINES[0]
    np.testing.assert_allclose(found.boxes[:, ::2], TRUTH.boxes[:, ::2], atol=4)


def test_a_box_with_no_sign_is_dropped_only_if_it_is_doubtful():
    found, rows = as_detections(TRUTH), np.arange(13) != 3
    assert spelt(found, "HarourRoad27", rows).texts.tolist() == [*"Har", "", *"ourRoad27"]
    found.scores[3] = 0.5
    assert np.array_equal(spelt(found, "HarourRoad27", rows).boxes, TRUTH.boxes[rows])


def test_a_line_that_was_taken_upside_down_is_turned_by_its_reading():
    found = as_detections(TRUTH, quads=np.roll(TRUTH.quads, 2, axis=1), word_ids=2 - TRUTH.word_ids)
    found = dataclasses.replace(found, char_ids=12 - found.char_ids)
    read = read_text(found, PIXELS, ppocr.recogniser()).found.in_reading_order()
    assert read.text == LINES[0] and np.array_equal(read.quads, TRUTH.quads)


def test_a_users_recogniser_needs_no_positions(detector):
    found = detector.read(PIXELS, recogniser=lambda strips: ["Harbour Roads 27"] * len(strips))
    assert found.in_reading_order().texts.tolist() == [*"Harbour", "Roads", "", "", "", "2", "7"]


def test_without_the_extra_it_says_what_to_install(monkeypatch):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    with pytest.raises(CpnError, match=r'pip install "\.\[read\]"'):
        detect.main([str(SAMPLE_PICTURE), "--read"])


@pytest.mark.usefixtures("shared_model")
def test_crops_are_upright_and_indexed_for_paddleocr(tmp_path):
    (scan := tmp_path / "scan.tif").write_bytes(
        encoded(written(LINES, (360, 360), degrees=90)[0], "TIFF")
    )
    flags = [str(scan), f"{tmp_path}/missing.png", f"--output_dir={tmp_path}/out", "--read"]
    assert crop.main(flags) == 1
    rows = [json.loads(line) for line in (tmp_path / "out/index.jsonl").read_text().splitlines()]
    assert [(row["source"], row["page"], row["text"]) for row in rows] == [
        (str(scan), 1, x) for x in LINES
    ]
    for line in (tmp_path / "out/rec_gt.txt").read_text().splitlines():
        name, text = line.split("\t")
        assert (
            ppocr.recogniser()([images.read_rgb(tmp_path / "out" / name)])[0].text.strip() == text
        )
    with pytest.raises(CpnError, match="is not empty"):
        crop.main(flags)
