"""Draw the results that `make bench` has kept, by commit: `make bench-history`."""

import json
import math
import statistics
import sys
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

RESULTS = Path(__file__).resolve().parent.parent / ".benchmarks"
_COLUMNS = 3
_MAX_LABELS = 12


class History(NamedTuple):
    commits: list[str]  # oldest first; a + marks uncommitted changes
    speed_ups: dict[str, dict[str, dict[str, list[float]]]]  # by workload, peer and commit
    targets: dict[tuple[str, str], float | None]


def load(files: Iterable[Path]) -> History:
    runs = sorted((json.loads(file.read_text()) for file in files), key=_place_in_history)
    speed_ups: dict[str, dict[str, dict[str, list[float]]]] = defaultdict(
        lambda: defaultdict(lambda: defaultdict(list))
    )
    commits, targets = [], {}
    for run in runs:
        commits.append(run["commit_info"]["id"][:7] + "+" * run["commit_info"]["dirty"])
        for benchmark in run["benchmarks"]:
            workload, result = benchmark["name"].removeprefix("test_"), benchmark["extra_info"]
            for peer, figures in result.get("peers", {}).items():
                speed_ups[workload][peer][commits[-1]].append(figures["seconds"] / result["seconds"])
                targets[workload, peer] = figures["target"]
    return History(list(dict.fromkeys(commits)), speed_ups, targets)


def draw(history: History) -> Figure:
    rows = math.ceil(len(history.speed_ups) / _COLUMNS)
    figure = Figure(figsize=(5 * _COLUMNS, 3 * rows + 0.5), layout="constrained")
    figure.suptitle("Speed-up over each peer, by commit. Higher is better; dashes are targets; + is uncommitted work.")
    for number, workload in enumerate(history.speed_ups, 1):
        _draw_workload(figure.add_subplot(rows, _COLUMNS, number), history, workload)
    return figure


def _draw_workload(axes: Axes, history: History, workload: str) -> None:
    for peer, by_commit in history.speed_ups[workload].items():
        places = [history.commits.index(commit) for commit in by_commit]
        (line,) = axes.plot(places, [statistics.median(runs) for runs in by_commit.values()], "o-", label=peer)
        if target := history.targets[workload, peer]:
            axes.axhline(target, color=line.get_color(), linestyle="--", linewidth=1)
    labelled = range(len(history.commits) - 1, -1, -math.ceil(len(history.commits) / _MAX_LABELS))
    axes.set_xticks(labelled, [history.commits[i] for i in labelled], rotation=45, ha="right", family="monospace")
    axes.set(title=workload, ylabel="times as fast", yscale="log", xlim=(-0.5, len(history.commits) - 0.5))
    low, high = axes.get_ylim()
    axes.set_ylim(low / 1.5, high * 1.5)  # so that noise does not fill the panel
    ticks = [step * 10.0**power for power in range(-3, 5) for step in (1, 2, 3, 5)]
    ticks = [tick for tick in ticks if low / 1.5 <= tick <= high * 1.5]
    axes.set_yticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.legend(fontsize="small")


def _place_in_history(run: dict[str, Any]) -> tuple[float, bool]:
    commit = run["commit_info"]
    return datetime.fromisoformat(commit.get("time") or run["datetime"]).timestamp(), commit["dirty"]


if __name__ == "__main__":
    kept = load((RESULTS / "runs").glob("*/*.json"))
    if not kept.speed_ups:
        sys.exit("There are no results yet. Run `make bench` first.")
    draw(kept).savefig(RESULTS / "history.png", dpi=100)
    print(f"Drew {len(kept.commits)} commit(s) in .benchmarks/history.png")
