"""The gate's findings, as Markdown and as JSON."""

import dataclasses
import json
import statistics
from collections.abc import Sequence

from .verdict import Case, Verdict


def as_markdown(cases: Sequence[Case], reference: str) -> str:
    """Padded, so that it reads as well in a terminal. Failures come first."""
    rows = [["case", "REF, ms", "now, ms", "ratio", "verdict", "each run"]]
    for case in sorted(cases, key=lambda case: not case.fails):
        old, new, ratio = _summary(case)
        figures = [_milliseconds(old), _milliseconds(new), "" if ratio is None else f"{ratio:.2f}"]
        runs = " ".join(f"{each:.2f}" for each in case.ratios) if len(case.ratios) > 1 else ""
        rows.append([f"`{case.name}`".replace("|", r"\|"), *figures, str(case.verdict), runs])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    is_number = [False, True, True, True, False, False]
    rows.insert(1, [(":" if right else "").rjust(width, "-") for right, width in zip(is_number, widths, strict=True)])
    pads = [str.rjust if right else str.ljust for right in is_number]
    table = [f"| {' | '.join(pad(cell, n) for pad, cell, n in zip(pads, row, widths, strict=True))} |" for row in rows]
    return "\n".join([f"## Performance against {reference[:12]}", "", *table, "", *_conclusions(cases), ""])


def as_json(cases: Sequence[Case], reference: str) -> str:
    records = [
        {
            "name": case.name,
            "verdict": str(case.verdict).lower(),
            **dict(zip(("reference_seconds", "candidate_seconds", "ratio"), _summary(case), strict=True)),
            "runs": [dataclasses.asdict(run) for run in case.runs],
        }
        for case in cases
    ]
    passed = not any(case.fails for case in cases)
    return json.dumps({"reference": reference, "threshold": cases[0].threshold, "passed": passed, "cases": records})


def _summary(case: Case) -> tuple[float | None, float | None, float | None]:
    old = [seconds for run in case.runs for seconds in run.reference.seconds]
    new = [seconds for run in case.runs for seconds in run.candidate.seconds]
    return _median(old), _median(new), _median(case.ratios)


def _conclusions(cases: Sequence[Case]) -> list[str]:
    lines, allowed = [], f"{100 * cases[0].threshold:g}%"
    for case in cases:
        if case.verdict is Verdict.SLOWER:
            extra = statistics.median(case.ratios) - 1
            lines.append(
                f"- FAILED: `{case.name}` is {extra:.0%} slower, confirmed by a rerun. The limit is {allowed}."
            )
        elif case.verdict is Verdict.BROKEN:
            sides = [("the working tree", run.candidate) for run in case.runs] + [
                ("REF", run.reference) for run in case.runs
            ]
            where, why = next((where, side.failure) for where, side in sides if not side.seconds)
            lines += [
                f"- FAILED: `{case.name}` did not run on {where}.",
                "",
                "~~~text",
                why or "It was skipped.",
                "~~~",
            ]
        elif case.verdict is Verdict.NEW:
            lines.append(f"- `{case.name}` is new. On REF: `{_gist(case.runs[-1].reference.failure)}`")
    compared = sum(bool(case.ratios) for case in cases)
    if any(case.fails for case in cases):
        ending = "See docs/performance-gate.md for what to do."
    elif compared:
        ending = f"Passed: {compared} of {len(cases)} cases were compared, and none is over {allowed} slower."
    else:
        ending = "Nothing was compared: no case ran on both sides."
    return [*lines, "", ending] if lines else [ending]


def _gist(failure: str | None) -> str:
    """pytest marks the error itself with an E."""
    lines = (failure or "skipped").splitlines()
    return next((line[1:] for line in lines if line.startswith("E ")), lines[0]).strip().replace("`", "'")[:200]


def _median(values: Sequence[float]) -> float | None:
    return statistics.median(values) if values else None


def _milliseconds(seconds: float | None) -> str:
    return "" if seconds is None else f"{seconds * 1e3:.3f}" if seconds < 1e-3 else f"{seconds * 1e3:.1f}"
