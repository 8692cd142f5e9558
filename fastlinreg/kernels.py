"""The hot loops, for authors of other libraries: serial, checked, and on float64 arrays that the caller owns.

Arrays may have any layout, though C order spares a copy. A wrong type raises TypeError and a wrong
shape ValueError, before anything is written. The loops release the GIL. All but `gram_update` and
`cd_epochs` can also be called inside a function compiled with `numba.njit`.
"""

from collections.abc import Callable
from inspect import signature
from operator import index
from typing import Any

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.extending import overload

from ._base import Floats, non_negative, positive
from ._kernels import descent, gram
from ._kernels.jit import checked
from ._kernels.table import DenseTable

__all__ = ["cd_epochs", "gd_steps", "gram_update", "lms_steps", "rbf_block", "rbf_matvec"]


def gram_update(X: Floats, shift: Floats, out: Floats) -> None:
    """out += (X - shift)'(X - shift), for X (n x d), shift (d) and out (d x d). Both triangles are updated."""
    _require_arrays(X=(X, 2), shift=(shift, 1), out=(out, 2))
    d = X.shape[1]
    if shift.shape != (d,) or out.shape != (d, d):
        raise ValueError(f"X has {d} columns, so shift must have length {d} and out must be {d} x {d}.")
    if X.size:
        out += gram.about(DenseTable((X,), None), np.array(shift))


def cd_epochs(G: Floats, c: Floats, w: Floats, l1: float, l2: float, n_epochs: int) -> None:
    """Cyclic coordinate descent on w'Gw / 2 - c'w + l1 |w|_1 + l2 |w|^2 / 2, changing w in place.

    G (d x d) must be symmetric and positive semi-definite; c and w have length d.
    """
    _require_arrays(G=(G, 2), c=(c, 1), w=(w, 1))
    d, l1, l2 = len(w), non_negative("l1", l1), non_negative("l2", l2)
    if G.shape != (d, d) or c.shape != (d,):
        raise ValueError(f"w has length {d}, so G must be {d} x {d} and c must have length {d}.")
    if index(n_epochs) < 0:
        raise ValueError("n_epochs must be at least 0.")
    if not all(np.isfinite(array).all() for array in (G, c, w)):
        raise ValueError("G, c and w must be finite.")
    if (G.diagonal() < 0).any() or ((G.diagonal() + l2 == 0) & (abs(c) > l1)).any():
        raise ValueError("The objective has no minimum: G has a negative diagonal entry, or a zero where |c| > l1.")
    G, moved, gradient = np.require(G, requirements=["C", "A"]), np.array(w), np.empty(d)
    descent.refresh(G, np.array(c), moved, gradient)
    descent.epochs(G, moved, gradient, np.full(d, l1), np.full(d, l2), np.zeros(d), False, n_epochs)
    w[:] = moved


def gd_steps(M: Floats, b: Floats, w: Floats, n_steps: int) -> None:
    """w <- Mw + b, n_steps times, in place. M is d x d; `flr.gd_operator` gives M and b."""
    _require_arrays(M=(M, 2), b=(b, 1), w=(w, 1))
    checked.gd_steps(M, b, w, np.int64(index(n_steps)).item())


def lms_steps(X: Floats, y: Floats, w: Floats, step_size: float) -> int:
    """w <- w + 2 step_size (y - w'x) x for each row of X (n x d) in turn, in place. There is no intercept.

    Return the number of rows done. It is below n if the next row diverges or is not finite, and w
    is then as the rows before left it.
    """
    _require_arrays(X=(X, 2), y=(y, 1), w=(w, 1))
    return checked.lms_steps(X, y, w, non_negative("step_size", step_size))


def rbf_block(X: Floats, Y: Floats, gamma: float, out: Floats) -> None:
    """out[i, j] = exp(-gamma |X[i] - Y[j]|^2), for X (n x d), Y (m x d) and a separate out (n x m)."""
    _require_arrays(X=(X, 2), Y=(Y, 2), out=(out, 2))
    checked.rbf_block(X, Y, positive("gamma", gamma), out)


def rbf_matvec(X: Floats, Y: Floats, gamma: float, v: Floats, out: Floats) -> None:
    """out = K v, where K is the matrix of `rbf_block` and is never stored. v has length m, and out n."""
    _require_arrays(X=(X, 2), Y=(Y, 2), v=(v, 1), out=(out, 1))
    checked.rbf_matvec(X, Y, positive("gamma", gamma), v, out)


def _require_arrays(**arrays: tuple[object, int]) -> None:
    """Check each (array, number of axes). The last array is the output, so it must be writeable."""
    for name, (array, ndim) in arrays.items():
        if not isinstance(array, np.ndarray) or np.ma.isMaskedArray(array) or array.dtype != np.float64:
            found = array.dtype if type(array) is np.ndarray else type(array).__name__
            raise TypeError(f"{name} must be a NumPy array of float64, not {found}.")
        if array.ndim != ndim:
            raise ValueError(f"{name} must be {ndim}-D, but its shape is {array.shape}.")
    if not array.flags.writeable:  # type: ignore[attr-defined]
        raise ValueError(f"{name} is changed in place, so it must not be read-only.")


def _allow_in_njit(public: Callable[..., Any], compiled: Any, *n_axes: int | None) -> None:
    """`n_axes` has an entry for each argument, which is 0 for a number and None for a count."""

    def select(*given: Any, **named: Any) -> Any:
        for kind, ndim in zip(signature(public).bind(*given, **named).args, n_axes, strict=True):
            if ndim is None and not isinstance(kind, types.Integer):
                raise TypingError(f"{public.__name__} needs a whole number where it got {kind}.")
            if ndim and not (isinstance(kind, types.Array) and (kind.dtype, kind.ndim) == (types.float64, ndim)):
                raise TypingError(f"{public.__name__} needs a {ndim}-D array of float64 where it got {kind}.")
        return compiled.py_func

    overload(public, strict=False, jit_options={"error_model": "numpy"})(select)


_allow_in_njit(gd_steps, checked.gd_steps, 2, 1, 1, None)
_allow_in_njit(lms_steps, checked.lms_steps, 2, 1, 1, 0)
_allow_in_njit(rbf_block, checked.rbf_block, 2, 2, 0, 2)
_allow_in_njit(rbf_matvec, checked.rbf_matvec, 2, 2, 0, 1, 1)


def __dir__() -> list[str]:
    return __all__
