"""A pytest plugin that runs scikit-learn's own tests on fastlinreg. ci/scikit-learn-tests uses it."""

import sys
import tomllib
from fnmatch import fnmatchcase
from pathlib import Path

import pytest
from sklearn import kernel_ridge, linear_model

import fastlinreg as flr

MAX_FAILURES, MIN_SHARE = 20, 0.8  # under the accelerator
NAMESAKES = {
    theirs: getattr(flr, name)
    for name in flr.__all__
    if isinstance(theirs := getattr(linear_model, name, None) or getattr(kernel_ridge, name, None), type)
}


def pytest_addoption(parser):
    parser.addoption("--backend", choices=["accelerator", "classes"], required=True)


def pytest_sessionstart(session):
    if session.config.getoption("--backend") == "accelerator":
        flr.accelerate.install()
        return
    import sklearn.utils.estimator_checks  # noqa: F401  (which builds instances of the originals as it loads)

    for theirs, ours in NAMESAKES.items():
        setattr(kernel_ridge if theirs is kernel_ridge.KernelRidge else linear_model, theirs.__name__, ours)


def pytest_collection_modifyitems(config, items):
    with open(Path(__file__).with_name("expected_failures.toml"), "rb") as file:
        listed = tomllib.load(file)
    expected = listed["both"] + listed[config.getoption("--backend")]
    for item in items:
        for entry in expected:
            if any(fnmatchcase(item.name.replace("[", "(").replace("]", ")"), test) for test in entry["tests"]):
                item.add_marker(pytest.mark.xfail(reason=f"fastlinreg: {entry['reason']}"))


def pytest_sessionfinish(session):
    config = session.config
    terminal = config.pluginmanager.get_plugin("terminalreporter")
    n_failures = sum("fastlinreg: " in test.wasxfail for test in terminal.stats.get("xfailed", []))
    print(f"\n\nWith the {config.getoption('--backend')}, {n_failures} tests failed as expected.")
    if config.getoption("--backend") == "accelerator":
        print(report := flr.accelerate.report())
        if not config.getoption("keyword") and (report.share < MIN_SHARE or n_failures > MAX_FAILURES):
            print(f"It must accelerate {MIN_SHARE:.0%}, with at most {MAX_FAILURES} failures.", file=sys.stderr)
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
