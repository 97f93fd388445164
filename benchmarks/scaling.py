"""Accuracy, time and memory on rendered pages up to ten times the usual area; memory over time.

python -m benchmarks.scaling --font=/usr/share/fonts/truetype/dejavu/DejaVuSerif.ttf
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import psutil
from PIL import Image
from tabulate import tabulate

import cpn_tf
from benchmarks import pages
from benchmarks.measuring import in_fresh_process
from cpn_tf.evaluation import metrics

CASES = [
    ("page", pages.A4_AT_300_DPI, pages.TEN_POINTS_AT_300_DPI),
    ("page x10", (7842, 11_093), pages.TEN_POINTS_AT_300_DPI),
    ("dense page", (4000, 6000), 30),
    ("A3 in 8 points", (3508, 4961), 8 * 300 / 72),
    ("100,000 characters", (6000, 7000), 20),
    ("screenshot", pages.SCREENSHOT, pages.SCREEN_TEXT),
    ("screenshot x10", (600, 150_000), pages.SCREEN_TEXT),
]
RANDOM_PICTURES = 1000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--font", help="default: Pillow's own, which training did not use")
    options = parser.parse_args()
    detector, rng, memory = cpn_tf.load(), np.random.default_rng(0), []

    sign = Image.open(cpn_tf.SAMPLE_PICTURE)
    for _ in range(RANDOM_PICTURES):
        detector.detect(sign.resize(rng.integers(40, 1400, 2).tolist(), Image.Resampling.BILINEAR))
        memory.append(psutil.Process().memory_info().rss / 1e6)
    print(
        "MB over random sizes, by tenth:",
        [round(max(part)) for part in np.split(np.array(memory), 10)],
    )

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, size, em in CASES:
            pixels, truth = pages.render_page(size, em, options.font)
            Image.fromarray(pixels).save(path := Path(scratch, "page.png"), compress_level=1)
            results, seconds, _, peak = in_fresh_process("cpn-fast", [cpn_tf.SAMPLE_PICTURE, path])
            f1, per_megapixel = pages.f1_of(results[1], truth), 1e9 * seconds[1] / np.prod(size)
            recall = metrics.match([(results[1], truth)]).at(0)["recall"]
            rows.append(
                [
                    name,
                    "{}x{}".format(*size),
                    len(truth),
                    100 * recall,
                    100 * f1,
                    seconds[1],
                    per_megapixel,
                    peak,
                ]
            )
            print(rows[-1], file=sys.stderr)
    headers = ["", "size", "characters", "recall", "F1", "seconds", "ms a megapixel", "peak MB"]
    print(tabulate(rows, headers, "github", floatfmt=".1f"))


if __name__ == "__main__":
    main()
