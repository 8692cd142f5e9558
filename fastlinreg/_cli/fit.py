"""`fastlinreg fit`."""

import json
import math
from contextlib import ExitStack
from pathlib import Path
from typing import Any, BinaryIO

from .._analysis.inference import NoFreedomError, infer, infer_with_effects
from .._analysis.summary import Inference
from .._base import gathered_warnings, require
from .._data.files.entries import located
from .._data.files.scan import scan
from .._data.sources import Named, Source, effects_of, open_data
from .._models import CrossValidation, Fit
from .._runtime import notice
from .._selection.api import lasso_cv, ridge_cv
from .._solvers.lasso.api import lasso
from .._solvers.least_squares.api import ols, ridge
from .._storage.archive import write_archive
from .._storage.atomic import replacing
from .._storage.records import to_record
from .fit_options import FitCommand
from .terminal import progress, reporting, require_distinct, show

_OF_SCAN = (
    *("target", "features", "categorical", "weight", "reference", "missing"),
    *("separator", "decimal", "encoding", "header", "na_values"),
)


def run(command: FitCommand) -> None:
    for output in filter(None, [command.out, command.plot]):
        if not Path(output).absolute().parent.is_dir():
            raise ValueError(f"There is no folder to write {output!r} in.")
    figure = require("matplotlib.figure", "plot").Figure(layout="constrained") if command.plot else None

    # The files take their places last, once everything else is written.
    with ExitStack() as outputs, reporting():
        rows = _scanned(command)
        if command.explain:  # before the fit, which may fail for a reason that it shows
            with progress():
                explanation = rows.describe()
            show(explanation + "\n", to_errors=command.as_json)
        if command.by or command.has_windows:
            from .many import fit_many

            fit_many(rows, command, figure, outputs)
            return
        with progress():
            result = _fitted(rows, command)
            model = fit = result if isinstance(result, Fit) else result.fit
            if command.absorb and fit is not result and fit.n_dropped and (command.out or command.plot):
                with gathered_warnings():  # which have been given. Rows alone in a level need their effects too
                    model = ols(rows, fit_intercept=not command.no_intercept, absorb=Named(command.absorb))
            if command.plot:
                file = outputs.enter_context(replacing(command.plot))
                _draw(figure, result, model, rows, file, Path(command.plot).suffix[1:] or "png")
                file.flush()
        if command.out:
            write_archive(to_record(model), file := outputs.enter_context(replacing(command.out)))
            file.flush()
        show(json.dumps(_as_json(result, fit, command), indent=2, allow_nan=False) if command.as_json else repr(result))


def _scanned(command: FitCommand) -> Source:
    require_distinct([command.out, command.plot], [path for path, _ in located(command.files)])
    rows = scan(command.files, **{name: getattr(command, name) for name in _OF_SCAN})
    rows = rows.polynomial(command.degree) if command.degree > 1 else rows
    return rows._with_references(not command.no_intercept) if command.model == "ols" else rows


def _fitted(rows: Source, command: FitCommand) -> Fit | Inference | CrossValidation[Fit]:
    has_intercept, absorb = not command.no_intercept, Named(command.absorb) if command.absorb else None
    if command.model == "ols":
        try:
            if absorb:
                return infer_with_effects(effects_of(rows, None, None, absorb), has_intercept)
            return infer(open_data(rows, None, None), has_intercept)
        except (NoFreedomError, MemoryError) as error:
            notice(f"No standard errors. {error}")
            return ols(rows, fit_intercept=has_intercept, absorb=absorb)
    options: dict[str, Any] = {"fit_intercept": has_intercept, "standardize": command.standardize}
    options |= {} if command.l1_ratio is None else {"l1_ratio": command.l1_ratio}
    if command.alpha == "cv":
        return ridge_cv(rows, **options) if command.model == "ridge" else lasso_cv(rows, **options)
    return (
        ridge(rows, alpha=command.alpha, absorb=absorb, **options)
        if command.model == "ridge"
        else lasso(rows, alpha=command.alpha, **options)
    )


def _draw(figure: Any, result: object, fit: Fit, rows: Source, file: BinaryIO, form: str) -> None:
    from .. import plot

    n_panels = 1 + isinstance(result, CrossValidation)
    figure.set_size_inches(6.4 * n_panels, 4.8)
    axes = figure.subplots(1, n_panels, squeeze=False)[0]
    plot.residuals(fit, rows, ax=axes[0])
    if isinstance(result, CrossValidation):
        plot.cross_validation(result, ax=axes[1])
    figure.savefig(file, format=form.lower(), dpi=120)


def _as_json(result: object, fit: Fit, command: FitCommand) -> Any:
    names = fit.feature_names or ()
    found: dict[str, Any] = {"model": command.model, "n_rows": fit.n_rows, "n_dropped": fit.n_dropped}
    if command.model != "ols":
        found["alpha"] = result.alpha if isinstance(result, CrossValidation) else command.alpha
    found |= {"intercept": fit.intercept, "coef": dict(zip(names, fit.coef.tolist(), strict=True))}
    if isinstance(result, Inference):
        found["intercept_std_err"] = None if command.no_intercept or command.absorb else result.std_err[0].item()
        found["std_err"] = dict(zip(names, result.std_err[-len(names) :].tolist(), strict=True))
    found |= {"r2": fit.r2} | ({} if fit._has_intercept else {"r2_against": "zero"})
    if effects := fit.effects:
        found["absorbed"] = {name: len(effect.levels) for name, effect in effects.items()}
        found |= {"within_r2": result.within_r2} if isinstance(result, Inference) else {}
    return _finite(found | {"mse": fit.mse, "converged": fit.converged})


def _finite(value: Any) -> Any:
    """JSON has no NaN."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    return None if isinstance(value, float) and not math.isfinite(value) else value
