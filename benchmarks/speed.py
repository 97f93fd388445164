"""Time, accuracy and memory through each interface, beside the peers, on the same pictures.

python -m benchmarks.speed --data=data/icdar2013/val --peer_python=.venv-ocr/bin/python
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from tabulate import tabulate

import cpn_tf
from benchmarks.measuring import in_fresh_process, run_peer, timed
from benchmarks.serving_process import serving
from cpn_tf import export
from cpn_tf.evaluation import metrics
from cpn_tf.labels.reading import read_set_at

PEERS = {
    "char": ["RapidOCR, character boxes", "RapidOCR, detector alone", "Tesseract", "MSER"],
    "line": ["RapidOCR, lines read", "RapidOCR, detector alone"],
}
SIZES = {"640x480": (640, 480), "12 MP": (4000, 3000)}
COPIES = 6  # Of the set's pictures, at each of those sizes.


def resized(paths, size, folder):
    copies = []
    for path in paths[:: -(-len(paths) // COPIES)]:
        copies.append(folder / f"{size[0]}-{path.stem}.jpg")
        Image.open(path).convert("RGB").resize(size).save(copies[-1], quality=92)
    return copies


def command_line(model, paths):
    """Seconds to the first line, and for each further picture."""
    command = [sys.executable, "-m", "cpn_tf.detect", f"--model={model}", *paths]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        stamps = [time.perf_counter() for _ in process.stdout]
    return stamps[0] - start, (stamps[-1] - stamps[0]) / (len(stamps) - 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", default="cpn-fast")
    parser.add_argument("--peer_python", required=True, help="has rapidocr and onnxruntime")
    options = parser.parse_args()
    detector = cpn_tf.load(options.model)
    samples = read_set_at(options.data, detector.level).samples
    paths, runs = [sample.image for sample in samples], {}

    with tempfile.TemporaryDirectory() as scratch:
        groups = [paths, *(resized(paths, size, Path(scratch)) for size in SIZES.values())]
        everything = [path for group in groups for path in group]
        export.main([f"--model={options.model}", f"--export_dir={scratch}/export"])
        with serving(f"{scratch}/export") as (url, _):
            ways = {
                "Python": detector,
                "SavedModel": cpn_tf.load(f"{scratch}/export"),
                "REST": cpn_tf.client.Client(url),
            }
            for name, way in ways.items():
                runs[name] = timed(way.detect, everything)
        for name in PEERS[detector.level]:
            if name != "Tesseract" or shutil.which("tesseract"):
                runs[name] = run_peer(options.peer_python, name, everything)
        start_up, further = command_line(options.model, paths)
        memory = [in_fresh_process(options.model, group)[2:] for group in (paths, groups[-1])]

    splits = np.cumsum([len(group) for group in groups[:-1]])
    baseline = np.median(runs[PEERS[detector.level][0]][1][: len(paths)])
    rows = []
    for name, (found, seconds) in runs.items():
        medians = [np.median(part) for part in np.split(seconds, splits)]
        results = [(each, sample.annotation) for each, sample in zip(found, samples, strict=False)]
        f1 = 100 * metrics.match(results).at(0)["f1"]
        rows.append([name, f1, *(1000 * median for median in medians), baseline / medians[0]])
    headers = ["", "F1", "set, ms", *(f"{name}, ms" for name in SIZES), "times faster"]
    print(tabulate(rows, headers, "github", floatfmt=".1f"))
    for name in "SavedModel", "REST":
        pairs = zip(runs["Python"][0], runs[name][0], strict=True)
        same = sum(a.to_dict() == b.to_dict() for a, b in pairs)
        print(f"{name} gives Python's JSON on {same} of {len(everything)} pictures")
    print(f"Command line: {start_up:.1f} s to the first line, then {1000 * further:.1f} ms each")
    for name, (imported, peak) in zip(("the set", "12 MP"), memory, strict=True):
        print(f"Peak memory on {name}: {peak - imported:.0f} MB above TensorFlow's {imported:.0f}")


if __name__ == "__main__":
    main()
