import dataclasses
import shutil
from unittest.mock import Mock

import numpy as np
import pytest
import tensorflow as tf
from PIL import Image

import cpn_tf
from benchmarks import pages
from cpn_tf import SAMPLE_PICTURE, InputError, label_characters
from cpn_tf.core import boxes as box_ops
from cpn_tf.core.detections import Detections
from cpn_tf.evaluation import metrics
from cpn_tf.inference import graph_cache
from cpn_tf.inference.labelling import derive_characters
from cpn_tf.inference.overlooked import overlooked_text
from cpn_tf.inference.prepared import PreparedGraph, prepare
from cpn_tf.inference.reading import Transcript
from cpn_tf.labels.reading import read_set
from cpn_tf.labels.sample import Annotation
from cpn_tf.models import catalogue
from tests.helpers import as_detections, assert_same, encoded, written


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


def test_small_print_is_found_once_also_by_the_export(detector, export_dir):
    exported = cpn_tf.load(export_dir)
    a4 = pages.A4_AT_300_DPI, pages.TEN_POINTS_AT_300_DPI
    for size, em in a4, (pages.SCREENSHOT, pages.SCREEN_TEXT):
        pixels, truth = pages.render_page(size, em)
        found = detector.detect(data := encoded(pixels, compress_level=1))
        assert len(truth) > 2500 and not found.truncated
        assert pages.f1_of(found, truth) >= 0.97
        boxes = (np.sort(each.boxes, axis=0) for each in (exported.detect(data), found))
        np.testing.assert_allclose(*boxes, atol=0.02)


@pytest.mark.parametrize("degrees", [12, 45, 90, 180, 270])
def test_turned_text_has_its_quads_words_and_order(degrees, detector):
    pixels, truth = written(["Harbour Road 27", "Second gate, then left"], (460, 460), 38, degrees)
    found = detector.detect(pixels)
    assert metrics.match([(found, truth)]).at(0)["f1"] > 0.9
    words, wanted = found.words(), truth.grouped("word")
    assert len(words) == 7 and len(found.lines()) == 2
    np.testing.assert_allclose(words.quads, wanted.quads, atol=7)


@pytest.mark.parametrize(("size", "em"), [((3000, 2400), 13), ((700, 600), 700), ((22, 14), 17)])
def test_two_digits_are_found_whatever_their_share_of_the_picture(size, em, detector):
    pixels, truth = written(["42" if em < 100 else "4"], size, em)
    assert metrics.match([(detector.detect(pixels), truth)]).at(0)["f1"] == 1


@pytest.mark.parametrize("em", [70, 200, 600])
def test_a_letter_that_is_cut_out_is_found(em, detector):
    for letter in "BGk8":
        pixels, truth = written([letter], (int(0.8 * em), em), em)
        assert metrics.match([(detector.detect(pixels), truth)]).at(0)["f1"] == 1


def test_a_small_word_is_found_near_the_far_edges_of_a_large_dark_screen(detector):
    word, truth = written(["OK"], (40, 30), 12)
    pixels = np.full((2000, 3000, 3), 10, np.uint8)
    pixels[1900:1930, 2900:2940] = 255 - word
    found = detector.detect(pixels)
    assert metrics.match([(found, truth.transformed(np.eye(2), (2900, 1900)))]).at(0)["f1"] == 1


@pytest.mark.parametrize("degrees", [0, 65, 200])
def test_a_block_of_small_pale_print_is_found_in_a_large_photo(degrees, detector):
    lines = ["Tel 0161 496 0733", "orders@example.org", "27 Harbour Road"]
    pixels, truth = written(lines, (2400, 1800), 13, degrees)
    found = detector.detect(pixels // 2 + 110)
    assert metrics.match([(found.lines(), truth.grouped("line"))]).at(0)["recall"] == 1


def test_a_prepared_graph_fuses_each_convolution_with_its_activation():
    kernel, spec = np.ones((3, 3, 4, 4), np.float32), tf.TensorSpec([None, None, None, 4])

    def layer(x):
        return {"y": tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, kernel, 1, "VALID"), [-1.0] * 4))}

    prepared = prepare(tf.function(layer, autograph=False).get_concrete_function(spec), {})
    assert b"_FusedConv2D" in prepared or tf.config.get_visible_devices("GPU")
    assert PreparedGraph(prepared)(np.ones((1, 3, 3, 4)))["y"].ravel().tolist() == [35] * 4


def test_the_cache_of_graphs_is_private_keyed_and_never_needed(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    model, made = shutil.copytree(catalogue.locate("cpn-fast"), tmp_path / "model"), []

    def graph():
        return graph_cache.cached(model, lambda: made.append(1) or b"graph %d" % len(made))

    assert graph() == graph() == b"graph 1"
    (entry,) = (tmp_path / "cache/cpn-tf/graphs").iterdir()
    assert entry.parent.stat().st_mode & 0o077 == 0
    entry.write_bytes(entry.read_bytes()[:-1])
    assert graph() == graph() == b"graph 2"
    (model / "model.json").write_text("{}")
    assert graph() == b"graph 3"
    monkeypatch.setenv("XDG_CACHE_HOME", str(entry))  # Nothing can be made under a file.
    assert graph() == b"graph 4"


def test_a_threshold_only_selects(detector, expected):
    for threshold in 0.05, 0.75:
        found = detector.detect(SAMPLE_PICTURE, threshold)
        shared = min(len(found), len(expected))
        assert shared > 0 and len(found) != len(expected)
        np.testing.assert_allclose(found.scores[:shared], expected.scores[:shared], atol=1e-5)
        assert_same(found[:shared], expected[:shared])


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


def test_large_text_that_another_model_overlooked_is_not_background(detector):
    pixels, truth = written(["OPEN"], (400, 200), em=90)
    by_people, by_model = (
        derive_characters(detector, pixels, Annotation.of(), "line", True, each).annotation
        for each in (False, True)
    )
    assert len(by_people) == len(by_people.ignored) == 0
    assert (box_ops.pairwise_iou(truth.boxes, by_model.boxes).max(axis=1) > 0.8).all()


@pytest.mark.parametrize(
    ("reading", "side", "score", "label", "is_ignored"),
    [
        ("Lane", 20, 0.55, "english", True),
        ("", 20, 0.55, "english", False),
        ("||||", 20, 0.55, "english", False),
        (Transcript("llll", None, [0.3] * 4), 20, 0.55, "english", False),
        ("", 8, 0.55, "english", True),
        ("", 20, 0.8, "english", True),
        ("", 20, 0.55, "other", True),
    ],
)
def test_unlabelled_boxes_that_read_as_nothing_are_background_if_they_could_be_read(
    reading, side, score, label, is_ignored
):
    boxes = np.array([[i * side, 0, (i + 1) * side, side] for i in range(4)], np.float32)
    ids = {"word_ids": np.zeros(4, int), "line_ids": np.zeros(4, int), "char_ids": np.arange(4)}
    found = Detections(boxes, np.full(4, score), np.full(4, label), 400, 400, **ids)
    arguments = found, np.zeros((400, 400, 3), np.uint8), Annotation.of(), False
    assert len(overlooked_text(*arguments, None)) == 1
    assert len(overlooked_text(*arguments, lambda _: [reading])) == is_ignored


def test_reading_makes_background_of_a_fence_but_not_of_unlabelled_words(tmp_path, monkeypatch):
    pixels, truth = written(["Garden", "Centre", "Opening"], (900, 900))
    Image.fromarray(pixels).save(tmp_path / "sign.png")
    lines = truth.grouped("line")
    (tmp_path / "gt_sign.txt").write_text(f"{','.join(map(str, lines.quads[0].ravel()))},Garden")
    posts = np.float32([[30 * i, 40, 30 * i + 24, 70] for i in range(1, 6)])
    fence = Annotation.of(posts, word_ids=[0] * 5, line_ids=[0] * 5)
    seen = as_detections(Annotation.join([truth, fence]), (900, 900))
    seen = dataclasses.replace(seen, scores=np.full(len(seen), 0.55, np.float32))
    model = Mock(level="char", concurrency=1, detect=lambda *_: seen)
    monkeypatch.setattr(cpn_tf, "load", lambda _: model)
    monkeypatch.setattr("cpn_tf.inference.labelling._look_at", lambda *_: [seen[:0]])
    places = box_ops.centres(np.vstack([lines.boxes[1:], posts[2]]))
    for flags, wanted in ([], [True, True, True]), (["--read"], [True, True, False]):
        out = tmp_path.with_name(f"{tmp_path.name}-{len(flags)}")
        label_characters.main([f"--data={tmp_path}", f"--output_dir={out}", *flags])
        ignored = read_set(out).samples[0].annotation.ignored
        assert np.any([box_ops.contain(box, places) for box in ignored], axis=0).tolist() == wanted


@pytest.mark.usefixtures("shared_model")
@pytest.mark.parametrize("is_labelled", [True, False])
def test_characters_are_derived_from_a_steep_line_with_or_without_labels(is_labelled, tmp_path):
    pixels, truth = written(["Garden Centre 2048"], (420, 420), degrees=55 if is_labelled else 15)
    Image.fromarray(pixels).save(tmp_path / "sign.png")
    if is_labelled:
        corners = ",".join(map(str, truth.grouped("line").quads.ravel()))
        (tmp_path / "gt_sign.txt").write_text(f"{corners},Garden Centre 2048")
    label_characters.main([f"--data={tmp_path}", f"--output_dir={tmp_path}/chars"])
    derived = read_set(tmp_path / "chars").samples[0].annotation
    assert derived.texts.tolist() == truth.texts.tolist() and (derived.trust < 1).all()
    np.testing.assert_allclose(derived.quads, truth.quads, atol=3.5)
