"""cpn-fast's targets, losses and decoding, with a perfect network in place of a trained one."""

import re

import numpy as np
import pytest
import tensorflow as tf

from cpn_tf import Detections
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.data import augment
from cpn_tf.graph_ops.loops import any_length
from cpn_tf.graph_ops.picture import Picture
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.fast import cells, linking, losses, reading_order, search, suppression, targets
from cpn_tf.models.fast.examples import cannot_be_seen
from cpn_tf.models.fast.finding import find_characters
from cpn_tf.models.fast.looking import SmallPrint, look, nothing
from cpn_tf.models.fast.network import SCORE_PRIOR, STRIDES
from cpn_tf.models.fast.search import THOROUGH
from cpn_tf.models.fast.suppression import suppress
from tests.fast_helpers import NO_MARKS, candidates
from tests.helpers import written


def perfect_maps(made):
    """What a network would put out that had learnt `made`, with its poses in its features."""
    features, outputs = [], []
    for stride in STRIDES:
        owners = made[f"owners{stride}"]
        rows, columns = (owners >= 0).nonzero()
        own = {name: made[name][owners[rows, columns]] for name in losses._CHARACTER_TARGETS}
        centres = (np.column_stack([columns, rows]) + 0.5).astype(np.float32) * stride
        references = box_ops.from_centres(centres, np.float32(4 * stride))
        level, pose = np.zeros((*owners.shape, 14), np.float32), np.zeros((*owners.shape, 9), "f4")
        level[..., 0] = -20
        level[rows, columns] = np.column_stack(
            [
                np.full(len(rows), 15 - SCORE_PRIOR),
                box_ops.encode(own["boxes"], references),
                cells.encode_neighbours(own["neighbours"], references),
                40 * own["joins"] - 20,
                np.zeros(len(rows)),
            ]
        )
        turns = [cells.doubled(own["directions"]) - (1, 0), own["directions"] - (1, 0)]
        pose[rows, columns] = np.column_stack([own["shapes"], *turns])
        features.append(tf.constant(pose[None]))
        outputs.append(tf.constant(level[None]))
    marks = 40 * made["small_print"][..., None] - 20
    measures = np.dstack([0 * marks, made["print_size"], made["print_shape"]])
    return [*features, *outputs, tf.constant(marks[None]), tf.constant(measures[None])]


REFINERS = [lambda patches: tf.pad(patches[:, 36:45], [[0, 0], [0, 14]])] * len(STRIDES)


@pytest.mark.parametrize("degrees", [0, 30, 90, 180, 250, 300])
def test_targets_decode_to_their_characters_words_and_lines(degrees):
    _, text = written(["A tall mill,", "built in 1871"], (256, 256), em=36, degrees=degrees)
    maps = perfect_maps(targets.make_targets(text, np.zeros(len(text), int), 256))
    found, _ = look(lambda _: maps, REFINERS, tf.zeros([256, 256, 3]), tf.constant(0.3))
    found = linking.link(suppress(found, 0.3), tf.constant([True]), 256.0)
    ids = {name: each.numpy() for name, each in reading_order.number(found).items()}
    order = np.argsort(ids["char_ids"])
    np.testing.assert_allclose(found.boxes.numpy()[order], text.boxes, atol=0.01)
    np.testing.assert_allclose(found.extras.quads.numpy()[order], text.quads, atol=0.02)
    assert ids["word_ids"][order].tolist() == text.word_ids.tolist()
    assert ids["line_ids"][order].tolist() == text.line_ids.tolist()


def loss_terms(made, maps):
    batch = {name: tf.constant(values[None]) for name, values in made.items()}
    terms = losses.compute_losses(cells.Maps.of(maps), REFINERS, batch, ["english"])
    return {name: float(term.total) for name, term in terms.items()}


def test_the_loss_is_zero_for_the_right_answer_and_known_for_a_wrong_one():
    made = targets.make_targets(
        Annotation.of([[10, 10, 14, 26]], trust=[0.5]), np.zeros(1, int), 64
    )
    maps = perfect_maps(made)
    assert max(loss_terms(made, maps).values()) < 1e-4
    weight = 2 * np.sqrt((made["owners4"] == 0).sum())
    made["boxes"][0, 3] = 42  # Twice as tall, for an IoU of a half.
    terms, trust = loss_terms(made, maps), 0.5**2  # A model's thin box is doubted twice.
    assert terms["box"] == pytest.approx(3 * weight * trust * 0.5)
    assert terms["proportion"] == pytest.approx(0.5 * weight * trust**2 * np.log(33 / 17))
    alarm = maps[4].numpy()
    alarm[0, 12, 12, 0], made["boxes"][0, 3] = -SCORE_PRIOR, 26  # A score of a half, on nothing.
    terms = loss_terms(made, [*maps[:4], tf.constant(alarm), *maps[5:]])
    assert terms["score"] == 2 * terms["rough_score"] == pytest.approx(np.log(2) / 4, abs=1e-4)


def test_dont_care_cells_are_neither_text_nor_background():
    text = Annotation.of([[8, 8, 12, 24], [60, 0, 80, 16]], ignored=[32, 32, 48, 48])
    owners = targets.make_targets(text, np.zeros(2, int), 64)["owners4"]
    assert (owners[3:5, 2] == 0).all() and (owners >= 0).sum() == 2
    assert (owners[8:12, 8:12] == targets.IGNORED).all()
    assert (owners[:4, 15] == targets.IGNORED).all()  # The second glyph is cut by the crop.
    assert (owners == targets.IGNORED).sum() == 20


def windows_seen(size, print_size=None, patch=(16, 16, 48, 48), shape=0.0):
    """The `(height, width)` of each look, where the whole shows print of this size in `patch`."""
    seen = []

    def fake_look(pixels, *_):
        count = tf.numpy_function(
            lambda s: np.int32(seen.append(s.tolist()) or len(seen)), [tf.shape(pixels)], tf.int32
        )
        is_whole = tf.reshape(count, []) == 2  # The pass for huge letters comes before it.
        rows = tf.range(tf.cast(is_whole & bool(print_size), tf.int32))
        values = (tf.gather(np.float32([each]), rows) for each in (patch, print_size or 1, shape))
        return candidates(np.zeros((0, 4)), []), SmallPrint(*values)

    picture = Picture(tf.constant(b""), tf.zeros([size[1], size[0], 3], tf.uint8))
    find_characters(fake_look, nothing(1), NO_MARKS, picture, tf.constant(0.5), THOROUGH)
    return np.array(seen)[:, :2]


@pytest.mark.parametrize(("size", "most_pixels"), [((2000, 1500), 400_000), ((300, 40), 21_000)])
def test_without_small_print_there_is_one_cheap_pass(size, most_pixels):
    seen = windows_seen(size)
    assert len(seen) <= 2 and seen.prod(axis=1).sum() < most_pixels


def test_small_print_gets_one_closer_look_at_the_scale_that_it_needs():
    *_, near = seen = windows_seen((600, 140), print_size=search._COMFORTABLE / 4)
    assert len(seen) == 3 and 256**2 <= near.prod() <= 384 * 320


def test_a_page_of_narrow_print_is_squeezed_and_a_few_words_are_not():
    def height(patch, shape):
        return windows_seen((500, 500), 8, patch, shape)[-1, 0]

    page, words, narrow = (0, 0, 500, 500), (16, 16, 48, 48), np.log(4 / 3)
    assert height(page, narrow) == pytest.approx(height(page, 0) * 3 / 4, abs=32)
    assert height(words, narrow) == height(words, 0)


def test_links_and_directions_survive_a_squeezed_look():
    _, text = written(["Miller"], (256, 256), em=36, degrees=20)
    squeezed = text.transformed(np.diag([1, 0.7]))
    maps = perfect_maps(targets.make_targets(squeezed, np.zeros(len(text), int), 256))
    found, _ = look(lambda _: maps, REFINERS, tf.zeros([256, 256, 3]), tf.constant(0.3))
    traits = found.extras.stretched(found.boxes, tf.fill(found.scores.shape, 1 / 0.7))
    boxes = box_ops.transform(found.boxes.numpy(), np.array([1, 1 / 0.7]))
    nexts = box_ops.centres(boxes) + traits.to_next * box_ops.long_sides(boxes)[:, None]
    misses = quad_ops.lengths(nexts.numpy()[:, None] - box_ops.centres(text.boxes)).min(axis=1)
    assert misses.max() < 0.5
    directions = cells.decode_directions(traits.axes, traits.headings)
    np.testing.assert_allclose(np.degrees(np.arctan2(*directions.numpy().T[::-1])), 20, atol=0.1)


def test_a_large_letters_box_does_not_delete_the_small_one_in_its_corner():
    boxes = np.array([[0.0, 0, 100, 100], [5, 5, 25, 25], [60, 10, 70, 95]])
    kept = suppress(candidates(boxes, [0.9, 0.6, 0.6]), voters_over=0.3)
    np.testing.assert_allclose(kept.boxes, boxes[:2])  # The third is one of its strokes.


def test_a_closer_look_takes_over_only_what_it_sees_whole():
    row = [[100.0, 100, 160, 130]], [2.7], [1.0], [16.0], [[0.0, 110]]
    boxes = np.array([[110.0, 108, 124, 122], [130, 94, 144, 108]])
    _, left = search._handed_over(
        search.Windows(*map(tf.constant, row)), candidates(boxes, [1, 1]), tf.constant(0.4)
    )
    assert left.boxes.numpy().tolist() == boxes[1:].tolist()


def test_boxes_that_nearly_coincide_vote_by_their_squared_scores():
    boxes = np.array([[0.0, 0, 10, 10], [1, 0, 11, 10], [0, 1, 10, 11], [4, 0, 14, 10]])
    kept = suppress(candidates(boxes, [0.8, 0.4, 0.2, 0.7]), voters_over=0.3)
    np.testing.assert_allclose(kept.boxes, [[0.2, 0, 10.2, 10]], atol=1e-5)


def test_boxes_go_through_no_matrix_product_which_a_gpu_would_round():
    spec = tf.nest.map_structure(tf.TensorSpec, any_length(nothing(1)))
    spec = spec._replace(classes=tf.TensorSpec([None], tf.int32))
    graph = tf.function(suppress, autograph=False).get_concrete_function(spec, 0.3).graph
    kinds = {op.type for op in graph.get_operations()}
    assert "UnsortedSegmentSum" in kinds and not [x for x in kinds if re.search("MatMul|Einsum", x)]


def test_suppression_equals_plain_nms_on_upright_boxes():
    rng = np.random.default_rng(0)
    boxes = box_ops.from_centres(rng.uniform(0, 300, (2000, 2)), np.array([14.0, 20]))
    found = candidates(boxes, rng.uniform(0.8, 0.9, 2000))
    plain = tf.image.non_max_suppression(found.boxes, found.scores, 2000, suppression._RIVAL_IOU)
    wanted = tf.gather(found.scores, plain)
    assert sorted(suppress(found, voters_over=1).scores.numpy()) == sorted(wanted.numpy())


def test_thin_letters_on_a_slant_all_survive():
    direction = np.tile(np.sqrt([0.5, 0.5]), (5, 1))
    quads = quad_ops.rectangles(
        5 * np.arange(5)[:, None] * direction, np.array([3.0, 30]), direction
    )
    boxes = quad_ops.bounds(quads)
    assert box_ops.iou(boxes[0], boxes[1]) > 0.5
    pose = {"axes": cells.doubled(direction), "headings": direction}
    found = candidates(boxes, [0.9] * 5, shapes=cells.encode_shapes(quads, boxes), **pose)
    assert len(suppress(found, voters_over=0.3).scores) == 5


def test_an_output_lands_in_the_field_of_its_name():
    row = {"boxes": [[0, 0, 1, 1]], "scores": [1], "labels": [b"x"], "line_ids": [7]}
    found = Detections.from_outputs(
        row | {"num_detections": 1, "image_size": [2, 3], "truncated": 0}
    )
    assert found.word_ids is None and found.to_dict()["detections"][0]["line_id"] == 7


def test_a_quilt_keeps_each_box_on_its_ink():
    parts = []
    for corner in 2, 8, 14, 20:
        pixels, box = np.zeros((32, 32, 3), np.uint8), [corner, 4, corner + 6, 12]
        pixels[4:12, corner : corner + 6] = corner
        parts.append((pixels, Annotation.of([box, [40, 4, 46, 12]])))  # The second is off its tile.
    square, text = augment.quilt(parts)
    inks = [square[y1:y2, x1:x2].mean() for x1, y1, x2, y2 in text.boxes.astype(int)]
    assert inks == [2, 8, 14, 20]


def test_a_character_that_cannot_be_seen_is_ignored_but_is_still_its_neighbours_next():
    pixels = np.full((64, 64, 3), 200, np.uint8)
    pixels[19:21, 4:14], pixels[14:26, 26:30], pixels[14:26, 44:48] = 20, 198, 20
    dash, faded, stroke = [4, 19, 14, 21], [22, 14, 32, 26], [44, 14, 48, 26]
    text = Annotation.of([dash, faded, stroke, [66, 14, 76, 26]], word_ids=[0] * 4)
    made = targets.make_targets(text, np.zeros(4, int), 64, cannot_be_seen(pixels, text.boxes))
    assert made["boxes"][made["weights"] > 0].tolist() == [dash, stroke]
    assert made["owners4"][5, 6] == targets.IGNORED
    assert made["neighbours"][made["weights"] > 0, :2].tolist() == [[18, 0], [25, 0]]
