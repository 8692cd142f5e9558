"""The Numba kernels, and the one policy by which they are compiled.

Unless a kernel says otherwise, its arrays are C-contiguous float64 and their shapes are trusted.
"""

import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba drops cached code only when the function's own file changes, and kernels inline each other.
_REVISION = zlib.crc32(b"".join(file.read_bytes() for file in sorted(Path(__file__).parent.glob("*.py"))))
_compile = partial(numba.njit, error_model="numpy")


def kernel(function: Function) -> Function:
    """Compile on first use, without the GIL. No fast-math: NaN must show, and sums keep their order."""
    function.__qualname__ += f"_{_REVISION:08x}"
    try:
        return cast(Function, _compile(function, nogil=True, cache=True))
    except RuntimeError:  # nowhere to write the cache
        return cast(Function, _compile(function, nogil=True))


def inlined(function: Function) -> Function:
    """A piece of a kernel. It cannot allocate, and in return counts no references to its arrays."""
    return cast(Function, _compile(function, forceinline=True, _nrt=False, no_cpython_wrapper=True))
