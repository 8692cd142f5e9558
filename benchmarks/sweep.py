"""Race seeded random fits against scikit-learn, check the answers, and draw the map: `make bench-sweep`."""

import argparse
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import random_cases
from harness import PAUSE, seconds
from matplotlib import rcParams
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from sklearn.base import clone
from sweep_checks import check

import fastlinreg as flr

NOISE = 0.9  # a speed-up below this is a loss
CLEAR = 1.5  # and one above this needs only two rounds
MAX_ROUNDS = 5
LONG = 10  # seconds


def speed_up(case, accelerated):
    """The ratio of the median times, with ours. The two take turns, and the answer is checked."""
    (X, y, keywords), models, times = case.data, case.models(), []
    if accelerated:
        models = clone(models[1]), models[1]

    def timed(model):
        (flr.accelerate.install if accelerated and model is models[0] else flr.accelerate.uninstall)()
        time.sleep(PAUSE)
        first = seconds(lambda: model.fit(X, y, **keywords))
        return first if first > 0.02 else seconds(lambda: model.fit(X, y, **keywords), int(0.02 / first))

    # Imports, compilation and first touches of memory stay out of the timings, unless the fits dwarf them.
    ours, theirs = map(timed, models)
    for _ in range(MAX_ROUNDS if min(ours, theirs) < LONG else 0):
        times.append([timed(model) for model in models])
        ours, theirs = np.median(times, axis=0)
        if len(times) >= 2 and (theirs > CLEAR * ours or np.sum(times) > 8):
            break
    if accelerated:
        found, expected = (model.score(X, y) for model in models)
        assert found > expected - 0.01, f"R^2 is {found:.3f}, and scikit-learn's own is {expected:.3f}"
    else:
        check(case, *models)
    return theirs / ours, ours


def draw(results):
    figure = Figure(figsize=(11, 4.8), layout="constrained")
    panels = figure.subplots(2, 5, sharex=True, sharey=True)
    for axes, estimator in zip(panels.flat, random_cases.SHARES, strict=True):
        for is_sparse, marker in (False, "o"), (True, "^"):
            own = [(c.d, c.n, ratio) for c, ratio in results if (c.estimator, c.is_sparse) == (estimator, is_sparse)]
            d, n, ratios = np.reshape(own, (-1, 3)).T
            edges = ["red" if ratio < 1 else "none" for ratio in ratios]
            points = axes.scatter(d, n, c=ratios, norm=LogNorm(1, 30), marker=marker, edgecolors=edges)
        axes.set(title=estimator, xscale="log", yscale="log", xlim=(0.5, 2e5), ylim=(5, 2e6))
    figure.supxlabel("columns (triangles are sparse; a red edge is a loss)")
    figure.supylabel("rows")
    figure.colorbar(points, ax=panels, label="speed-up", ticks=[1, 2, 5, 10, 30], format="%g", extend="both")
    return figure


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--only", type=int, nargs="+", help="run the cases with these numbers, and draw nothing")
    parser.add_argument("--map", default=Path(__file__).parents[1] / ".benchmarks/sweep.svg", type=Path)
    parser.add_argument("--accelerated", action="store_true", help="race scikit-learn's own classes, accelerated")
    options, results, wrong = parser.parse_args(), [], []
    warnings.filterwarnings("ignore", module="sklearn|scipy|numpy")
    for index in options.only or range(options.cases):
        case = random_cases.draw(options.seed, index)
        if options.accelerated and case.estimator in ("KernelRidgeCV", "LMSRegressor"):
            continue
        try:
            ratio, ours = speed_up(case, options.accelerated)
        except AssertionError as error:
            wrong.append(index)
            print(f"{case!s:<75} WRONG {error}", flush=True)
        else:
            print(f"{case!s:<75} {ours * 1e3:9.3f} ms {ratio:7.2f}x{' LOSS' * int(ratio < NOISE)}", flush=True)
            results.append((random_cases.draw(options.seed, index), ratio))  # without its data
    ratios = np.array([ratio for _, ratio in results])
    least, tenth, median = np.quantile(ratios, [0, 0.1, 0.5])
    print(f"Median {median:.2f}x, a tenth under {tenth:.2f}x, least {least:.2f}x.", end=" ")
    print(f"{(ratios < 1).sum()} under 1x, {(ratios < NOISE).sum()} of them beyond the noise. {len(wrong)} wrong.")
    if options.accelerated:
        print(flr.accelerate.report())
    if not options.only:
        rcParams.update({"svg.fonttype": "none", "svg.hashsalt": ""})
        options.map.parent.mkdir(exist_ok=True)
        draw(results).savefig(options.map, metadata={"Date": None})
    return bool(wrong) or least < NOISE


if __name__ == "__main__":
    sys.exit(int(main()))
