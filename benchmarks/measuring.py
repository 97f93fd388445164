"""Timing ourselves and the peers in the same way."""

import json
import multiprocessing
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from benchmarks.peers import megabytes
from cpn_tf import Detections, load
from cpn_tf.core.startup import import_tensorflow


def timed(call, inputs):
    """Each input's result and seconds, after one call to warm up."""
    call(inputs[0])
    results, seconds = [], []
    for each in inputs:
        start = time.perf_counter()
        results.append(call(each))
        seconds.append(time.perf_counter() - start)
    return results, seconds


def run_peer(python, name, paths):
    """Like `timed`, for one of `peers.PEERS`, in the environment of `python`; then its peak MB."""
    command = [python, Path(__file__).with_name("peers.py"), name]
    said = subprocess.check_output(command, input=json.dumps(list(map(str, paths))), text=True)
    reply = json.loads(said.splitlines()[-1])
    return list(map(as_detections, reply["boxes"])), reply["seconds"], reply["peak"]


def as_detections(rows):
    """From rows of a box and its score."""
    table = np.reshape(rows, (-1, 5)).astype(np.float32)
    return Detections(table[:, :4], table[:, 4], np.full(len(table), ""), 0, 0)


def is_same(a, b):
    """Up to float rounding, which differs as TensorFlow fuses ops or does not."""
    a, b = a.in_reading_order(), b.in_reading_order()
    return np.array_equal(a.labels, b.labels) and np.allclose(a.quads, b.quads, atol=0.02)


def in_fresh_process(model, paths):
    """`timed` detection, then Linux's megabytes after importing TensorFlow and at the peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_detect_and_weigh, model, paths).result()


def _detect_and_weigh(model, paths):
    import_tensorflow()
    imported = megabytes("VmRSS")
    return *timed(load(model).detect, paths), imported, megabytes()
