"""Lasso solvers that run in processes of their own: adelie, which needs NumPy 1, and R's glmnet.

Each reads the problem from raw files in a folder. For each line "tolerance threads" on its input, it fits the alphas
that are then in the folder, with no intercept, writes the coefficients there, and prints the seconds of the fit alone.
"""

import shutil
import subprocess
from functools import cache, partial
from pathlib import Path

import numpy as np
from checks import relative_gap
from harness import Peer

import fastlinreg as flr

HERE = Path(__file__).parent
TOLERANCES = np.logspace(-7, -20, 14)


@cache
def has_r_package(name):
    command = ["Rscript", "-e", f"library({name})"]
    return bool(shutil.which("Rscript")) and not subprocess.run(command, capture_output=True).returncode


@cache
def installed():
    commands = {}
    if (python := HERE.parent / ".venv/adelie/bin/python").exists():
        commands["adelie"] = [python, HERE / "outside/adelie_peer.py"]
    if has_r_package("glmnet"):
        commands["glmnet"] = ["Rscript", HERE / "outside/glmnet_peer.R"]
    return commands


def start(stack, folder, X, y, alphas, gap, targets):
    """Each that is installed, with the settings that reach the gap soonest."""
    arrays = {"y": y}
    if isinstance(X, np.ndarray):
        arrays["values"] = X.ravel(order="F")
    else:
        arrays |= {"values": X.data, "rows": X.indices.astype(np.int32), "starts": X.indptr.astype(np.int32)}
    for name, array in arrays.items():
        array.tofile(folder / name)

    def reaches_gap():
        coefs = np.fromfile(folder / "coefs").reshape(-1, X.shape[1])[-len(alphas) :]
        return all(relative_gap(coef, X, y, alpha) <= gap for coef, alpha in zip(coefs, alphas, strict=True))

    # Both are made for paths. A small alpha can take them minutes alone, and a second at the end of a path.
    largest = abs(y @ X).max() / len(y)
    paths = [alphas] if len(alphas) > 1 else [*(np.geomspace(largest, alphas[0], count) for count in (20, 5)), alphas]
    peers, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    for name, command in installed().items():
        fit = partial(_fit, stack.enter_context(subprocess.Popen([*command, folder], **pipes)), folder)
        fit = _quickest(fit, paths, reaches_gap)
        assert fit is not None, f"{name} does not reach the gap at any tolerance"
        threads = min((min(fit(count) for _ in range(2)), count) for count in {1, flr.info()["threads"]})[1]
        peers.append(Peer(name, partial(fit, threads), targets.get(name), times_itself=True))
    return peers


def _quickest(fit, paths, reaches_gap):
    """`fit` on the path that is quickest at the loosest tolerance that reaches the gap."""
    best, least_seconds = None, np.inf
    fit(paths[0], TOLERANCES[0], 1)  # the first call loads code
    for path in paths:
        for tol in TOLERANCES:
            if (seconds := fit(path, tol, 1)) > least_seconds:
                break
            if reaches_gap():
                best, least_seconds = partial(fit, path, tol), seconds
                break
    return best


def _fit(process, folder, alphas, tol, threads):
    np.asarray(alphas, float).tofile(folder / "alphas")
    print(tol, threads, file=process.stdin, flush=True)
    return float(process.stdout.readline())
