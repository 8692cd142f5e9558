"""Refusing work that cannot fit, before the operating system kills it."""

import math
import os
from contextlib import suppress
from functools import cache
from pathlib import Path

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_MIN_BYTES_CHECKED = 2**27


@cache
def total_memory() -> float:
    limits = [math.inf]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def require_memory(n_doubles: int, purpose: str, remedy: str) -> None:
    needed = 8 * n_doubles
    if needed > _MIN_BYTES_CHECKED and needed > total_memory():
        sizes = f"about {needed / 1e9:,.1f} GB, and this machine has {total_memory() / 1e9:,.1f} GB"
        raise MemoryError(f"{purpose} would take {sizes}. {remedy}")
