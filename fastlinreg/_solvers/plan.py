"""Which solvers to try, from the problem and their estimated costs. Every threshold between solvers is here."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple, TypeAlias, TypeVar

from .._base import Floats
from .._data.blocks import is_one_block
from .._data.moments import has_many_targets
from .._runtime import blas_threads, thread_count, total_memory
from . import costs
from .problem import GUARANTEE, DescentProblem, KernelProblem, LassoProblem, Problem, RidgeProblem, Shape as Shape

Plan: TypeAlias = tuple[str, ...]
Answer = TypeVar("Answer")


class Thresholds(NamedTuple):
    """Counts are of features, unless their names say otherwise."""

    memory: float = total_memory()  # bytes
    # Of d min(n, d)^2. For less, the BLAS's threads cost more than they gain: they spin, and slow the next pass.
    min_threaded_work: int = 1000**3
    # From these sizes, whole factorisations or folds go to threads of our own. Smaller ones are mostly Python.
    min_threaded_features: int = 200
    min_threaded_fold_values: int = 400_000

    # Least squares and ridge.
    max_small: int = 60  # the BLAS keeps such matrices on one thread without being told
    always_tall: int = 64  # so small a Gram matrix costs next to nothing, even for wide data
    min_surplus_for_wide: int = 16  # but without a penalty, each feature beyond the rows is a dependence to resolve
    min_coarse_rows: int = 300  # of wide data, from which its condition number is first sought in float32
    max_guaranteed_sparse: int = 2048  # up to here, no solver is tried that might miss the accuracy guarantee
    max_direct_share: float = 0.5  # of the memory, for a direct solver to follow an iterative one,
    max_direct_cost: float = 60e9  # and its nanoseconds
    max_wide_nnls: int = 512
    min_cg: int = 257  # a direct solve of fewer takes a millisecond, and gives the rank under any penalty
    usual_cg_steps: int = 25
    max_cg_steps: int = 10_000
    usual_lsmr_steps: int = 300
    max_lsmr_iterations: int = 50_000
    min_eigen_alphas: int = 8  # from which one eigendecomposition is cheaper than a Cholesky factor for each
    max_contraction: float = 0.03  # past which refinement takes so many passes that QR is cheaper
    max_unrefined_contraction: float = 1e-8  # past which a factor that is not refined comes from QR,
    max_unrefined_contraction_if_cheap: float = 1e-12  # or this, where that pass costs next to nothing
    # Refinement goes beyond the accuracy guarantee where a pass costs next to nothing. These count rows times
    # columns times targets, of which a pass gets through about a thousand in a microsecond.
    max_tiny_pass: int = 2**12
    max_cheap_pass: int = 2**17

    # Many fits.
    max_lane_features: int = 128  # wider groups in memory go one by one, since a vector of them outgrows the cache

    # Fixed effects.
    max_absorb_steps: int = 10_000
    usual_absorb_steps: int = 25  # with approximate Cholesky factors
    cells_per_link: int = 60  # a step sweeps so many in the time that such a factor takes for one link,
    absorb_step_overhead: int = 20_000  # and its Python takes as long as so many

    # lstsq, whose singular values and residuals must have about as many digits as LAPACK's.
    max_cond_for_gram_values: float = 200  # past which they come from the rows, not from Cholesky's factor
    max_cond_for_lapack: float = 1e3  # past which its x is replaced
    min_lstsq_rss_share: float = 1e-5  # of b's sum of squares. A smaller RSS is measured on the rows
    max_small_lstsq: int = 100
    min_lstsq_height: int = 4  # of the longer side to the shorter. Below it, the singular values take most of the time
    max_lstsq_refinement: int = 8
    max_unrefined_lstsq_cond: float = 10  # for the normal equations, whose error goes with its square
    min_svd_targets: int = 6  # for each singular value, from which the singular vectors repay their cost
    min_lstsq_values: int = 8000  # with fewer, a solver of several NumPy calls loses to one call of LAPACK

    # The Lasso.
    always_lasso_gram: int = 300  # a working set's bookkeeping would cost more than it saves
    max_wide_sparse_lasso_gram: int = 800  # the same, for one alpha that plain descent has failed to solve
    always_path_gram: int = 800  # the same, for many alphas,
    max_path_gram_folds: int = 10  # up to so many folds, since each keeps matrices of its own
    max_gram_over_entries: float = 4  # of a sparse X
    max_copy: int = 2**22  # values of tall dense data that may be copied,
    max_copy_over_gram: float = 10  # or so many d x d matrices
    max_plain_descent: int = 2**22  # values. With more, screening and threads gain more than it saves
    plain_descent_work: float = 4e6  # its budget, in multiplications,
    plain_descent_sweeps: float = 75  # and in sweeps on top of those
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
        return _for_lasso(shape, limits)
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
    if shape.is_sparse:
        return _for_sparse_ridge(shape, problem, limits)
    n, d, k, alpha = shape.n_rows, shape.n_features, shape.n_targets, problem.alpha
    if n is not None and d > n and d > limits.always_tall:
        return ("wide",) if not problem.positive else ("lsmr",) if d > limits.max_wide_nnls else ("tall",)
    is_plain = isinstance(alpha, float) and not (problem.positive or problem.standardize) and problem.rcond is None
    if is_plain and not alpha and shape.in_memory and shape.has_rows and d - shape.n >= limits.min_surplus_for_wide:
        return "wide", "tall"
    if d > limits.max_small or not is_plain:
        return ("tall",)
    if shape.has_rows and not (shape.in_memory and n and is_one_block(n, d + k) and (alpha or d < n)):
        return ("tall",)
    return ("tall",) if k > 1 and has_many_targets(d, k, False) else ("small", "tall")


def _for_sparse_ridge(shape: Shape, problem: RidgeProblem, limits: Thresholds) -> Plan:
    """Each iterative solver is tried if it usually beats the direct one, and then for about as long as that takes."""
    direct, cost = _direct(shape, limits)
    is_sure = shape.n_features <= limits.max_guaranteed_sparse
    if problem.positive:
        is_wide = _is_wide(shape, limits) and shape.n_features > limits.max_wide_nnls
        return ("tall",) if is_sure and not is_wide else ("lsmr",)
    if problem.rcond is not None:
        return direct or ("lsmr",)
    could_iterate = shape.n_features >= limits.min_cg and (shape.n_entries is not None or not is_sure)
    tries_cg = could_iterate and cost >= costs.cg_start(shape) + limits.usual_cg_steps * costs.cg_step(shape)
    tries_lsmr = not is_sure and cost >= limits.usual_lsmr_steps * shape.n_systems * costs.lsmr_step(shape)
    return (("cg",) if tries_cg else ()) + (("lsmr",) if tries_lsmr else ()) + direct


def _for_lasso(shape: Shape, limits: Thresholds) -> Plan:
    """Before a Gram matrix that is slow to form, plain descent on the columns may solve one alpha."""
    n, d, entries = shape.n, shape.n_features, shape.entries
    if shape.n_entries is not None and shape.n_alphas == 1 and n < d <= limits.max_wide_sparse_lasso_gram:
        return "working_set", "gram"
    is_path_with_few_folds = shape.n_alphas > 1 and shape.n_folds <= limits.max_path_gram_folds
    always_gram = limits.always_path_gram if is_path_with_few_folds else limits.always_lasso_gram
    if d <= always_gram and (d <= n or d <= limits.always_tall or shape.n_alphas > 1):
        on_gram = True
    elif shape.n_entries is None:
        on_gram = _suits_gram(shape, limits)
    else:
        on_gram = d * d <= limits.max_gram_over_entries * entries and 6 * 8 * d * d <= limits.memory / 2
    if not on_gram:
        return ("working_set",)
    is_held = shape.n_entries is not None or (shape.in_memory and not shape.is_sparse)
    may_copy = shape.is_sparse or entries <= max(limits.max_copy, limits.max_copy_over_gram * d * d)
    tries_columns = is_held and may_copy and shape.n_alphas == 1 and costs.plain_descent(shape) < costs.gram_pass(shape)
    return ("working_set", "gram") if tries_columns else ("gram",)


def _direct(shape: Shape, limits: Thresholds) -> tuple[Plan, float]:
    """The direct solvers for sparse data, and the first one's cost. One that takes too long or too much is left out."""
    d, found = shape.n_features, [(costs.tall(shape), "tall", shape.n_features)]
    if _is_wide(shape, limits) and costs.wide(shape) < found[0][0]:
        found.insert(0, (costs.wide(shape), "wide", shape.n))
    if d > limits.max_guaranteed_sparse:
        memory = limits.max_direct_share * limits.memory
        found = [own for own in found if own[0] <= limits.max_direct_cost and 6 * 8 * own[2] * d <= memory]
    return tuple(name for _, name, _ in found), found[0][0] if found else math.inf


def _is_wide(shape: Shape, limits: Thresholds) -> bool:
    return shape.n_rows is not None and shape.n_features > shape.n_rows and shape.n_features > limits.always_tall


def _suits_gram(shape: Shape, limits: Thresholds) -> bool:
    """Whether a d x d matrix is the cheaper way to hold the data."""
    return shape.n_features <= limits.max_guaranteed_sparse if shape.is_sparse else not _is_wide(shape, limits)


def lstsq_plan(n: int, d: int, k: int) -> Plan:
    """What to try before NumPy."""
    limits, side = thresholds(), min(n, d)
    suits_svd = k >= limits.min_svd_targets * side and k * (n + d) >= limits.min_lstsq_values
    if d >= limits.min_lstsq_height * n and n * d >= limits.min_lstsq_values:
        return ("wide",) + ("svd",) * suits_svd
    if side <= limits.max_small_lstsq and is_one_block(max(n, d), side + k):
        return ("svd",) * suits_svd + ("small",)
    return ("tall",) * (n >= limits.min_lstsq_height * d) + ("svd",) * suits_svd


def lstsq_refines(d: int, k: int) -> bool:
    """Refinement takes d k steps a row, and LAPACK's time is mostly in moving its d + k values."""
    return d * k <= thresholds().max_lstsq_refinement * (d + k)


def is_guaranteed(shape: Shape) -> bool:
    return shape.n_features <= thresholds().max_guaranteed_sparse


def cg_budget(shape: Shape) -> int:
    """The steps of conjugate gradients that take as long as a direct solve."""
    limits = thresholds()
    steps = _direct(shape, limits)[1] / costs.cg_step(shape)
    return int(min(max(steps, 3 * limits.usual_cg_steps), limits.max_cg_steps))


def lsmr_budget(shape: Shape, problem: RidgeProblem) -> int | None:
    """The same for LSMR, over all the systems. None if no solver follows it."""
    if not has_successor("lsmr", shape, problem):
        return None
    return max(1, int(_direct(shape, thresholds())[1] / costs.lsmr_step(shape)))


def has_successor(solver: str, shape: Shape, problem: Problem) -> bool:
    limits, plans, _ = _override.get()
    return (plans.get(type(problem)) or plan(shape, problem, limits))[-1] != solver


def suits_plain_descent(n_values: int) -> bool:
    return n_values <= thresholds().max_plain_descent


def kernel_cg_budget(shape: Shape, problem: KernelProblem, limits: Thresholds) -> int | None:
    """As `cg_budget`, for a kernel matrix. None if the user or the memory rules Cholesky out."""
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
    """Fix the plan for some kinds of problem, or move thresholds. Yields the solvers used."""
    outer, answered = _override.get(), list[tuple[type, str]]()
    token = _override.set(_Override(outer.limits._replace(**limits), {**outer.plans, **(plans or {})}, answered))
    try:
        yield answered
    finally:
        _override.reset(token)
        if outer.answered is not None:
            outer.answered.extend(answered)
