"""Speed up scikit-learn code that nobody edits.

    python -m fastlinreg.accelerate [--report] script.py ...
    %load_ext fastlinreg.accelerate

It replaces the fitting inside scikit-learn's own classes, so a fitted model is scikit-learn's in every way.
What it cannot do as well and as fast goes to scikit-learn unchanged, and `report` says why.
"""

from contextlib import ExitStack
from threading import Lock
from typing import Any

from . import _tally

__all__ = ["install", "report", "uninstall"]
_TESTED = ("1.9",)  # releases of scikit-learn

_lock = Lock()
_undo: list[ExitStack] = []


def install() -> None:
    """Accelerate from now on: in every thread, in joblib's workers, and also for names that were imported earlier."""
    import sklearn

    from .._base import warn  # nothing may import NumPy ahead of a script

    if ".".join(sklearn.__version__.split(".")[:2]) not in _TESTED:
        warn(
            f"fastlinreg's accelerator has been tested with scikit-learn {', '.join(_TESTED)}, and this is "
            f"{sklearn.__version__}. Nothing will be accelerated.",
            UserWarning,
        )
        return
    from ._patches import patch_all

    with _lock:
        if not _undo:
            _undo.append(patch_all())


def uninstall() -> None:
    """Give scikit-learn and joblib back all their own code. Fitted models and the report stay as they are."""
    with _lock:
        if _undo:
            _undo.pop().close()


def _is_installed() -> bool:
    return bool(_undo)


def report() -> _tally.Report:
    """The calls in this process and its joblib workers so far. Print it, or read its attributes.

    `accelerated` counts calls by name, `handed_back` by name and reason, and `share` is the fraction accelerated.
    """
    return _tally.Report(_tally.snapshot())


def load_ipython_extension(shell: Any) -> None:
    install()


def unload_ipython_extension(shell: Any) -> None:
    uninstall()
