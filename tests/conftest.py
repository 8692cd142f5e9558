import os
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import pytest
import sklearn
from hypothesis import settings
from packaging.version import Version

from fastlinreg._data.files.sizes import PieceSizes, piece_sizes
from fastlinreg._kernels import simd
from fastlinreg._solvers.plan import overridden

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=simd.supported())
def instruction_set(request):
    """Run a test on every instruction set that this CPU has."""
    before = simd.active()
    simd.activate(request.param)
    yield request.param
    simd.activate(before)


@pytest.fixture
def use_solver():
    """Fix the plan for a kind of problem, and move thresholds. The test fails unless that solver alone answered."""
    checks = []
    with ExitStack() as stack:

        def use(kind, name, **limits):
            checks.append((kind, name, stack.enter_context(overridden({kind: (name,)}, **limits))))

        yield use
    for kind, name, answered in checks:
        assert {solver for problem, solver in answered if problem is kind} == {name}


@pytest.fixture(scope="module")
def client():
    """Of a real cluster of worker processes, on loopback."""
    from distributed import Client, LocalCluster

    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        patch.dict(os.environ),  # the cluster sets OMP_NUM_THREADS in this process too
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def on_cluster(client):
    import dask

    with client.as_current(), dask.config.set(scheduler="dask.distributed"):
        yield


@pytest.fixture
def current_scikit_learn():
    if Version(sklearn.__version__) < Version("1.9"):
        pytest.skip("it compares with the arguments of scikit-learn 1.9")


@pytest.fixture
def reference_data():
    if not (folder := os.environ.get("FASTLINREG_REFERENCE_DATA")):
        pytest.skip("FASTLINREG_REFERENCE_DATA is not set")
    return Path(folder)


@pytest.fixture(params=[PieceSizes(), PieceSizes(700, 500, 1)], ids=["whole", "in pieces"])
def pieces(request):
    token = piece_sizes.set(request.param)
    yield
    piece_sizes.reset(token)


@pytest.fixture
def write(tmp_path):
    def write(content, name="data [1].csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write
