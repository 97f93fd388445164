"""Time, accuracy and memory through each interface, beside the peers, on the same pictures.

python -m benchmarks.speed --data=data/icdar2013/val
"""

import argparse
import json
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
from benchmarks.measuring import as_detections, in_fresh_process, is_same, run_peer, timed
from benchmarks.peers import megabytes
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
BATCH = 40  # The fewest pictures given to one run of the command line.


def resized(paths, size, folder):
    copies = []
    for path in paths[:: -(-len(paths) // COPIES)]:
        copies.append(folder / f"{size[0]}-{path.stem}.jpg")
        Image.open(path).convert("RGB").resize(size).save(copies[-1], quality=92)
    return copies


def command_line(model, groups):
    """Like a peer's run, then the seconds to the first line.

    Pictures overlap, so each is given the mean time between its group's lines.
    """
    found, seconds, peak = [], [], 0
    for paths in groups:
        batch = paths * -(-BATCH // len(paths))
        command = [sys.executable, "-m", "cpn_tf.detect", f"--model={model}", *batch]
        command += paths[:4]  # Keeps it alive to be weighed.
        start = time.perf_counter()
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            lines = [(process.stdout.readline(), time.perf_counter()) for _ in batch]
            peak = max(peak, megabytes(process=process.pid))
            process.communicate()
        for line, _ in lines[: len(paths)]:
            rows = json.loads(line)["detections"]
            found.append(as_detections([[*row["box"], row["score"]] for row in rows]))
        seconds += [(lines[-1][1] - lines[1][1]) / (len(batch) - 2)] * len(paths)
    return found, seconds, peak, lines[0][1] - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--model", default="cpn-fast")
    parser.add_argument(
        "--peer_python", default=sys.executable, help="has rapidocr and onnxruntime"
    )
    options = parser.parse_args()
    level = cpn_tf.load(options.model).level
    samples = read_set_at(options.data, level).samples
    paths, runs = [sample.image for sample in samples], {}

    with tempfile.TemporaryDirectory() as scratch:
        groups = [paths, *(resized(paths, size, Path(scratch)) for size in SIZES.values())]
        everything = [path for group in groups for path in group]
        export.main([f"--model={options.model}", f"--export_dir={scratch}/export"])
        for name, model in ("Python", options.model), ("SavedModel", f"{scratch}/export"):
            found, seconds, _, peak = in_fresh_process(model, everything)
            runs[name] = found, seconds, peak
        with serving(f"{scratch}/export") as (url, server):
            found, seconds = timed(cpn_tf.client.Client(url).detect, everything)
            runs["REST"] = found, seconds, megabytes(process=server.pid)
        *runs["Command line"], start_up = command_line(options.model, groups)
        for name in PEERS[level]:
            if name != "Tesseract" or shutil.which("tesseract"):
                runs[name] = run_peer(options.peer_python, name, everything)
        imported, large_peak = in_fresh_process(options.model, groups[-1])[2:]

    splits = np.cumsum([len(group) for group in groups[:-1]])
    baseline = np.median(runs[PEERS[level][0]][1][: len(paths)])
    rows = []
    for name, (found, seconds, peak) in runs.items():
        medians = [np.median(part) for part in np.split(seconds, splits)]
        results = [(each, sample.annotation) for each, sample in zip(found, samples, strict=False)]
        f1 = 100 * metrics.match(results).at(0)["f1"]
        times = [1000 * median for median in medians]
        rows.append([name, f1, *times, baseline / medians[0], round(peak)])
    headers = ["", "F1", "set, ms", *(f"{name}, ms" for name in SIZES), "times faster", "peak MB"]
    print(tabulate(rows, headers, "github", floatfmt=".1f"))
    for name in "SavedModel", "REST":
        pairs = zip(runs["Python"][0], runs[name][0], strict=True)
        same = sum(is_same(a, b) for a, b in pairs)
        print(f"{name} gives Python's answer on {same} of {len(everything)} pictures")
    print(f"The command line takes {start_up:.1f} s to its first line")
    print(f"Peak memory on 12 MP: {large_peak - imported:.0f} MB above TensorFlow's {imported:.0f}")


if __name__ == "__main__":
    main()
