"""cpn-fast's targets, losses and decoding, with a perfect network in place of a trained one."""

import re

import numpy as np
import pytest
import tensorflow as tf

from cpn_tf import Detections
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.data import augment
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.loops import any_length
from cpn_tf.graph_ops.picture import Picture
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.fast import cells, linking, losses, reading_order, search, suppression, targets
from cpn_tf.models.fast.examples import cannot_be_seen
from cpn_tf.models.fast.finding import find_characters
from cpn_tf.models.fast.looking import SmallPrint, Traits, look, nothing
from cpn_tf.models.fast.network import SCORE_PRIOR, STRIDES
from cpn_tf.models.fast.search import THOROUGH
from cpn_tf.models.fast.suppression import suppress
from tests.helpers import written

NO_MARKS = tf.constant([False])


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


def candidates(boxes, scores, **traits):
    count, right = len(boxes), np.tile([1, 0], (len(boxes), 1))
    plain = Traits(
        np.zeros((count, 5)), right, right, np.zeros((count, 1)), *np.zeros((4, count, 2))
    )
    found = Candidates(boxes, np.array(scores), np.zeros(count), plain._replace(**traits))
    found = tf.nest.map_structure(lambda each: tf.constant(each, tf.float32), found)
    return found._replace(classes=tf.zeros(count, tf.int32))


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


def linked(centres, following, in_word, scores=None, sides=10, **others):
    """What linking makes of square characters that predict their neighbours exactly."""
    centres, count = np.array(centres, float), len(centres)
    sides = np.broadcast_to(np.array(sides, float), count)
    onward, back, (words, lines) = *np.zeros((2, count, 2)), np.full((2, count, 2), -9.0)
    for first, second in following.items():
        step = centres[second] - centres[first]
        onward[first], back[second] = step / sides[first], -step / sides[second]
        lines[first, 0] = lines[second, 1] = 9
        words[first, 0] = words[second, 1] = 9 if first in in_word else -9
    boxes = box_ops.from_centres(centres, sides[:, None])
    traits = {"to_next": onward, "to_previous": back, "word_logits": words, "line_logits": lines}
    found = candidates(boxes, scores or [1] * count, **traits | others)
    found = linking.link(found.take(np.random.default_rng(0).permutation(count)), NO_MARKS, 500.0)
    return found.take(box_ops.pairwise_iou(boxes, found.boxes.numpy()).argmax(axis=1))


def line_order(lines):
    """The ids of lines, each given as its left, its top and its count of characters."""
    centres = [[x + 10 * step, y] for x, y, count in lines for step in range(count)]
    ends = np.cumsum([count for *_, count in lines]) - 1
    following = {i: i + 1 for i in range(len(centres)) if i not in ends}
    ids = reading_order.number(linked(centres, following, following))["line_ids"]
    return ids.numpy()[ends].tolist()


def test_vertical_lines_read_from_the_right():
    centres = [[90, 50], [90, 60], [90, 80], [60, 50], [60, 60]]
    ids = reading_order.number(linked(centres, {0: 1, 1: 2, 3: 4}, in_word={0, 3}))
    assert ids["word_ids"].numpy().tolist() == [0, 0, 1, 2, 2]
    assert ids["line_ids"].numpy().tolist() == [0, 0, 0, 1, 1]


def test_columns_of_prose_are_finished_in_turn_and_a_table_is_read_by_rows():
    columns = [(x, 40 + 14 * row, 20 - 9 * (row == 3)) for x in (0, 230, 460) for row in range(5)]
    assert line_order([(100, 10, 45), *columns, (0, 130, 60)]) == list(range(17))
    assert line_order([(x, 14 * row, 4) for row in range(5) for x in (0, 230)]) == list(range(10))


@pytest.mark.parametrize(
    ("start", "step", "size"),
    [((-60, 400), (35, -20), 40), ((320, 0), (0, 10), 10)],
    ids=["a slanting watermark", "a column in the margin"],
)
def test_a_line_that_crosses_a_tables_rows_leaves_their_order_alone(start, step, size):
    table = [[x + 10 * n, 14 * row] for row in range(8) for x in (0, 230) for n in range(4)]
    stray = (start + np.outer(range(12), step)).tolist()
    following = {i: i + 1 for i in range(75) if i % 4 < 3 or i >= 64}
    found = linked(table + stray, following, following, sides=[10] * 64 + [size] * 12)
    assert (np.diff(reading_order.number(found)["char_ids"][:64]) > 0).all()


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


def test_characters_of_very_different_sizes_never_join():
    for sides, lines in ([100, 60], 1), ([100, 10], 2):
        found = linked([[50, 50], [130, 50]], {0: 1}, {0}, sides=sides)
        assert len(set(found.extras.lines.numpy())) == lines


def test_a_doubtful_gap_is_judged_beside_its_lines_others():
    def words(xs):
        centres, steps = np.column_stack([xs, np.zeros(len(xs))]), np.diff(xs, append=xs[-1]) / 10
        traits = {
            "to_next": np.outer(steps, [1, 0]),
            "to_previous": np.outer(-np.roll(steps, 1), [1, 0]),
            "word_logits": np.full((len(xs), 2), 0.5),
            "line_logits": np.full((len(xs), 2), 9.0),
        }
        found = candidates(box_ops.from_centres(centres, np.float64(10)), [1] * len(xs), **traits)
        found = linking.link(found, NO_MARKS, 500.0)
        return reading_order.number(found)["word_ids"].numpy().tolist()

    assert words([0, 11, 22, 39, 50, 61]) == [0, 0, 0, 1, 1, 1]
    assert words([0, 17, 34, 51, 68, 85]) == [0] * 6


@pytest.mark.parametrize(
    ("start", "logit", "lines"),
    [((80, 0), 1, 1), ((80, 0), -3, 2), ((80, 12), 1, 2), ((200, 0), 1, 2)],
    ids=["justified", "another cell", "another row", "another column"],
)
def test_a_line_goes_on_over_a_space_too_wide_to_measure(start, logit, lines):
    centres = np.array([(10, 0), (20, 0), (30, 0), start, np.add(start, (10, 0))], float)
    logits = [(9, -9), (9, 9), (logit, 9), (9, logit), (-9, 9)]
    steps = np.tile([1.0, 0], (5, 1))
    traits = {"to_next": steps, "to_previous": -steps, "line_logits": np.array(logits, float)}
    traits["word_logits"] = np.where(traits["line_logits"] == 9, 9.0, -9)
    found = candidates(box_ops.from_centres(centres, np.float64(10)), [1] * 5, **traits)
    ids = reading_order.number(linking.link(found, NO_MARKS, 500.0))
    assert len(set(ids["line_ids"].numpy())) == lines
    assert ids["word_ids"].numpy().tolist() == [0, 0, 0, 1, 1]


def test_numbers_with_low_full_stops_do_not_tilt_the_page():
    numbers = [[x, 20 * row + y] for row in range(12) for x, y in ((10, 0), (17, 4))]
    words = [[150 + 10 * step, 40] for step in range(15)]
    following = {i: i + 1 for i in [*range(0, 24, 2), *range(24, 38)]}
    ids = reading_order.number(linked(numbers + words, following, following))["line_ids"]
    assert ids.numpy()[[4, 24, 6]].tolist() == [2, 3, 4]


def test_a_lone_box_is_doubted_most_if_large_unless_it_fills_the_picture():
    small, large, cut_out = (
        linked([[250, 250]], {}, {}, [0.6], side).scores[0] for side in (10, 100, 400)
    )
    assert min(small, cut_out) > 0.5 > large
    blob, _ = linked([[250, 250], [20, 20]], {}, {}, [0.6, 0.9], [400, 10]).scores
    assert blob == large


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


def test_a_letter_that_its_line_skips_is_put_back_unless_it_lies_on_the_others():
    for gap, is_back in (10, True), (4, False):
        centres = [[10, 10], [20, 10], [20 + gap, 10], [20 + 2 * gap, 10]]
        found = linked(centres, {0: 1, 2: 3, 1: 3}, {0, 1, 2}, scores=[0.9, 0.9, 0.5, 0.9])
        assert (found.scores[2] > 0.6) == is_back
        assert found.extras.steps[1, 0] == gap * (2 - is_back)


def test_a_ring_of_text_is_one_line_in_order():
    angles = np.arange(20) * 2 * np.pi / 20
    following = {i: (i + 1) % 20 for i in range(20)}
    ring = 40 * np.column_stack([np.cos(angles), np.sin(angles)])
    ids = reading_order.number(linked(ring, following, following))
    assert not ids["line_ids"].numpy().any() and set(np.diff(ids["char_ids"]) % 20) in ({1}, {19})


def on_a_circle(degrees, radius=40):
    """Centres, and the directions of characters that are read clockwise."""
    outward = np.column_stack([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])
    return radius * outward, quad_ops.downward(outward)


def test_the_side_of_a_seal_follows_its_top_though_its_links_and_headings_do_not():
    centres, directions = on_a_circle(np.arange(160, 390, 15))
    following = {1: 0, 2: 1} | {i: i + 1 for i in range(3, 15)}
    headings = np.where(np.arange(16)[:, None] < 3, -0.5 * directions, directions)
    logits = np.full((16, 2), 3.0)
    traits = {"word_logits": logits / 4, "line_logits": logits, "axes": cells.doubled(directions)}
    ids = reading_order.number(linked(centres, following, (), headings=headings, **traits))
    assert ids["char_ids"].numpy().tolist() == list(range(16))
    assert not ids["line_ids"].numpy().any() and not ids["word_ids"].numpy().any()


@pytest.mark.parametrize("astray", [0, 2])
def test_a_badges_upper_and_lower_arcs_each_read_from_the_left(astray):
    centres, directions = on_a_circle(np.r_[187.5:360:15, 172.5:0:-15])
    directions[12:] *= -1
    following = {i: i + 1 for i in range(astray, 23) if i != 11}
    if astray:  # The upper arc's first letters are linked downward, into the lower arc.
        following |= {1: 0, 0: 12}
    traits = {"headings": directions, "axes": cells.doubled(directions)}
    traits["line_logits"], traits["word_logits"] = np.full((2, 24, 2), 3.0)
    traits["word_logits"][0, 0] = traits["word_logits"][12, 1] = -9  # Letter 0 ends a word.
    found = linked(centres, following, (), **traits)
    assert reading_order.number(found)["char_ids"].numpy().tolist() == list(range(24))


def test_a_row_that_leads_into_another_is_not_shuffled_with_it():
    centres = [[10 * step, 0] for step in range(8)] + [[10 * step, 9] for step in range(4)]
    following = {11: 4} | {i: i + 1 for i in range(11) if i != 7}
    found = linked(centres, following, following, [0.9] * 8 + [0.4] * 4)
    assert min(found.scores) > 0.5
    ids = reading_order.number(found)
    assert ids["char_ids"].numpy().tolist() == list(range(12))
    assert ids["line_ids"].numpy().tolist() == [0] * 8 + [1] * 4


def test_a_column_does_not_turn_into_the_row_at_its_foot():
    centres = [[0, 0], [0, 10], [0, 20], [6, 24], [16, 24], [26, 24]]
    steps = np.repeat([[0, 0.6], [0.8, 0]], 3, axis=0)
    traits = {"to_next": steps, "to_previous": -steps, "line_logits": np.full((6, 2), 1.0)}
    lines = linked(centres, {}, (), **traits).extras.lines.numpy()
    assert len({*lines[:3]}) == len({*lines[3:]}) == 1 and lines[0] != lines[3]


def test_a_line_lifts_its_doubtful_letter_and_holds_together_without_it():
    centres = [[10, 10], [20, 10], [30, 10], [40, 10], [50, 10], [90, 90], [10, 90]]
    following, scores = {0: 1, 1: 2, 2: 3, 3: 4}, [0.9, 0.9, 0.5, 0.9, 0.9, 0.5, 0.1]
    found = linked(centres, following, in_word=following, scores=scores)
    in_line, alone, faint = found.scores.numpy()[[2, 5, 6]]
    assert in_line > 0.5 > alone and 0 < faint < 0.1
    words = reading_order.number(found.where(found.scores > in_line))["word_ids"]
    assert words.numpy().tolist() == [0] * 4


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
