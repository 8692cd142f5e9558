import os
from pathlib import Path

import pytest
import sklearn
from hypothesis import settings
from packaging.version import Version

from fastlinreg._kernels import simd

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
def current_scikit_learn():
    if Version(sklearn.__version__) < Version("1.9"):
        pytest.skip("it compares with the arguments of scikit-learn 1.9")


@pytest.fixture
def reference_data():
    if not (folder := os.environ.get("FASTLINREG_REFERENCE_DATA")):
        pytest.skip("FASTLINREG_REFERENCE_DATA is not set")
    return Path(folder)
