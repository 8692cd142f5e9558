"""What must not change a fit."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from oracles import relative_error, scaled_columns
from problems import LAYOUTS, conditioned, dummies

import fastlinreg as flr

seeds = st.integers(0, 2**32 - 1)


@st.composite
def problems(draw, max_features=80):
    n, d = draw(st.integers(3, 400)), draw(st.integers(1, max_features))
    X, y = conditioned(n, d, 10.0 ** draw(st.integers(0, 8)), seed=draw(seeds))
    if draw(st.booleans()):
        X = np.column_stack([X, dummies(n, 3), 2 * X[:, 0]])
    return X, y, {"alpha": draw(st.sampled_from([0, 1e-4, 10])), "fit_intercept": draw(st.booleans())}


def assert_same(a, b, X, options):
    lengths = scaled_columns(X, None, options["fit_intercept"])[1]
    assert np.linalg.norm((a.coef - b.coef) * lengths) <= 2e-10 * np.linalg.norm(b.coef * lengths)
    of_terms = abs(X.mean(axis=0)) @ abs(b.coef)
    assert a.intercept == pytest.approx(b.intercept, rel=1e-9, abs=1e-9 * of_terms)
    assert a.mse == pytest.approx(b.mse, rel=1e-4, abs=1e-12)


@given(problems(), seeds)
def test_row_order(problem, seed):
    X, y, options = problem
    order = np.random.default_rng(seed).permutation(len(y))
    assert_same(flr.ridge(X[order], y[order], **options), flr.ridge(X, y, **options), X, options)


@given(problems(), st.lists(st.integers(0, 400), max_size=8))
def test_chunking(problem, cuts):
    X, y, options = problem
    source = flr.source(lambda: zip(np.split(X, sorted(cuts)), np.split(y, sorted(cuts)), strict=True))
    assert_same(flr.ridge(source, **options), flr.ridge(X, y, **options), X, options)


@given(problems(), seeds)
def test_weights_as_repeats(problem, seed):
    X, y, options = problem
    weights = np.append([1, 2], np.random.default_rng(seed).integers(0, 4, len(y) - 2))
    repeated = X.repeat(weights, axis=0), y.repeat(weights)
    assert_same(
        flr.ridge(X, y, sample_weight=weights, **options), flr.ridge(*repeated, **options), repeated[0], options
    )


@given(problems(), st.sampled_from(list(LAYOUTS)), st.sampled_from(list(LAYOUTS)))
def test_layout(problem, of_x, of_y):
    X, y, options = problem
    assert_same(flr.ridge(LAYOUTS[of_x](X), LAYOUTS[of_y](y), **options), flr.ridge(X, y, **options), X, options)


@given(problems(max_features=8))
def test_the_guarantee_holds(problem):
    X, y, options = problem
    fit = flr.ridge(X, y, **options)
    assert relative_error(fit.coef, X, y, **options) <= fit.error_estimate <= 1e-10
