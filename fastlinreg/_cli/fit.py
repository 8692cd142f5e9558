"""`fastlinreg fit`."""

import json
import math
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from .._analysis.inference import NoFreedomError, infer
from .._analysis.summary import Inference
from .._data.entry import open_data
from .._data.files.opening import expanded
from .._data.files.source import scan
from .._data.source import Source
from .._extras import require
from .._progress import notice
from .._solvers.lasso.api import lasso
from .._solvers.least_squares import ols, ridge
from .._solvers.results import CrossValidation, Fit
from .._solvers.validation.api import lasso_cv, ridge_cv
from .._storage import save
from .._storage.atomic import replacing
from .terminal import reporting, require_distinct, show


@dataclass
class Job:
    """The command's options."""

    files: tuple[str, ...]
    target: str
    features: list[str] | None
    categorical: list[str] | None
    weight: str | None
    model: str
    alpha: Any
    l1_ratio: float | None
    standardize: bool
    degree: int
    no_intercept: bool
    out: str | None
    plot: str | None
    as_json: bool
    separator: str | None
    decimal: str | None
    encoding: str | None

    def __post_init__(self) -> None:
        if self.model == "ols" and (self.alpha is not None or self.standardize):
            raise ValueError("--alpha and --standardize set a penalty, so they need --model ridge or --model lasso.")
        if self.l1_ratio is not None and self.model != "lasso":
            raise ValueError("--l1-ratio needs --model lasso.")
        if self.l1_ratio == 0 and self.alpha == "cv":
            raise ValueError("--l1-ratio 0 is ridge. To choose its alpha, use --model ridge --alpha cv.")
        self.alpha = 1.0 if self.alpha is None else self.alpha


def run(job: Job) -> None:
    paths = expanded(job.files)
    require_distinct([job.out, job.plot], paths)
    named = {
        name: getattr(job, name)
        for name in ("target", "features", "categorical", "weight", "separator", "decimal", "encoding")
    }
    rows = scan(paths, **named)
    rows = rows.polynomial(job.degree) if job.degree > 1 else rows
    for output in filter(None, [job.out, job.plot]):
        if not Path(output).absolute().parent.is_dir():
            raise ValueError(f"There is no folder to write {output!r} in.")
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained") if job.plot else None

    with reporting(), ExitStack() as outputs:
        result = _fitted(rows, job)
        fit = result if isinstance(result, Fit) else result.fit
        if job.plot:
            _draw(
                figure,
                result,
                fit,
                rows,
                outputs.enter_context(replacing(job.plot)),
                Path(job.plot).suffix[1:] or "png",
            )
        if job.out:
            save(fit, job.out)
    show(json.dumps(_as_json(result, fit, job), indent=2, allow_nan=False) if job.as_json else repr(result))


def _fitted(rows: Source, job: Job) -> Fit | Inference | CrossValidation[Fit]:
    has_intercept = not job.no_intercept
    if job.model == "ols":
        rows = rows._with_references(has_intercept)
        try:
            return infer(open_data(rows, None, None), has_intercept)
        except (NoFreedomError, MemoryError) as error:
            notice(f"No standard errors. {error}")
            return ols(rows, fit_intercept=has_intercept)
    options: dict[str, Any] = {"fit_intercept": has_intercept, "standardize": job.standardize}
    options |= {} if job.l1_ratio is None else {"l1_ratio": job.l1_ratio}
    if job.alpha == "cv":
        return ridge_cv(rows, **options) if job.model == "ridge" else lasso_cv(rows, **options)
    return ridge(rows, alpha=job.alpha, **options) if job.model == "ridge" else lasso(rows, alpha=job.alpha, **options)


def _draw(figure: Any, result: object, fit: Fit, rows: Source, file: BinaryIO, form: str) -> None:
    from .. import plot

    n_panels = 1 + isinstance(result, CrossValidation)
    figure.set_size_inches(6.4 * n_panels, 4.8)
    axes = figure.subplots(1, n_panels, squeeze=False)[0]
    plot.residuals(fit, rows, ax=axes[0])
    if isinstance(result, CrossValidation):
        plot.cross_validation(result, ax=axes[1])
    figure.savefig(file, format=form.lower(), dpi=120)


def _as_json(result: object, fit: Fit, job: Job) -> Any:
    names = fit.feature_names or ()
    found: dict[str, Any] = {"model": job.model, "n_rows": fit.n_rows, "n_dropped": fit.n_dropped}
    if job.model != "ols":
        found["alpha"] = result.alpha if isinstance(result, CrossValidation) else job.alpha
    found |= {"intercept": fit.intercept, "coef": dict(zip(names, fit.coef.tolist(), strict=True))}
    if isinstance(result, Inference):
        found["intercept_std_err"] = None if job.no_intercept else result.std_err[0].item()
        found["std_err"] = dict(zip(names, result.std_err[-len(names) :].tolist(), strict=True))
    found |= {"r2": fit.r2} | ({"r2_against": "zero"} if job.no_intercept else {})
    return _finite(found | {"mse": fit.mse, "converged": fit.converged})


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
