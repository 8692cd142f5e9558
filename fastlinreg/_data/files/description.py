"""The text that `describe()` returns. The user's own words are quoted, so they cannot steer a terminal."""

from collections.abc import Iterator, Sequence

from ..._base import count, listed
from ..blocks import Categories, FeaturePipeline
from .account import Account, worded
from .column_types import Plan, Request
from .file import File
from .piece import CONTINUED, HEADER


class Description(str):
    """It shows as its lines at a prompt too."""

    def __repr__(self) -> str:
        return str(self)


def description(
    files: Sequence[File], request: Request, plan: Plan, pipeline: FeaturePipeline, account: Account
) -> Description:
    sections = {
        "Files": map(_dialect, files),
        "Columns": _roles(request, plan, pipeline),
        _counts(account): _left_out(account),
    }
    return Description("\n".join("\n  ".join([title, *lines]) for title, lines in sections.items()))


def _dialect(file: File) -> str:
    facts = [file.kind]
    if file.separator:
        facts += [f"encoding {file.encoding or 'utf-8'}", f"separator {file.separator!r}"]
    if file.numbers.decimal:
        facts.append(f"decimal mark {file.numbers.decimal!r}")
    if file.header_line is not None:
        facts.append(f"header at {file.origin.unit} {file.header_line}" if file.header_line else "no header")
    if file.form.na_values:
        facts.append(f"also missing: {listed(file.form.na_values)}")
    return f"{file.label}: {', '.join(facts)}"


def _roles(request: Request, plan: Plan, pipeline: FeaturePipeline) -> Iterator[str]:
    first = plan.first
    reasons = {name: reason for reason, names in plan.left_out.items() for name in names}
    roles = {first.find(name): "target" if name in request.targets else "weight" for name in request.numbers}
    for j, (name, role) in enumerate(plan.features.items()):
        kind = _levels(pipeline.factors[j]) if role == "levels" else "days since 1970" if role == "date" else "numbers"
        roles[first.find(name)] = f"feature, {kind}"
    for j, name in enumerate(first.names):
        said = roles.get(j) or f"left out, {reasons.get(name, 'not among the features') if name else 'no name'}"
        said += f", with {unit!r} dropped" if (unit := first.numbers.units.get(j)) else ""
        said += ", from the folders' names" * (j >= first.n_stored)
        yield f"{repr(name) if name else f'column {j + 1}'}: {said}"


def _levels(factor: Categories) -> str:
    reference = f", reference {factor.levels[0]!r}" * factor.has_reference
    return f"categorical with {count(len(factor.levels), 'level')} ({listed(factor.levels)}){reference}"


def _counts(account: Account) -> str:
    n_header, n_continued = account.skipped[HEADER], account.skipped[CONTINUED]
    n_skipped = account.skipped.total() - n_header - n_continued
    return (
        f"Lines: {account.n_kept + account.n_dropped + account.skipped.total():,} in all, {account.n_kept:,} fitted, "
        f"{account.n_dropped:,} dropped, {n_skipped:,} skipped, {n_header:,} of header"
        + f", {n_continued:,} that continue a quoted value"
        * bool(n_continued)
    )


def _left_out(account: Account) -> Iterator[str]:
    yield from map(worded, sorted(run for runs in account.runs.values() for run in runs))
    for reason, runs in account.runs.items():
        n_lines = account.skipped.get(reason, account.n_dropped)
        if n_more := n_lines - sum(run.last - run.first + 1 for run in runs):
            yield f"and {n_more:,} more ({reason})"
