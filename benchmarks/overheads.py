"""Start-up, a threshold of zero, long PDFs and the input pipeline, each as a ratio.

python -m benchmarks.overheads
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import cpn_tf
from benchmarks import pages
from benchmarks.measuring import timed
from cpn_tf import images, train
from cpn_tf.images import pdf

BATCHES = 60


def run(*arguments):
    """A command's seconds, and its peak megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return time.perf_counter() - start, usage.ru_maxrss / 1000


def start_up():
    commands = ["-c", "import tensorflow"], ["-m", "cpn_tf.detect", cpn_tf.SAMPLE_PICTURE]
    bare, ours = np.median([[run(*each)[0] for each in commands] for _ in range(3)], axis=0)
    print(f"One photo takes {ours:.1f} s, {ours / bare:.2f} times TensorFlow's import")


def long_pdfs(scratch):
    size = (1654, 2339)
    data = [images.encode(pages.render_page(size, 70, seed=seed)[0], "JPEG") for seed in range(4)]
    for count in 20, 200:
        with (path := scratch / f"{count}.pdf").open("wb") as file:
            pdf.write(file, (pdf.JpegPage(data[i % 4], size, (595.4, 842)) for i in range(count)))
        seconds, peak = run("-m", "cpn_tf.redact", path, f"--output_dir={scratch}/out")
        print(f"Redacting {count} pages takes {seconds:.0f} s and {peak:.0f} MB")


def no_threshold():
    page = images.encode(
        pages.render_page(pages.A4_AT_300_DPI, pages.TEN_POINTS_AT_300_DPI)[0], "JPEG"
    )
    detector = cpn_tf.load()
    usual, lowest = (
        np.median(timed(lambda _, t=threshold: detector.detect(page, t), range(3))[1])
        for threshold in (None, 0)
    )
    print(
        f"An A4 page takes {usual:.2f} s, and {lowest / usual:.2f} times that at a threshold of 0"
    )


def input_pipeline(scratch):
    import tensorflow as tf

    from cpn_tf.training.pipeline import Batches, Feed
    from cpn_tf.training.plan import make_plan

    recipe, _, settings = train.parse(["--render=200"])
    plan, rates = make_plan(recipe, settings, scratch / "rendered", lambda _: None, cache_gb=0), []
    for workers in 1, 2:
        with Feed(Batches(plan.architecture, plan.data, 16, 0), workers) as feed:
            batches = feed.dataset(range(2 * BATCHES), tf.distribute.InputContext())
            times = [time.perf_counter() for _ in batches]
        rates.append(16 * BATCHES / (times[-1] - times[-1 - BATCHES]))
    print(
        f"Crops a second: {rates[0]:.0f} on one worker, {rates[1] / rates[0]:.2f} times that on two"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        start_up()  # A child's peak starts at its parent's size, so these two come first.
        long_pdfs(Path(folder))
        no_threshold()
        input_pipeline(Path(folder))
