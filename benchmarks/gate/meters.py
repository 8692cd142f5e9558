"""A pytest plugin: the `measure` fixture, and what it reads off a call."""

import ctypes
import gc
import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

import memray
import pytest
from harness import seconds
from server import METER, PIPE, READING, conclude, exchange

Call = Callable[[], Any]
_MAPS = memray.AllocatorType.MMAP, memray.AllocatorType.MUNMAP


@pytest.fixture
def measure(request: pytest.FixtureRequest) -> Callable[..., Any]:
    """Measure a call, and return its result for the case to check.

    A call of a few microseconds needs `repeats`, or its count would be mostly the interpreter's warming up.
    """
    if PIPE is None:
        pytest.skip("ci/compare-perf runs these cases")

    def run(call: Call, repeats: int = 1) -> Any:
        assert not READING, "It measured more than once."
        if METER == "coverage":
            conclude(_coverage(call))
        result = call()  # imports and other first-call costs are not measured
        if METER == "instructions":
            conclude(_instructions(call, repeats))  # the answer is checked at full size
        elif METER == "memory":
            READING.update(memory=_peak_memory(call, request.getfixturevalue("tmp_path")), lines=_lines_run(call))
        else:
            READING.update(_time_in_turns(call, request.getfixturevalue("benchmark")))
        return result

    return run


def _time_in_turns(call: Call, benchmark: Any) -> dict[str, Any]:
    """See ci/perf/turns.py."""
    exchange()
    rounds, iterations = exchange(seconds(call))
    process, caller = time.process_time(), time.thread_time()
    benchmark.pedantic(lambda: seconds(call, iterations), setup=_await_turn, rounds=rounds)
    threaded = max(1 - (time.thread_time() - caller) / (time.process_time() - process), 0)
    exchange()
    return {"seconds": [total / iterations for total in benchmark.stats.stats.data], "threaded": threaded}


def _await_turn() -> None:
    """Start each round on the same CPU as the other side does: one CPU can stay busier than another for seconds."""
    exchange()
    if hasattr(os, "sched_setaffinity"):
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(allowed)})
        os.sched_setaffinity(0, allowed)
        # Left to the scheduler, a new helper can share that CPU for seconds, and its loss would not show.
        for thread in threading.enumerate():
            # After a fork, this thread's native_id is still the parent's.
            if thread is not threading.current_thread() and thread.native_id and len(allowed) > 1:
                with suppress(ProcessLookupError):
                    os.sched_setaffinity(thread.native_id, allowed - {min(allowed)})


@cache
def callgrind() -> Any:
    """Its client requests. From the first use it translates code for counting, and forks inherit what it has."""
    requests = ctypes.CDLL(os.environ["GATE_CALLGRIND"])
    requests.start()
    return requests


def _instructions(call: Call, repeats: int) -> dict[str, Any]:
    zero, dump = callgrind().zero, callgrind().dump
    gc.disable()
    for _ in range(repeats - 1):
        call()
    zero()
    for _ in range(repeats):
        call()
    dump()
    return {"process": os.getpid(), "repeats": repeats, "jitted": _jitted()}


def _jitted() -> dict[int, str]:
    """Numba's kernels by their addresses, since Callgrind finds no symbols for them."""
    modules = [module for name, module in sys.modules.items() if name.startswith("fastlinreg.") and "jit" in name]
    kernels = [value for module in modules for value in vars(module).values() if hasattr(value, "overloads")]
    return {
        compiled.library.get_pointer_to_function(compiled.fndesc.llvm_func_name): kernel.__name__
        for kernel in kernels
        for compiled in kernel.overloads.values()
    }


def _peak_memory(call: Call, folder: Path) -> dict[str, int]:
    """The bytes that Python, NumPy and C hold at the peak, by the innermost of our functions that asked for them."""
    gc.disable()
    with memray.Tracker(file := folder / "memray.bin", trace_python_allocators=True):
        call()
    # memray's own peak includes mappings, such as those of files and stacks, which are only address space.
    records = [record for record in memray.FileReader(file).get_allocation_records() if record.allocator not in _MAPS]
    totals = [total for total, _ in _replay(records)]
    *_, (_, live) = _replay(records[: totals.index(max(totals)) + 1])
    held: Counter[str] = Counter()
    for record in live.values():
        stack = record.stack_trace() or [("a thread outside Python", "", 0)]
        function, source, _ = next((frame for frame in stack if _is_ours(frame[1])), stack[0])
        held[_label(function, source)] += record.size
    return dict(held)


def _replay(records: list[Any]) -> Iterator[tuple[int, dict[int, Any]]]:
    """After each allocation or release, the bytes held and their records. A release has a size of 0."""
    total, live = 0, {}
    for record in records:
        if earlier := live.pop(record.address, None):
            total -= earlier.size
        if record.size:
            live[record.address], total = record, total + record.size
        yield total, live


def _lines_run(call: Call) -> dict[str, int]:
    """Callgrind sees only the interpreter. This says which Python functions gave it more to do."""
    lines: Counter[Any] = Counter()

    def trace(frame: FrameType, event: str, _: Any) -> Any:
        lines[frame.f_code] += event == "line"
        return trace

    sys.settrace(trace)
    call()
    sys.settrace(None)
    named: Counter[str] = Counter()
    for code, count in lines.items():
        named[_label(code.co_name, code.co_filename)] += count
    return dict(named)


def _coverage(call: Call) -> dict[str, Any]:
    """For the tests: what the call runs, and which solvers answer of those that the plan could have chosen."""
    found: dict[str, set[Any]] = {"functions": set(), "offered": set(), "answered": set()}

    def watch(frame: FrameType, event: str, value: Any) -> None:
        code, module = frame.f_code, frame.f_globals.get("__name__", "")
        if event != "return" or not module.startswith("fastlinreg"):
            return
        local = frame.f_locals
        found["functions"] |= {code.co_qualname + "@" + code.co_filename}
        if "self" in local:
            found["functions"] |= {f"{type(local['self']).__name__}.{code.co_name}"}
        if code.co_name == "first_answer":
            table, solvers = (frame.f_back.f_globals["__name__"], type(local["problem"]).__name__), local["solvers"]
        elif "lstsq_plan" in code.co_names and "name" in local and value is not None:
            table, solvers = (module, "lstsq"), frame.f_globals["_SOLVERS"]
        else:
            return
        found["offered"] |= {(*table, name) for name in solvers}
        found["answered"] |= {(*table, local["name"])}

    sys.setprofile(watch)
    call()
    sys.setprofile(None)
    return found


def _is_ours(source: str) -> bool:
    return Path(source).is_relative_to(Path(os.environ["GATE_BUILD"]))


def _label(function: str, source: str) -> str:
    """Without folders, so that a function is the same in each build."""
    return f"{function} ({Path(source).name})" if source else function
