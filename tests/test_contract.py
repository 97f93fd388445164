"""TF Serving's REST contract, on the embedded server and on any real one at hand.

A real one is `tensorflow_model_server` on PATH, or `--serving-url` with cpn-fast as `cpn`.
"""

import base64
import gzip
import json
import shutil
import socket
import subprocess

import numpy as np
import pytest
import urllib3
from PIL import Image

from cpn_tf import SAMPLE_PICTURE, Detections
from cpn_tf.client import Client
from tests.helpers import assert_same, encoded, png_claiming

MODEL, PREDICT = "/v1/models/cpn", "/v1/models/cpn:predict"


def b64(data):
    return {"b64": base64.b64encode(data).decode()}


SIGN, BLANK = b64(SAMPLE_PICTURE.read_bytes()), b64(encoded(Image.new("RGB", (9, 7))))


@pytest.fixture(scope="module", params=["embedded", "tensorflow_model_server"])
def url(request):
    if request.param == "embedded":
        yield request.getfixturevalue("embedded_url")
    elif given := request.config.getoption("--serving-url"):
        yield given.rstrip("/")
    elif shutil.which(request.param):
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        folder = request.getfixturevalue("export_dir")
        flags = [f"--rest_api_port={port}", "--model_name=cpn", f"--model_base_path={folder}"]
        flags += ["--port=0", f"--grpc_socket_path={folder.parent}/grpc"]
        with subprocess.Popen([request.param, *flags]) as process:
            try:
                Client(f"http://127.0.0.1:{port}", "cpn").wait_until_ready(120)
                yield f"http://127.0.0.1:{port}"
            finally:
                process.kill()
    else:
        pytest.skip("no real TF Serving: put it on PATH or give --serving-url")


def call(url, path, body=None, **options):
    body = json.dumps(body) if isinstance(body, dict | list) else body
    reply = urllib3.request("GET" if body is None else "POST", url + path, body=body, **options)
    return reply.status, reply.json()


def test_status_and_metadata(url):
    versions = call(url, MODEL)[1]["model_version_status"]
    ready = next(entry for entry in versions if entry["state"] == "AVAILABLE")
    assert ready["status"] == {"error_code": "OK", "error_message": ""}
    status, reply = call(url, f"{MODEL}/versions/{ready['version']}/metadata")
    assert status == 200
    assert reply["model_spec"] == {"name": "cpn", "signature_name": "", "version": ready["version"]}
    signature = reply["metadata"]["signature_def"]["signature_def"]["serving_default"]
    tensor = signature["inputs"]["image_bytes"]
    assert tensor["dtype"] == "DT_STRING"
    assert tensor["tensor_shape"] == {"dim": [{"size": "-1", "name": ""}], "unknown_rank": False}


@pytest.mark.parametrize("rows", [[SIGN, BLANK], [{"image_bytes": SIGN}, {"image_bytes": BLANK}]])
def test_row_form(url, rows, expected):
    sign, blank = call(url, PREDICT, {"instances": rows, "other": 1})[1]["predictions"]
    assert_same(Detections.from_outputs(sign), expected)
    assert (blank["num_detections"], blank["image_size"], blank["truncated"]) == (0, [7, 9], False)
    assert blank["labels"] == [""] * len(expected)


@pytest.mark.parametrize("inputs", [[SIGN], {"image_bytes": [SIGN], "extra": 0}])
def test_columnar_form(url, inputs, expected):
    outputs = call(url, PREDICT, {"inputs": inputs})[1]["outputs"]
    assert_same(Detections.from_outputs({key: rows[0] for key, rows in outputs.items()}), expected)


def test_an_empty_result_and_a_gzipped_body(url):
    body = gzip.compress(json.dumps({"inputs": [BLANK]}).encode())
    assert call(url, PREDICT, body, headers={"Content-Encoding": "gzip"})[1]["outputs"][
        "boxes"
    ] == [[]]


def test_base64_may_be_wrapped_or_unpadded(url, expected):
    data = SAMPLE_PICTURE.read_bytes() + bytes(4 - SAMPLE_PICTURE.stat().st_size % 3)
    for text in base64.encodebytes(data).decode(), base64.b64encode(data).decode().rstrip("="):
        row = call(url, PREDICT, {"instances": [{"b64": text}]})[1]["predictions"][0]
        assert row["num_detections"] == len(expected)


def test_every_signature_obeys_the_batching_rules(url, detector):
    pixels = np.asarray(Image.open(SAMPLE_PICTURE))[260:340, 90:290]
    batch, expected = np.stack([np.zeros_like(pixels), pixels, pixels]), detector.detect(pixels)
    data = {"image_bytes": [b64(encoded(each)) for each in batch]}
    signatures = {
        "serving_default": data,
        "from_pixels": {"pixels": batch.tolist()},
        "with_options": data | {"threshold": [-1, -1, 0.01], "max_detections": [-1, -1, 3]},
    }
    for name, inputs in signatures.items():
        outputs = call(url, PREDICT, {"signature_name": name, "inputs": inputs})[1]["outputs"]
        assert {len(rows) for rows in outputs.values()} == {3}
        assert np.shape(outputs["boxes"]) == (3, len(expected), 4)
        assert not any(outputs["scores"][0]) and set(outputs["word_ids"][0]) == {-1}
        row = {key: rows[1] for key, rows in outputs.items()}
        assert_same(Detections.from_outputs(row), expected)
    assert outputs["num_detections"][2] == 3 and outputs["truncated"][2]
    request = {"signature_name": "from_pixels", "instances": [pixels.tolist()]}
    assert_same(Detections.from_outputs(call(url, PREDICT, request)[1]["predictions"][0]), expected)


def options(**changes):
    row = {"image_bytes": BLANK, "threshold": 0.5, "max_detections": 5} | changes
    return {"signature_name": "with_options", "instances": [row]}


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("/v1/models", None, 400, "Missing model name"),
        ("/v1/health", None, 400, "Malformed request"),
        (MODEL + "/", None, 400, "Malformed request"),
        (PREDICT + "?x=1", {"inputs": [BLANK]}, 400, "Malformed request"),
        ("/v1/models/other", None, 404, "other"),
        ("/v1/models/CPN:predict", {"inputs": [BLANK]}, 404, "Servable not found"),
        (MODEL + "/versions/987:predict", {"inputs": [BLANK]}, 404, "Servable not found"),
        (MODEL + "/labels/none:predict", {"inputs": [BLANK]}, 400, "label"),
        (PREDICT, b"", 400, "The document is empty"),
        (PREDICT, b"{", 400, "JSON Parse error"),
        (PREDICT, [], 400, ""),
        (PREDICT, {}, 400, "instances"),
        (PREDICT, {"inputs": [BLANK], "instances": [BLANK]}, 400, ""),
        (PREDICT, {"instances": []}, 400, ""),
        (PREDICT, {"instances": [BLANK, {"image_bytes": BLANK}]}, 400, ""),
        (PREDICT, {"instances": [[BLANK], [BLANK, BLANK]]}, 400, ""),
        (PREDICT, {"instances": [7]}, 400, ""),
        (PREDICT, {"instances": [{"b64": "*"}]}, 400, "base64"),
        (PREDICT, {"inputs": {"wrong": [BLANK]}}, 400, "image_bytes"),
        (PREDICT, {"inputs": BLANK}, 400, ""),
        (PREDICT, {"inputs": [BLANK], "signature_name": "nope"}, 400, "nope"),
        (PREDICT, options(max_detections=1.0), 400, "int32"),
        (PREDICT, options(max_detections=2**32), 400, "int32"),
        (PREDICT, {"signature_name": "from_pixels", "inputs": [[[[1, True, 3]]]]}, 400, ""),
        (PREDICT, {"signature_name": "__saved_model_init_op", "inputs": {}}, 400, ""),
        (PREDICT, b'{"inputs": ' + b"[" * 40 + b'"a"' + b"]" * 40 + b"}", 400, ""),
        (PREDICT, options(threshold=7), 400, "from 0 to 1"),
        (PREDICT, {"inputs": ["plain text"]}, 400, "expected JPEG or PNG"),
        (PREDICT, {"inputs": [b64(b"")]}, 400, "empty"),
        (PREDICT, {"inputs": [b64(encoded(Image.new("L", (9, 9)), "GIF"))]}, 400, "GIF is not"),
        (PREDICT, {"inputs": [BLANK, b64(png_claiming(20_000, 20_000))]}, 400, "limit of"),
        (PREDICT, {"inputs": [b64(SAMPLE_PICTURE.read_bytes()[:9000])]}, 400, ""),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_errors(url, path, body, status, words):
    got, reply = call(url, path, body)
    assert got == status and list(reply) == ["error"] and words in reply["error"]


def test_there_is_no_other_route(url):
    assert urllib3.request("GET", url + "/health").status == 404


def test_the_client_agrees_with_the_python_call(url, detector, expected):
    with Client(url, "cpn") as client:
        found = client.detect(SAMPLE_PICTURE)
        assert_same(found, expected)
        assert np.array_equal(found.char_ids, expected.char_ids)
        few = client.detect(SAMPLE_PICTURE, threshold=0.2, max_detections=4)
        assert few.truncated
        assert_same(few, detector.detect(SAMPLE_PICTURE, 0.2, 4))
