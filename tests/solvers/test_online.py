import copy
import pickle
import weakref

import numpy as np
import padasip
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracles import exact_fit, relative_error
from problems import LAYOUTS, conditioned, correlated, dummies, gaussian, in_batches
from scipy.signal import lfilter
from scipy.sparse import coo_array, csr_array

import fastlinreg as flr

FILTERS = {
    "LMS": lambda **options: flr.LMS(0.001, **options),
    "normalised": flr.LMS,
    "RLS": flr.RLS,
    "forgetful": lambda **options: flr.RLS(0.95, 0.1, **options),
}


@pytest.fixture(params=FILTERS)
def make(request):
    return FILTERS[request.param]


def state(learner):
    return learner.coef.tolist(), np.asarray(learner.intercept).tolist(), learner.n_seen


@pytest.mark.parametrize("d", [1, 7, 8, 19])
@pytest.mark.parametrize("store", [np.asarray, csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("normalized", [True, False])
def test_lms_follows_padasip(d, store, fit_intercept, normalized):
    X, y = correlated(300, d, density=0.7)
    rows, start = np.column_stack([X, np.full(300, float(fit_intercept))]), np.linspace(0, 1, d)
    step, w = 0.3 if normalized else 0.003, np.append(start, 0)
    kind, guard = (padasip.filters.FilterNLMS, {"eps": 1e-200}) if normalized else (padasip.filters.FilterLMS, {})
    theirs, ours = kind(d + 1, mu=2 * step, w=w, **guard), flr.LMS(step, normalized, fit_intercept, start)
    assert_allclose(ours.update(store(X), y), theirs.run(y, rows)[1], atol=1e-11)
    assert_allclose(np.append(ours.coef, ours.intercept), theirs.w, atol=1e-11)


def test_rls_follows_padasip():
    X, y = gaussian(200, 5)
    theirs, ours = padasip.filters.FilterRLS(5, mu=0.98, eps=0.1, w="zeros"), flr.RLS(0.98, 0.1, fit_intercept=False)
    assert_allclose(ours.update(X, y), theirs.run(y, X)[1], atol=1e-9)


@pytest.mark.parametrize("n", [1, 3, 120])
@pytest.mark.parametrize("forgetting", [1, 0.9])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("d", [2, 9])
def test_rls_holds_the_batch_solution(n, d, forgetting, fit_intercept):
    X, y = gaussian(n + 1, d)
    start = np.linspace(-1, 1, d)
    learner = flr.RLS(forgetting, 2.0, fit_intercept, start)
    learner.update(X[:n], y[:n])
    problem = {"sample_weight": forgetting ** np.arange(n)[::-1], "alpha": 2 * forgetting**n}
    coef, intercept = exact_fit(X[:n], (y - X @ start)[:n], fit_intercept=fit_intercept, **problem)
    assert_allclose(np.append(learner.coef, learner.intercept), np.append(coef + start, intercept), atol=1e-12)
    assert learner.update(X[n], y[n]) == pytest.approx(y[n] - X[n] @ (coef + start) - intercept)


def test_rls_is_accurate_where_a_covariance_matrix_is_not():
    X, y = conditioned(300, 6, 1e8, noise=1e-9)
    learner = flr.RLS(alpha=1e-40)
    learner.update(X, y)
    assert relative_error(learner.coef, X, y) < 1e-6

    i = np.arange(365)
    learner = flr.RLS()
    learner.update(np.column_stack([1.7e9 + 86400 * i, i % 7 >= 5]), i / 64 + 10 * (i % 7 >= 5))
    assert_allclose(learner.coef, [1 / 5529600, 10], rtol=1e-9)


@pytest.mark.parametrize("idle", [(0, 0), (1, 0), (0, 1), (1, 1), (0.1, 0.3)])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("length", [8000, 50_000])
def test_rls_does_not_wind_up(idle, fit_intercept, length):
    random, learner = np.random.default_rng(0), flr.RLS(0.9, fit_intercept=fit_intercept)
    for X in random.standard_normal((200, 2)), np.tile(idle, (length, 1)), random.standard_normal((200, 2)):
        learner.update(X, X @ [1.0, 2])
        assert_allclose(learner.coef, [1, 2], rtol=1e-9)


def test_rls_stays_put_in_a_direction_that_noisy_rows_never_excite():
    random, learner = np.random.default_rng(0), flr.RLS(0.9)
    X = random.standard_normal((200, 2))
    learner.update(X, X @ [1.0, 2])
    learner.update(np.zeros((20_000, 2)), np.zeros(20_000))
    X = np.outer(random.standard_normal(20_000), [0.7, 0.3])
    learner.update(X, X @ [1.0, 2] + 0.01 * random.standard_normal(20_000))
    assert abs(learner.coef - [1, 2]).max() < 0.5

    learner = flr.RLS(0.99)
    X = dummies(20_000, 3, 4)
    assert learner.update(X, X @ np.arange(7) + 0.01 * random.standard_normal(20_000))[100:].std() < 0.011
    assert abs(learner.coef).max() < 10


@pytest.mark.parametrize("size", [1, 1e5, 1e9])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_rls_shares_the_effect_of_dependent_columns(size, fit_intercept):
    random = np.random.default_rng(0)
    a, b, c = np.round(1000 * random.standard_normal((3, 3000))) * size * (random.random((3, 3000)) < 0.7)
    X, y = np.column_stack([a, b, a, c, a + c]), a + 2 * b + 100 * size * random.standard_normal(3000)
    learner = flr.RLS(fit_intercept=fit_intercept)
    learner.update(X, y)
    assert_allclose(learner.coef, exact_fit(X, y, fit_intercept=fit_intercept)[0], atol=1e-8)


def test_rls_follows_a_change_in_a_weakly_excited_direction():
    t, x = np.arange(3000), np.random.default_rng(0).standard_normal(3000)
    for X, forgetting in [(np.c_[x, x.astype("f4")], 0.95), (np.c_[x, (t % 500 == 0) + 1e9 * (t == 0)], 0.95)]:
        learner = flr.RLS(forgetting, fit_intercept=False)
        learner.update(X, np.where(t < 1000, X @ [1, 2], X @ [3, 4]))
        assert_allclose(learner.coef, [3, 4], atol=0.01)


def test_the_default_lms_survives_a_quiet_signal_and_an_outlier():
    random = np.random.default_rng(0)
    signal = random.standard_normal(5000) * np.append(np.ones(2000), 0.9 ** np.arange(3000))
    signal[100] = 1e9
    learner = flr.LMS(taps=3, fit_intercept=False)
    learner.update(signal, lfilter([1, 0, 0.5], 1, signal) + 0.01 * random.standard_normal(5000))
    assert_allclose(learner.coef, [1, 0, 0.5], atol=0.05)


def test_lms_at_the_very_limit_diverges():
    with pytest.raises(flr.DivergenceError):
        flr.LMS(1.0, fit_intercept=False).update(np.ones((9999, 1)), (-1) ** np.arange(9999))


def test_labelled_rows_and_starts_are_matched_by_name(make):
    learner = make(w0=pd.Series({"b": 2.0, "a": 1.0}))
    with pytest.raises(ValueError, match="NaN"):
        learner.update(pd.Series({"a": 1, "b": 0}), np.nan)
    assert learner.coef.tolist() == [2, 1]
    assert learner.update(pd.Series({"a": 1, "b": 0}), 1.0) == pytest.approx(0)
    assert learner.predict(pd.Series({"b": 0, "a": 1})) == pytest.approx(1)
    copy.copy(learner).update(np.ones(2), 9.0)
    assert_allclose(learner.coef, [1, 2])


def test_rls_forgets_an_outlier():
    X, y = gaussian(3000, 3)
    X[100] *= 1e12
    learner = flr.RLS(0.9)
    learner.update(X, y)
    assert_allclose(learner.coef, exact_fit(X[-500:], y[-500:], sample_weight=0.9 ** np.arange(500)[::-1])[0])


@pytest.mark.parametrize("size", [1e-200, 1e-6, 1, 1e9, 1e200])
@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_the_default_lms_learns_at_any_scale(size, store):
    X = np.random.default_rng(0).standard_normal((2000, 3))
    X[5] = 0
    learner = flr.LMS(fit_intercept=False)
    learner.update(store(X * size), X @ [1, 2, 3])
    assert_allclose(learner.coef * size, [1, 2, 3])


@pytest.mark.parametrize("size", [1e-100, 1e200])
def test_rls_at_extreme_scales(size):
    X, y = gaussian(50, 3)
    learner = flr.RLS(alpha=1e-300 if size < 1 else 1)
    learner.update(X * size, y * size)
    assert_allclose(learner.coef, exact_fit(X, y)[0], rtol=1e-10)


@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_a_step_too_large_names_a_safe_one(store):
    X = np.arange(100.0, 200)[:, None]
    y = 2 * X[:, 0] + 1
    assert abs(flr.LMS().update(store(X), y)).max() == y[0]
    for step in (1e-4, 0.01, 1e6):
        with pytest.raises(flr.DivergenceError, match=r"below 2\.53e-05 is stable") as caught:
            flr.LMS(step).update(store(X), y)
    assert abs(flr.LMS(float(str(caught.value).split("Try ")[1].split(",")[0])).update(X, y)).max() == y[0]


def test_rows_that_overshoot_now_and_then_are_no_divergence():
    X = np.random.default_rng(0).standard_t(5, (100_000, 4))
    assert (2 * 0.02 * (X * X).sum(axis=1) > 2).sum() > 100
    learner = flr.LMS(0.02)
    learner.update(X, X @ [1, 2, 3, 4])
    assert_allclose(learner.coef, [1, 2, 3, 4])


@pytest.mark.parametrize("step", [0.01, 0.5, 0.99])
def test_normalised_lms_never_moves_away_from_a_perfect_model(step):
    X = gaussian(200, 4)[0] * np.geomspace(1e-3, 1e6, 200)[:, None]
    learner, distances = flr.LMS(step, normalized=True, fit_intercept=False), []
    for x in X:
        learner.update(x, x.sum())
        distances.append(np.linalg.norm(learner.coef - 1))
    assert (np.diff(distances) < 1e-14).all()


@pytest.mark.parametrize("d", [3, 16, 21])
def test_the_state_does_not_depend_on_the_cuts(make, d):
    X, y = gaussian(100, d)
    whole = make()
    errors = whole.update(X, y)
    for size in (1, 7):
        learner = make()
        assert_array_equal(learner.update(in_batches(X, y, size=size)), errors)
        assert state(learner) == state(whole)
    for form in (np.asarray, list, LAYOUTS["strided"], LAYOUTS["read-only"], LAYOUTS["misaligned"]):
        learner = make()
        assert [learner.update(form(x), label) for x, label in zip(X, y, strict=True)] == errors.tolist()
        assert learner.update(X[:0], y[:0]).shape == (0,)
        assert state(learner) == state(whole)
    for store in LAYOUTS.values():
        assert_array_equal(make().update(store(X), store(y)), errors)


def test_an_fir_filter_is_a_filter_on_delayed_samples(make):
    signal = np.random.default_rng(0).standard_normal(300)
    wanted = lfilter([1, -0.5, 0.25], 1, signal)
    rows = np.column_stack([np.append(np.zeros(lag), signal)[:300] for lag in range(3)])
    plain, whole, pieces = make(), make(taps=3), make(taps=3)
    errors = plain.update(rows[:200], wanted[:200])
    assert_array_equal(whole.update(signal[:200], wanted[:200]), errors)
    found = [pieces.update(signal[i], wanted[i]) for i in range(50)]
    found += [
        error
        for cut in (slice(50, 52), slice(52, 52), slice(52, 200))
        for error in pieces.update(signal[cut], wanted[cut])
    ]
    assert found == errors.tolist()
    assert_allclose(pieces.predict(signal[200:]), plain.predict(rows[200:]))
    assert pieces.predict(signal[200]) == pytest.approx(plain.predict(rows[200]))
    assert state(pieces) == state(plain)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("store", [np.asarray, csr_array])
def test_a_failed_update_changes_nothing(make, bad, store):
    X, y = gaussian(150_000, 3)
    learner, twin = make(), make()
    for each in (learner, twin):
        each.update(X[:10], y[:10])
    spoiled = X.copy()
    spoiled[140_000, 2] = bad
    with pytest.raises(ValueError, match=r"X holds .* at row 140000, column 2"):
        learner.update(store(spoiled), y)
    with pytest.raises(ValueError, match=r"y holds .* at row 140000"):
        learner.update(store(X), spoiled[:, 2])
    for row, label in [(spoiled[140_000], 1.0), (X[0], bad), (X[0, :2], 1.0), (X[0], "one")]:
        with pytest.raises(ValueError, match=r"holds|must be finite|features"):
            learner.update(row, label)
    assert_array_equal(learner.update(X[:9], y[:9]), twin.update(X[:9], y[:9]))
    assert state(learner) == state(twin)


def test_a_failed_update_keeps_the_delay_line_and_a_first_one_fixes_no_width():
    learner, twin = flr.LMS(0.1, taps=2), flr.LMS(0.1, taps=2)
    for each in (learner, twin):
        each.update([1, 2], [1, 1])
    for X, y in [(1e4, 1.0), ([1, 1e4], [1, 1]), (np.nan, 1.0), ([1, 2], [1])]:
        with pytest.raises(ValueError, match=r"diverges|finite|same length"):
            learner.update(X, y)
    assert learner.update(1.0, 1.0) == twin.update(1.0, 1.0)

    learner = flr.RLS()
    with pytest.raises(ValueError, match="NaN"):
        learner.update([[1, np.nan]], [1])
    assert learner.predict([1, 2, 3]) == 0
    assert learner.update([1, 2, 3], 4) == 4


def test_names_targets_and_copies(make):
    X, Y = gaussian(40, 3, k=2)
    table, labels = pd.DataFrame(X, columns=list("abc")), pd.DataFrame(Y, columns=list("uv"))
    learner = make()
    learner.update(table[:20], labels[:20])
    learner.coef[:] = 0
    learner = pickle.loads(pickle.dumps(learner))
    assert weakref.ref(learner)() is learner
    learner.update(table[list("cab")][20:39], labels[list("vu")][20:39])
    assert learner.update(table[list("cab")].iloc[39], Y[39]).shape == (2,)
    for target in range(2):
        alone = make()
        alone.update(X, Y[:, target])
        assert_allclose(learner.predict(table[list("bca")])[:, target], alone.predict(X))


def test_duplicate_sparse_entries_are_summed(make):
    X = csr_array(([1.0, 2, 4], [0, 0, 1], [0, 2, 3]))
    ours, dense = make(), make()
    assert_allclose(ours.update(X, [1, 2]), dense.update([[3, 0], [0, 4]], [1, 2]))
    assert ours.update(coo_array(np.array([1.0, 0])), 1) == pytest.approx(dense.update([1, 0], 1))
    assert X.nnz == 3


@pytest.mark.parametrize(
    ("call", "error", "text"),
    [
        (lambda: flr.LMS(1.0, normalized=True), flr.DivergenceError, "below 1"),
        (lambda: flr.LMS(-1), ValueError, "step_size"),
        (lambda: flr.RLS(1.1), ValueError, "forgetting"),
        (lambda: flr.RLS(alpha=0), ValueError, "alpha"),
        (lambda: flr.RLS(taps=0), ValueError, "taps"),
        (lambda: flr.RLS(taps=3, w0=[1, 2]), ValueError, "w0"),
        (lambda: flr.LMS(w0=[1]).update([1, 2], 3), ValueError, "w0"),
        (lambda: flr.LMS().update([1, 2]), ValueError, "y is missing"),
        (lambda: flr.LMS(taps=2).update([[1, 2]], [1]), ValueError, "1-D signal"),
        (lambda: flr.LMS().update(flr.moments([[1]], [1])), TypeError, "Moments hold none"),
        (lambda: flr.LMS().update(flr.source([[1]], [1], sample_weight=[2])), ValueError, "no sample weights"),
    ],
)
def test_bad_arguments(call, error, text):
    with pytest.raises(error, match=text):
        call()


def test_a_setting_cannot_be_assigned_without_effect():
    with pytest.raises(AttributeError):
        flr.LMS().step_size = 0.1
    with pytest.raises(AttributeError):
        flr.RLS().forgetting = 0.5
