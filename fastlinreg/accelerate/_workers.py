"""The accelerator in joblib's processes. They are reused, so it is installed for one batch of tasks at a time."""

from collections.abc import Callable
from typing import Any

from . import _is_installed, _tally, install, uninstall


def carrying(reduce: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A `__reduce__` for joblib's batches, which only a batch for another process goes through."""
    return lambda batch: (_Batch, reduce(batch))


class _Batch:
    def __init__(self, rebuild: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._batch = rebuild(*arguments)

    def __len__(self) -> int:
        return len(self._batch)

    def __call__(self) -> Any:
        was_installed, before = _is_installed(), _tally.snapshot()
        install()
        try:
            return _Results(self._batch(), _tally.snapshot() - before)
        finally:
            if not was_installed:
                uninstall()


class _Results:
    """It is unpickled as the plain results, and adds the worker's calls to the report on the way."""

    def __init__(self, results: Any, calls: _tally.Tally) -> None:
        self._arguments = results, calls

    def __reduce__(self) -> tuple[Any, ...]:
        return _receive, self._arguments


def _receive(results: Any, calls: _tally.Tally) -> Any:
    for (name, reason), n in calls.items():
        _tally.count(name, reason, n)
    return results
