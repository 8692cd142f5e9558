"""Groups, stacks and windows, beside the Polars plugins, statsmodels and batched NumPy. Tables are Polars'."""

import numpy as np
import polars as pl
import polars_ds
import polars_ols  # noqa: F401, which adds `least_squares` to Polars
import pytest
import workloads
from harness import Peer, in_a_process, seconds
from numpy.testing import assert_allclose
from statsmodels.regression.rolling import RollingOLS

import fastlinreg as flr

pytestmark = pytest.mark.filterwarnings("ignore::fastlinreg.AccuracyWarning", "ignore::DeprecationWarning")
N = 1_000_000


def table_of(X, y, **others):
    names = [f"x{j}" for j in range(X.shape[1])]
    return pl.DataFrame(X, names, orient="row").with_columns(y=y, **others), names


def assert_some_are_right(fits, X, y, rows_of, indices=None):
    for index in indices or (len(fits) // 3, len(fits) - 1):
        assert_allclose(fits.coef[index], flr.ols(X[rows_of(index)], y[rows_of(index)]).coef, rtol=1e-7, atol=1e-10)


def once(call):
    """For a peer that takes many seconds: its first timing stands for every round."""
    found = []
    return lambda: (found or found.append(seconds(call)) or found)[0]


def race_groups(race, X, y, keys, target=None, *, std_err=False, others=()):
    table, names = table_of(X, y, key=pl.Series(keys))
    theirs = (polars_ds.lin_reg_report if std_err else polars_ds.lin_reg)(*names, target="y", add_bias=True)
    peers = [
        Peer("polars-ds", lambda: table.group_by("key").agg(theirs), target),
        *(make(table, names) for make in others),
    ]
    fits = race(lambda: flr.grouped(table.drop("y"), table["y"], by="key", std_err=std_err), *peers, rounds=5)
    assert_some_are_right(fits, X, y, lambda index: keys == fits.keys[index])


def polars_ols_groups(table, names):
    theirs = pl.col("y").least_squares.ols(*names, add_intercept=True, mode="coefficients")
    return Peer("polars-ols", once(lambda: table.group_by("key").agg(theirs)), times_itself=True)


@pytest.mark.parametrize(
    ("is_shuffled", "std_err", "target"),
    [(False, False, 20), (True, False, 10), (False, True, 20), (True, True, 15)],
    ids=["sorted", "shuffled", "sorted, errors", "shuffled, errors"],
)
def test_groups(race, rows, is_shuffled, std_err, target):
    X, y = workloads.gaussian(rows(N), 8)
    keys = np.arange(len(y)) // 100
    keys = np.random.default_rng(0).permutation(keys) if is_shuffled else keys
    race_groups(race, X, y, keys, target, std_err=std_err, others=[polars_ols_groups] * (not std_err))


@pytest.mark.parametrize("kind", ["unequal", "text keys", "prices and timestamps", "1 feature", "50 features"])
def test_groups_varied(race, rows, kind):
    X, y = workloads.gaussian(rows(N // 5 if kind == "50 features" else N), int(kind[:2]) if "feature" in kind else 8)
    keys = np.arange(len(y)) // 100
    if kind == "unequal":
        keys = np.where(keys % 2, -1, np.sqrt(np.arange(len(y)) // 100 * 100.0).astype(int))
    if kind == "text keys":
        keys = np.char.add("customer ", keys.astype(str))
    race_groups(race, workloads.with_offsets(X) if "prices" in kind else X, y, keys)


def test_groups_shuffled_in_an_array(race, rows):
    X, y = workloads.gaussian(rows(N), 8)
    keys = np.random.default_rng(0).permutation(len(y)) // 100
    table, names = table_of(X, y, key=keys)
    peer = Peer(
        "polars-ds", lambda: table.group_by("key").agg(polars_ds.lin_reg(*names, target="y", add_bias=True)), 10
    )
    assert_some_are_right(race(lambda: flr.grouped(X, y, by=keys), peer, rounds=5), X, y, lambda index: keys == index)


def test_groups_all_rank_deficient(race, rows):
    X, y = workloads.gaussian(rows(N // 5), 8)
    X[:, 7], keys = X[:, 0] + X[:, 1], np.arange(len(y)) // 100
    loop = Peer("a loop of ols", lambda: [*map(flr.ols, X.reshape(-1, 100, 8), y.reshape(-1, 100))], 5)
    fits = race(lambda: flr.grouped(X, y, by=keys), loop, rounds=3)
    assert_some_are_right(fits, X, y, lambda index: keys == index)


@pytest.mark.parametrize("m", [100_000], ids=["100k x 50 x 5"])
def test_stack(race, rows, m):
    X, y = workloads.gaussian(rows(m) * 50, 5)
    stack, targets = X.reshape(-1, 50, 5), y.reshape(-1, 50)
    peer = Peer("NumPy's normal equations", lambda: np.linalg.solve(stack.mT @ stack, stack.mT @ targets[..., None]), 4)
    assert_some_are_right(race(lambda: flr.grouped(stack, targets), peer), stack, targets, lambda index: index)


def window_peers(table, names, by, target):
    theirs = {
        "polars-ds": polars_ds.rolling_lin_reg(*names, target="y", window_size=252, add_bias=True),
        "polars-ols": pl.col("y").least_squares.rolling_ols(
            *names, window_size=252, add_intercept=True, mode="coefficients"
        ),
    }
    return [
        Peer(name, lambda own=own: table.select(own.over(by) if by else own), target) for name, own in theirs.items()
    ]


@pytest.mark.parametrize(("d", "by"), [(8, None), (3, None), (8, "asset")], ids=["1M x 8", "1M x 3", "2,000 x 500 x 8"])
def test_windows(race, rows, d, by):
    X, y = workloads.gaussian(rows(N), d)
    table, names = table_of(X, y, asset=np.arange(len(y)) // 500)
    features, peers = table.select(*names, *filter(None, [by])), window_peers(table, names, by, 25)
    if d == 8 and not by:
        rolling = RollingOLS(y, np.column_stack([np.ones(len(y)), X]), 252)
        peers.append(Peer("RollingOLS", once(lambda: rolling.fit(params_only=True)), times_itself=True))
    fits = race(lambda: flr.rolling(features, table["y"], window=252, by=by), *peers, rounds=5, keep_pages=True)
    ends = len(y) // 1500 * 500 - 1, len(y) - 1  # of assets, where every window is full
    assert_some_are_right(fits, X, y, lambda t: slice(t - 251, t + 1), ends)


@pytest.mark.parametrize(("n", "d"), [(N, 1), (N // 20, 50)], ids=["1M x 1", "50k x 50"])
def test_windows_of_other_widths(race, rows, n, d):
    X, y = workloads.gaussian(rows(n), d)
    fits = race(
        lambda: flr.rolling(X, y, window=252), *window_peers(*table_of(X, y), None, None), rounds=3, keep_pages=True
    )
    assert_some_are_right(fits, X, y, lambda t: slice(t - 251, t + 1))


@pytest.mark.parametrize(
    "kind", ["20 rows", "100k rows", "expanding", "half-life", "time", "prices and timestamps", "rank-deficient"]
)
def test_windows_varied(race, rows, kind):
    X, y = workloads.gaussian(rows(N), 8)
    on, own = (
        np.random.default_rng(0).integers(3, size=len(y)).cumsum(),
        workloads.with_offsets(X) if "prices" in kind else X,
    )
    own = np.column_stack([X[:, :7], 2 * X[:, 0]]) if kind == "rank-deficient" else own
    window = {"20 rows": 20, "100k rows": len(y) // 10, "expanding": None, "half-life": None}.get(kind, 252)
    options = {"window": window, "half_life": 60 if kind == "half-life" else None, "on": on if kind == "time" else None}
    fits = race(lambda: flr.rolling(own, y, **options), Peer("252 plain rows", lambda: flr.rolling(X, y, window=252)))
    ages = on[-1] - on if kind == "time" else np.arange(len(y))[::-1]
    weights = (ages < (window or np.inf)) * 0.5 ** (ages / (options["half_life"] or np.inf))
    assert_allclose(fits.coef[-1], flr.ols(own, y, sample_weight=weights).coef, rtol=1e-7, atol=1e-10)


@pytest.mark.parametrize("repeats", [1, pytest.param(10, marks=pytest.mark.slow)], ids=["2M rows", "20M rows"])
def test_memory_of_groups_from_parquet(report, rows, tmp_path, repeats):
    X, y = workloads.gaussian(rows(2 * N), 8)
    table = table_of(X, y, key=np.random.default_rng(0).integers(10_000, size=len(y)))[0]
    pl.concat([table.lazy()] * repeats).sink_parquet(path := tmp_path / "a.parquet")
    job = f"fits = flr.grouped(flr.scan({str(path)!r}, target='y'), by='key')"
    setup = "import warnings; warnings.simplefilter('ignore'); flr.scan, flr.grouped"
    measured = in_a_process(setup, job, f"assert fits.n_rows.sum() == {repeats * len(y)}")
    path.unlink()
    report(measured)
    assert measured.peak_bytes < 600e6
