"""The Numba kernels, and the one policy by which they are compiled.

Unless a kernel says otherwise, its arrays are C-contiguous float64 and their shapes are trusted.
"""

import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba drops cached code only when the function's own file changes, and kernels inline each other.
_REVISION = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL. No fast-math: NaN must show, and sums keep their order."""
    return cast(Function, compiled(numba.njit, function, nogil=True))


def compiled(decorator: Callable[..., Any], function: Callable[..., Any], *signature: Any, **options: Any) -> Any:
    function.__qualname__ += f"_{_REVISION:08x}"
    try:
        return _always(decorator(*signature, error_model="numpy", cache=True, **options), function)
    except RuntimeError:  # nowhere to write the cache
        return _always(decorator(*signature, error_model="numpy", **options), function)


def inlined(function: Function) -> Function:
    """A piece of a kernel. It cannot allocate, and in return counts no references to its arrays."""
    options = {"forceinline": True, "_nrt": False, "no_cpython_wrapper": True}
    return cast(Function, _always(numba.njit(error_model="numpy", **options), function))


def _always(decorator: Callable[..., Any], function: Callable[..., Any]) -> Any:
    """People set NUMBA_DISABLE_JIT to debug their own code, and these kernels have no Python version."""
    if not numba.config.DISABLE_JIT:
        return decorator(function)
    with _compiler_on():
        result = decorator(function)
    result.compile = _compiler_on()(result.compile)
    return result


@contextmanager
def _compiler_on() -> Iterator[None]:
    with global_compiler_lock:
        before, numba.config.DISABLE_JIT = numba.config.DISABLE_JIT, 0
        try:
            yield
        finally:
            numba.config.DISABLE_JIT = before
