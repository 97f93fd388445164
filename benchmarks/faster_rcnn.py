"""Our ResNet Faster R-CNN beside torchvision's: the same features, and the time of each.

python -m benchmarks.faster_rcnn --peer_python=.venv-torch/bin/python
"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tabulate import tabulate

from benchmarks.measuring import timed
from cpn_tf import SAMPLE_PICTURE, images
from cpn_tf.core.startup import import_tensorflow

SIZE, REPEATS = (992, 608), 4


def torchvision(python, task, *arguments):
    script = Path(__file__).with_name("torch_peer.py")
    return json.loads(subprocess.check_output([python, script, task, json.dumps(arguments)]))


def check_features(python, scratch):
    from cpn_tf.models.layers import named_weights
    from cpn_tf.models.namecard.backbones import build_backbone
    from cpn_tf.models.namecard.pretrained import DEFAULT_SOURCES, pretrained_weights
    from cpn_tf.models.namecard.settings import NamecardSettings
    from cpn_tf.models.trained import assign

    pixels = images.read_rgb(SAMPLE_PICTURE)[:224, :320]
    np.save(file := f"{scratch}/pixels.npy", pixels)
    for name in "resnet18", "resnet50":
        backbone = build_backbone(NamecardSettings(name), "backbone")
        variables = named_weights(backbone)
        assign(variables, pretrained_weights(name, "auto", variables), name)
        weights = hf_hub_download(DEFAULT_SOURCES[name], "model.safetensors")
        wanted = np.array(torchvision(python, "features", name, weights, file))
        error = np.abs(backbone(pixels[None].astype(np.float32))[0] - wanted).max()
        print(f"{name}: differs from torchvision's by {error / wanted.max():.0e} of the largest")


def our_times(scratch):
    from cpn_tf import train
    from cpn_tf.inference.detector import Detector
    from cpn_tf.training.learner import Learner
    from cpn_tf.training.pipeline import Batches
    from cpn_tf.training.plan import make_plan

    flags = "--architecture=namecard --training=joint --backbone_weights=random --render=2"
    recipe, _, settings = train.parse([*flags.split(), "--optimizer=sgd", "--learning_rate=1e-6"])
    plan = make_plan(recipe, settings | {"short_side": SIZE[1]}, Path(scratch, "cards"), len)
    learner = Learner(plan.architecture, plan.recipe)
    plan.architecture.initialise(learner.network)
    batch = Batches(plan.architecture, plan.data, 1, 0).share(0)
    steps = timed(lambda step: learner.update(batch, step), range(REPEATS))[1]
    detections = timed(Detector.of(learner.trained(0.8)).detect, [batch["pixels"][0]] * REPEATS)[1]
    return [np.median(detections), np.median(steps)], plan.architecture.settings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer_python", required=True, help="has torchvision and safetensors")
    python = parser.parse_args().peer_python
    import_tensorflow()
    with tempfile.TemporaryDirectory() as scratch:
        check_features(python, scratch)
        ours, settings = our_times(scratch)
    theirs = torchvision(python, "times", SIZE, settings.proposals, settings.training_rois, REPEATS)
    rows = zip(["inference", "training step"], ours, theirs, np.divide(theirs, ours), strict=True)
    print(
        tabulate(
            rows,
            ["ResNet101", "ours, s", "torchvision, s", "times faster"],
            "github",
            floatfmt=".2f",
        )
    )


if __name__ == "__main__":
    main()
