import sys
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from numpy.testing import assert_allclose
from problems import gaussian

import fastlinreg as flr

X, y = gaussian(200, 4)
PLOTS = {
    "path": lambda: (flr.lasso_path(X, y),),
    "cross_validation": lambda: (flr.ridge_cv(X, y, alphas=[0, 1, 10]),),
    "convergence": lambda: (flr.gradient_descent(X, y, history=True),),
    "residuals": lambda: (flr.kernel_ridge(X, y), flr.source(X, y)),
    "influence": lambda: (flr.influence(X, y),),
    "coefficients": lambda: (flr.rolling(X, y, window=30, std_err=True),),
}


def drawn(name, *arguments):
    ax = Figure().subplots()
    assert getattr(flr.plot, name)(*arguments, ax=ax) is ax
    ax.figure.draw_without_rendering()
    return ax


@pytest.mark.parametrize("name", PLOTS)
def test_each_plot_is_labelled(name):
    pyplot.switch_backend("agg")
    ax = getattr(flr.plot, name)(*PLOTS[name]())
    assert all([ax.get_xlabel(), ax.get_ylabel(), ax.get_title(), ax.get_legend()])
    pyplot.close(ax.figure)
    with pytest.raises(TypeError, match="takes the result of"):
        getattr(flr.plot, name)(None, *PLOTS[name]()[1:])


def test_names_stay_text():
    names = [r"$\bad{$", "_id", "<b>[x]", "a$ b$"]
    legend = drawn("path", flr.ridge_path(pd.DataFrame(X, columns=names), y)).get_legend()
    assert sorted(text.get_text() for text in legend.get_texts()) == sorted(names)


def test_no_step_is_longer_than_predicted():
    observed, predicted = (line.get_ydata() for line in drawn("convergence", *PLOTS["convergence"]()).lines)
    assert (observed <= predicted * (1 + 1e-6)).all()
    assert predicted[1] / predicted[0] == pytest.approx(flr.gd_operator(X, y).contraction)


def test_many_rows_become_a_density_that_keeps_its_outlier():
    X, y = gaussian(50_000, 2)
    y[777] += 100
    fit = flr.ols(X, y)
    mesh, dots = drawn("residuals", fit, X, y).collections
    assert mesh.get_array().sum() + len(dots.get_offsets()) == 50_000
    assert_allclose(dots.get_offsets()[:, 1].max(), y[777] - fit.predict(X)[777])
    assert drawn("influence", flr.influence(X, y)).get_legend().get_texts()[0].get_text().startswith("row 777:")


def test_degenerate_results_still_draw():
    assert "rows 0, 1, 2, 3 and 196 more" in drawn("influence", flr.influence(X, X[:, 0])).get_title()
    assert drawn("influence", flr.influence(np.eye(4)[np.arange(6000) % 4], np.arange(6000))).collections
    assert len(drawn("convergence", flr.gradient_descent(X, 0 * y, history=True)).lines) == 1
    assert len(drawn("path", flr.lasso_path(X, y, alphas=[1e9])).lines) == 1
    assert drawn("residuals", flr.ols(ones := np.ones((9000, 1)), ones), ones, ones).collections


def test_without_matplotlib(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"fastlinreg\[plot\]"):
        flr.plot.path(*PLOTS["path"]())


@pytest.mark.parametrize(("scale", "shift"), [(1e5, 2e5), (1e-4, 0), (0.01, -999.5)])
@pytest.mark.parametrize("inches", [4, 6.4])
def test_the_residuals_tick_labels_do_not_overlap(scale, shift, inches):
    X, y = gaussian(6000, 2)
    y = shift + scale * y / y.std()
    ax = flr.plot.residuals(flr.ols(X, y), X, y, ax=Figure((inches, 4), layout="constrained").subplots())
    ax.figure.draw_without_rendering()
    boxes = [label.get_window_extent() for label in ax.get_xticklabels()]
    assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def test_many_fits_keep_their_spikes_and_their_keys():
    X, y = gaussian(50_000, 1)
    y[777] += 1000
    fits = flr.rolling(X, y, window=5)
    (line,) = drawn("coefficients", fits).lines
    assert len(line.get_ydata()) <= 5_000
    assert np.nanmax(abs(line.get_ydata())) == np.nanmax(abs(fits.coef))
    keys = np.array([r"$\bad{$", "b"])[np.arange(50_000) % 2]
    assert [text.get_text() for text in drawn("coefficients", flr.grouped(X, y, by=keys)).get_xticklabels()] == [
        *keys[:2]
    ]
    assert len(drawn("coefficients", flr.rolling(X, y, window=9, by=keys)).lines) == 2
    fits = flr.grouped(X, y, by=np.arange(50_000) // 10)
    assert drawn("coefficients", fits).lines[0].get_ydata()[99] == pytest.approx(np.median(fits.coef))
