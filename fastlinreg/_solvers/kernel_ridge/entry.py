"""The one way in to kernel ridge. Functions and estimators only adapt its arguments and results."""

import numpy as np

from ..._data.blocks import Block, check_in_pieces
from ..._data.moments import require_weight
from ..._data.readers import Need, Reader
from ..problem import Effort, KernelProblem, alpha_per_target
from .arguments import kernel_for
from .exact import DualSolution, solve_exact
from .functions import CustomKernel, Kernel, Points, PrecomputedKernel, compact
from .matrix import KernelMatrix
from .model import KernelFit
from .nystrom import NystromBasis, draw_sample, solve_on_features, warn_if_unrepeatable

KERNEL_MATRIX = Need("A kernel matrix")


def fit_kernel(reader: Reader, problem: KernelProblem, effort: Effort) -> KernelFit:
    alphas = alpha_per_target(problem.alpha, reader.schema.n_targets)
    if problem.method == "nystrom":  # another model, which only the user chooses
        sample = draw_sample(reader, problem.n_centers, problem.seed)
        basis = NystromBasis(kernel_for(problem, sample.rows)[0], sample, problem.n_centers, problem.seed)
        basis.warn_if_unresolved(float(alphas.min()))
        models = solve_on_features(basis.features(reader), alphas, problem.fit_intercept)
        warn_if_unrepeatable(reader)
        dual = DualSolution(basis.dual_coef(models.coef), models.intercept, "nystrom", None, True)
        return _as_fit(dual, basis.kernel, basis.centres, reader)

    rows = kernel_rows(reader, problem)
    kernel, points = kernel_for(problem, rows, copy=True)
    weights, Y = rows.weights(), rows.targets().T
    kept = np.flatnonzero(weights)
    used = points if len(kept) == len(weights) else points[kept]
    matrix = KernelMatrix(kernel, used if isinstance(kernel, CustomKernel) else compact(used), np.sqrt(weights[kept]))
    coef, intercept, duals = np.zeros(Y.shape), np.zeros(len(Y)), []
    for alpha in sorted(set(alphas.tolist())):
        targets = np.flatnonzero(alphas == alpha)
        cells = np.ix_(targets, kept) if len(targets) * len(kept) < Y.size else ...
        duals.append(solve_exact(matrix, Y[cells], problem._replace(alpha=alpha), effort))
        coef[cells], intercept[targets] = duals[-1][:2]
    dual = duals[0]._replace(coef=coef, intercept=intercept, converged=all(dual.converged for dual in duals))
    return _as_fit(dual, kernel, points, reader)


def kernel_rows(reader: Reader, problem: KernelProblem) -> Block:
    """A precomputed kernel's columns stand for its rows, in their order."""
    if problem.kernel == "precomputed":
        reader.require_order(KERNEL_MATRIX)
    return checked_rows(reader)


def checked_rows(reader: Reader) -> Block:
    rows = reader.collect()
    check_in_pieces(rows)
    require_weight(rows.weights().max(initial=rows.n_rows == 0))
    return rows


def _as_fit(dual: DualSolution, kernel: Kernel, centers: Points, reader: Reader) -> KernelFit:
    schema, is_precomputed = reader.schema, isinstance(kernel, PrecomputedKernel)
    return KernelFit(
        dual_coef=dual.coef[0] if schema.y_is_vector else np.ascontiguousarray(dual.coef.T),
        intercept=dual.intercept.item() if schema.y_is_vector else dual.intercept,
        centers=None if is_precomputed else centers,
        method=dual.method,
        n_iter=dual.n_iter,
        converged=dual.converged,
        n_rows=reader.n_rows,
        feature_names=schema.feature_names,
        _kernel=None if is_precomputed else kernel,
        _inputs=schema.inputs,
    )
