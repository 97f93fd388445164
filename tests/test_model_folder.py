import json
import shutil

import keras
import numpy as np
import pytest

import cpn_tf
from cpn_tf.models import catalogue
from cpn_tf.models.layers import ConvNorm
from cpn_tf.models.trained import TrainedModel

MEGABYTE = 1_000_000


def size_of(name):
    return (catalogue.locate(name) / catalogue.WEIGHTS_FILE).stat().st_size


def test_shipped_weights_are_small_half_floats_with_a_card():
    assert catalogue.shipped_names() == ["cpn-chs", "cpn-eng", "cpn-fast", "namecard"]
    assert size_of("cpn-fast") < 8 * MEGABYTE and size_of("namecard") < 15 * MEGABYTE
    assert size_of("cpn-eng") + size_of("cpn-chs") < 15 * MEGABYTE
    for folder in map(catalogue.locate, catalogue.shipped_names()):
        assert {array.dtype.name for array in TrainedModel.load(folder).weights.values()} == {
            "float16"
        }
        assert (folder / "README.md").is_file()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 99}, "newer cpn-tf"),
        ({"architecture": "os.path"}, "expected one of"),
        ({"classes": ["one"]}, "expected head4/kernel with shape"),
    ],
)
def test_a_folder_that_does_not_fit_says_why(change, message, tmp_path):
    folder = shutil.copytree(catalogue.locate("cpn-fast"), tmp_path / "model")
    description = json.loads((folder / "model.json").read_text())
    (folder / "model.json").write_text(json.dumps(description | change))
    with pytest.raises(cpn_tf.InputError, match=message):
        cpn_tf.load(folder)


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(cpn_tf.InputError, match=r"cpn-fst: .*cpn-fast"):
        cpn_tf.load("cpn-fst")


@pytest.mark.parametrize("training", [False, True])
def test_conv_norm_equals_keras_layers(training):
    rng = np.random.default_rng(0)
    pixels = rng.normal(size=(2, 12, 12, 3)).astype(np.float32)
    ours = ConvNorm(5, stride=2)
    reference = keras.Sequential(
        [
            keras.layers.Conv2D(5, 3, 2, "same", use_bias=False),
            keras.layers.BatchNormalization(momentum=0.98),
            keras.layers.ReLU(),
        ]
    )
    ours(pixels), reference(pixels)
    weights = [ours.get_weights()[0], *rng.uniform(0.5, 1.5, (4, 5))]
    ours.set_weights(weights), reference.set_weights(weights)
    wanted = reference(pixels, training=training)
    np.testing.assert_allclose(ours(pixels, training=training), wanted, atol=1e-4)
    np.testing.assert_allclose(
        ours.mean.numpy(), reference.layers[1].moving_mean.numpy(), atol=1e-5
    )
