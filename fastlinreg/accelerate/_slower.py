"""The calls on which scikit-learn may be quicker. The limits come from `make bench-sweep ARGS=--accelerated`."""

from .._solvers.plan import thresholds
from ._inputs import Rows, decline_if

_MAX_FLOAT32_SIDE = 256
_MAX_FLOAT32_TARGETS = 64
_MAX_WIDE_FLOAT32_FEATURES = 1000
_MAX_WIDE_SPARSE_FEATURES = 1000  # for leave-one-out
_MIN_WIDE_ROWS = 20
# Each solve of the Lasso has a fixed cost, which so many entries repay.
_MIN_WIDE_LASSO_ENTRIES, _MIN_WIDE_PATH_ENTRIES, _MIN_SPARSE_PATH_ENTRIES = 4000, 80_000, 2000
_MAX_SMALL_PATH_FEATURES = 400

_FLOAT32 = "its products in float32 may be quicker"
_SMALL = "it is as quick on so few entries"


def for_least_squares(rows: Rows, solver: str) -> None:
    is_iterative = (rows.is_sparse and solver != "cholesky") or solver in ("lsqr", "sparse_cg", "lbfgs")
    is_large = min(rows.X.shape) >= thresholds().min_cg
    decline_if(is_iterative and is_large, "its iterative solver, which stops sooner, may be quicker")


def for_ridge(rows: Rows, solver: str) -> None:
    for_least_squares(rows, solver)
    side = min(rows.X.shape)
    has_many_targets = min(side, rows.y.size // len(rows.y)) > _MAX_FLOAT32_TARGETS
    decline_if(rows.is_float32 and (side > _MAX_FLOAT32_SIDE or has_many_targets), _FLOAT32)
    for_wide_float32(rows)


def for_wide_float32(rows: Rows) -> None:
    n, d = rows.X.shape
    decline_if(rows.is_float32 and d > max(n, _MAX_WIDE_FLOAT32_FEATURES) and not rows.is_sparse, _FLOAT32)


def for_leave_one_out(rows: Rows) -> None:
    n, d = rows.X.shape
    decline_if(rows.is_sparse and d > max(n, _MAX_WIDE_SPARSE_FEATURES), "it is as quick on wide sparse data")
    decline_if(d == 1 or (d > n and n < _MIN_WIDE_ROWS), "it is as quick on so few rows or columns")


def for_lasso(rows: Rows) -> None:
    n, d = rows.X.shape
    decline_if(d > n and rows.X.size < _MIN_WIDE_LASSO_ENTRIES, _SMALL)
    for_wide_float32(rows)


def for_lasso_path(rows: Rows) -> None:
    n, d = rows.X.shape
    decline_if(d > max(n, _MAX_SMALL_PATH_FEATURES) and rows.X.size < _MIN_WIDE_PATH_ENTRIES, _SMALL)
    decline_if(d > n and n < _MIN_WIDE_ROWS, _SMALL)
    decline_if(rows.is_sparse and rows.X.size < _MIN_SPARSE_PATH_ENTRIES, _SMALL)
