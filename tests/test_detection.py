import json
import shutil

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import cpn_tf
from benchmarks import pages
from cpn_tf import SAMPLE_PICTURE, InputError, detect, label_characters
from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.candidates import Candidates, suppress
from cpn_tf.graph_ops.picture import Picture
from cpn_tf.labels.reading import read_set
from cpn_tf.models.fast import linking, reading_order, search
from tests.helpers import assert_same, encoded, exif, run, stored_as


@pytest.fixture
def shared_model(monkeypatch, detector):
    monkeypatch.setattr(cpn_tf, "load", lambda _: detector)


def test_the_sample_sign_is_read(expected):
    assert 45 <= len(expected) <= 50  # It has 48 characters.
    assert (np.diff(expected.scores) <= 0).all()
    assert (expected.labels == "chinese").sum() == 11
    lines = expected.lines()
    assert sorted(lines.labels) == ["chinese", "chinese", "english", "number", "number"]
    assert (np.diff(lines.boxes[lines.boxes[:, 0] < 500, 1]) > 0).all()
    assert [crop.shape[0] > crop.shape[1] for crop in lines.crops(SAMPLE_PICTURE)].count(True) == 1


def test_a_limit_keeps_the_best_and_says_so(detector, expected):
    found = detector.detect(SAMPLE_PICTURE, max_detections=5)
    assert found.truncated and not expected.truncated
    assert_same(found, expected[:5])
    assert len(detector.detect(SAMPLE_PICTURE, threshold=0.01)) > len(expected)
    with pytest.raises(InputError, match="threshold"):
        detector.detect(SAMPLE_PICTURE, threshold=50)


@pytest.mark.parametrize(
    ("size", "em"),
    [(pages.A4_AT_300_DPI, pages.TEN_POINTS_AT_300_DPI), (pages.SCREENSHOT, pages.SCREEN_TEXT)],
)
def test_small_print_is_found_once_also_by_the_export(size, em, detector, export_dir):
    pixels, truth = pages.render_page(size, em)
    found = detector.detect(data := encoded(pixels, compress_level=1))
    assert len(truth) > 3000 and not found.truncated
    assert pages.f1_of(found, truth) >= 0.97
    exported = cpn_tf.load(export_dir).detect(data)
    np.testing.assert_allclose(
        np.sort(exported.boxes, axis=0), np.sort(found.boxes, axis=0), atol=0.02
    )


@pytest.mark.parametrize(("size", "most_pixels"), [((4000, 3000), 400_000), ((300, 30), 20_000)])
def test_without_small_print_there_is_one_cheap_pass(size, most_pixels):
    seen = []

    def network(pixels):
        tf.numpy_function(seen.append, [tf.size(pixels) // 3], [])
        return {"cells": tf.zeros([1, 1, 17]), "small_print": tf.fill([1, 1, 1, 1], -9.0)}

    picture = Picture(tf.constant(b""), tf.zeros([size[1], size[0], 3], tf.uint8))
    search.find_characters(network, picture, tf.constant(0.5))
    assert len(seen) == 2 and sum(seen) < most_pixels


def linked(centres, following, in_word, scores=None):
    """What linking makes of 10-pixel characters that predict their neighbours exactly."""
    centres, count = np.array(centres), len(centres)
    extras = np.hstack([np.zeros((count, 4)), np.full((count, 4), -9.0)])
    for first, second in following.items():
        step = (centres[second] - centres[first]) / 10
        extras[first, :2], extras[second, 2:4] = step, -step
        extras[first, 6] = extras[second, 7] = 9
        extras[first, 4] = extras[second, 5] = 9 if first in in_word else -9
    order = np.random.default_rng(0).permutation(count)
    boxes, scores = box_ops.from_centres(centres, np.full(2, 10)), np.array(scores or [1] * count)
    boxes, scores, extras = (
        tf.constant(each[order], tf.float32) for each in (boxes, scores, extras)
    )
    links = linking.Links(*tf.split(extras, 4, axis=1))
    found = linking.link(Candidates(boxes, scores, tf.constant(order), links))
    return found.take(tf.argsort(found.classes))


def test_links_give_words_and_lines_in_reading_order():
    # A line of two words, and under it two vertical lines, which read from the right.
    centres = [[10, 10], [20, 10], [40, 10], [90, 50], [90, 60], [60, 50], [60, 60]]
    ids = reading_order.number(linked(centres, {0: 1, 1: 2, 3: 4, 5: 6}, in_word={0, 3, 5}))
    assert ids["word_ids"].numpy().tolist() == [0, 0, 1, 2, 2, 3, 3]
    assert ids["line_ids"].numpy().tolist() == [0, 0, 0, 1, 1, 2, 2]


@pytest.mark.parametrize("slope", [-0.1, 0.04])
def test_a_tilted_page_reads_from_the_top_even_among_faint_boxes(slope):
    rows = [(0, 40), (0, 40), (30, 40), (0, 10), (0, 40)]  # The first and last column of each.
    places = [(column, row) for row, span in enumerate(rows) for column in range(*span)]
    following = {i: i + 1 for i in range(len(places) - 1) if places[i][1] == places[i + 1][1]}
    centres = [[10 * x, 100 + 13 * y + slope * 10 * x] for x, y in places]
    faint = [[500, y] for y in range(50, 200, 2)]
    scores = [0.9] * len(centres) + [0.1] * len(faint)
    ids = reading_order.number(linked(centres + faint, following, following, scores))["line_ids"]
    assert ids.numpy()[: len(places)].tolist() == [row for _, row in places]


def test_a_line_lifts_its_doubtful_letter_and_holds_together_without_it():
    centres = [[10, 10], [20, 10], [30, 10], [40, 10], [50, 10], [90, 90], [10, 90]]
    following, scores = {0: 1, 1: 2, 2: 3, 3: 4}, [0.9, 0.9, 0.5, 0.9, 0.9, 0.5, 0.1]
    found = linked(centres, following, in_word=following, scores=scores)
    in_line, alone, faint = found.scores.numpy()[[2, 5, 6]]
    assert in_line > 0.5 > alone and faint == pytest.approx(0.1)
    words = reading_order.number(found.where(found.scores > 0.7))["word_ids"]
    assert words.numpy().tolist() == [0] * 4


def test_a_threshold_only_selects(detector, expected):
    for threshold in 0.05, 0.75:
        found = detector.detect(SAMPLE_PICTURE, threshold)
        shared = min(len(found), len(expected))
        assert shared > 0 and len(found) != len(expected)
        np.testing.assert_allclose(found.scores[:shared], expected.scores[:shared], atol=1e-5)
        assert_same(found[:shared], expected[:shared])


def test_boxes_that_nearly_coincide_vote_by_their_squared_scores():
    boxes = tf.constant([[0.0, 0, 10, 10], [1, 0, 11, 10], [0, 1, 10, 11], [4, 0, 14, 10]])
    found = Candidates(boxes, tf.constant([0.8, 0.4, 0.2, 0.7]), tf.range(4))
    kept = suppress(found, 0.4, voters_over=0.3)
    np.testing.assert_allclose(kept.boxes, [[0.2, 0, 10.2, 10]], atol=1e-5)


def test_the_command_takes_files_folders_and_lists_and_goes_past_a_bad_one(tmp_path, expected):
    (tmp_path / "folder").mkdir()
    for name in "sign.jpg", "folder/sign.jpg":
        shutil.copy(SAMPLE_PICTURE, tmp_path / name)
    (tmp_path / "bad.jpg").write_bytes(b"")
    (tmp_path / "list.txt").write_text("bad.jpg\r\n\r\nsign.jpg\r\n", encoding="utf-8-sig")
    result = run("detect", "folder", "missing.png", "list.txt", "--output_dir=out", cwd=tmp_path)
    assert result.returncode == 1
    assert result.stderr.splitlines() == [
        "error: missing.png: No such file or directory",
        "error: bad.jpg: the file is empty",
    ]
    lines = [json.loads(line) for line in result.stdout.splitlines()]
    assert lines == [
        {"image": name, **expected.to_dict()} for name in ("folder/sign.jpg", "sign.jpg")
    ]
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["sign-2.jpg", "sign.jpg"]


def test_the_command_never_draws_over_its_input(tmp_path):
    shutil.copy(SAMPLE_PICTURE, tmp_path / "sign.jpg")
    result = run("detect", "sign.jpg", "--output_dir=.", cwd=tmp_path)
    assert result.returncode == 1 and "would be overwritten" in result.stderr
    assert (tmp_path / "sign.jpg").read_bytes() == SAMPLE_PICTURE.read_bytes()


@pytest.mark.usefixtures("shared_model")
def test_only_our_own_drawings_are_replaced(tmp_path):
    for _ in range(2):
        assert detect.main([str(SAMPLE_PICTURE), f"--output_dir={tmp_path}"]) == 0
    shutil.copy(SAMPLE_PICTURE, tmp_path)
    with pytest.raises(InputError, match="would be overwritten"):
        detect.main([str(SAMPLE_PICTURE), f"--output_dir={tmp_path}"])


@pytest.mark.parametrize(
    "name", "detect train evaluate export serve client render check_data label_characters".split()
)
def test_help_answers_without_tensorflow(name, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    result = run(name, "--help")
    assert result.returncode == 0 and "usage:" in result.stdout
    assert "| encodings" in result.stderr and "tensorflow" not in result.stderr


@pytest.mark.usefixtures("shared_model")
@pytest.mark.parametrize("output_format", ["coco", "voc", "labelme"])
def test_pre_labels_read_back_and_corrections_are_spared(output_format, tmp_path, detector):
    photo, upside_down = (
        tmp_path / "a&b <1>.jpg",
        stored_as(np.asarray(Image.open(SAMPLE_PICTURE)), 3),
    )
    photo.write_bytes(encoded(upside_down, "JPEG", exif=exif(3)))
    flags = [str(photo), f"--output_dir={tmp_path}/labels", f"--output_format={output_format}"]
    assert detect.main(flags) == 0
    (sample,), found = read_set(tmp_path / "labels").samples, detector.detect(photo)
    np.testing.assert_allclose(sample.annotation.boxes, found.boxes, atol=0.51)
    assert sample.annotation.labels.tolist() == found.labels.tolist()
    with pytest.raises(InputError, match="may hold corrections"):
        detect.main(flags)


@pytest.mark.usefixtures("shared_model")
def test_the_command_gives_lines(capsys, expected):
    detect.main([str(SAMPLE_PICTURE), "--level=line"])
    assert (
        json.loads(capsys.readouterr().out)["detections"]
        == expected.lines().to_dict()["detections"]
    )


@pytest.mark.usefixtures("shared_model")
def test_characters_are_derived_from_words_and_a_wrong_transcript_is_ignored(tmp_path):
    pixels, truth = pages.render_page((600, 200), 36, seed=2)
    words = truth.grouped("word")
    longest = int(np.argmax([len(text) for text in words.texts]))
    texts = [text * 3 if index == longest else text for index, text in enumerate(words.texts)]
    Image.fromarray(pixels).save(tmp_path / "page.png")
    lines = [
        ",".join(map(str, [*box_ops.corners(box).ravel(), text]))
        for box, text in zip(words.boxes, texts, strict=True)
    ]
    (tmp_path / "gt_page.txt").write_text("\n".join(lines))
    label_characters.main([f"--data={tmp_path}", f"--output_dir={tmp_path}/chars"])
    derived = read_set(tmp_path / "chars").samples[0].annotation
    assert box_ops.pairwise_iou(derived.ignored, words.boxes[[longest]]).max() > 0.99
    spelled = derived[derived.texts != ""]
    ious = box_ops.pairwise_iou(spelled.boxes, truth.boxes)
    assert len(spelled) > len(truth) / 2 and ious.max(axis=1).mean() > 0.75
    assert (truth.texts[ious.argmax(axis=1)] == spelled.texts).mean() > 0.95
