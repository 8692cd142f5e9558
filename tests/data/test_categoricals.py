import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from oracles import exact_fit, exact_moments
from problems import in_batches, mixed_table

import fastlinreg as flr

TABLE = mixed_table(200)
X, y = TABLE.drop(columns="y"), TABLE["y"]
NAMES = ("a", "colour=blue", "colour=green", "colour=red", "size=2", "size=9", "size=10", "b")
DUMMIES = pd.get_dummies(X, columns=["colour", "size"], prefix_sep="=")[list(NAMES)].to_numpy(float)
STORES = {
    "pandas": lambda X: X,
    "objects": lambda X: X.astype({"colour": object, "size": float}),
    "categories": lambda X: X.assign(colour=pd.Categorical(X["colour"], ["red", "unused", "green", "blue"])),
    "Polars": pl.from_pandas,
    "Polars categories": lambda X: pl.from_pandas(X).cast({"colour": pl.Categorical, "size": pl.Float32}),
    "Arrow": lambda X: pa.Table.from_pandas(X, preserve_index=False),
    "Arrow dictionary": lambda X: pa.Table.from_pandas(X.astype({"colour": "category"}), preserve_index=False),
}


@pytest.mark.parametrize("store", STORES.values(), ids=STORES)
def test_every_library_is_encoded_alike(store):
    fit = flr.ols(flr.source(store(X), y, categorical=["size"]))
    coef, intercept = exact_fit(DUMMIES, y)
    assert fit.feature_names == NAMES
    assert_allclose(fit.coef, coef)
    for other in STORES.values():
        assert_allclose(fit.predict(other(X[X.columns[::-1]][5:7])), DUMMIES[5:7] @ coef + intercept)
    assert flr.ridge(store(X), y).feature_names == (*NAMES[:4], "size", "b")


@pytest.mark.parametrize("drop_first", [True, False])
@pytest.mark.parametrize("weights", [np.ones(200), np.arange(200) % 3 / 10, np.where(np.arange(200) == 3, 1e12, 0.1)])
def test_moments_from_codes_are_exact(drop_first, weights):
    found = flr.moments(flr.source(X, y, sample_weight=weights, categorical=["size"], drop_first=drop_first))
    columns = DUMMIES[:, [NAMES.index(name) for name in found.feature_names]]
    _, means, products = (np.array(part, float) for part in exact_moments(np.column_stack([columns, y]), weights))
    scale = np.sqrt(np.outer(products.diagonal(), products.diagonal()))
    assert len(found.feature_names) == 8 - 2 * drop_first
    assert_allclose(found.mean_x, means[:-1], rtol=1e-14)
    assert_allclose(np.column_stack([found.xx, found.xy]) / scale[:-1], (products / scale)[:-1], atol=4e-15)


@pytest.mark.parametrize(
    "fitter",
    [
        lambda rows: flr.lasso_cv(rows, alphas=5, standardize=True).fit,
        lambda rows: flr.ridge_cv(rows, alphas=5, cv=np.arange(200) % 3).fit,
        lambda rows: flr.ridge_cv(rows, alphas=5).fit,
        lambda rows: flr.ols(rows.polynomial(2)),
        lambda rows: flr.ols(flr.moments(rows).select([1, 7])),
        lambda rows: flr.gradient_descent(rows),
        lambda rows: flr.kernel_ridge(rows),
        lambda rows: (learner := flr.RLS(), learner.update(rows), learner.update(rows))[0],
    ],
)
def test_every_fit_takes_them_and_predicts_from_raw_rows(fitter):
    model = fitter(flr.source(X, y, categorical=["size"]))
    explicit = pd.DataFrame(DUMMIES, columns=NAMES)
    assert_allclose(model.predict(X), fitter(flr.source(explicit, y)).predict(explicit), atol=1e-6)


def test_a_level_first_seen_in_the_last_batch_and_extreme_values():
    ordered = TABLE.sort_values("colour")
    fit = flr.ols(in_batches(ordered[["colour", "a"]].assign(a=ordered["a"] * 1e200), ordered["y"], size=30))
    assert_allclose(fit.coef * [1, 1, 1, 1e200], exact_fit(DUMMIES[:, [1, 2, 3, 0]], y)[0])


def test_an_array_with_categorical_positions():
    fit = flr.ols(flr.source([[1.5, 7], [2, 8], [3, 7], [5, 8]], [3, 14, 6, 20], categorical=[1], drop_first=True))
    assert dict(zip(fit.feature_names, fit.coef, strict=True)) == pytest.approx({"x0": 2, "x1=8": 10})
    assert fit.predict([[1, 8]]) == pytest.approx(12)


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_inference_takes_the_first_level_as_the_reference(fit_intercept):
    rows = flr.source(X.assign(firm=list("pqrst") * 40), y, categorical=["size"])
    found = flr.inference(rows, fit_intercept=fit_intercept, cov="cluster", groups="firm", use_t=True)
    formula = "y ~ colour + C(size) + a + b" + "" * fit_intercept + " - 1" * (not fit_intercept)
    theirs = smf.ols(formula, TABLE).fit(cov_type="cluster", cov_kwds={"groups": np.arange(200) % 5})
    assert_allclose(np.sort(found.t), np.sort(theirs.tvalues))


def test_unseen_and_missing_levels():
    fit = flr.ols(X, y)
    with pytest.raises(ValueError, match=r"'colour' holds 'pink' at row 1 .* not seen"):
        fit.predict(X[:2].assign(colour=["red", "pink"]))
    holed = X[:2].assign(colour=[" red ", None])
    assert_allclose(fit.predict(flr.source(holed)), [fit.predict(X[:1].assign(colour="red"))[0], np.nan])
    for call in (fit.predict, lambda X: flr.ols(X, [1, 2])):
        with pytest.raises(ValueError, match="'colour' has a missing value at row 1"):
            call(holed)
    with pytest.raises(ValueError, match="row 4, column 'b'"):
        flr.ols(X.assign(b=np.where(np.arange(200) == 4, np.nan, 1)), y)


@pytest.mark.parametrize(
    ("column", "text"),
    [
        ([*map(str, range(199)), "oops"], "numbers as text, among them 'oops'"),
        ([*range(199), "oops"], "'oops' at row 199"),
        ([f"id{i}" for i in range(200)], "like an identifier"),
    ],
)
def test_text_that_is_no_category(column, text):
    with pytest.raises(ValueError, match=text):
        flr.ols(X.assign(c=column), y)


def test_the_limit_on_levels():
    with pytest.raises(ValueError, match="over 10,000 levels"):
        flr.ridge(flr.source(np.arange(10_001)[:, None], np.ones(10_001), categorical=[0]))


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_inference_from_moments_takes_the_same_reference_levels(fit_intercept):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.choice([*"uvw"], 60), "x": random.random(60), "b": random.choice([*"pq"], 60)})
    y = random.random(60)
    of_rows, of_moments = (flr.inference(*data, fit_intercept=fit_intercept) for data in [(X, y), [flr.moments(X, y)]])
    assert of_moments.names == of_rows.names
    np.testing.assert_allclose(of_moments.std_err, of_rows.std_err, equal_nan=False)
    np.testing.assert_allclose(of_moments.predict_interval(X), of_rows.predict_interval(X), equal_nan=False)
