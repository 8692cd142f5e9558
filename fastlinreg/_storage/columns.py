"""Records of what a model's columns are."""

from typing import Any

from .._data.blocks import Categories, FeaturePipeline, Names, Polynomial, Schema, Selection, Step


def pipeline_record(pipeline: FeaturePipeline) -> dict[str, Any]:
    factors = pipeline.factors.items()
    return {
        "n_inputs": pipeline.n_inputs,
        "names": pipeline.input_names,
        "categorical": [{"column": j, "levels": f.levels, "drop_first": f.has_reference} for j, f in factors],
        "dates": pipeline.dates,
        "steps": [_step_record(step) for step in pipeline.steps],
    }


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
    factors = {int(f["column"]): Categories(_texts(f["levels"]), bool(f["drop_first"])) for f in record["categorical"]}
    names = None if record["names"] is None else _texts(record["names"])
    pipeline = FeaturePipeline(int(record["n_inputs"]), names, (), factors, tuple(record["dates"]))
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
    k, is_plain = int(targets["count"]), not (pipeline.steps or pipeline.factors or pipeline.dates)
    target_names = range(k) if targets["names"] is None else _texts(targets["names"])
    return Schema(d, k, names, bool(targets["is_vector"]), target_names, None if is_plain else pipeline)


def _texts(values: list[object]) -> tuple[str, ...]:
    return tuple(map(str, values))
