"""Timing ourselves and the peers in the same way."""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from cpn_tf import Detections

_PEAK_MEMORY = """
import re, sys, cpn_tf.startup
def megabytes(field):
    return int(re.search(field + r":\\s*(\\d+)", open("/proc/self/status").read())[1]) / 1000
cpn_tf.startup.import_tensorflow()
before = megabytes("VmRSS")
detector = cpn_tf.load(sys.argv[1])
for path in sys.argv[2:]:
    detector.detect(path)
print(before, megabytes("VmHWM"))
"""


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


def peak_memory(model, paths):
    """Megabytes in a fresh Linux process: after importing TensorFlow, and at the peak."""
    said = subprocess.check_output([sys.executable, "-c", _PEAK_MEMORY, model, *paths])
    return tuple(map(float, said.split()))
