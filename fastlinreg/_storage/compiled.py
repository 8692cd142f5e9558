"""The records of the models that run on Numba: kernel fits and filters. See records.py."""

from typing import Any

import numpy as np

from .._data.columns.arrays import from_sparse
from .._kernels.jit import lms
from .._solvers.kernel_ridge.functions import Kernel, PolynomialKernel, RadialKernel
from .._solvers.kernel_ridge.model import KernelFit
from .._solvers.online.filter import Filter
from .._solvers.online.least_mean_squares import LMS, LMSState
from .._solvers.online.recursive_least_squares import RLS
from .archive import shaped
from .columns import pipeline_record, read_pipeline, read_schema, schema_record

_OF_A_KERNEL_FIT = ("method", "n_iter", "converged", "n_rows")


def compiled_record(obj: Any) -> dict[str, Any] | None:
    if isinstance(obj, KernelFit):
        centers = obj.centers
        if centers is not None and not isinstance(centers, np.ndarray):
            centers = {"values": centers.data, "columns": centers.indices, "row_starts": centers.indptr}
        return {
            "kind": "KernelFit",
            "columns": pipeline_record(obj._inputs),
            "kernel": _kernel_record(obj._kernel),
            "centers": centers,
            **{name: getattr(obj, name) for name in ("dual_coef", "intercept", *_OF_A_KERNEL_FIT)},
        }
    state: object
    if isinstance(obj, LMS):
        rule = obj._rule
        step_size = "auto" if rule[lms.QUIET_SHARE] else rule[lms.GAIN] / 2
        state = obj._schema and {
            "models": np.array([t.model for t in obj._state]),
            "gauges": np.array([t.gauges for t in obj._state]),
        }
        return {"kind": "LMS", "step_size": step_size, "normalized": bool(rule[lms.NORMALIZED])} | _filter_record(
            obj, state
        )
    if isinstance(obj, RLS):
        state = obj._schema and {
            "factor": np.triu(obj._state.factor[:, : obj._schema.n_columns]),
            "columns": obj._state.columns,
            "weight": obj._state.weight,
        }
        return {"kind": "RLS", "forgetting": obj._forgetting, "alpha": obj._alpha} | _filter_record(obj, state)
    return None


def from_compiled_record(record: dict[str, Any]) -> Any:
    if record["kind"] == "KernelFit":
        return _kernel_fit(record)
    common = {name: record[name] for name in ("fit_intercept", "w0", "taps")}
    learner: Filter[Any]
    if record["kind"] == "LMS":
        learner = LMS(record["step_size"], record["normalized"], **common)
    else:
        learner = {"RLS": RLS}[record["kind"]](record["forgetting"], record["alpha"], **common)
    learner._w0_names = record["w0_names"] and tuple(record["w0_names"])
    learner._delay_line = shaped(record["delay_line"], record["taps"] or 0)
    if (saved := record["state"]) is None:
        return learner

    schema = read_schema(record)
    d, k = schema.n_features, schema.n_targets
    if record["taps"] not in (None, d):
        raise ValueError("the taps")
    state: Any
    if isinstance(learner, LMS):
        pairs = zip(shaped(saved["models"], k, d + 1), shaped(saved["gauges"], k, 3), strict=True)
        state = [LMSState(model, np.zeros(0), gauges) for model, gauges in pairs]
    else:
        state = learner._start(np.zeros((k, d)))
        state.factor[:, : d + k], state.columns = shaped(saved["factor"], d, d + k), shaped(saved["columns"], 4, d + k)
        state.weight = shaped(saved["weight"])
    learner._adopt(schema, state, int(record["n_seen"]))
    return learner


def _filter_record(learner: Filter[Any], state: object) -> dict[str, Any]:
    return {
        **(schema_record(learner._schema) if learner._schema else {}),
        "fit_intercept": learner._fit_intercept,
        "w0": learner._w0,
        "w0_names": learner._w0_names,
        "taps": learner._taps,
        "delay_line": learner._delay_line,
        "n_seen": learner.n_seen,
        "state": state,
    }


def _kernel_record(kernel: Kernel | None) -> dict[str, Any]:
    if isinstance(kernel, RadialKernel):
        return {"name": "laplacian" if kernel.manhattan else "rbf", "gamma": kernel.gamma}
    if isinstance(kernel, PolynomialKernel):
        return {"name": "poly", **{name: getattr(kernel, name) for name in ("gamma", "coef0", "degree", "origin")}}
    if kernel is not None:
        raise TypeError(
            "This model's kernel is a function, and a saved file holds no code. Use a named kernel, or pickle."
        )
    return {"name": "precomputed"}


def _kernel_fit(record: dict[str, Any]) -> KernelFit:
    (pipeline, d, names), settings, centers = read_pipeline(record["columns"]), record["kernel"], record["centers"]
    m, *targets = np.shape(record["dual_coef"])[:2]
    kernel: Kernel | None = None
    if settings["name"] == "poly":
        origin = None if settings["origin"] is None else shaped(settings["origin"], d)
        gamma, coef0, degree = (shaped(settings[name]) for name in ("gamma", "coef0", "degree"))
        kernel = PolynomialKernel(gamma, coef0, degree, origin)
    elif settings["name"] != "precomputed":
        kernel = RadialKernel(shaped(settings["gamma"]), {"rbf": False, "laplacian": True}[settings["name"]])
    if isinstance(centers, dict):
        from scipy.sparse import csr_array

        arrays = centers["values"], centers["columns"], centers["row_starts"]
        centers = from_sparse("centers", csr_array(arrays, (m, d)))
    elif kernel is not None:
        centers = shaped(centers, m, d)
    return KernelFit(
        dual_coef=shaped(record["dual_coef"], m, *targets),
        intercept=shaped(record["intercept"], *targets),
        centers=centers,
        **{name: record[name] for name in _OF_A_KERNEL_FIT},
        feature_names=names,
        _kernel=kernel,
        _inputs=pipeline,
    )
