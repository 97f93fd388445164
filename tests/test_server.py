"""What the embedded server does beyond the contract."""

import json
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from benchmarks.serving_process import serving
from cpn_tf import SAMPLE_PICTURE
from cpn_tf.client import Client, ServingError
from tests.helpers import assert_same, run


def wait_for(client, version, state):
    deadline = time.monotonic() + 120
    while (version, state) not in [(each["version"], each["state"]) for each in client.status()]:
        assert time.monotonic() < deadline
        time.sleep(0.2)


def test_a_new_version_takes_over_and_a_broken_one_does_not(export_dir, expected, tmp_path):
    shutil.copytree(export_dir / "1", tmp_path / "1")
    with serving(tmp_path) as (url, _), ThreadPoolExecutor(1) as pool:
        assert url.startswith("http://127.0.0.1:")
        client = Client(url, "cpn", retries=0)
        (tmp_path / "2").mkdir()
        wait_for(client, "2", "END")
        shutil.copytree(export_dir / "1", tmp_path / "draft").rename(tmp_path / "3")
        swapped = pool.submit(wait_for, client, "1", "END")
        while not swapped.done():
            assert_same(client.detect(SAMPLE_PICTURE), expected)
        swapped.result()
        assert_same(Client(url, "cpn", version=3).detect(SAMPLE_PICTURE), expected)
        with pytest.raises(ServingError, match="Servable not found"):
            Client(url, "cpn", version=1).detect(SAMPLE_PICTURE)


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
    assert json.loads(result.stdout) == {"image": str(SAMPLE_PICTURE), **expected.to_dict()}
