"""Timing ourselves and the peers in the same way."""

import json
import multiprocessing
import re
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from cpn_tf import Detections, load
from cpn_tf.startup import import_tensorflow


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
    """Like `timed`, for one of `peers.PEERS`, in the environment of `python`."""
    command = [python, Path(__file__).with_name("peers.py"), name]
    said = subprocess.check_output(command, input=json.dumps(list(map(str, paths))), text=True)
    reply = json.loads(said.splitlines()[-1])
    tables = [np.reshape(rows, (-1, 5)).astype(np.float32) for rows in reply["boxes"]]
    found = [Detections(t[:, :4], t[:, 4], np.full(len(t), ""), 0, 0) for t in tables]
    return found, reply["seconds"]


def in_fresh_process(model, paths):
    """`timed` detection, then Linux's megabytes after importing TensorFlow and at the peak."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_detect_and_weigh, model, paths).result()


def _detect_and_weigh(model, paths):
    def megabytes(field):
        return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1000

    import_tensorflow()
    imported = megabytes("VmRSS")
    return *timed(load(model).detect, paths), imported, megabytes("VmHWM")
