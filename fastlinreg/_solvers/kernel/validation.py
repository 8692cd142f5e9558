"""Choosing kernel ridge's alpha and gamma by the error on held-out rows."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..._data.block import Block
from ..._data.folds import Folds, open_folds
from ..._data.options import positive
from ..._data.reader import Reader
from ..._progress import notice
from ..._types import Floats
from ..._warnings import ConvergenceWarning
from ..alphas import check_alphas, count_or_grid
from ..jobs import Options
from ..results import CrossValidation
from ..validation.api import ridge_errors
from ..validation.scoring import across_folds, choose, require_weights
from . import tiles
from .api import fit_kernel, kernel_rows
from .exact import right_sides
from .functions import Kernel, Points
from .model import KernelFit
from .nystrom import Basis, draw_sample
from .settings import Settings
from .spectrum import Spectrum
from .system import System

_GRID_SPAN = 1e-9


def kernel_ridge_cv(
    X: Any,
    y: Any = None,
    *,
    alphas: ArrayLike = 20,
    gammas: ArrayLike | None = None,
    cv: Any = None,
    kernel: str | Callable[[Any, Any], Any] = "rbf",
    degree: float = 3,
    coef0: float = 1.0,
    fit_intercept: bool = False,
    method: str = "auto",
    n_centers: int | None = None,
    seed: int = 0,
    sample_weight: Any = None,
) -> CrossValidation[KernelFit]:
    """Choose kernel ridge's alpha and gamma by the error on held-out rows, and fit all the rows with them.

    One eigendecomposition, for each gamma and fold, serves every alpha. With method="nystrom" the
    rows are streamed instead, and the folds share their centres. The result's `mse` is for the
    chosen `gamma`.

    Parameters
    ----------
    alphas
        An array, or a count for a geometric grid from the kernel matrix's trace down to 1e-9 of it.
    gammas
        An array. By default there is only 1 / d.
    cv
        As for `ridge_cv`: None is leave-one-out.

    The other arguments are those of `kernel_ridge`.
    """
    settings = Settings(kernel, degree, coef0, fit_intercept, method, n_centers, seed)
    return validate_kernel(*open_folds(X, y, sample_weight, cv), alphas, gammas, settings)


def validate_kernel(
    reader: Reader,
    folds: Folds | None,
    alphas: ArrayLike,
    gammas: ArrayLike | None,
    settings: Settings,
    convergence: type[Warning] = ConvergenceWarning,
) -> CrossValidation[KernelFit]:
    count, grid = count_or_grid(alphas)
    candidates: list[float | None] = [1 / reader.schema.n_features if settings.has_gamma else None]
    if gammas is not None:
        if not settings.has_gamma:
            raise ValueError("gammas needs a kernel that has a gamma: rbf, laplacian or poly.")
        if isinstance(gammas, Integral):
            raise TypeError(f"gammas must be an array, and cannot be a count. For that one gamma, pass [{gammas}].")
        candidates = [positive("gammas", gamma) for gamma in check_alphas("gammas", gammas).tolist()]

    sample = draw_sample(reader, settings.n_centers, settings.seed) if settings.method == "nystrom" else None
    rows = kernel_rows(reader, settings) if sample is None else sample.rows
    if folds is not None and sample is None:
        folds.take_in(rows)
    kernels, weights = [settings.kernel_for(rows, gamma) for gamma in candidates], rows.weights()
    if grid is None:
        share = 1.0 if sample is None else sample.weight / weights.sum()
        traces = [share * abs(System(*pair, np.sqrt(weights)).diagonal).sum() or 1.0 for pair in kernels]
        grid = np.geomspace(max(traces), _GRID_SPAN * min(traces), count)

    curves = []
    for kernel, points in kernels:
        if sample is not None:
            features = Basis(kernel, sample, settings.n_centers, settings.seed).features(reader)
            curves.append(
                ridge_errors(features, folds, count, grid, Options(settings.fit_intercept, polish=False))[1:3]
            )
        elif folds is None:
            curves.append(_leave_one_out(kernel, points, rows, grid, settings.fit_intercept))
        else:
            curves.append(_across_folds(kernel, points, rows, folds, grid, settings.fit_intercept))
    best = int(np.argmin([mse.min() for mse, _ in curves]))
    (mse, standard_errors), gamma = curves[best], candidates[best]
    alpha = float(grid[at := choose(mse, standard_errors, "min")])
    if at and not np.isfinite(mse[at + 1 :]).any() and mse[at] < 0.95 * mse[at - 1]:
        notice(
            f"The error is still falling at alpha = {alpha:.3g}, the least that was tried or can be trusted. "
            "Try smaller alphas, or give the columns similar sizes."
        )
    return CrossValidation(
        alpha, grid, mse, standard_errors, fit_kernel(reader, alpha, gamma, settings, convergence), gamma
    )


class _Path:
    """The solutions for every alpha on the rows of positive weight. See exact.py for the algebra."""

    def __init__(
        self, kernel: Kernel, points: Points, labels: Floats, weights: Floats, alphas: Floats, intercept: bool
    ) -> None:
        kept = np.flatnonzero(weights)
        self.system = system = System(kernel, points[kept], np.sqrt(weights[kept]))
        spectrum = Spectrum(system, "Exact cross-validation", 'Use method="nystrom".')
        if spectrum.is_indefinite:
            raise ValueError(
                f"The kernel is not positive semi-definite: it has the eigenvalue {spectrum.values[0]:.3g}."
            )
        right, mean, unit = right_sides(labels[kept].T, system.roots, intercept)
        vectors, inverses = spectrum.vectors, spectrum.inverses(alphas)
        self.is_trusted = spectrum.values[0] + alphas > 1e3 * spectrum.noise

        x = np.stack([(row @ vectors * inverses.T) @ vectors.T for row in right], axis=1)  # alphas x sides x rows
        self.diagonals = inverses.T @ np.square(vectors, out=vectors).T  # of each (B + alpha I)^-1
        self.intercepts = np.tile(mean, (len(alphas), 1))
        if intercept:
            x, of_ones = x[:, :-1], x[:, -1]
            shares = of_ones / np.where(self.is_trusted, of_ones @ system.roots, np.inf)[:, None]
            self.intercepts += np.einsum("an,kn->ak", shares, right[:-1]) * unit
            x = x - (x @ system.roots)[:, :, None] * shares[:, None, :]
            self.diagonals -= of_ones * shares
        self.x = x * unit[:, None]


def _leave_one_out(
    kernel: Kernel, points: Points, rows: Block, alphas: Floats, intercept: bool
) -> tuple[Floats, Floats]:
    """A row's weighted residual from the fit without it is its entry of x, over the inverse's diagonal entry."""
    if np.count_nonzero(rows.weights()) < 2:
        raise ValueError("Leave-one-out needs at least 2 rows of positive weight (n_samples=1).")
    path = _Path(kernel, points, rows.labels(), rows.weights(), alphas, intercept)
    residuals = path.x / np.where(path.is_trusted[:, None], path.diagonals, np.inf)[:, None, :]
    mse, standard_errors = across_folds((residuals**2).mean(axis=1).T)
    return np.where(path.is_trusted, mse, np.inf), standard_errors


def _across_folds(
    kernel: Kernel, points: Points, rows: Block, folds: Folds, alphas: Floats, intercept: bool
) -> tuple[Floats, Floats]:
    labels, errors, is_trusted = rows.labels(), [], np.ones(len(alphas), bool)
    for fold in range(folds.count):
        train, test = (repeats * rows.weights() for repeats in folds.repeats(fold))
        require_weights(fold, train.sum(), test.sum())
        path, held = _Path(kernel, points, labels, train, alphas, intercept), np.flatnonzero(test)
        duals = (path.x * path.system.roots).reshape(-1, path.system.n)
        predictions = tiles.times(kernel, points[held], path.system.points, duals).reshape(len(held), len(alphas), -1)
        squares = ((labels[held, None, :] - predictions - path.intercepts) ** 2).mean(axis=2)
        errors.append(np.average(squares, axis=0, weights=test[held]))
        is_trusted &= path.is_trusted
    mse, standard_errors = across_folds(errors)
    return np.where(is_trusted, mse, np.inf), standard_errors
