"""The checked kernels as C functions, of the type `routine` in _embedded/native.pxd. Each gives -1 if it raises."""

from functools import cache
from typing import Any

import numba
from numba import types
from numba.extending import intrinsic
from numpy.lib.stride_tricks import as_strided

from ..._base.types import Floats
from . import checked, compiled, kernel

_VIEW = 5  # integers


@intrinsic  # type: ignore[untyped-decorator]
def _doubles_at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(signature.return_type))

    return types.CPointer(types.float64)(address), generate


@kernel
def _matrix(views: Any, index: int) -> Floats:
    at = index * _VIEW
    first = numba.carray(_doubles_at(views[at]), 1)
    return as_strided(first, (views[at + 1], views[at + 2]), (views[at + 3], views[at + 4]))


@kernel
def _vector(views: Any, index: int) -> Floats:
    return _matrix(views, index)[:, 0]


def gd_steps(views: Any, _: float, __: float, n_steps: int) -> int:
    try:
        checked.gd_steps(_matrix(views, 0), _vector(views, 1), _vector(views, 2), n_steps)
    except Exception:
        return -1
    return 0


def lms_steps(views: Any, step_size: float, _: float, __: int) -> int:
    try:
        return checked.lms_steps(_matrix(views, 0), _vector(views, 1), _vector(views, 2), step_size)
    except Exception:
        return -1


def rbf_block(views: Any, gamma: float, _: float, __: int) -> int:
    try:
        checked.rbf_block(_matrix(views, 0), _matrix(views, 1), gamma, _matrix(views, 2))
    except Exception:
        return -1
    return 0


def rbf_matvec(views: Any, gamma: float, _: float, __: int) -> int:
    try:
        checked.rbf_matvec(_matrix(views, 0), _matrix(views, 1), gamma, _vector(views, 2), _vector(views, 3))
    except Exception:
        return -1
    return 0


@cache
def callback(name: str) -> Any:
    """Its `address` is good for as long as it is kept."""
    signature = types.intp(types.CPointer(types.intp), types.float64, types.float64, types.intp)
    return compiled(numba.cfunc, globals()[name], signature)
