import dataclasses

import numpy as np
import pytest
import tensorflow as tf

import cpn_tf
from benchmarks.pages import render_page
from cpn_tf.core import boxes as box_ops
from cpn_tf.evaluation import metrics
from cpn_tf.labels.sample import Annotation
from cpn_tf.models.architecture import Stage
from cpn_tf.models.published import patches, pyramid, templates
from cpn_tf.models.published.architecture import Published
from cpn_tf.models.published.network import PATCH_SIDES, STRIDE, build_network
from cpn_tf.models.published.settings import PublishedSettings

SETTINGS = PublishedSettings(aspects=(0.5, 1.0, 2.0))
KERNELS = {
    "eng": [(5, 96), (4, 256), (3, 384), (2, 512), (1, 256), (1, 20)],
    "chs": [(5, 96), (5, 256), (3, 384), (3, 384), (2, 512), (2, 512), (1, 20)],
}


@pytest.mark.parametrize("variant", KERNELS)
def test_the_dense_map_equals_the_network_on_each_patch(variant):
    network, side = build_network(variant, k=4), PATCH_SIDES[variant]
    assert [(w.shape[0], w.shape[3]) for w in network.weights if w.ndim == 4] == KERNELS[variant]
    pixels = np.random.default_rng(0).uniform(0, 255, (side + 9, side + 14, 3)).astype(np.float32)
    dense = network(pixels[None]).numpy()[0]
    assert dense.shape == (3, 4, 20)
    cut = [pixels[STRIDE * y :, STRIDE * x :][:side, :side] for y, x in np.ndindex(3, 4)]
    np.testing.assert_allclose(network(np.stack(cut)).numpy().reshape(3, 4, 20), dense, atol=1e-5)


def test_templates_are_clustered_for_any_k():
    aspects = np.repeat([0.25, 1, 3], 50)[:, None] * np.linspace(0.95, 1.05, 150)[::-1, None]
    boxes = box_ops.from_centres(np.zeros(2), np.hstack([aspects, np.ones_like(aspects)]))
    assert templates.cluster_aspects(boxes, 3) == pytest.approx((0.25, 1, 3), rel=0.05)
    assert [len(templates.cluster_aspects(boxes, count)) for count in (1, 6)] == [1, 6]
    assert templates.template_sizes((0.5, 1, 2), 30).tolist() == [[15, 30], [30, 30], [30, 15]]


def test_positives_and_negatives_keep_the_papers_overlaps():
    rng, thin = np.random.default_rng(0), box_ops.as_boxes([[100, 100, 106, 160]] * 200)
    ious = box_ops.iou(patches.shifted(rng, thin, 0.85), thin)
    assert ious.min() > 0.85 and np.median(ious) < 0.99
    squares = patches.negatives(rng, Annotation.of(thin[:1]), np.array([200, 200]), SETTINGS)
    assert len(squares) > 20
    assert box_ops.pairwise_iou(squares, patches.squared(thin[:1])).max() < 0.1


def test_decoding_a_patchs_targets_gives_its_ink():
    pixels = np.zeros((300, 300, 3), np.uint8)
    pixels[100:180, 120:150] = 255
    text, rng = Annotation.of([120, 100, 150, 180]), np.random.default_rng(1)
    settings = dataclasses.replace(SETTINGS, positive_iou=0.5)
    made = patches.make_patches(rng, pixels, text, np.ones(1, bool), np.zeros(1, int), settings)
    assert made["template"][:3].tolist() == [0, 0, 3]
    response = np.zeros((2, 3, 20), np.float32)
    response[..., 3], response[1, 2, 0], response[1, 2, 4:8] = 9, 20, made["offsets"][0]
    (box,) = pyramid.decode_response(tf.constant(response), settings, 0.5).boxes.numpy()
    rows, columns = (made["pixels"][0, ..., 0] > 127).nonzero()
    ink = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
    np.testing.assert_allclose(box_ops.clip(box - (8, 4, 8, 4), (29, 29)), ink, atol=0.8)


def test_the_loss_is_equations_8_to_10():
    outputs = np.zeros((2, 1, 1, 20), np.float32)
    outputs[..., 4:] = 1
    batch = {
        "pixels": tf.zeros([2, 29, 29, 3]),
        "template": tf.constant([1, 3]),
        "offsets": tf.constant([[1.0, 1, 0, 3], [0, 0, 0, 0]]),
    }
    model = Published(dataclasses.replace(SETTINGS, alpha=0.25), ["english"])
    terms = model.losses(lambda *_, **__: tf.constant(outputs), batch, Stage())
    loss = sum(term.total / term.count for term in terms.values())
    assert float(loss) == pytest.approx(0.25 * np.log(4) + 0.75 * (1 + 4) / 2)


def test_cpn_eng_proposes_letters_on_both_sides_of_a_tile_seam():
    pixels, truth = render_page((330, 80), 22)
    found = cpn_tf.load("cpn-eng").detect(pixels, threshold=0, max_detections=300)
    assert (
        metrics.best_ious([(found, truth[truth.labels != "symbol"])], [300]) > 0.5
    ).mean() > 0.85
