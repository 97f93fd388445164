import cv2
import numpy as np
import pytest

from cpn_tf import InputError, render
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.core.writing_systems import script_of
from cpn_tf.labels.reading import read_set, read_set_at
from cpn_tf.rendering import surfaces
from cpn_tf.rendering.canvas import Canvas, Ink, translation
from cpn_tf.rendering.fonts import Font, FontLibrary
from cpn_tf.rendering.lettering import dotted, emboldened
from cpn_tf.rendering.sets import Renderer
from cpn_tf.rendering.typesetting import TextStyle, typeset
from tests.helpers import written

BUILT_IN = Font(None)


@pytest.mark.parametrize("seed", range(12))
def test_a_box_is_the_extent_of_its_ink_under_any_viewpoint(seed):
    rng, canvas = np.random.default_rng(seed), Canvas(np.zeros((300, 300, 3)))
    block = typeset(["Qj7i,W"[seed % 6]], TextStyle(BUILT_IN, rng.uniform(40, 120)))
    view = translation(150, 150) @ surfaces.viewpoint(rng, block.size, degrees=20, skew=0.15)
    block = emboldened(block, 3) if seed % 3 == 0 else block
    white = np.full(3, 255)
    canvas.write(block, view, Ink(white, seed % 2 * 3, is_hollow=seed % 2, outline_colour=white))
    rows, columns = (canvas.pixels[..., 0] > 85).nonzero()
    ink = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(canvas.annotation().boxes[0], ink, atol=1.5)


@pytest.mark.parametrize("degrees", [25, 90, 200])
def test_a_glyphs_quad_turns_with_it(degrees):
    upright, turned = (written(["Tj7"], degrees=each)[1].quads for each in (0, degrees))
    direction = np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    wanted = quad_ops.from_frame(upright - (260, 100), direction) + np.array([260, 100])
    np.testing.assert_allclose(turned, wanted, atol=0.01)


def test_kana_and_hangul_are_of_the_other_script():
    assert list(map(script_of, "あソー한漢é7-")) == [
        *["other"] * 4,
        "chinese",
        "english",
        "number",
        "symbol",
    ]


def test_a_dotted_glyphs_box_is_the_extent_of_its_lamps():
    canvas = Canvas(np.zeros((200, 200, 3)))
    block = dotted(typeset(["R"], TextStyle(BUILT_IN, 110)), pitch=9)
    canvas.write(block, translation(20, 20), Ink(np.full(3, 255)))
    rows, columns = (is_lit := canvas.pixels[..., 0] > 128).nonzero()
    ink = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(canvas.annotation().boxes[0], ink, atol=1)
    assert cv2.connectedComponents(is_lit.astype(np.uint8))[0] > 15


def test_words_lines_and_scripts_are_labelled_and_missing_glyphs_left_out():
    canvas = Canvas(np.zeros((200, 400, 3)))
    block = typeset(["to 中4!", "go"], TextStyle(BUILT_IN, 30))
    canvas.write(block, translation(10, 10), Ink(np.full(3, 255)))
    found = canvas.annotation()
    assert "".join(found.texts) == "to4!go"
    assert found.labels[1:4].tolist() == ["english", "number", "symbol"]
    assert found.grouped("word").texts.tolist() == ["to", "4!", "go"]
    assert found.grouped("line").texts.tolist() == ["to4!", "go"]


def test_a_glyph_cut_by_the_edge_is_dont_care():
    canvas = Canvas(np.zeros((100, 100, 3)))
    canvas.write(typeset(["HH"], TextStyle(BUILT_IN, 60)), translation(-20, 10), Ink(np.ones(3)))
    assert (len(canvas.annotation()), len(canvas.annotation().ignored)) == (1, 1)


@pytest.mark.parametrize("kind", ["scenes", "rarities", "cutouts", "cards", "fake_cards"])
def test_a_seed_and_an_index_give_one_picture(kind):
    renderer = Renderer(kind, seed=3)
    (pixels, labels), (other, _), (again, same) = map(renderer.render, (4, 5, 4))
    assert np.array_equal(pixels, again) and np.array_equal(labels.boxes, same.boxes)
    assert not np.array_equal(pixels, other)
    assert (box_ops.sizes(labels.boxes) > 0).all()


def test_chinese_is_drawn_when_a_font_has_it(scenes, cards):
    if not FontLibrary().has("chinese"):
        pytest.skip("no Chinese font is installed")
    assert set(read_set(scenes).class_counts()) >= {"chinese", "english", "number", "symbol"}
    assert {"chinese", "english", "number"} <= set(read_set_at(cards, "line").class_counts())


def test_the_command_spares_an_existing_set_and_names_an_empty_font_folder(scenes, tmp_path):
    with pytest.raises(InputError, match="already holds"):
        render.main([f"--output_dir={scenes}", "--count=1"])
    with pytest.raises(InputError, match="no font"):
        render.main([f"--output_dir={tmp_path}", f"--font_dir={tmp_path}"])
    (tmp_path / "images").mkdir()
    (tmp_path / "images/000000.jpg").touch()
    with pytest.raises(InputError, match="holds other files"):
        render.main([f"--output_dir={tmp_path}", "--count=1"])
