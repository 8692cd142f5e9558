import pytest

import fastlinreg as flr
from fastlinreg.accelerate import _tally


@pytest.fixture
def accelerated(current_scikit_learn):
    """With an empty report."""
    _tally._calls.clear()
    flr.accelerate.install()
    yield flr.accelerate.report
    flr.accelerate.uninstall()
