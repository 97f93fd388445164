"""The CPN paper's figures 3 and 4, with cpn-fast beside them, and each method's time.

    python -m benchmarks.paper_figures --data=data/icdar2013/val --k2=runs/cpn_eng_k2 \\
        --peer_python=.venv-contrib/bin/python --output_dir=out
"""

import argparse
import json
from functools import partial
from pathlib import Path

import numpy as np
from tabulate import tabulate

import cpn_tf
from benchmarks.measuring import run_peer, timed
from cpn_tf.core import boxes as box_ops
from cpn_tf.evaluation import metrics, report
from cpn_tf.labels.reading import read_set_at

BASELINES = ("MSER", "Edge Boxes (gradient edges)", "Selective Search")
SIZE_BINS = (16, 24, 48)
POINTS = [
    ("100", "0.5"),
    ("500", "0.5"),
    ("1000", "0.5"),
    *(("500", i) for i in ("0.7", "0.8", "0.9")),
]


def by_size(boxes, ious):
    """Recall at 1,000 proposals by the character's long side, and how many misses came close."""
    bins = np.digitize(box_ops.long_sides(boxes), SIZE_BINS)
    starts, used = (0, *SIZE_BINS), np.unique(bins)
    rows = [
        [
            name,
            *(100 * (best[bins == i] > 0.5).mean() for i in used),
            f"{((best > 0.3) & (best <= 0.5)).sum()} of {(best <= 0.5).sum()}",
        ]
        for name, best in ious.items()
    ]
    headers = [f"from {starts[i]} px ({(bins == i).sum()})" for i in used]
    return tabulate(rows, ["", *headers, "misses over IoU 0.3"], "github", floatfmt=".1f")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--k4", default="cpn-eng", help="a model with three templates")
    parser.add_argument("--k2", help="the same recipe with --k=2; without it, no figure 3")
    parser.add_argument("--peer_python", required=True, help="has opencv-contrib-python-headless")
    parser.add_argument("--output_dir", type=Path, required=True)
    options = parser.parse_args()
    samples = read_set_at(options.data, "char").samples
    paths, curves, times, ious = [sample.image for sample in samples], {}, {}, {}

    def record(name, found, seconds):
        results = [(each, sample.annotation) for each, sample in zip(found, samples, strict=True)]
        ious[name] = metrics.best_ious(results, [1000])[0]
        curves[name], times[name] = metrics.proposal_recall(results), float(np.median(seconds))

    models = {"CPN, K = 4": options.k4, "CPN, K = 2": options.k2, "cpn-fast": "cpn-fast"}
    for name, model in models.items():
        if model:
            detect = partial(cpn_tf.load(model).detect, threshold=0, max_detections=1000)
            record(name, *timed(detect, paths))
    for name in BASELINES:
        record(name, *run_peer(options.peer_python, name, paths)[:2])

    options.output_dir.mkdir(parents=True, exist_ok=True)
    figures = {"figure4": ["CPN, K = 4", "cpn-fast", *BASELINES]}
    if options.k2:
        figures["figure3"] = list(models)
    for figure, names in figures.items():
        named = {f"{name} ({times[name]:.2f} s)": curves[name] for name in names}
        report.plot_recall(named, options.output_dir / f"{figure}.png", options.data)
    (options.output_dir / "recall.json").write_text(
        json.dumps({"recall": curves, "seconds": times})
    )
    rows = [
        [name, *(100 * curves[name][n][iou] for n, iou in POINTS), f"{times[name]:.2f} s"]
        for name in curves
    ]
    print(
        tabulate(
            rows, ["", *(f"{n} at {iou}" for n, iou in POINTS), "time"], "github", floatfmt=".1f"
        )
    )
    print("MCG is left out: it is not in OpenCV.\n")
    print(by_size(np.concatenate([sample.annotation.boxes for sample in samples]), ious))


if __name__ == "__main__":
    main()
