"""Whether a Polars LazyFrame keeps its order, from the plan that `explain` prints.

A step that is not listed here counts as reordering, so a later Polars can only make this more cautious.
"""

import re
from contextlib import suppress
from typing import Any

import polars as pl

from ..passes import Order

_ONE_INPUT = r"FILTER|FROM$|SELECT |WITH_COLUMNS|\[|simple π|SLICE|CACHE|RENAME|DROP|UNNEST|ROW.INDEX|hint\.sorted"
_KEEPS_ORDER = re.compile(
    rf"{_ONE_INPUT}|\w+ SCAN |DF |PROJECT|SELECTION|ESTIMATED ROWS|EXPLODE|HCONCAT|UNION$|PLAN \d|END |OPAQUE_PYTHON"
    r"|ASOF JOIN|(LEFT|RIGHT) PLAN|(AGGREGATE|UNIQUE|UNION|SORT BY )\[[^\]]*maintain_order: true"
)
_JOIN = re.compile(r"\w+ JOIN")
_REORDERING_EXPRESSION = re.compile(r"\.(shuffle|sample\w*|unique|value_counts|mode|top_k\w*|bottom_k\w*)\(")
_USERS_CODE = re.compile(r"PYTHON|python_udf|map_list|\.sort(_by)?\(")
_SORT = re.compile(r'SORT BY (?:\[.*\] )?\[(col\("[^"]*"\)(?:, col\("[^"]*"\))*)\]')


def order_of(frame: pl.LazyFrame) -> Order:
    """After a sort, this runs the query to look for ties."""
    steps = [line.strip() for line in frame.explain(optimized=False).splitlines() if line.strip()]
    last = next((i for i, step in enumerate(steps) if not re.match(_ONE_INPUT, step)), 0)
    order = _of_steps(steps, frame)
    if order == Order.KEPT or not steps[last].startswith("SORT BY"):
        return order
    keys = re.findall(r'col\("([^"]*)"\)', sort[1]) if (sort := _SORT.fullmatch(steps[last])) else []
    if not keys or not set(keys) <= set(frame.collect_schema()):
        return max(_of_steps(steps[:last], frame), Order.CHECKED)  # the keys are gone, and any ties with them
    has_ties = frame.select(pl.struct(*dict.fromkeys(keys)).is_duplicated().any()).collect().item()
    return order if has_ties else _of_steps(steps[:last], frame)


def _of_steps(steps: list[str], frame: pl.LazyFrame) -> Order:
    others = [step for step in steps if not _KEEPS_ORDER.match(step)]
    if any(map(_REORDERING_EXPRESSION.search, steps)) or not all(map(_JOIN.match, others)):
        return Order.OPEN
    if others and not _joins_maintain_order(frame):
        return Order.OPEN
    return Order.CHECKED if others or any(map(_USERS_CODE.search, steps)) else Order.KEPT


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
