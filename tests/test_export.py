import base64
import gc
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf
import urllib3
import yaml
from google.protobuf import text_format
from PIL import Image
from tensorflow.core.protobuf.saved_model_pb2 import SavedModel
from tensorflow_serving.apis.prediction_log_pb2 import PredictionLog
from tensorflow_serving.config.model_server_config_pb2 import ModelServerConfig

import cpn_tf
from cpn_tf import SAMPLE_PICTURE, export
from cpn_tf.inference.graph import build_graph
from cpn_tf.models import catalogue
from cpn_tf.models.trained import TrainedModel
from cpn_tf.serving.signatures import build_signatures

SERVING = Path(__file__).parents[1] / "serving"
OUTPUTS = {"boxes", "quads", "scores", "labels", "num_detections", "image_size", "truncated"}


def kernel_sources(functions):
    """Given any but a constant, oneDNN without AVX-512 takes minutes a picture."""
    sources = set()
    for function in functions:
        ops = {node.name: node.op for node in function.node_def}
        kernels = [node.input[1] for node in function.node_def if node.op == "Conv2D"]
        sources |= {ops.get(name.partition(":")[0], "an argument") for name in kernels}
    return sources


@pytest.mark.parametrize("name", catalogue.shipped_names())
def test_every_export_runs_in_a_fresh_graph_with_stock_float32_ops(name, tmp_path, export_dir):
    picture = tmp_path / "sign.png"
    sign = Image.open(SAMPLE_PICTURE)
    (sign if name == "namecard" else sign.resize((144, 88))).save(picture)
    if name == "cpn-fast":
        (tmp_path / "1").symlink_to(export_dir / "1")
    else:
        export.main([f"--model={name}", f"--export_dir={tmp_path}"])
    script = Path(__file__).with_name("graph_mode_check.py")
    said = subprocess.check_output([sys.executable, script, tmp_path / "1", picture])
    wanted = cpn_tf.load(name).detect(picture)
    assert len(wanted)
    np.testing.assert_allclose(json.loads(said), wanted.boxes, atol=0.02)

    (meta,) = SavedModel.FromString((tmp_path / "1/saved_model.pb").read_bytes()).meta_graphs
    functions = meta.graph_def.library.function
    nodes = [*meta.graph_def.node, *(node for function in functions for node in function.node_def)]
    assert not [
        node.op for node in nodes if "PyFunc" in node.op or node.op.startswith(("Xla", "_"))
    ]
    assert not any(each.attr["_XlaMustCompile"].b for each in [*nodes, *functions])
    assert kernel_sources(functions) == {"Const"}
    halves = {tf.float16.as_datatype_enum, tf.bfloat16.as_datatype_enum}
    assert not halves & {attribute.type for node in nodes for attribute in node.attr.values()}
    assert set(meta.signature_def["serving_default"].outputs) >= OUTPUTS
    held = [name, catalogue.SCOUT] if name == "namecard" else [name]
    models = [TrainedModel.load(catalogue.locate(each)) for each in held]
    weights = sum(4 * array.size for model in models for array in model.weights.values())
    assert sum(file.stat().st_size for file in (tmp_path / "1").rglob("*")) < weights + 3_000_000


def test_warm_up_records_parse_and_replay(export_dir, embedded_url):
    def plain(tensor):
        values = tf.make_ndarray(tensor).tolist()
        return [
            {"b64": base64.b64encode(x).decode()} if isinstance(x, bytes) else x for x in values
        ]

    seen = set()
    for record in tf.data.TFRecordDataset(export_dir / "1/assets.extra/tf_serving_warmup_requests"):
        request = PredictionLog.FromString(record.numpy()).predict_log.request
        inputs = {name: plain(tensor) for name, tensor in request.inputs.items()}
        body = {"signature_name": request.model_spec.signature_name, "inputs": inputs}
        reply = urllib3.request("POST", f"{embedded_url}/v1/models/cpn:predict", json=body)
        assert set(reply.json()["outputs"]) >= OUTPUTS
        seen.add(request.model_spec.signature_name)
    assert seen == {"serving_default", "with_options", "from_pixels"}


def test_the_signatures_can_be_called_from_python(export_dir, expected):
    signature = tf.saved_model.load(str(export_dir / "1")).signatures["serving_default"]
    outputs = signature(image_bytes=tf.constant([SAMPLE_PICTURE.read_bytes()]))
    np.testing.assert_allclose(outputs["boxes"][0], expected.boxes, atol=0.02)


def test_a_graph_outlives_the_network_that_it_was_built_from():
    graph = build_graph(TrainedModel.load(catalogue.locate("cpn-eng")))
    gc.collect()
    assert not graph.variables and "serving_default" in build_signatures(graph)


def test_versions_count_up_and_a_failed_export_leaves_nothing(tmp_path, monkeypatch):
    (tmp_path / "9").mkdir()
    monkeypatch.setattr("cpn_tf.serving.exporting.build_signatures", lambda _: {})  # For speed.
    export.main(["--model=cpn-eng", f"--export_dir={tmp_path}"])
    assert (tmp_path / "10").stat().st_mode & 0o005 == (tmp_path / "9").stat().st_mode & 0o005
    monkeypatch.setattr("cpn_tf.serving.warmup.write", lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        export.main(["--model=cpn-eng", f"--export_dir={tmp_path}"])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["10", "9"]


def test_the_deployment_files_agree_and_publish_on_loopback_only():
    config = text_format.Parse((SERVING / "models.config").read_text(), ModelServerConfig())
    (model,) = config.model_config_list.config
    assert f"COPY models/cpn {model.base_path}" in (SERVING / "Dockerfile").read_text()
    assert model.model_version_policy.latest.num_versions == 1
    assert "--rest_api_num_threads=5" in (SERVING / "Dockerfile").read_text()
    services = yaml.safe_load((SERVING / "compose.yaml").read_text())["services"]
    assert {port for each in services.values() for port in each["ports"]} == {"127.0.0.1:8501:8501"}
    assert "command" not in services["cpu"]  # Batching is opt-in.
    deployment, _ = yaml.safe_load_all((SERVING / "kubernetes.yaml").read_text())
    (container,) = deployment["spec"]["template"]["spec"]["containers"]
    assert container["readinessProbe"]["httpGet"]["path"] == f"/v1/models/{model.name}/metadata"
