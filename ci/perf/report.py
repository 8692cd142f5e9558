"""The gate's findings: as Markdown, which is padded so that it reads as well in a terminal, and as JSON."""

import dataclasses
import json
from collections import Counter
from collections.abc import Iterator, Sequence

from . import accepted
from .counts import Counts
from .verdict import Case, Comparison, Verdict, growth

_UNITS = {"time": ("ns", "µs", "ms", "s"), "instructions": ("", "k", "M", "G"), "memory": ("B", "kB", "MB", "GB")}
_MAX_EXPLAINED = 10  # a kernel that every fit uses fails dozens of cases, for one reason


def summary(cases: Sequence[Case], notes: Sequence[str] = ()) -> str:
    """What has changed. It ends with the outcome, since a terminal shows the end."""
    against = " and ".join(f"{reference.label} ({reference.commit[:7]})" for reference in cases[0].references)
    ordered = sorted(cases, key=lambda case: list(Verdict).index(case.verdict))
    notable = [case for case in ordered if case.verdict not in (Verdict.OK, Verdict.SKIPPED)]
    failed = sorted((case for case in ordered if case.fails), key=_excess, reverse=True)
    new = [case for case in notable if case.verdict is Verdict.NEW]
    unexplained = len(failed[_MAX_EXPLAINED:])
    parts = [
        f"## Performance against {against}",
        _table(notable) if notable else "",
        *map(_explanation, failed[:_MAX_EXPLAINED]),
        f"{unexplained} more failed by less. Run one with `-k` to see why." if unexplained else "",
        "\n".join(f"- `{case.name}` is new. On REF: `{_gist(case.why_new)}`" for case in new),
        "\n".join(line for case in notable for line in _acceptances(case)),
        "\n".join(f"- `{case.name}` passes, but {loss}" for case in cases if not case.fails and (loss := _loss(case))),
        " ".join([_outcome(ordered), *notes]),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def as_markdown(cases: Sequence[Case], notes: Sequence[str] = ()) -> str:
    return f"{summary(cases, notes)}\n<details><summary>Every case</summary>\n\n{_table(cases)}\n\n</details>\n"


def as_json(cases: Sequence[Case]) -> str:
    records = [
        {
            "name": case.name,
            "verdict": str(case.verdict).lower(),
            "comparisons": [vars(own) | {"reference": own.reference.label} for own in case.comparisons],
            "runs": [dataclasses.asdict(run) for run in case.timed.runs] if case.timed else [],
        }
        for case in cases
    ]
    references = {reference.label: reference.commit for reference in cases[0].references}
    return json.dumps({"references": references, "passed": not any(case.fails for case in cases), "cases": records})


def _table(cases: Sequence[Case]) -> str:
    labels = [reference.label for reference in cases[0].references]
    measured = {comparison.measure for case in cases for comparison in case.comparisons}
    columns = {measure: labels[:1] if measure == "time" else labels for measure in _UNITS if measure in measured}
    rows = [["case", "verdict", *(heading for measure, own in columns.items() for heading in (measure, *own))]]
    for case in cases:
        rows.append([f"`{case.name}`".replace("|", r"\|"), str(case.verdict)])
        for measure, references in columns.items():
            found = {own.reference.label: own for own in case.comparisons if own.measure == measure}
            rows[-1].append(_amount(next(iter(found.values())).new, measure) if found else "")
            rows[-1] += [_change(found[label]) if label in found else "" for label in references]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    rows.insert(1, [(":" if place > 1 else "").rjust(width, "-") for place, width in enumerate(widths)])
    pads = [str.ljust] * 2 + [str.rjust] * (len(widths) - 2)
    lines = (" | ".join(pad(cell, width) for pad, cell, width in zip(pads, row, widths, strict=True)) for row in rows)
    return "\n".join(f"| {line} |" for line in lines)


def _explanation(case: Case) -> str:
    if case.breakage:
        return "### `{}` failed on {}\n\n~~~text\n{}\n~~~".format(case.name, *case.breakage)
    lines, explained = [f"### `{case.name}` costs more", ""], set()
    for own in (comparison for comparison in case.comparisons if comparison.is_over):
        lines.append(
            f"- {own.measure.capitalize()}: {_growth(own)} against {own.reference.label}, from "
            f"{_amount(own.old, own.measure)} to {_amount(own.new, own.measure)}. The limit is {own.limit - 1:+.1%}."
        )
        if own.measure not in explained:
            lines += _causes(case, own)
        explained.add(own.measure)
    return "\n".join(lines)


def _acceptances(case: Case) -> Iterator[str]:
    for own in case.comparisons:
        if own.is_accepted and own.reference == case.references[0]:
            for cost in own.reference.costs(case.name, own.measure):
                yield f"- `{case.name}` may take {cost.per_cent:g}% more {cost.measure}: {cost.reason}"


def _causes(case: Case, comparison: Comparison) -> list[str]:
    measure = comparison.measure
    if measure == "time" and case.timed:
        causes = [f"  - Each run: {', '.join(f'{ratio - 1:+.0%}' for ratio in case.timed.ratios)}"]
        return causes + [f"  - It {_loss(case)}"] * bool(case.timed.lost_threads)
    old, new = case.earlier[comparison.reference.label], case.counts or Counts()
    grown = growth(getattr(old, measure), getattr(new, measure))
    causes = [f"  - `{name}`: +{_amount(extra, measure)}" for name, extra in grown]
    if measure == "instructions":
        causes += [f"  - `{name}`: +{extra:,} in lines of Python run" for name, extra in growth(old.lines, new.lines)]
    return causes


def _loss(case: Case) -> str:
    shares = case.timed and case.timed.lost_threads
    return "has lost threads: their share of the work fell from {:.0%} to {:.0%}.".format(*shares) if shares else ""


def _outcome(cases: Sequence[Case]) -> str:
    tally = ", ".join(f"{count} {verdict}" for verdict, count in Counter(case.verdict for case in cases).items())
    if any(case.fails for case in cases):
        is_worse = any(case.verdict is Verdict.WORSE for case in cases)
        advice = f"If a cost is intended, add a line to `{accepted.FILE}`. " if is_worse else ""
        return f"**FAILED:** {tally}. {advice}See docs/performance-gate.md."
    return f"**Passed:** {tally}." if any(case.comparisons for case in cases) else f"**Nothing was compared:** {tally}."


def _excess(case: Case) -> tuple[bool, float]:
    return bool(case.breakage), max((own.ratio / own.limit for own in case.comparisons if own.is_over), default=0)


def _change(comparison: Comparison) -> str:
    return f"**{_growth(comparison)}**" if comparison.is_over else _growth(comparison)


def _growth(comparison: Comparison) -> str:
    ratio, decimals = comparison.ratio, 0 if comparison.measure == "time" else 1
    return f"{ratio:,.1f}x" if ratio >= 3 else f"{ratio - 1:+z.{decimals}%}"


def _amount(value: float, measure: str) -> str:
    value = float(f"{value * 1e9 if measure == 'time' else value:.3g}")
    power = sum(value >= 1000**power for power in (1, 2, 3))
    return f"{value / 1000**power:g} {_UNITS[measure][power]}".strip()


def _gist(failure: str | None) -> str:
    """pytest marks the error itself with an E."""
    lines = (failure or "skipped").splitlines()
    return next((line[1:] for line in lines if line.startswith("E ")), lines[0]).strip().replace("`", "'")[:200]
