"""Whether a Polars LazyFrame keeps its order, from the plan that `explain` prints with its last step first.

A step that is not listed here counts as reordering, so a later Polars can only make this more cautious.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import polars as pl

from ..readers import Order

_KEEPS_ORDER = re.compile(
    r"FILTER|FROM$|SELECT|WITH_COLUMNS|\[|simple π|SLICE|CACHE|RENAME|DROP|UNNEST|EXPLODE|ROW.INDEX|hint\.sorted"
    r"|\w+ SCAN |DF |PROJECT|ESTIMATED ROWS|HCONCAT|UNION$|PLAN \d|END |OPAQUE_PYTHON|ASOF JOIN|(LEFT|RIGHT) PLAN"
    r"|(AGGREGATE|UNIQUE|UNION|SORT BY )\[[^\]]*maintain_order: true"
)
_JOIN = re.compile(r"\w+ JOIN")
_OPEN_EXPRESSION = re.compile(r"\.(top|bottom)_k|\.(unique|value_counts|mode)\(\)(?!\.(first|implode|len|count)\()")
_CHECKED_EXPRESSION = re.compile(r"PYTHON|python_udf|map_list|\.(sort|shuffle|sample)\w*\(")
_COLUMN, _ALIAS = re.compile(r'col\("([^"]*)"\)'), re.compile(r'\.alias\("([^"]*)"\)$')
_SORT = re.compile(rf"SORT BY (?:\[.*\] )?\[{_COLUMN.pattern}(?:, {_COLUMN.pattern})*\]")
_TOKEN = re.compile(r'"[^"]*"|.')


def order_of(frame: pl.LazyFrame) -> Order:
    """After a sort, this runs the query to look for ties."""
    steps, follow_a_sort = _deciding_steps(frame)
    others = [step for step in steps if not _KEEPS_ORDER.match(step)]
    if any(map(_OPEN_EXPRESSION.search, steps)) or not all(map(_JOIN.match, others)):
        return Order.OPEN
    if others and not _joins_maintain_order(frame):
        return Order.OPEN
    return Order.CHECKED if others or follow_a_sort or any(map(_CHECKED_EXPRESSION.search, steps)) else Order.KEPT


def _deciding_steps(frame: pl.LazyFrame) -> tuple[list[str], bool]:
    """All but a sort that fixes the order, and its inputs; and whether any follows it, and may have hidden ties."""
    steps: list[str] = []
    sort_indent: int | None = None
    follow_a_sort = False
    for line in frame.explain(optimized=False).splitlines():
        step, indent = line.strip(), len(line) - len(line.lstrip())
        if not step or (sort_indent is not None and indent > sort_indent):
            continue
        if _SORT.fullmatch(step) and _has_no_ties(frame, _COLUMN.findall(step), steps):
            sort_indent, follow_a_sort = indent, bool(steps)
        else:
            sort_indent = None
            steps.append(step)
    return steps, follow_a_sort


def _has_no_ties(frame: pl.LazyFrame, keys: list[str], later: list[str]) -> bool:
    """Only the result can be queried, so the keys must have come through the later steps as they were."""
    changed = {name for step in later for name in _computed(step)}
    if changed.intersection([*keys, None]) or not set(keys) <= set(frame.collect_schema()):
        return False
    return not frame.select(pl.struct(*dict.fromkeys(keys)).is_duplicated().any()).collect().item()


def _computed(step: str) -> Iterator[str | None]:
    """The names of the columns that a step may make anew. None stands for any."""
    if step.startswith(("UNNEST", "HCONCAT", "RENAME", "OPAQUE")):
        yield None
    if index := re.match(r"ROW INDEX name: (.*), offset", step):
        yield index[1]
    if not step.startswith(("SELECT", "[")):
        return
    depth, expression = 0, ""
    for token in _TOKEN.findall(step[step.find("[") :]):
        depth += (token in "[(") - (token in "])")
        if depth and (depth > 1 or token not in "[,"):
            expression += token
            continue
        expression = expression.strip()
        if alias := _ALIAS.search(expression):
            yield alias[1]
        elif any(map(str.islower, expression)) and not _COLUMN.fullmatch(expression):  # named after some input
            first = _COLUMN.match(expression)
            yield from (
                [None] if ".struct." in expression else [first[1]] if first else _COLUMN.findall(expression) or [None]
            )
        expression = ""


def _joins_maintain_order(frame: pl.LazyFrame) -> bool:
    """`explain` does not print that option. Only the interface for Polars' other engines shows it, and may change."""
    with suppress(AttributeError, NotImplementedError, TypeError):
        plan: Any = frame._ldf.visit()
        nodes, joins = [plan.get_node()], []
        while nodes:
            plan.set_node(nodes.pop())
            nodes += plan.get_inputs()
            if type(node := plan.view_current_node()).__name__ == "Join":
                joins.append(node.options[-1] in ("left", "right", "left_right", "right_left"))
        return bool(joins) and all(joins)
    return False
