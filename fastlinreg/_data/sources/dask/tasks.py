"""Our functions as Dask's tasks."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

import cloudpickle
import dask

from ...._runtime import blas_threads, threads

_MAX_COPIES = 16


class Parcel:
    """A value that Dask does not look into. It travels as one string, since Dask's own buffers may be misaligned."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def __getstate__(self) -> bytes:
        return bytes(cloudpickle.dumps(self.content))

    def __setstate__(self, state: bytes) -> None:
        self.content = cloudpickle.loads(state)


def tasks(function: Callable[..., Any], job: str | None, count: int) -> Callable[..., Any]:
    """For so many tasks. Unless they are few, the function is one node of the graph, and is not copied for each."""
    parcel = Parcel(function) if count <= _MAX_COPIES else dask.delayed(Parcel(function), pure=False, traverse=False)
    return partial(dask.delayed(_run, pure=False), parcel, job)


_change = threading.Condition()
_running: list[str | None] = []  # the job of each task that is running in this process
_abandoned: set[str] = set()


@contextmanager
def as_job() -> Iterator[str]:
    """Dask raises a task's error while others still run. Ours hold the BLAS's limit, so wait for those here."""
    job = uuid4().hex
    try:
        yield job
    except BaseException:
        with _change:
            _abandoned.add(job)
            _change.wait_for(lambda: job not in _running)
        raise


def _run(function: Parcel, job: str | None, *arguments: Any) -> Any:
    with _change:
        if job in _abandoned:
            raise InterruptedError("the pass that this is part of was abandoned")
        _running.append(job)
    try:
        with threads(1), blas_threads(1):  # Dask supplies the parallelism
            return function.content(*arguments)
    finally:
        with _change:
            _running.remove(job)
            _change.notify_all()
