"""scikit-learn's checks swap the process's warning filters and swap them back, so two at once leave them changed."""

import os
from contextlib import AbstractContextManager, nullcontext
from threading import RLock

_lock = RLock()


def one_at_a_time(*, wanted: bool = True) -> AbstractContextManager[object]:
    """Hold it around a call that may reach `check_array`, unless that may wait for the user's code on other threads."""
    return _lock if wanted else nullcontext()


def _forget_other_threads() -> None:
    global _lock
    _lock = RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
