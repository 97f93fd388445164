"""Accuracy and time on real pictures of seven kinds, beside RapidOCR, from one run.

python -m benchmarks.wild --data=data/wild
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from rapidocr import RapidOCR
from tabulate import tabulate

import cpn_tf
from benchmarks.coverage import Answer, tally
from benchmarks.measuring import timed
from benchmarks.serving_process import serving
from cpn_tf import export

SCENES = ("signs", "street", "shop")
KINDS = (*SCENES, "scanned-receipts", "photo-receipts", "forms", "chinese-forms")


def labels_in(folder):
    """Each picture's polygons and transcripts, as PPOCRLabel saved them."""
    labels = {}
    for line in (folder / "Label.txt").read_text("utf-8").splitlines():
        name, _, shapes = line.partition("\t")
        labels[folder / name] = [
            (np.float32(shape["points"]), shape["transcription"]) for shape in json.loads(shapes)
        ]
    return labels


def rapidocr():
    return RapidOCR(params={"Global.log_level": "critical"})


def scores(labels, answers):
    hits, totals = sum(map(tally, labels.values(), answers)).T
    return 100 * hits / np.maximum(totals, 1)


def measure(labels, detector, others, ocr):
    """One kind's scores, and each way's mean seconds. The ways take turns, kind by kind."""
    ways = {
        "Python": detector.detect,
        **others,
        "its detector": lambda path: ocr(str(path), use_cls=False, use_rec=False),
        "read": detector.read,
        "its pipeline": lambda path: ocr(str(path), use_cls=True, use_rec=True),
    }
    runs = {name: timed(call, list(labels)) for name, call in ways.items()}
    found, read = (
        scores(labels, map(Answer.of_characters, runs[n][0])) for n in ("Python", "read")
    )
    lines = [
        Answer.of_lines(r.boxes if r.txts else [], r.txts or []) for r in runs["its pipeline"][0]
    ]
    theirs = scores(labels, lines)
    row = [found[0], theirs[0], found[1], theirs[1], read[2], theirs[2]]
    return row, {name: np.mean(seconds) for name, (_, seconds) in runs.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds KIND/val/Label.txt")
    parser.add_argument("--model", default="cpn-fast")
    options = parser.parse_args()
    labels = {kind: labels_in(options.data / kind / "val") for kind in KINDS}
    detector, ocr = cpn_tf.load(options.model), rapidocr()
    with tempfile.TemporaryDirectory() as scratch:
        export.main([f"--model={options.model}", f"--export_dir={scratch}"])
        with serving(scratch) as (url, _):
            others = {
                "SavedModel": cpn_tf.load(scratch).detect,
                "REST": cpn_tf.client.Client(url).detect,
            }
            rows, times = zip(
                *(measure(labels[k], detector, others, ocr) for k in KINDS), strict=True
            )

    headers = [name for score in ("found", "on text", "read") for name in (score, "RapidOCR")]
    names = [*KINDS, "mean"]
    print(tabulate([*rows, np.mean(rows, 0)], headers, "github", ".1f", showindex=names))
    pairs = [("its detector", way) for way in ("Python", *others)] + [("its pipeline", "read")]
    table = [
        [1000 * each["Python"], *(each[theirs] / each[ours] for theirs, ours in pairs)]
        for each in times
    ]
    headers = ["Python, ms", *(f"{ours}, times {theirs}'s speed" for theirs, ours in pairs)]
    names = [*KINDS, "geometric mean"]
    print(
        tabulate([*table, np.exp(np.log(table).mean(0))], headers, "github", ".2f", showindex=names)
    )
    ours, theirs = (
        sum(each[way] * len(labels[kind]) for kind, each in zip(SCENES, times, strict=False))
        for way in ("read", "its pipeline")
    )
    print(f"On {', '.join(SCENES)} together, reading takes {ours / theirs:.2f} of RapidOCR's time")


if __name__ == "__main__":
    main()
