"""Many fits as a record, and back."""

from datetime import timezone
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import numpy as np

from .._base import Array
from .._data.columns.typed import with_own_type
from .._models import Fits, Labels
from .archive import shaped
from .columns import pipeline_record, read_pipeline, read_values, values_record

_OF_TARGETS = "intercept", "mse", "r2"


def fits_record(fits: Fits) -> dict[str, Any]:
    labels = fits._labels
    keys = zip(labels.key_names, labels.key_columns, strict=True)
    return {
        "kind": "Fits",
        "columns": pipeline_record(fits._inputs),
        **{
            name: getattr(fits, name)
            for name in ("coef", *_OF_TARGETS, "n_rows", "rank", "std_err", "intercept_std_err")
        },
        "fit_intercept": fits._has_intercept,
        "skips_gaps": fits._skips_gaps,
        "of": labels.kind,
        "library": labels.library,
        "targets": labels.target_names,
        "keys": [values_record(name, values) for name, values in keys],
        "are_keys_named": labels.are_keys_named,
        "is_time_named": labels.is_time_named,
        "groups": labels.codes,
        "times": None if labels.times is None else values_record(labels.time_name, labels.times),
        "index": None if labels.row_index is None else _index_record(labels.row_index),
    }


def read_fits(record: dict[str, Any]) -> Fits:
    (pipeline, d, names), each = read_pipeline(record["columns"]), np.shape(record["coef"])[:-1][:2]
    m, kind, codes, times = each[0], record["of"], record["groups"], record["times"]
    keys = tuple(map(read_values, record["keys"]))
    n_keys = {len(column) for column in keys}
    if kind not in ("stack", "groups", "windows") or len(n_keys) > 1 or (kind == "groups" and n_keys != {m}):
        raise ValueError("the keys")
    if (codes is None) == (kind == "windows" and bool(keys)) or (
        codes is not None and not _are_codes(codes, m, *n_keys)
    ):
        raise ValueError("the groups")
    if len(record["targets"]) != (each[1:] or [1])[0] or (times and len(times["values"]) != m):
        raise ValueError("the labels")
    has_pandas = find_spec("pandas") is not None
    labels = Labels(
        kind,
        record["library"] if record["library"] in ("pandas", "pyarrow") and find_spec(record["library"]) else "polars",
        tuple(map(str, record["targets"])),
        keys,
        tuple(str(column["name"]) for column in record["keys"]),
        bool(record["are_keys_named"]),
        codes,
        times and read_values(times),
        times and times["name"],
        _read_index(record["index"], m) if record["index"] and has_pandas else None,
        bool(record.get("is_time_named")),
    )
    has_errors = record["std_err"] is not None
    return Fits(
        coef=shaped(record["coef"], *each, d),
        **{name: shaped(record[name], *each) for name in _OF_TARGETS},
        **{name: shaped(record[name], m).astype(np.intp) for name in ("n_rows", "rank")},
        std_err=shaped(record["std_err"], *each, d) if has_errors else None,
        intercept_std_err=shaped(record["intercept_std_err"], *each) if has_errors else None,
        feature_names=names,
        _labels=labels,
        _inputs=pipeline,
        _has_intercept=bool(record["fit_intercept"]),
        _skips_gaps=bool(record["skips_gaps"]),
    )


def _are_codes(codes: Array, m: int, n_keys: int) -> bool:
    return codes.shape == (m,) and codes.dtype == np.intp and bool(0 <= codes.min() <= codes.max() < n_keys)


def _index_record(index: Any) -> list[dict[str, Any]]:
    records = []
    for level in map(index.get_level_values, range(index.nlevels)):
        zone, period = getattr(level, "tz", None), getattr(level.dtype, "freq", None) and str(level.dtype)
        values = level.asi8 if period else np.asarray(with_own_type(level.to_series()))
        records.append(values_record(level.name, values) | {"zone": zone and _zone_name(zone), "period": period})
    return records


def _zone_name(zone: Any) -> str:
    """One that has no portable name is kept as the same instants in UTC."""
    return (
        str(timezone(zone.utcoffset(None)))
        if isinstance(zone, timezone)
        else getattr(zone, "key", None) or getattr(zone, "zone", "UTC")
    )


def _read_index(records: list[dict[str, Any]], m: int) -> Any:
    pd, levels = import_module("pandas"), []
    for record in records:
        if len(values := read_values(record)) != m:
            raise ValueError("the index")
        typed = pd.arrays.PeriodArray(values, dtype=record["period"]) if record["period"] else values
        level = pd.Index(typed, name=record["name"])
        levels.append(level.tz_localize("UTC").tz_convert(record["zone"]) if record["zone"] else level)
    return levels[0] if len(levels) == 1 else pd.MultiIndex.from_arrays(levels)
