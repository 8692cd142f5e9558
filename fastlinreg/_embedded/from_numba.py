"""The kernels of native.pyx, for users' compiled code."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from .._base import Floats
from .native import ADDRESSES, BAD_VALUES, MESSAGES, NO_MEMORY_STATUS

ROUTINE = types.intp(types.CPointer(types.intp), types.float64, types.float64, types.intp)
_jitable: Callable[[Any], Any] = register_jitable


def _linked(name: str) -> Any:
    """By name and not by address, so that callers can be cached."""
    binding.add_symbol(f"fastlinreg_{name}", ADDRESSES[name])
    return types.ExternalFunction(f"fastlinreg_{name}", ROUTINE)


_least_squares, _gram_update, _cd_epochs = map(_linked, ("least_squares", "gram_update", "cd_epochs"))


@intrinsic  # type: ignore[untyped-decorator]
def _on_stack(_: Any, integers: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = cgutils.alloca_once_value(builder, arguments[0])
        return builder.bitcast(pointer, context.get_value_type(signature.return_type))

    return types.CPointer(types.intp)(integers), generate


@_jitable
def _view(array: Floats) -> tuple[Any, ...]:
    n_columns = array.shape[-1] if array.ndim == 2 else 1
    return np.intp(array.ctypes.data), len(array), n_columns, array.strides[0], array.strides[-1]


@_jitable
def _checked(result: int) -> int:
    if result == NO_MEMORY_STATUS:
        raise MemoryError(MESSAGES[0])
    if result < 0:
        raise ValueError(MESSAGES[-1 - result])
    return result


def least_squares(X: Floats, y: Floats, alpha: float, coef: Floats) -> Any:
    """In a prange loop, an exception for one problem's values would be lost, and skip the thread's other problems."""
    rank = _least_squares(_on_stack(_view(X) + _view(y) + _view(coef)), float(alpha), 0.0, 0)
    return -1 if rank in BAD_VALUES else _checked(rank)


def gram_update(X: Floats, shift: Floats, out: Floats) -> None:
    _checked(_gram_update(_on_stack(_view(X) + _view(shift) + _view(out)), 0.0, 0.0, 0))


def cd_epochs(G: Floats, c: Floats, w: Floats, l1: float, l2: float, n_epochs: int) -> None:
    _checked(_cd_epochs(_on_stack(_view(G) + _view(c) + _view(w)), float(l1), float(l2), np.intp(n_epochs)))
