"""Which steps of a Dask graph leave the order of the rows open.

A shuffle's rows come in the order that its tasks end in, and a merge's depend on how the optimiser
cuts its inputs. A frame's steps are known by their classes' names, and one that is not listed here
counts as reordering. An array shows only the names of its tasks.
"""

import re
from collections.abc import Iterable
from typing import Any

import dask.array
import numpy as np

from ...readers import Order

_KEEP_ORDER = {
    "Blockwise",
    "CreateOverlappingPartitions",
    "CumulativeFinalize",
    "GroupByCumulativeFinalizer",
    "IO",
    "Partitions",
    "Repartition",
    "ResolveOverlappingDivisions",
    "ReverseDataFrame",
    "StackPartition",
    "TreeReduce",
}
_SORTS = {"SortValuesBlockwise", "SortIndexBlockwise"}
_HOLD_A_GRAPH = {"FromDelayed", "FromGraph"}
# An array, or a frame made from one, keeps only the names of the tasks.
_REORDERING_TASK = re.compile(r"(disk|task|simple|p2p)shuffle|hashjoinp2p|broadcastjoin")


def lineage_of(collection: Any) -> Any:
    """What the functions below take: an array itself, or a frame's steps.

    Those are not optimised, since with fewer columns a merge may need no shuffle where the whole frame does.
    """
    if isinstance(collection, dask.array.Array):
        return collection
    divide_sorts(collection)
    return collection.expr.lower_completely()


def divide_sorts(frame: Any) -> None:
    """Have Dask find where each sort's partitions meet, which it remembers.

    Left alone, it computes that inside a cached_property. On Python 3.11 those hold a lock, for
    which the scheduler of a LocalCluster then waits for ever.
    """
    for step in reversed([step for step in frame.expr.walk() if "BaseSetIndexSortValues" in _kinds(step)]):
        _ = step.npartitions


def reorderings(lineage: Any) -> dict[str, Any]:
    """The last steps that reorder the rows, by name."""
    if isinstance(lineage, dask.array.Array):
        layers = [layer for layer in lineage.dask.layers.values() if layer.is_materialized()]
        return _reordering_tasks(key for layer in layers for key in layer)
    found: dict[str, Any] = {}
    stack, seen = [lineage], set()
    while stack:
        if (step := stack.pop())._name in seen:
            continue
        seen.add(step._name)
        kinds = _kinds(step)
        if kinds & _HOLD_A_GRAPH:
            found |= {} if _is_persisted(step) else _reordering_tasks(step.__dask_graph__())
        elif reorderings(step.frame) if kinds & _SORTS else _reorders(step, kinds):
            found[step._name] = step
        else:
            stack += [source for source in step.dependencies() if not _is_broadcast(source, step)]
    return found


def order_of(lineage: Any) -> Order:
    """After a sort, this computes the frame to look for ties."""
    if any(step is None or not _kinds(step) & _SORTS or _has_ties(step) for step in reorderings(lineage).values()):
        return Order.OPEN
    return Order.CHECKED if _opaque_steps(lineage) else Order.KEPT


def unsure_steps(lineage: Any) -> frozenset[str]:
    """Two results are sure to be in one order only if they share all of these, in one graph."""
    return frozenset({*reorderings(lineage), *_opaque_steps(lineage)})


def _opaque_steps(lineage: Any) -> set[str]:
    """Those that run the user's own code, or may: a frame's steps are hidden once it is turned into an array."""
    if isinstance(lineage, dask.array.Array):
        return {name for name, layer in lineage.dask.layers.items() if _holds_a_frame(name, layer)}
    return {step._name for step in lineage.walk() if _runs_users_code(step)}


def _holds_a_frame(name: str, layer: Any) -> bool:
    """Its partitions have keys of one number, where a persisted array's have only their own."""
    return "values-" in name and layer.is_materialized() and len({(key[0], len(key)) for key in layer}) > 1


def _reorders(step: Any, kinds: set[str]) -> bool:
    if "Merge" not in kinds:
        return not kinds & _KEEP_ORDER
    if "MergeAsofIndexed" in kinds or "Blockwise" not in kinds:
        return "MergeAsofIndexed" not in kinds
    # pandas keeps the order of the left rows, and each partition of them meets all that it can match.
    meets_all = step.right.npartitions == 1 or (step.left_index and step.right_index and step.known_divisions)
    return not (meets_all and step.how in ("inner", "left", "leftsemi"))


def _runs_users_code(step: Any) -> bool:
    if type(step).__name__ != "MapPartitions" and "FromMap" not in _kinds(step):
        return "FromDelayed" in _kinds(step)
    function = step.operand("func")
    module = getattr(getattr(function, "func", function), "__module__", None)
    return not (module or "").startswith(("dask.", "fastlinreg."))


def _is_broadcast(source: Any, step: Any) -> bool:
    """Such as the means that are subtracted from every row."""
    return bool(source.ndim < step.ndim and source.npartitions == 1 and len(step.dependencies()) > 1 < step.npartitions)


def _has_ties(sort: Any) -> bool:
    """Equal keys land in the same partition, in an order that the sort does not define."""
    from dask.dataframe import dask_expr

    by = sort.operand("sort_kwargs")["by"] if "SortValuesBlockwise" in _kinds(sort) else None
    partitions = dask_expr.new_collection(sort).to_delayed()
    return any(dask.compute(*(dask.delayed(_repeats_a_key)(partition, by) for partition in partitions)))


def _repeats_a_key(partition: Any, by: Any) -> bool:
    return bool((partition.index if by is None else partition[by]).duplicated().any())


def _kinds(step: Any) -> set[str]:
    return {kind.__name__ for kind in type(step).__mro__}


def _reordering_tasks(keys: Iterable[Any]) -> dict[str, None]:
    names = {key[0] if isinstance(key, tuple) else key for key in keys}
    return {name: None for name in names if isinstance(name, str) and _REORDERING_TASK.search(name)}


def is_held(lineage: Any) -> bool:
    """Whether it is persisted, or only picks columns of what is, so that no pass computes it again."""
    if isinstance(lineage, dask.array.Array):
        layers = lineage.dask.layers.values()
        return all(layer.is_materialized() and all(map(_is_result, layer.values())) for layer in layers)
    return all("Projection" in _kinds(step) or _is_persisted(step) for step in lineage.walk())


def _is_persisted(step: Any) -> bool:
    return "FromGraph" in _kinds(step) and len(step.operand("layer")) <= len(step.operand("keys"))


def _is_result(node: Any) -> bool:
    return isinstance(node, np.ndarray) or type(node).__name__ == "Future"
