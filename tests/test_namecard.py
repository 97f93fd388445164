import dataclasses
from types import SimpleNamespace

import numpy as np
import pytest
import safetensors.numpy
import tensorflow as tf

import cpn_tf
from cpn_tf import InputError, images
from cpn_tf.core import boxes as box_ops
from cpn_tf.core import quads as quad_ops
from cpn_tf.data import augment
from cpn_tf.evaluation.running import evaluate
from cpn_tf.graph_ops.candidates import Candidates
from cpn_tf.graph_ops.frames import Frame
from cpn_tf.graph_ops.loops import take_rows
from cpn_tf.labels.reading import read_set_at
from cpn_tf.labels.sample import Annotation
from cpn_tf.models import catalogue
from cpn_tf.models.fast.linking import Membership
from cpn_tf.models.layers import named_weights
from cpn_tf.models.namecard import anchors, losses, pretrained
from cpn_tf.models.namecard.architecture import Namecard
from cpn_tf.models.namecard.backbones import RESNET_DEPTHS, build_backbone
from cpn_tf.models.namecard.network import roi_pool
from cpn_tf.models.namecard.regions import Regions
from cpn_tf.models.namecard.settings import NamecardSettings
from cpn_tf.models.namecard.straightening import find_patches
from cpn_tf.models.trained import TrainedModel, assign

PAPER = NamecardSettings(anchors=anchors.PAPER_ANCHORS)


def test_roi_pooling_samples_bin_centres():
    # Each cell holds its own centre in pixels, so a sample's value is its position.
    ramp = (np.stack(np.meshgrid(np.arange(20), np.arange(12)), axis=-1) + 0.5) * 16
    pooled = roi_pool(tf.constant(ramp[None], tf.float32), tf.constant([[[30.0, 20, 170, 90]]]), 16)
    np.testing.assert_allclose(pooled[0, 0, :, 0], 30 + 20 * (np.arange(7) + 0.5), atol=1e-3)
    np.testing.assert_allclose(pooled[0, :, 0, 1], 20 + 10 * (np.arange(7) + 0.5), atol=1e-3)


def test_roi_pooling_reads_no_zeros_at_the_border():
    rois = tf.constant([[[0.0, 0, 320, 24], [290, 170, 320, 192]]])
    np.testing.assert_allclose(roi_pool(tf.ones([1, 12, 20, 1]), rois, 16), 1, atol=1e-6)


def test_anchor_targets_equal_a_plain_search():
    text = Annotation.of([[40, 50, 300, 80], [100, 100, 228, 230]])
    made = anchors.anchor_targets(np.random.default_rng(0), text, PAPER, 16, (320, 256))
    shapes = np.reshape(PAPER.anchors, (9, 2))
    grid = [((x + 0.5) * 16, (y + 0.5) * 16, *shapes[k]) for y, x, k in np.ndindex(16, 20, 9)]
    every = box_ops.from_centres(*np.hsplit(np.array(grid), 2))
    sampled, labels = every[made["anchor_indices"]], made["anchor_labels"]
    assert box_ops.pairwise_iou(sampled[labels == 0], text.boxes).max() < 0.3
    decoded = box_ops.decode(made["anchor_deltas"], sampled)[labels == 1]
    assert (box_ops.pairwise_iou(decoded, text.boxes).max(axis=1) > 0.999).all()
    best = box_ops.pairwise_iou(sampled[labels == 1], text.boxes).max(axis=0)
    np.testing.assert_allclose(best, box_ops.pairwise_iou(every, text.boxes).max(axis=0), atol=1e-5)


def test_the_rpn_samples_256_anchors_at_most_half_of_them_positive():
    boxes = [[x, y, x + 128, y + 128] for x in range(8, 860, 48) for y in range(8, 470, 48)]
    for text, positives in (Annotation.of(boxes), 128), (Annotation.of(boxes[:1]), 1):
        made = anchors.anchor_targets(np.random.default_rng(0), text, PAPER, 16, (992, 608))
        assert np.bincount(made["anchor_labels"]).tolist() == [256 - positives, positives]
        assert len(set(made["anchor_indices"])) == 256


def test_the_losses_have_their_known_values():
    batch = {
        "anchor_indices": tf.constant([[2, 0, 1]]),
        "anchor_labels": tf.constant([[1, 0, anchors.UNUSED]]),
        "anchor_deltas": tf.constant([[[1.0, 0, 0, 0]] * 3]),
    }
    terms = losses.rpn_losses(tf.zeros([1, 3, 2]), tf.zeros([1, 3, 4]), batch)
    ones = tf.ones([1, 1])
    region = Regions(None, ones, tf.constant([[1]]), tf.constant([[[2.0, 0, 0, 0]]]), ones, ones)
    terms |= losses.head_losses(tf.zeros([1, 4]), tf.zeros([1, 4]), region)
    wanted = {
        "rpn_score": np.log(2),
        "rpn_box": 17 / 18,
        "head_class": np.log(4),
        "head_box": 0.925,
    }
    assert {name: float(t.total / t.count) for name, t in terms.items()} == pytest.approx(wanted)


def test_smooth_l1():
    assert losses.smooth_l1(tf.constant([-3, 0.5]), 1).numpy().tolist() == [2.5, 0.125]


def test_the_papers_grid_has_257_variants():
    pixels = np.random.default_rng(0).integers(0, 200, (6, 6, 3), np.uint8)
    rng = np.random.default_rng(1)
    assert len({augment.paper_grid(rng, pixels).tobytes() for _ in range(3000)}) == 257


def timm_resnet(name, pixels, rng):
    """Random weights in timm's layout, and their stride-16 features, in plain NumPy."""
    state = {}

    def conv(x, conv_name, norm_name, width, size, stride=1):
        kernel = rng.normal(0, (size * size * len(x)) ** -0.5, (width, len(x), size, size))
        gamma, beta, mean, variance = rng.uniform(0.3, 0.7, (4, width, 1, 1))
        state[f"{conv_name}.weight"] = kernel
        norms = {"weight": gamma, "bias": beta, "running_mean": mean, "running_var": variance}
        state.update({f"{norm_name}.{key}": value.ravel() for key, value in norms.items()})
        x = np.tensordot(kernel, windows(x, size, stride), ([1, 2, 3], [0, 3, 4]))
        return (x - mean) / np.sqrt(variance + 1e-5) * gamma + beta

    def windows(x, size, stride):
        x = np.pad(x, [(0, 0), (size // 2,) * 2, (size // 2,) * 2])
        return np.lib.stride_tricks.sliding_window_view(x, (size, size), (1, 2))[
            :, ::stride, ::stride
        ]

    x = ((pixels / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)
    x = windows(conv(x, "conv1", "bn1", 64, 7, 2).clip(0), 3, 2).max(axis=(3, 4))
    for stage, (width, depth) in enumerate(
        zip((64, 128, 256), RESNET_DEPTHS[name], strict=False), 1
    ):
        for block in range(depth):
            at, stride = f"layer{stage}.{block}.", 2 if stage > 1 and block == 0 else 1
            if name == "resnet18":
                y = conv(x, at + "conv1", at + "bn1", width, 3, stride).clip(0)
                y = conv(y, at + "conv2", at + "bn2", width, 3)
            else:
                y = conv(x, at + "conv1", at + "bn1", width, 1).clip(0)
                y = conv(y, at + "conv2", at + "bn2", width, 3, stride).clip(0)
                y = conv(y, at + "conv3", at + "bn3", 4 * width, 1)
            if y.shape != x.shape:
                x = conv(x, at + "downsample.0", at + "downsample.1", len(y), 1, stride)
            x = (x + y).clip(0)
    return {key: value.astype(np.float32) for key, value in state.items()}, x.transpose(1, 2, 0)


@pytest.mark.parametrize("name", ["resnet18", "resnet101"])
def test_one_loader_reads_timm_resnets_of_any_depth(name, tmp_path):
    rng, file = np.random.default_rng(0), tmp_path / "model.safetensors"
    pixels = rng.uniform(0, 255, (64, 96, 3))
    state, wanted = timm_resnet(name, pixels, rng)
    safetensors.numpy.save_file(state, file)
    backbone = build_backbone(NamecardSettings(name), "backbone")
    variables = named_weights(backbone)
    assign(variables, pretrained.pretrained_weights(name, str(file), variables), file)
    np.testing.assert_allclose(backbone(pixels[None])[0], wanted, atol=1e-4 * wanted.max())
    other = named_weights(build_backbone(NamecardSettings("resnet50"), "backbone"))
    cause = {"resnet18": "not weights of the resnet50 backbone", "resnet101": "would drop its"}
    with pytest.raises(InputError, match=cause[name]):
        pretrained.pretrained_weights("resnet50", str(file), other)


def test_the_light_backbone_takes_all_of_cpn_fasts_trunk():
    names = named_weights(build_backbone(NamecardSettings("light"), "backbone"))
    taken = {
        name.removeprefix("backbone_")
        for name in pretrained.pretrained_weights("light", "auto", names)
    }
    left = TrainedModel.load(catalogue.locate("cpn-fast")).weights.keys() - taken
    assert all(name.startswith(("head", "small_print", "print_", "refiner")) for name in left)


@pytest.mark.parametrize(("status", "cause"), [(None, "no route"), (403, "refused.*HTTP 403")])
def test_a_failed_download_says_why_and_what_to_do(status, cause, monkeypatch):
    def offline(*_):
        reply = OSError()
        reply.response = status and SimpleNamespace(status_code=status)
        raise ConnectionError("no route") from reply

    monkeypatch.setattr(pretrained.huggingface_hub, "hf_hub_download", offline)
    with pytest.raises(InputError, match=rf"timm/resnet101.*{cause}.*--backbone_weights=FILE"):
        pretrained.pretrained_weights("resnet101", "auto", [])


@pytest.mark.parametrize("backbone", ["resnet18", "vgg16"])
def test_the_network_has_the_papers_outputs(backbone):
    network = Namecard(dataclasses.replace(PAPER, backbone=backbone), "abc").build()
    outputs = network([np.zeros((1, 64, 96, 3)), np.array([[[0.0, 0, 50, 20]] * 5])])
    assert [tuple(each.shape) for each in outputs] == [(1, 216, 2), (1, 216, 4), (5, 4), (5, 4)]


def test_the_shipped_model_finds_and_classes_lines(cards):
    detector = cpn_tf.load("namecard")
    scores = evaluate(detector, read_set_at(cards, "line"))
    assert scores["iou"]["0.5"]["mean"]["ap"] > 0.85
    for size in (1, 1), (600, 1000), (4000, 3):
        assert len(detector.detect(np.full((*size, 3), 255, np.uint8))) == 0


@pytest.mark.parametrize("degrees", [25, 90, 200])
def test_the_shipped_model_finds_the_lines_of_a_small_turned_card(degrees, cards):
    sample = read_set_at(cards, "line").samples[0]
    pixels, radians = images.read_rgb(sample.image), np.radians(degrees)
    turn = np.array([[np.cos(radians), -np.sin(radians)], [np.sin(radians), np.cos(radians)]])
    shift = np.array([700, 600]) - turn @ pixels.shape[1::-1] / 2
    found = cpn_tf.load("namecard").detect(augment.window(pixels, turn, shift, (1600, 1200)))
    true = sample.annotation.transformed(turn, shift).quads
    # Corner by corner, so a quad must also start where its line does.
    misses = quad_ops.lengths(true[:, None] - found.quads).max(axis=-1).min(axis=1)
    assert np.mean(misses < quad_ops.sizes(true).min(axis=1)) > 0.75


def patches_of(quads, line_length):
    lines, count = np.arange(len(quads), dtype=np.int32) // line_length, len(quads)
    extras = Membership(quads, lines, lines, np.zeros(count), np.zeros((count, 2)))
    found = Candidates(quad_ops.bounds(quads), np.ones(count, np.float32), lines, extras)
    return find_patches(tf.nest.map_structure(tf.constant, found))


GRID = np.mgrid[-150:151:15, -60:61:30].T.reshape(-1, 2).astype(np.float32)  # Five lines of 21.
SQUARES = box_ops.from_centres(GRID, np.float32(12))


def test_patches_undo_the_turn_and_the_perspective_of_two_cards():
    directions = np.float32([[0.6, 0.8], [-1, 0]])
    true = Frame(np.float32([[300, 300], [1100, 400]]), directions, np.float32([6e-4, 0]))
    patches = patches_of(np.concatenate([take_rows(true, n).quads(SQUARES) for n in (0, 1)]), 21)
    assert patches.owners.numpy().tolist() == [0] * len(GRID) + [1] * len(GRID)
    flat = take_rows(patches.frames, patches.owners).from_picture(patches.centres).numpy()
    assert np.ptp(flat[:, 1].reshape(-1, 21), axis=1).max() < 1  # Of 11 if it were only turned.


@pytest.mark.parametrize(("count", "patches"), [(3, 1), (21, 2)])
def test_a_short_name_follows_its_cards_tilt_but_a_long_line_keeps_its_own(count, patches):
    tilted = Frame.flat(np.float32([0, -30]), np.float32([0.94, 0.342])).quads(SQUARES[:count])
    assert len(patches_of(np.concatenate([box_ops.corners(SQUARES), tilted]), 21).sizes) == patches


@pytest.mark.parametrize(("lines", "rightward"), [(1, [1]), (5, [1, -1])])
def test_an_upside_down_line_follows_its_card_but_a_card_beside_it_does_not(lines, rightward):
    upside_down = np.roll(box_ops.corners(SQUARES[: 21 * lines]), 2, axis=1) + np.float32([0, 160])
    patches = patches_of(np.concatenate([box_ops.corners(SQUARES), upside_down]), 21)
    np.testing.assert_allclose(patches.frames.direction[:, 0], rightward, atol=1e-3)
