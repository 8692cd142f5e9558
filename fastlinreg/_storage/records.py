"""Each kind of model as a record of plain values and arrays, and back.

The keys here are the file format, so they are spelled out, and stay when a class changes. Kernels
trust the shapes of their arrays, so every array is checked as it is read.
"""

import sys
from typing import Any

import numpy as np

from .._data.blocks import Scaling
from .._data.moments import Moments, Sums
from .._models import CrossValidation, Effect, Effects, Fit, Fits, History
from .archive import shaped
from .columns import pipeline_record, read_pipeline, read_schema, read_values, schema_record, values_record
from .fits import fits_record, read_fits

_OF_A_SOLVER = ("method", "n_passes", "rank", "cond", "error_estimate", "n_iter", "converged", "step_size")
_OF_A_FIT = ("n_rows", "n_dropped", *_OF_A_SOLVER)
_OF_SUMS = {
    "n_rows": "n_rows",
    "n_positive": "n_weighted",
    "weight": "weight",
    "depth": "depth",
    "is_weighted": "is_weighted",
}


def to_record(obj: Any) -> dict[str, Any]:
    if isinstance(obj, Fit):
        return {
            "kind": "Fit",
            "columns": pipeline_record(obj._inputs),
            **{name: getattr(obj, name) for name in ("coef", "intercept", "mse", "r2", *_OF_A_FIT)},
            "fit_intercept": obj._has_intercept,
            "history": obj.history and {"loss": obj.history.loss, "coef": obj.history.coef, "rate": obj._rate},
            "are_effects_named": obj._effects and obj._effects.are_named,
            "effects": obj.effects
            and [values_record(name, own.levels) | {"effect": own.values} for name, own in obj.effects.items()],
        }
    if isinstance(obj, Fits):
        return fits_record(obj)
    if isinstance(obj, Moments):
        sums = obj._sums
        exponents = None if sums.scaling.is_identity else sums.scaling.exponents
        scalars = {key: getattr(sums, name) for key, name in _OF_SUMS.items()}
        arrays = {"means": sums.means, "products": sums.products, "exponents": exponents}
        return {"kind": "Moments", **schema_record(obj._schema), **scalars, **arrays}
    if "numba" in sys.modules:  # or else it cannot be one of these
        from .compiled import compiled_record

        if (record := compiled_record(obj)) is not None:
            return record
    hint = " Save its fit." if isinstance(obj, CrossValidation) or isinstance(getattr(obj, "fit", None), Fit) else ""
    raise TypeError(f"save takes a Fit, Fits, KernelFit, Moments, LMS or RLS, not {type(obj).__name__}.{hint}")


def from_record(record: dict[str, Any]) -> Any:
    if record["kind"] == "Fit":
        return _fit(record)
    if record["kind"] == "Fits":
        return read_fits(record)
    if record["kind"] == "Moments":
        schema, exponents = read_schema(record), record["exponents"]
        p = schema.n_columns
        exponents = None if exponents is None else shaped(exponents, p + 1).astype(np.intp)
        sums = Sums(
            means=shaped(record["means"], p, 2),
            products=shaped(record["products"], p, p),
            scaling=Scaling.of(exponents, schema.n_features, schema.n_targets),
            **{name: record[key] for key, name in _OF_SUMS.items()},
        )
        return Moments(schema, sums)
    from .compiled import from_compiled_record  # which imports Numba

    return from_compiled_record(record)


def _fit(record: dict[str, Any]) -> Fit:
    (pipeline, d, names), history = read_pipeline(record["columns"]), record["history"]
    targets = np.shape(record["coef"])[:-1][:1]
    return Fit(
        coef=shaped(record["coef"], *targets, d),
        **{name: shaped(record[name], *targets) for name in ("intercept", "mse", "r2")},
        **{name: record[name] for name in _OF_A_FIT},
        feature_names=names,
        history=history and History(history["loss"], history["coef"]),
        _pipeline=pipeline,
        _has_intercept=bool(record.get("fit_intercept", np.any(record["intercept"]))),
        _rate=history and history["rate"],
        _effects=_effects(record, targets) if record.get("effects") else None,
    )


def _effects(record: dict[str, Any], targets: tuple[int, ...]) -> Effects:
    records = record["effects"]
    each = [Effect(levels := read_values(own), shaped(own["effect"], len(levels), *targets)) for own in records]
    if not all(len(levels) and (levels[1:] > levels[:-1]).all() for levels, _ in each):
        raise ValueError("the levels")
    return Effects(tuple(own["name"] for own in records), tuple(each), bool(record["are_effects_named"]))
