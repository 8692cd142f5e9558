"""The `measure` fixture: one side of ci/compare-perf. ci/perf/turns.py holds the other end of the pipe."""

import os
from multiprocessing.connection import Connection

import pytest
from harness import seconds

PIPE = Connection(int(os.environ["GATE_PIPE"])) if "GATE_PIPE" in os.environ else None
TIMINGS = []


def exchange(answer=True):
    """Answer the last instruction, and wait for the next."""
    PIPE.send(answer)
    return PIPE.recv()


def await_turn():
    """Start each round on the same CPU as the other side does: one CPU can stay busier than another for seconds."""
    exchange()
    if hasattr(os, "sched_setaffinity"):
        allowed = os.sched_getaffinity(0)
        os.sched_setaffinity(0, {min(allowed)})
        os.sched_setaffinity(0, allowed)


@pytest.fixture
def measure(benchmark):
    """Time a call, in turns with the other build, and return its result for the case to check."""

    def run(call):
        result = call()  # imports and other first-call costs stay out of the timings
        exchange()
        rounds, iterations = exchange(min(seconds(call), seconds(call)))

        def one_round():
            for _ in range(iterations):
                call()

        benchmark.pedantic(one_round, setup=await_turn, rounds=rounds)
        TIMINGS.extend(total / iterations for total in benchmark.stats.stats.data)
        exchange()
        return result

    if PIPE is None:
        pytest.skip("ci/compare-perf runs these cases, each in a process of its own")
    return run


def pytest_runtest_logreport(report):
    if PIPE is None:
        return
    if report.failed:
        PIPE.send({"failure": report.longreprtext[-2000:]})
    elif report.skipped:
        PIPE.send({"skipped": True})
    elif report.when == "call":
        PIPE.send({"seconds": TIMINGS} if TIMINGS else {"failure": "It never called `measure`."})
