"""The `race` fixture, and the table of ratios that ends a run."""

import statistics
import time

import numpy as np
import pytest
from harness import PAUSE, peak_allocation, peak_flops, read_bandwidth, seconds
from rich import box
from rich.console import Console
from rich.table import Table
from threadpoolctl import threadpool_info, threadpool_limits

import fastlinreg as flr

collect_ignore = ["gate", "outside"]  # ci/compare-perf runs the first
RESULTS = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--small", action="store_true", help="run every benchmark once at a small size, as a check")
    parser.addoption("--slow", action="store_true", help="also run the benchmarks that take minutes or gigabytes")


def pytest_configure(config):
    config.stash[RESULTS] = []
    config.addinivalue_line("markers", "slow: runs only with --slow or --small")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and not (item.config.getoption("--slow") or item.config.getoption("--small")):
        pytest.skip("pass --slow to run it")


@pytest.fixture(autouse=True)
def equal_threads():
    with threadpool_limits(flr.info()["threads"]):
        yield


@pytest.fixture
def small(request):
    return request.config.getoption("--small")


@pytest.fixture
def rows(small):
    """The number of rows to use for a benchmark of n."""
    return lambda n: min(n, 3_000) if small else n


@pytest.fixture
def race(benchmark, request, small):
    """Time `ours` with pytest-benchmark, and each peer before every round. Return our answer.

    A virtual machine may hand idle pages back to its host, and then take longer to map a large result than to compute
    it. With `keep_pages`, both sides find their memory recently used.
    """

    def run(ours, *peers, work=None, rounds=7, iterations=1, keep_pages=False):
        rounds, iterations, pause = (1, 1, 0) if small else (rounds, iterations, PAUSE)
        times = {peer.name: [] for peer in peers}

        def settle():
            np.ones(2**25 * (keep_pages and not small))
            time.sleep(pause)

        def run_peers():
            for peer in peers:
                settle()
                times[peer.name].append(peer.call() if peer.times_itself else seconds(peer.call, iterations))
            settle()

        answer = ours()
        benchmark.pedantic(lambda: seconds(ours, iterations), setup=run_peers, rounds=rounds)
        if not benchmark.disabled:
            benchmark.extra_info.update(
                seconds=benchmark.stats.stats.median / iterations,
                peers={p.name: {"seconds": statistics.median(times[p.name]), "target": p.target} for p in peers},
                floor=work.floor() if work and not small else None,
                memory=peak_allocation(ours),
            )
            request.config.stash[RESULTS].append((request.node.name.removeprefix("test_"), benchmark.extra_info))
        return answer

    return run


@pytest.fixture
def report(request):
    """Add a run of `in_a_process` to the table. Its memory is the whole process's."""

    def add(measured):
        result = {"seconds": measured.seconds, "floor": None, "memory": measured.peak_bytes, "peers": {}}
        request.config.stash[RESULTS].append((request.node.name.removeprefix("test_"), result))

    return add


def pytest_terminal_summary(terminalreporter, config):
    if not (results := config.stash[RESULTS]):
        return
    full_size = not config.getoption("--small")
    table = Table("workload", box=box.SIMPLE_HEAD)
    for heading in ("ours, ms", "/ floor", "MB", "peer", "peer, ms", "speed-up", "target"):
        table.add_column(heading, justify="left" if heading == "peer" else "right")
    for name, result in results:
        ours, floor = result["seconds"], result["floor"]
        cells = [name, f"{ours * 1e3:.4g}", f"{ours / floor:.2f}" if floor else "", f"{result['memory'] / 1e6:.1f}"]
        if not result["peers"]:
            table.add_row(*cells)
        for peer, figures in result["peers"].items():
            ratio, target = figures["seconds"] / ours, figures["target"]
            verdict = f"{target:.3g}x {'met' if ratio >= target else 'MISSED'}" if target and full_size else ""
            table.add_row(*cells, peer, f"{figures['seconds'] * 1e3:.4g}", f"{ratio:.2f}x", verdict)
            cells = [""] * len(cells)
        if "note" in result:
            table.add_row(f"  {result['note']}")

    terminalreporter.section("medians, beside peers in the same run" if full_size else "small sizes: not a measurement")
    console = Console(width=160, markup=False, highlight=False, color_system=None)
    with console.capture() as captured:
        console.print(table)
    terminalreporter.write_line("\n".join(line.rstrip() for line in captured.get().splitlines()))
    if full_size:
        setting = flr.info()
        # A BLAS held to an older processor's kernels, as by OPENBLAS_CORETYPE, would flatter every ratio.
        blas = ", ".join({pool["architecture"] for pool in threadpool_info() if pool.get("architecture")}) or "unknown"
        terminalreporter.write_line(
            f"Our kernels: {setting['simd']}. The BLAS's: {blas}. Threads: {setting['threads']}.\n"
            f"The floor is the larger of bytes at {read_bandwidth() / 1e9:.1f} GB/s "
            f"and operations at {peak_flops() / 1e9:.0f} GFLOP/s."
        )
