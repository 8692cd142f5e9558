"""Lasso solvers that run in processes of their own: adelie, which needs NumPy 1, and R's glmnet.

Each reads the problem from raw files in a folder. For each line "tolerance threads" on its input, it fits without an
intercept, writes the coefficients to that folder, and prints the seconds that the fit alone took.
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
def installed():
    commands = {}
    if (python := HERE.parent / ".venv/adelie/bin/python").exists():
        commands["adelie"] = [python, HERE / "outside/adelie_peer.py"]
    if (
        shutil.which("Rscript")
        and not subprocess.run(["Rscript", "-e", "library(glmnet)"], capture_output=True).returncode
    ):
        commands["glmnet"] = ["Rscript", HERE / "outside/glmnet_peer.R"]
    return commands


def start(stack, folder, X, y, alphas, gap, targets):
    """Each that is installed, at the loosest tolerance that reaches the gap and on its best number of threads."""
    arrays = {"y": y, "alphas": np.asarray(alphas, float)}
    if isinstance(X, np.ndarray):
        arrays["values"] = X.ravel(order="F")
    else:
        arrays |= {"values": X.data, "rows": X.indices.astype(np.int32), "starts": X.indptr.astype(np.int32)}
    for name, array in arrays.items():
        array.tofile(folder / name)

    def reaches_gap():
        coefs = np.fromfile(folder / "coefs").reshape(-1, X.shape[1])
        return all(relative_gap(coef, X, y, alpha) <= gap for coef, alpha in zip(coefs, alphas, strict=True))

    peers, pipes = [], {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    for name, command in installed().items():
        fit = partial(_fit, stack.enter_context(subprocess.Popen([*command, folder], **pipes)))
        tol = next((tol for tol in TOLERANCES if fit(tol, 1) and reaches_gap()), None)
        assert tol is not None, f"{name} does not reach the gap at any tolerance"
        threads = min((min(fit(tol, count) for _ in range(2)), count) for count in {1, flr.info()["threads"]})[1]
        peers.append(Peer(name, partial(fit, tol, threads), targets.get(name), times_itself=True))
    return peers


def _fit(process, tol, threads):
    print(tol, threads, file=process.stdin, flush=True)
    return float(process.stdout.readline())
