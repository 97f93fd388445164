"""What a released version wrote opens today. `stored/README.md` says what the files are."""

import json
import shutil
from pathlib import Path

import numpy as np

import cpn_tf
from cpn_tf import train
from cpn_tf.core import boxes as box_ops
from cpn_tf.labels.reading import read_set
from cpn_tf.models.trained import TrainedModel, read_arrays
from cpn_tf.training.learner import Learner
from cpn_tf.training.recipe import Recipe
from cpn_tf.training.run_folder import RunFolder
from tests.helpers import FORMAT_1

ROWS = json.loads((FORMAT_1 / "boxes.json").read_text())["detections"]


def test_an_export_gives_the_boxes_that_it_gave():
    found = cpn_tf.load(FORMAT_1 / "export").detect(FORMAT_1 / "picture.jpg")
    np.testing.assert_allclose(found.boxes, [row["box"] for row in ROWS], atol=0.02)
    assert found.line_ids.tolist() == [row["line_id"] for row in ROWS]
    assert np.array_equal(found.quads, box_ops.corners(found.boxes))


def test_a_model_keeps_every_weight_and_finds_what_it_found():
    stored, model = (
        read_arrays(FORMAT_1 / "model/weights.safetensors"),
        TrainedModel.load(FORMAT_1 / "model"),
    )
    assert all(np.array_equal(model.weights[name], array) for name, array in stored.items())
    found = cpn_tf.load(FORMAT_1 / "model").detect(FORMAT_1 / "picture.jpg")
    # The weights are the same, but today's search and suppression are not.
    sure = box_ops.as_boxes([row["box"] for row in ROWS if row["score"] > 0.5])
    ious = box_ops.pairwise_iou(sure, found.boxes).max(axis=1)
    assert len(sure) > 10 and np.median(ious) > 0.97 and ious.min() > 0.8


def test_a_checkpoints_momenta_go_back_to_their_own_weights():
    model = TrainedModel.load(FORMAT_1 / "model")
    learner = Learner(model.architecture, Recipe())
    assert RunFolder(FORMAT_1 / "run").restore(learner) and learner.step == 15
    names = json.loads((FORMAT_1 / "slots.json").read_text())
    slots = [each.name for each in learner.optimizer.variables][: len(names)]
    assert all(slot.endswith(name) for slot, name in zip(slots, names, strict=True))


def test_labels_read_back_whole():
    lines = (FORMAT_1 / "set/labels.jsonl").read_text("utf-8").splitlines()
    for sample, line in zip(read_set(FORMAT_1 / "set").samples, lines, strict=True):
        stored, text = json.loads(line), sample.annotation
        for name in "boxes", "ignored":
            np.testing.assert_allclose(getattr(text, name), box_ops.as_boxes(stored[name]))
        for name in "labels", "texts", "word_ids", "line_ids":
            assert getattr(text, name).tolist() == stored[name]


def test_an_interrupted_run_resumes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(shutil.copytree(FORMAT_1, tmp_path / "copy"))
    flags = "--init_from=model --data=set --crop_size=64 --batch_size=2 --steps=60"
    assert train.main([*flags.split(), "--learning_rate=0.00001", "--model_dir=run"]) == 0
    assert "Resuming run at step 15 of 60" in capsys.readouterr().err
    before = read_arrays(FORMAT_1 / "run/checkpoint.safetensors")["stem/kernel"]
    after = TrainedModel.load(Path("run/last")).weights["stem/kernel"]
    assert 0 < np.abs(after - before).max() < 1e-3
