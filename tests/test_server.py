"""What the embedded server does beyond the contract."""

import asyncio
import json
import re
import shutil
import signal
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import numpy as np
import pytest
import tensorflow as tf

from benchmarks.serving_process import serving
from cpn_tf import SAMPLE_PICTURE
from cpn_tf.client import Client, ServingError
from cpn_tf.models import catalogue
from cpn_tf.serving.admission import Budget, largest_picture
from cpn_tf.serving.server import Server
from cpn_tf.serving.signatures import build_signatures
from cpn_tf.serving.versions import Versions
from tests.helpers import FORMAT_1, assert_same, png_claiming, run


def wait_for(client, version, state):
    deadline = time.monotonic() + 120
    while (version, state) not in [(each["version"], each["state"]) for each in client.status()]:
        assert time.monotonic() < deadline
        time.sleep(0.2)


def half_sent(url):
    connection = socket.create_connection(("127.0.0.1", int(url.rpartition(":")[2])))
    connection.sendall(
        b"POST /v1/models/cpn:predict HTTP/1.1\r\nHost: a\r\nContent-Length: 99\r\n\r\n{"
    )
    return connection


def test_an_aborted_upload_is_no_error_and_a_stalled_one_holds_up_no_shutdown(caplog):
    versions = Mock(current=Mock(version=1))

    async def scenario():
        said = asyncio.Queue()
        server = Server("cpn", versions, 1000)
        running = asyncio.create_task(server.run("127.0.0.1", 0, 0.05, said.put_nowait))
        url = re.search(r"http://[^/]+", await said.get())[0]
        aborted, stalled = half_sent(url), half_sent(url)
        await asyncio.sleep(0.2)
        aborted.close()
        await asyncio.sleep(0.2)
        signal.raise_signal(signal.SIGTERM)
        await running
        return stalled.recv(99)

    assert b" 503 " in asyncio.run(asyncio.wait_for(scenario(), 8)) and not caplog.records


def test_requests_beyond_the_budget_wait_and_then_are_refused():
    async def scenario():
        budget, held, most = Budget(100, "bytes", patience=5), [], []

        async def borrow(amount):
            async with budget.holding(amount):
                held.append(amount)
                most.append(list(held))
                await asyncio.sleep(0.01)
                held.remove(amount)

        await asyncio.gather(*map(borrow, [60, 30, 500, 60, 60]))
        assert most == [[60], [60, 30], [500], [60], [60]]
        budget.patience = 0.01
        async with budget.holding(60):
            with pytest.raises(ServingError, match="busy") as error:
                await borrow(60)
        assert error.value.status == 503

    asyncio.run(scenario())
    pictures = np.array([png_claiming(9000, 8000), png_claiming(20_000, 20_000)], object)
    assert largest_picture({"image_bytes": pictures}) == 72_000_000


def export_one_box(folder):
    """A model that loads at once, and whose answer shows that it is the one in use."""

    def graph(*_):
        row = {"boxes": [[0.0, 0, 1, 1]], "scores": [1.0], "labels": ["new"], "truncated": False}
        row |= {"num_detections": 1, "image_size": [1, 1]}
        return {name: tf.constant(value) for name, value in row.items()}

    tf.saved_model.save(tf.Module(), str(folder), build_signatures(graph))
    return folder


def test_a_new_version_takes_over_and_a_broken_one_does_not(tmp_path):
    shutil.copytree(FORMAT_1 / "export/1", tmp_path / "1")
    stored = json.loads((FORMAT_1 / "boxes.json").read_text())["detections"]
    old = [(pytest.approx(row["box"], abs=0.1), row["label"]) for row in stored]
    new = [([0, 0, 1, 1], "new")]
    (tmp_path / "2").mkdir()  # Broken from the start.

    def boxes(**options):
        found = Client(url, "cpn", retries=0, **options).detect(FORMAT_1 / "picture.jpg")
        return list(zip(found.boxes.tolist(), found.labels, strict=True))

    with serving(tmp_path) as (url, _), ThreadPoolExecutor(1) as pool:
        assert url.startswith("http://127.0.0.1:")
        wait_for(Client(url, "cpn"), "2", "END")
        assert boxes() == old
        export_one_box(tmp_path / "draft").rename(tmp_path / "3")
        swapped = pool.submit(wait_for, Client(url, "cpn"), "1", "END")
        while not swapped.done():
            assert boxes() in (old, new)
        swapped.result()
        assert boxes() == boxes(version=3) == new
        with pytest.raises(ServingError, match="Servable not found"):
            boxes(version=1)


def test_the_timeout_ends_a_request_but_not_a_warm_up(tmp_path, monkeypatch):
    @tf.function(input_signature=[tf.TensorSpec([], tf.int32, "end")], autograph=False)
    def count(end):
        return {"total": tf.while_loop(lambda n: n < end, lambda n: n + 1, [0])[0]}

    tf.saved_model.save(tf.Module(), str(tmp_path / "1"), {"count": count})
    (description := tmp_path / "1" / catalogue.EXPORT_DESCRIPTION).parent.mkdir()
    description.touch()
    inputs = {"end": 200_000}
    monkeypatch.setattr("cpn_tf.serving.warmup.requests", lambda: [("count", inputs)])
    servable = Versions(tmp_path, timeout_ms=1, say=print).current
    with pytest.raises(ServingError) as error:
        servable.predict("count", inputs)
    assert error.value.status == 504


def test_a_large_body_is_refused(embedded_url):
    with pytest.raises(ServingError, match="larger than the limit") as error:
        Client(embedded_url, "cpn").detect(SAMPLE_PICTURE.read_bytes() + bytes(7 << 20))
    assert error.value.status == 413


def test_an_empty_folder_is_an_error(tmp_path):
    result = run("serve", f"--model_base_path={tmp_path}", timeout=120)
    assert result.returncode == 1 and result.stderr.startswith(f"error: {tmp_path}: no numbered")


def test_the_client_command_prints_what_detect_prints(embedded_url, expected, tmp_path):
    (tmp_path / "cut.jpg").write_bytes(SAMPLE_PICTURE.read_bytes()[:5000])
    result = run("client", tmp_path / "cut.jpg", SAMPLE_PICTURE, f"--url={embedded_url}")
    assert result.returncode == 1 and "cut.jpg: the JPEG file is damaged" in result.stderr
    found = Client(embedded_url).detect(SAMPLE_PICTURE)
    assert json.loads(result.stdout) == {"image": str(SAMPLE_PICTURE), **found.to_dict()}
    assert_same(found, expected)
