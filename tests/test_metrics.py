import dataclasses
import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from cpn_tf import Detections, evaluate
from cpn_tf.core import boxes as box_ops
from cpn_tf.evaluation import metrics
from cpn_tf.labels.sample import Annotation


def detections(boxes, scores, labels=None):
    labels = np.array(labels or ["english"] * len(scores))
    return Detections(box_ops.as_boxes(boxes), np.array(scores, np.float32), labels, 999, 999)


def random_result(rng):
    def boxes(count):
        return box_ops.from_centres(
            rng.uniform(0, 400, (count, 2)), rng.uniform(10, 50, (count, 2))
        )

    truth, ignored = boxes(rng.integers(0, 60)), boxes(3)
    near = np.repeat(truth, 2, axis=0) + rng.normal(0, 3, (2 * len(truth), 4)).clip(-4, 4)
    found = np.concatenate([near, boxes(80)])
    return detections(found, rng.random(len(found))), Annotation.of(truth, ignored=ignored)


@pytest.mark.parametrize("iou", [0.5, 0.8])
def test_average_precision_equals_pycocotools(iou):
    rng = np.random.default_rng(1)
    results = [random_result(rng) for _ in range(6)]

    def item(image, box, **more):
        bbox, area = [*box[:2].tolist(), *box_ops.sizes(box).tolist()], float(box_ops.areas(box))
        return {"image_id": image, "category_id": 1, "bbox": bbox, "area": area, **more}

    if iou != 0.5:  # COCO's don't-care rule moves with the threshold; ours stays at "mostly".
        results = [(found, Annotation.of(truth.boxes)) for found, truth in results]
    true_items, found_items = [], []
    for image, (found, truth) in enumerate(results):
        true_items += [item(image, box, iscrowd=0) for box in truth.boxes]
        true_items += [item(image, box, iscrowd=1) for box in truth.ignored]
        pairs = zip(found.boxes, found.scores.tolist(), strict=True)
        found_items += [item(image, box, score=score) for box, score in pairs]
    coco = COCO()
    coco.dataset = {
        "info": {},
        "images": [{"id": image} for image in range(len(results))],
        "categories": [{"id": 1}],
        "annotations": [{"id": number, **each} for number, each in enumerate(true_items, 1)],
    }
    coco.createIndex()
    reference = COCOeval(coco, coco.loadRes(found_items), "bbox")
    reference.params.iouThrs, reference.params.maxDets = np.array([iou]), [10_000]
    reference.evaluate()
    reference.accumulate()
    wanted = reference.eval["precision"][0, :, 0, 0, 0].mean()
    assert wanted > 0.01
    assert metrics.match(results, iou).average_precision() == pytest.approx(wanted, abs=1e-6)


def test_known_scores():
    boxes = [[0, 0, 10, 10], [20, 0, 30, 10], [40, 0, 50, 10]]
    truth = Annotation.of(boxes, ["english", "number", "number"], ignored=[100, 100, 200, 200])
    found = detections(
        [[0, 0, 10, 10], [0, 0, 10, 9], [110, 110, 120, 120], [20, 0, 30, 8], [40, 0, 50, 10]],
        [0.9, 0.8, 0.7, 0.6, 0.1],
    )
    scores = metrics.score([(found, truth)], threshold=0.5)
    row = scores["iou"]["0.5"]["all"]
    assert [row[key] for key in ("precision", "recall", "f1")] == pytest.approx([2 / 3] * 3)
    assert row["mean_iou"] == pytest.approx(0.9)
    assert scores["iou"]["0.5"]["classes"]["number"]["recall"] == 0
    assert scores["letter_digit_accuracy"] == 0.5
    recall = scores["proposal_recall"]
    assert [recall["2"]["0.5"], recall["5"]["0.5"], recall["5"]["0.85"]] == [1 / 3, 1, 2 / 3]


def test_tilted_text_is_matched_by_its_quad():
    rising = np.array([[[0, 90], [90, 0], [100, 10], [10, 100]]], np.float32)
    falling, box = np.abs(rising[:, ::-1] - (100, 0)).astype(np.float32), [0, 0, 100, 100]
    for quads, f1 in (rising, 1), (falling, 0):
        found = dataclasses.replace(detections(box, [1]), quads=quads)
        assert metrics.match([(found, Annotation.of(box, quads=rising))]).at(0)["f1"] == f1


def test_thousands_of_detections_all_count():
    boxes = box_ops.as_boxes([[20 * i, 0, 20 * i + 10, 10] for i in range(3000)])
    matches = metrics.match([(detections(boxes, np.linspace(1, 0.5, 3000)), Annotation.of(boxes))])
    assert matches.average_precision() == 1


def test_the_command_writes_a_table_json_and_a_plot(scenes, tmp_path, capsys):
    evaluate.main([f"--data={scenes}", f"--output_dir={tmp_path}"])
    assert "recall@100" in capsys.readouterr().out
    assert json.loads((tmp_path / "scores.json").read_text())["iou"]["0.5"]["all"]["ap"] > 0.4
    assert (tmp_path / "recall.png").stat().st_size > 5000
