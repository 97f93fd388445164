"""Words, lines, order and scores, from characters whose traits are given."""

import numpy as np
import pytest

from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.models.fast import cells, linking, reading_order
from tests.fast_helpers import NO_MARKS, candidates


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


@pytest.mark.parametrize(("logit", "words"), [(1.2, 1), (0.9, 2)])
def test_a_missed_letters_gap_splits_only_a_doubtful_word(logit, words):
    centres = [[x, 0] for x in (0, 10, 20, 45, 55, 65)]
    steps, logits = np.tile([1.0, 0], (6, 1)), np.full((6, 2), 9.0)
    traits = {"to_next": steps, "to_previous": -steps, "line_logits": logits.copy()}
    logits[2, 0] = logits[3, 1] = logit
    found = linked(centres, {}, (), word_logits=logits, **traits).extras
    assert (len({*found.lines.numpy()}), len({*found.words.numpy()})) == (1, words)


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
