"""Plots of fits and their diagnostics. They need Matplotlib: `pip install "fastlinreg[plot]"`.

Each draws on `ax`, or else on a new figure, and returns the axes.
"""

from typing import Any

import numpy as np

from ._analysis.influence import Influence
from ._base import Floats, listed, printable, require
from ._data.sources import as_source
from ._models import CrossValidation, Fit, Path, fitted_and_observed
from ._solvers.kernel_ridge.model import KernelFit

__all__ = ["convergence", "cross_validation", "influence", "path", "residuals"]

_MAX_NAMED = 10
_MAX_CURVES = 500
_MAX_DOTS = 5_000
_MAX_MARKED = 5
_CELLS = 160, 120


def path(result: Path, *, ax: Any = None) -> Any:
    """Each coefficient against alpha, from `lasso_path` or `ridge_path`. The ten largest are named."""
    _require_type(result, Path, "lasso_path or ridge_path")
    if result.coefs.ndim == 3 and result.coefs.shape[1] > 1:
        raise ValueError("This path has several targets. Plot a path of one.")
    ax, coefs = _axes(ax), result.coefs.reshape(len(result.alphas), -1)
    sizes = abs(coefs).max(axis=0)
    order = np.argsort(-sizes, kind="stable")[: min(np.count_nonzero(sizes) or 1, _MAX_CURVES)]
    named, others = order[:_MAX_NAMED], order[_MAX_NAMED:]
    if len(others):
        ax.plot(result.alphas, coefs[:, others], color="0.8", linewidth=0.6)
    lines = ax.plot(result.alphas, coefs[:, named], marker="o" * (len(coefs) == 1))
    labels = [_short(result.feature_names[j]) if result.feature_names else f"x{j}" for j in named]
    for text, label in zip(ax.legend(lines, ["x"] * len(lines), fontsize="small").get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False, usetex=False)  # set late, since a legend hides names like "_id"
    _alpha_axis(ax, result.alphas)
    ax.set(ylabel="coefficient", title="Regularisation path")
    return ax


def cross_validation(result: CrossValidation[Any], *, ax: Any = None) -> Any:
    """The held-out error against alpha, with its standard error and the chosen alpha."""
    _require_type(result, CrossValidation, "ridge_cv, lasso_cv or kernel_ridge_cv")
    ax, mse = _axes(ax), np.where(np.isfinite(result.mse), result.mse, np.nan)
    ax.plot(result.alphas, mse, marker=".", label="held-out error")
    ax.fill_between(result.alphas, mse - result.mse_se, mse + result.mse_se, alpha=0.25, label="one standard error")
    ax.axvline(result.alpha, color="C3", linestyle="--", label=f"chosen: {result.alpha:.3g}")
    _alpha_axis(ax, result.alphas)
    if np.nanmax(mse) > 20 * np.nanmin(mse) > 0:
        ax.set_yscale("log")
    title = "Cross-validation" + ("" if result.gamma is None else f" at gamma = {result.gamma:.3g}")
    ax.set(ylabel="mean squared error", title=title)
    ax.legend()
    return ax


def convergence(fit: Fit, *, ax: Any = None) -> Any:
    """The length of each step of `gradient_descent(..., history=True)`, against the rate that the spectrum predicts.

    Wide and sparse fits do not learn the whole spectrum, and have no predicted rate.
    """
    _require_type(fit, Fit, "gradient_descent")
    if fit.history is None:
        raise ValueError("This fit has no history. Call gradient_descent with history=True.")
    ax, iterates = _axes(ax), fit.history.coef.reshape(len(fit.history.coef), -1)
    steps = np.unique(np.linspace(1, len(iterates) - 1, min(len(iterates) - 1, _MAX_DOTS)).astype(int))
    lengths = np.linalg.norm(iterates[steps] - iterates[steps - 1], axis=1)
    ax.plot(steps, np.where(lengths > 0, lengths, np.nan), marker="." * (len(steps) < 50), label="observed")
    if lengths.any():
        ax.set_yscale("log")
        if fit._rate is not None:
            predicted, label = lengths[0] * fit._rate ** (steps - 1.0), f"predicted: {fit._rate:.6g} a step"
            is_shown = predicted > 1e-3 * lengths[lengths > 0].min()
            ax.plot(steps, np.where(is_shown, predicted, np.nan), "--", label=label)
    ax.set(xlabel="step", ylabel="length of the step", title="Convergence of gradient descent")
    ax.legend()
    return ax


def residuals(fit: Fit | KernelFit, X: Any, y: Any = None, *, ax: Any = None) -> Any:
    """Residuals against fitted values, with their running mean. Many rows are drawn as a density."""
    _require_type(fit, (Fit, KernelFit), "a fit")
    fitted, observed = fitted_and_observed(as_source(X, y), fit._inputs, fit._model)
    ax, residual = _axes(ax), observed - fitted
    _scatter(ax, fitted, residual)
    ax.axhline(0, color="0.3", linewidth=0.8)
    if len(residual) >= 60:
        bins = np.searchsorted(np.quantile(fitted, np.linspace(0, 1, min(len(residual) // 20, 40) + 1)[1:-1]), fitted)
        sizes = np.bincount(bins)
        means = [np.bincount(bins, values)[sizes > 0] / sizes[sizes > 0] for values in (fitted, residual)]
        ax.legend(handles=ax.plot(*means, color="C3", label="local mean"), loc="upper left")
    ax.set(xlabel="fitted value", ylabel="residual", title="Residuals")
    _space_ticks(ax)
    return ax


def influence(result: Influence, *, ax: Any = None) -> Any:
    """Studentized residuals against leverage. The rows of greatest Cook's distance are marked."""
    _require_type(result, Influence, "influence")
    if result.studentized.shape[1:] not in ((), (1,)):
        raise ValueError("This influence has several targets. Plot that of one.")
    ax = _axes(ax)
    leverage, studentized, cooks = map(np.ravel, (result.leverage, result.studentized, result.cooks_distance))
    shown, hidden = np.flatnonzero(np.isfinite(studentized)), np.flatnonzero(~np.isfinite(studentized)).tolist()
    _scatter(ax, leverage[shown], studentized[shown])
    marked = shown[np.argsort(cooks[shown])[-_MAX_MARKED:]]
    for row, marker in zip(marked[::-1], "osD^v", strict=False):
        style = {"marker": marker, "s": 80, "facecolors": "none", "edgecolors": "C3"}
        ax.scatter(leverage[row], studentized[row], label=f"row {row}: {cooks[row]:.2g}", **style)
    if len(marked):
        ax.legend(title="Cook's distance", fontsize="small", loc="upper right")
        ax.set_xlim(0, 1.45 * leverage[shown].max() or 1)  # room for the legend
    ax.axhline(0, color="0.3", linewidth=0.8)
    note = f"\nNo finite residual at {'rows' if hidden[1:] else 'row'} {listed(hidden, 4)}" if hidden else ""
    ax.set(xlabel="leverage", ylabel="studentized residual", title="Influence" + note)
    return ax


def _axes(ax: Any) -> Any:
    return require("matplotlib.pyplot", "plot").subplots(layout="constrained")[1] if ax is None else ax


def _require_type(result: object, kind: type | tuple[type, ...], origin: str) -> None:
    if not isinstance(result, kind):
        raise TypeError(f"This plot takes the result of {origin}, not {type(result).__name__}.")


def _alpha_axis(ax: Any, alphas: Floats) -> None:
    if alphas.min() > 0:
        ax.set_xscale("log")
    elif alphas.max() > 0:
        ax.set_xscale("symlog", linthresh=alphas[alphas > 0].min())
    ax.set_xlabel("alpha")


def _space_ticks(ax: Any) -> None:
    """Matplotlib leaves room for labels of about five digits, and prices have more."""
    if ax.get_xscale() == "linear":
        if hasattr(formatter := ax.xaxis.get_major_formatter(), "set_powerlimits"):
            formatter.set_powerlimits((-3, 5))
        ax.locator_params(axis="x", nbins=min(max(ax.xaxis.get_tick_space() // 2, 1), 5))


def _short(name: str) -> str:
    name = printable(name)
    return name if len(name) <= 30 else name[:29] + "…"


def _edges(values: Floats, count: int) -> Floats:
    """In a balanced design, the values differ only by rounding."""
    low, high = values.min(), values.max()
    margin = 0 if high - low > 1e-12 * abs(high) else 0.01 * abs(high) or 1
    return np.linspace(low - margin, high + margin, count + 1)


def _scatter(ax: Any, x: Floats, y: Floats) -> None:
    """Dots, or else counts in cells. A row alone in its cell may be the outlier, so it stays a dot."""
    if len(x) > _MAX_DOTS:
        edges = [_edges(values, count) for values, count in zip((x, y), _CELLS, strict=True)]
        places = [(v - e[0]) / (e[1] - e[0]) for v, e in zip((x, y), edges, strict=True)]
        across, up = (place.astype(int).clip(0, count - 1) for place, count in zip(places, _CELLS, strict=True))
        counts = np.bincount(cells := up * _CELLS[0] + across, minlength=np.prod(_CELLS))
        image = np.ma.masked_less(counts, 2).reshape(_CELLS[::-1])
        mesh = ax.pcolormesh(*edges, image, norm="log", cmap="viridis", rasterized=True)
        ax.figure.colorbar(mesh, ax=ax, label="rows")
        ax.use_sticky_edges = False
        x, y = x[counts[cells] == 1], y[counts[cells] == 1]
        ax.scatter(x, y, s=4, color="C0", linewidths=0, rasterized=True)
    else:
        ax.scatter(x, y, s=14, alpha=0.6, linewidths=0)


def __dir__() -> list[str]:
    return __all__
