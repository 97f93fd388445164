"""Two devices and two hosts make the update that one device makes on the same batch."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from cpn_tf.models.trained import read_arrays
from tests.recipes import TINY, train_all


@pytest.fixture(scope="module")
def one_device(scenes, once):
    return once("one", lambda folder: train_all(scenes, folder, TINY, None))


def start(data, folder, families, **environment):
    command = [sys.executable, "-m", "tests.recipes", data, folder, *families]
    return subprocess.Popen(command, env=os.environ | environment, cwd=Path(__file__).parents[1])


def assert_same_state(folder, one_device, families):
    for family in families:
        found, wanted = (
            read_arrays(each / family / "checkpoint.safetensors") for each in (folder, one_device)
        )
        # The momentum is the sum of the updates, so it shows what the weights would hide.
        momenta = [name for name in wanted if name.startswith("optimizer/") and wanted[name].ndim]
        largest = max(np.abs(wanted[name]).max() for name in momenta)
        assert largest > 1e-5
        for name in wanted.keys() - {"best_merit"}:
            np.testing.assert_allclose(
                found[name], wanted[name], 1e-5, 2e-3 * largest, err_msg=name
            )


def test_two_logical_devices(scenes, one_device, tmp_path):
    assert start(scenes, tmp_path, TINY).wait(400) == 0
    assert_same_state(tmp_path, one_device, TINY)


def test_two_workers_of_which_only_the_chief_writes(scenes, one_device, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        cluster = {"worker": [f"127.0.0.1:{each.getsockname()[1]}" for each in (a, b)]}
    configs = [{"cluster": cluster, "task": {"type": "worker", "index": i}} for i in range(2)]
    families = ["published"]  # Two devices show that each family's loss adds up.
    workers = [
        start(scenes, tmp_path / str(i), families, TF_CONFIG=json.dumps(configs[i]))
        for i in range(2)
    ]
    try:
        assert [worker.wait(400) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    assert_same_state(tmp_path / "0", one_device, families)
    assert not (tmp_path / "1").exists()
