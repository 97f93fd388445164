import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask

from cpn_tf.core import boxes as box_ops
from cpn_tf.graph_ops.candidates import Candidates, suppress
from tests.helpers import stored_as

corner, side = st.integers(0, 60), st.integers(1, 40)
box = st.tuples(corner, corner, side, side).map(lambda b: (b[0], b[1], b[0] + b[2], b[1] + b[3]))
box_lists = st.lists(box, min_size=1, max_size=6).map(box_ops.as_boxes)


@given(box_lists, box_lists)
def test_iou_agrees_with_pycocotools_for_arrays_and_tensors(a, b):
    as_coco = [np.hstack([each[:, :2], box_ops.sizes(each)]).astype(float) for each in (a, b)]
    reference = mask.iou(*as_coco, [0] * len(b))
    np.testing.assert_allclose(box_ops.pairwise_iou(a, b), reference, atol=1e-5)
    np.testing.assert_allclose(box_ops.pairwise_iou(tf.constant(a), b), reference, atol=1e-5)


@given(box, box)
def test_decoding_undoes_encoding(a, b):
    a, b = box_ops.as_boxes(a), box_ops.as_boxes(b)
    np.testing.assert_allclose(box_ops.decode(box_ops.encode(a, b), b), a, atol=1e-3)


def test_known_answers():
    a, b = box_ops.as_boxes([0, 0, 10, 10]), box_ops.as_boxes([20, 0, 30, 10])
    assert box_ops.generalized_iou(a, b) == pytest.approx(-1 / 3)
    deltas = box_ops.encode(box_ops.as_boxes([0, 5, 20, 10]), a)
    np.testing.assert_allclose(deltas, [[0.5, 0.25, np.log(2), np.log(0.5)]], atol=1e-6)
    assert box_ops.pairwise_iou(a, box_ops.as_boxes([])).shape == (1, 0)


@given(box, st.integers(1, 8))
def test_boxes_follow_their_pixels_through_every_orientation(upright, orientation):
    pixels = np.zeros((110, 130), bool)
    pixels[upright[1] : upright[3], upright[0] : upright[2]] = True
    stored = stored_as(pixels, orientation)
    rows, columns = stored.nonzero()
    on_stored = box_ops.as_boxes([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    corners = box_ops.to_upright(box_ops.corners(on_stored), stored.shape[::-1], orientation)
    assert box_ops.around(corners).tolist() == [*upright]


def test_suppression_in_bands_equals_plain_nms():
    rng = np.random.default_rng(0)
    centres = np.repeat(rng.uniform(0, (600, 4000), (1500, 2)), 3, axis=0)
    boxes = box_ops.from_centres(centres + rng.normal(0, 1, centres.shape), np.array([14.0, 20]))
    boxes, scores = tf.constant(boxes, tf.float32), tf.constant(rng.random(4500), tf.float32)
    kept = suppress(Candidates(boxes, scores, tf.range(4500)), 0.4).classes
    plain = tf.image.non_max_suppression(boxes, scores, 4500, 0.4)
    assert sorted(kept.numpy()) == sorted(plain.numpy())
