"""The smallest useful recipe for each model family, and a way to run one on two devices."""

import os
import sys
from unittest.mock import patch

TINY = {
    "fast": "--widths=8,8,8,8,8 --trunk_blocks=0,0,0,0 --pyramid_blocks=0,1,0,0"
    " --crop_size=64 --batch_size=4",
    "published": "--architecture=published --batch_size=12 --scales=2 --top_side=96",
    "namecard": "--architecture=namecard --backbone=light --training=joint"
    " --crop=192,96 --long_side=256 --fit_anchors=3 --proposals=16 --training_rois=16"
    " --batch_size=2",
}


def flags(family, data, model_dir, *more):
    return [*TINY[family].split(), f"--data={data}", f"--model_dir={model_dir}", *more]


@patch("cpn_tf.training.loop._Run._validate")  # The checkpoints are what is compared.
def train_all(data, folder, families, strategy, _):
    """Two plain SGD steps for each family, with clipping that bites."""
    from cpn_tf import train
    from cpn_tf.training import loop

    for family in families:
        more = ["--steps=2", "--optimizer=sgd", "--clip_norm=0.1", "--learning_rate=0.1"]
        more += ["--frozen_norm=true"] * (family == "fast")
        loop.train(*train.parse(flags(family, data, f"{folder}/{family}", *more)), strategy)


if __name__ == "__main__":
    import tensorflow as tf

    from cpn_tf.training.loop import choose_strategy

    data, folder, *families = sys.argv[1:]
    if "TF_CONFIG" in os.environ:
        train_all(data, folder, families, choose_strategy())
    else:
        two = [tf.config.LogicalDeviceConfiguration()] * 2
        tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)
        train_all(data, folder, families, tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"]))
