import pytest
from hypothesis import settings

import cpn_tf
from benchmarks.serving_process import serving
from cpn_tf import export
from cpn_tf.core.startup import import_tensorflow
from cpn_tf.rendering.sets import Renderer

import_tensorflow()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--serving-url", help="also run the contract suite on this TF Serving")


@pytest.fixture(scope="session")
def detector():
    return cpn_tf.load("cpn-fast")


@pytest.fixture(scope="session")
def expected(detector):
    """What the Python call finds in the sample picture."""
    return detector.detect(cpn_tf.SAMPLE_PICTURE)


@pytest.fixture(scope="session")
def export_dir(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models") / "cpn"
    export.main(["--model=cpn-fast", f"--export_dir={folder}"])
    return folder


@pytest.fixture(scope="session")
def embedded_url(export_dir):
    with serving(export_dir, "--max_body_mb=8") as (url, _):
        yield url


@pytest.fixture(scope="session")
def scenes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes")
    Renderer("scenes", seed=5).write(folder, 16)
    return folder


@pytest.fixture(scope="session")
def cards(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    Renderer("cards", seed=5).write(folder, 8)
    return folder
