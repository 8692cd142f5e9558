"""Which solvers to try, from the shape of the data and the problem. Every threshold between solvers is here."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .._base import Floats
from .._data.blocks import is_one_block
from .._data.columns.arrays import is_sparse
from .._data.readers import ArrayReader, Reader
from .._runtime import blas_threads, thread_count, total_memory
from .problem import GUARANTEE, DescentProblem, KernelProblem, LassoProblem, Problem, RidgeProblem

Plan: TypeAlias = tuple[str, ...]
Answer = TypeVar("Answer")


class Shape(NamedTuple):
    n_rows: int | None  # None for Moments, and for a stream that is known to be taller than wide
    n_features: int
    n_targets: int = 1
    is_sparse: bool = False
    in_memory: bool = False
    n_entries: int | None = None  # of a sparse matrix in memory
    has_rows: bool = True

    @staticmethod
    def of(reader: Reader) -> "Shape":
        d, k = reader.schema.n_features, reader.schema.n_targets
        if not isinstance(reader, ArrayReader):
            return Shape(reader.n_rows if reader.has_rows else None, d, k, reader.is_sparse, has_rows=reader.has_rows)
        x: Any = reader.rows.x
        return Shape(reader.n_rows, d, k, reader.is_sparse, True, x.nnz if reader.is_sparse and is_sparse(x) else None)


class Thresholds(NamedTuple):
    """Counts are of features, unless their names say otherwise."""

    memory: float = total_memory()  # bytes
    # Of d min(n, d)^2. For less, the BLAS's threads cost more than they gain: they spin, and slow the next pass.
    min_threaded_work: int = 1000**3
    # From these sizes, whole factorisations or folds go to threads of our own. Smaller ones are mostly Python.
    min_threaded_features: int = 200
    min_threaded_wide_values: int = 2**17
    min_threaded_fold_values: int = 400_000

    # Least squares and ridge.
    max_small: int = 60  # the BLAS keeps such matrices on one thread without being told
    always_tall: int = 64  # so small a Gram matrix costs next to nothing, even for wide data
    max_sparse_gram: int = 2048
    max_wide_nnls: int = 512
    min_cg: int = 257
    min_cg_penalty: float = 1e-5  # of a column's sum of squares. Less cannot steer to the minimum-norm solution
    usual_cg_iterations: int = 45
    max_lsmr_iterations: int = 50_000
    min_eigen_alphas: int = 8  # from which one eigendecomposition is cheaper than a Cholesky factor for each
    max_contraction: float = 0.03  # past which refinement takes so many passes that QR is cheaper
    max_unrefined_contraction: float = 1e-8  # past which a factor that is not refined comes from QR,
    max_unrefined_contraction_if_cheap: float = 1e-12  # or this, where that pass costs next to nothing
    # Refinement goes beyond the accuracy guarantee where a pass costs next to nothing. These count rows times
    # columns times targets, of which a pass gets through about a thousand in a microsecond.
    max_tiny_pass: int = 2**12
    max_cheap_pass: int = 2**17

    # The Lasso.
    always_lasso_gram: int = 300  # a working set's bookkeeping would cost more than it saves
    max_gram_over_entries: float = 4  # of a sparse X
    max_working_gram: int = 4096  # a larger working set is solved on its columns
    max_gram_over_bytes: float = 0.3  # and so is one of very sparse columns, until that proves slow
    max_trial_epochs: int = 200  # which is that proof
    max_dual_newton_rows: int = 1000
    min_dual_newton: int = 500
    min_dual_newton_width: float = 4  # features for each row

    # Gradient descent.
    max_sparse_descent_gram: int = 256  # past which a sweep over the rows is usually the cheaper step
    min_row_basis_width: float = 4  # features for each row
    row_basis_rows_per_sweep: int = 8  # the basis costs as much as n / 8 sweeps,
    min_row_basis_sweeps: int = 30  # or this many

    # Kernel ridge. Cholesky takes as long as n / 60 iterations, of which the preconditioner uses about a quarter.
    kernel_rows_per_iteration: int = 80
    usual_kernel_iterations: int = 30
    max_kernel_iterations: int = 2000
    max_kernel_cholesky_error: float = 1e-2  # past which the matrix counts as singular
    max_cheap_kernel_bytes: int = 2**30  # a larger matrix of a cheap kernel is recomputed at each iteration


_DEFAULTS = Thresholds()


def plan(shape: Shape, problem: Problem, limits: Thresholds = _DEFAULTS) -> Plan:
    """The solvers to try, cheapest first. The last always gives an answer."""
    if isinstance(problem, RidgeProblem):
        return _for_ridge(shape, problem, limits)
    n, d = shape.n_rows, shape.n_features
    if isinstance(problem, LassoProblem):
        is_dense_enough = shape.n_entries is None or d * d <= limits.max_gram_over_entries * shape.n_entries
        on_gram = d <= limits.always_lasso_gram or (_suits_gram(shape, limits) and is_dense_enough)
        return ("gram",) if on_gram else ("working_set",)
    if isinstance(problem, DescentProblem):
        on_gram = d <= limits.max_sparse_descent_gram if shape.is_sparse else _suits_gram(shape, limits)
        return ("gram",) if on_gram else ("rows",)
    if isinstance(problem, KernelProblem):
        if (budget := kernel_cg_budget(shape, problem, limits)) is None:
            return ("cg",)
        tries_cg = problem.method == "auto" and budget >= limits.usual_kernel_iterations and problem.alpha > 0
        return ("cg", "cholesky", "eigh") if tries_cg else ("cholesky", "eigh")
    if problem.n_folds is None:
        return ("wide",) if n is not None and n <= d + 1 else ("tall",)
    sums_fit = not shape.in_memory or 8 * 4 * problem.n_folds * (d + shape.n_targets) ** 2 <= limits.memory / 2
    return ("gram",) if _suits_gram(shape, limits) and sums_fit else ("refit",)


def _for_ridge(shape: Shape, problem: RidgeProblem, limits: Thresholds) -> Plan:
    n, d, k, sparse, in_memory, _, has_rows = shape
    is_wide = _is_wide(shape, limits)
    if (sparse and d > limits.max_sparse_gram) or (is_wide and problem.positive and d > limits.max_wide_nnls):
        return ("lsmr",)
    if is_wide and not (sparse or problem.positive):
        return ("wide",)
    if problem.positive or (has_rows and not in_memory):
        return ("tall",)
    if sparse:
        tries_cg = problem.is_penalised and d >= limits.min_cg and cg_budget(shape) >= limits.usual_cg_iterations
        return ("cg", "tall") if tries_cg else ("tall",)
    is_small = k == 1 and d <= limits.max_small and (n is None or (d < n and is_one_block(n, d + 1)))
    return ("small", "tall") if is_small and not problem.standardize and problem.rcond is None else ("tall",)


def _is_wide(shape: Shape, limits: Thresholds) -> bool:
    return shape.n_rows is not None and shape.n_features > shape.n_rows and shape.n_features > limits.always_tall


def _suits_gram(shape: Shape, limits: Thresholds) -> bool:
    """Whether a d x d matrix is the cheaper way to hold the data."""
    return shape.n_features <= limits.max_sparse_gram if shape.is_sparse else not _is_wide(shape, limits)


def cg_budget(shape: Shape) -> int:
    """The steps of conjugate gradients that take as long as a direct solve, on a sparse matrix in memory."""
    n, d, entries = shape.n_rows or 1, shape.n_features, shape.n_entries or 0
    direct = d**3 / 90 + 20 * d**2 + entries * (entries / n / 2 + 12)  # nanoseconds
    return int(direct / (shape.n_targets * (30_000 + 0.8 * entries + 15 * d))) if entries else 0


def kernel_cg_budget(shape: Shape, problem: KernelProblem, limits: Thresholds) -> int | None:
    """The same for a kernel matrix. None if Cholesky is no alternative: the user or the memory rules it out."""
    n = shape.n_rows or 0
    if problem.method == "cg" or (problem.method == "auto" and 4 * n * n > limits.memory / 2):
        return None
    return n // (limits.kernel_rows_per_iteration * (1 + (shape.n_targets + problem.fit_intercept) // 3))


def refinement_goal(size: int, limits: Thresholds) -> float:
    """The relative error to refine to. 1e-24 is exact even in a coefficient 1e8 times smaller than the others."""
    return 1e-24 if size <= limits.max_tiny_pass else 1e-12 if size <= limits.max_cheap_pass else GUARANTEE


def suits_dual_newton(n_rows: int, l2: Floats) -> bool:
    """Whether the elastic net on features with these ridge penalties is quicker through its residual."""
    limits = thresholds()
    fewest = max(limits.min_dual_newton, limits.min_dual_newton_width * n_rows)
    return n_rows <= limits.max_dual_newton_rows and len(l2) >= fewest and bool(l2.all())


def blas_policy(d: int, n_rows: int | None = None) -> AbstractContextManager[None]:
    side = min(d, n_rows or d)
    return blas_threads(thread_count() if side * side * d >= thresholds().min_threaded_work else 1)


class _Override(NamedTuple):
    limits: Thresholds
    plans: Mapping[type, Plan]
    answered: list[tuple[type, str]] | None


_override = ContextVar("fastlinreg_plan", default=_Override(_DEFAULTS, {}, None))  # noqa: B039


def thresholds() -> Thresholds:
    return _override.get().limits


def first_answer(
    solvers: Mapping[str, Callable[..., Answer | None]], shape: Shape, problem: Problem, *arguments: Any
) -> Answer:
    """Call the planned solvers with `arguments` until one answers."""
    limits, plans, answered = _override.get()
    for name in plans.get(type(problem)) or plan(shape, problem, limits):
        if (answer := solvers[name](*arguments)) is not None:
            if answered is not None:
                answered.append((type(problem), name))
            return answer
    raise AssertionError("no solver in the plan gave an answer")


@contextmanager
def overridden(plans: Mapping[type, Plan] | None = None, **limits: Any) -> Iterator[list[tuple[type, str]]]:
    """For tests and tuning: fix the plan for some kinds of problem, or move thresholds. Yields the solvers used."""
    outer, answered = _override.get(), list[tuple[type, str]]()
    token = _override.set(_Override(outer.limits._replace(**limits), {**outer.plans, **(plans or {})}, answered))
    try:
        yield answered
    finally:
        _override.reset(token)
        if outer.answered is not None:
            outer.answered.extend(answered)
