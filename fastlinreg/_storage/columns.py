"""Records of what a model's columns are."""

from typing import Any

import numpy as np

from .._base import Array
from .._data.blocks import Categories, Dialect, FeaturePipeline, Names, Polynomial, Schema, Selection, Step
from .._data.columns.levels import MISSING_LEVEL, exactly


def pipeline_record(pipeline: FeaturePipeline) -> dict[str, Any]:
    factors = pipeline.factors.items()
    return {
        "n_inputs": pipeline.n_inputs,
        "names": pipeline.input_names,
        "categorical": [
            {"column": j, "levels": f.levels, "drop_first": f.has_reference, "missing_level": f.has_missing_level}
            for j, f in factors
        ],
        "dates": pipeline.dates,
        "steps": [_step_record(step) for step in pipeline.steps],
        "dialect": pipeline.dialect and _dialect_record(pipeline.dialect),
    }


def version_needed(columns: dict[str, Any] | None) -> int:
    """2 only where a reader of version 1, which ignores the later keys, would predict other numbers."""
    if columns is None:
        return 1
    dialect = columns["dialect"]
    changes_numbers = dialect and (dialect["decimal"] == "," or dialect["na_values"] or dialect["unnamed_columns"])
    return 2 if changes_numbers or any(factor["missing_level"] for factor in columns["categorical"]) else 1


def _dialect_record(dialect: Dialect) -> dict[str, Any]:
    return {
        "decimal": dialect.decimal,
        "separator": dialect.separator,
        "encoding": dialect.encoding,
        "na_values": dialect.na_values,
        "units": [{"name": name, "unit": unit} for name, unit in dialect.units.items()],
        "unnamed_columns": dialect.unnamed_columns,
        "units_row": [{"name": name, "word": word} for name, word in dialect.units_row],
    }


def _read_dialect(record: dict[str, Any]) -> Dialect:
    decimal, separator, encoding = record["decimal"], record["separator"], record["encoding"]
    if decimal not in (None, ".", ",") or (separator is not None and len(separator.encode()) != 1):
        raise ValueError("the dialect")
    units = {str(entry["name"]): str(entry["unit"]) for entry in record["units"]}
    units_row = tuple((str(entry["name"]), str(entry["word"])) for entry in record.get("units_row", ()))
    na_values, n_unnamed = _texts(record["na_values"]), record["unnamed_columns"]
    return Dialect(decimal, separator, encoding and str(encoding), na_values, units, n_unnamed, units_row)


def _read_categories(record: dict[str, Any]) -> Categories:
    levels, has_missing_level = _texts(record["levels"]), bool(record.get("missing_level"))
    if has_missing_level and MISSING_LEVEL not in levels:
        raise ValueError("the levels")
    return Categories(levels, bool(record["drop_first"]), has_missing_level)


def _step_record(step: Step) -> dict[str, Any]:
    if isinstance(step.apply, Polynomial):
        return {"polynomial": step.apply.degree}
    if isinstance(step.apply, Selection):
        return {"select": step.apply.columns}
    raise TypeError(
        "A model fitted through source.map holds a function, and a saved file holds no code. Use polynomial, or pickle."
    )


def read_pipeline(record: dict[str, Any]) -> tuple[FeaturePipeline, int, Names]:
    """The pipeline, and the number and names of the features that it ends in."""
    factors = {int(f["column"]): _read_categories(f) for f in record["categorical"]}
    names = None if record["names"] is None else _texts(record["names"])
    dialect = _read_dialect(record["dialect"]) if record.get("dialect") else None
    pipeline = FeaturePipeline(int(record["n_inputs"]), names, (), factors, tuple(record["dates"]), dialect)
    n = pipeline.n_inputs
    if len(names or range(n)) != n or not all(0 <= j < n for j in factors):
        raise ValueError("the columns")
    d, names = pipeline.n_encoded, pipeline.encoded_names()
    for step in record["steps"]:
        if "polynomial" in step:
            polynomial = Polynomial(int(step["polynomial"]))
            pipeline = pipeline.then(Step(polynomial, polynomial.width(d), polynomial.names(d, names)))
        else:
            columns = tuple(range(d)[j] for j in step["select"])
            pipeline = pipeline.then(Step(Selection(columns), len(columns), names and tuple(names[j] for j in columns)))
        d, names = pipeline.steps[-1].width, pipeline.steps[-1].names
    return pipeline, d, names


def schema_record(schema: Schema) -> dict[str, Any]:
    names = None if isinstance(schema.target_names, range) else schema.target_names
    targets = {"count": schema.n_targets, "is_vector": schema.y_is_vector, "names": names}
    return {"columns": pipeline_record(schema.inputs), "targets": targets}


def read_schema(record: dict[str, Any]) -> Schema:
    (pipeline, d, names), targets = read_pipeline(record["columns"]), record["targets"]
    k, is_plain = int(targets["count"]), not (pipeline.steps or pipeline.factors or pipeline.dates or pipeline.dialect)
    target_names = range(k) if targets["names"] is None else _texts(targets["names"])
    return Schema(d, k, names, bool(targets["is_vector"]), target_names, None if is_plain else pipeline)


def _texts(values: list[object]) -> tuple[str, ...]:
    return tuple(map(str, values))


def values_record(name: object, values: Array) -> dict[str, Any]:
    """A column of keys or levels. Times and unsigned integers are stored as the int64 with the same bits."""
    name = name if name is None or isinstance(name, int | str) else str(name)
    if values.dtype.kind not in "biufmM":
        return {"name": name, "type": "text", "values": list(map(exactly, values.tolist()))}
    stored = values if values.dtype.kind == "f" else values.astype(np.int64)
    return {"name": name, "type": values.dtype.name, "values": stored}


def read_values(record: dict[str, Any]) -> Array:
    if record["type"] == "text":
        return np.array([text if text is None else str(text) for text in record["values"]], object)
    if (dtype := np.dtype(str(record["type"]))).kind not in "biufmM" or record["values"].ndim != 1:
        raise ValueError("a column's type")
    return np.asarray(record["values"].astype(dtype))
