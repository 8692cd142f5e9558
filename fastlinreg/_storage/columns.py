"""Records of what a model's columns are."""

from typing import Any

from .._data.recipe import Factor, Names, Polynomial, Recipe, Selection, Step
from .._data.schema import Schema


def recipe_record(recipe: Recipe) -> dict[str, Any]:
    return {
        "n_inputs": recipe.n_inputs,
        "names": recipe.input_names,
        "categorical": [
            {"column": j, "levels": factor.levels, "drop_first": factor.has_reference}
            for j, factor in recipe.factors.items()
        ],
        "dates": recipe.dates,
        "steps": [_step_record(step) for step in recipe.steps],
    }


def _step_record(step: Step) -> dict[str, Any]:
    if isinstance(step.apply, Polynomial):
        return {"polynomial": step.apply.degree}
    if isinstance(step.apply, Selection):
        return {"select": step.apply.columns}
    raise TypeError(
        "A model fitted through source.map holds a function, and a saved file holds no code. Use polynomial, or pickle."
    )


def read_recipe(record: dict[str, Any]) -> tuple[Recipe, int, Names]:
    """The recipe, and the number and names of the features that it ends in."""
    factors = {int(f["column"]): Factor(_texts(f["levels"]), bool(f["drop_first"])) for f in record["categorical"]}
    names = None if record["names"] is None else _texts(record["names"])
    recipe = Recipe(int(record["n_inputs"]), names, (), factors, tuple(record["dates"]))
    if len(names or range(recipe.n_inputs)) != recipe.n_inputs or not all(0 <= j < recipe.n_inputs for j in factors):
        raise ValueError("the columns")
    d, names = recipe.n_encoded, recipe.encoded_names()
    for step in record["steps"]:
        if "polynomial" in step:
            polynomial = Polynomial(int(step["polynomial"]))
            recipe = recipe.then(Step(polynomial, polynomial.width(d), polynomial.names(d, names)))
        else:
            columns = tuple(range(d)[j] for j in step["select"])
            recipe = recipe.then(Step(Selection(columns), len(columns), names and tuple(names[j] for j in columns)))
        d, names = recipe.steps[-1].width, recipe.steps[-1].names
    return recipe, d, names


def schema_record(schema: Schema) -> dict[str, Any]:
    names = None if isinstance(schema.target_labels, range) else schema.target_labels
    targets = {"count": schema.n_targets, "is_vector": schema.y_is_vector, "names": names}
    return {"columns": recipe_record(schema.inputs), "targets": targets}


def read_schema(record: dict[str, Any]) -> Schema:
    (recipe, d, names), targets = read_recipe(record["columns"]), record["targets"]
    k, is_plain = int(targets["count"]), not (recipe.steps or recipe.factors or recipe.dates)
    labels = range(k) if targets["names"] is None else _texts(targets["names"])
    return Schema(d, k, names, bool(targets["is_vector"]), labels, None if is_plain else recipe)


def _texts(values: list[object]) -> tuple[str, ...]:
    return tuple(map(str, values))
