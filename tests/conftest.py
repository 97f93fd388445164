import os

import filelock
import pytest
from hypothesis import settings

import cpn_tf
from benchmarks.serving_process import serving
from cpn_tf import export
from cpn_tf.core.startup import CPU_FEATURES, import_tensorflow
from cpn_tf.rendering.sets import Renderer

if "PYTEST_XDIST_WORKER" in os.environ:  # The workers fill the cores; more threads only spin.
    os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# Other kernels round differently, so the commands that tests start must not choose their own.
os.environ.setdefault("TF_ENABLE_ONEDNN_OPTS", str(int(CPU_FEATURES.get("AVX512F", False))))
import_tensorflow()
settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--serving-url", help="also run the contract suite on this TF Serving")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One worker takes all the tests that call the server, so that it starts once."""
    for item in items:
        if {"embedded_url", "url", "way"} & set(item.fixturenames):
            item.add_marker(pytest.mark.xdist_group("server"))


@pytest.fixture(scope="session")
def once(tmp_path_factory):
    """`once(name, make)` gives a folder that `make` filled, for all of pytest's workers."""
    root = tmp_path_factory.getbasetemp()
    root = root.parent if "PYTEST_XDIST_WORKER" in os.environ else root

    def shared(name, make):
        with filelock.FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                make(root / name)
        return root / name

    return shared


@pytest.fixture(scope="session", autouse=True)
def own_cache(once):
    os.environ["XDG_CACHE_HOME"] = str(once("cache", os.mkdir))


@pytest.fixture(scope="session")
def detector():
    return cpn_tf.load("cpn-fast")


@pytest.fixture
def shared_model(monkeypatch, detector):
    monkeypatch.setattr(cpn_tf, "load", lambda _: detector)


@pytest.fixture(scope="session")
def expected(detector):
    """What the Python call finds in the sample picture."""
    return detector.detect(cpn_tf.SAMPLE_PICTURE)


@pytest.fixture(scope="session")
def export_dir(once):
    return once("cpn", lambda folder: export.main(["--model=cpn-fast", f"--export_dir={folder}"]))


@pytest.fixture(scope="session")
def embedded_url(export_dir):
    with serving(export_dir, "--max_body_mb=8") as (url, _):
        yield url


@pytest.fixture(scope="session")
def scenes(once):
    return once("scenes", lambda folder: Renderer("scenes", seed=5).write(folder, 16))


@pytest.fixture(scope="session")
def cards(once):
    return once("cards", lambda folder: Renderer("cards", seed=5).write(folder, 8))
