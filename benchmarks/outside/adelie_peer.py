"""adelie, serving the protocol of benchmarks/outside_peers.py."""

import sys
import time
from pathlib import Path

import adelie
import numpy as np
from scipy.sparse import csc_matrix

folder = Path(sys.argv[1])
y, values = (np.fromfile(folder / name) for name in ("y", "values"))
if (folder / "starts").exists():
    rows, starts = (np.fromfile(folder / name, np.int32) for name in ("rows", "starts"))
    X = csc_matrix((values, rows, starts), (len(y), len(starts) - 1))
else:
    X = values.reshape((len(y), -1), order="F")

for line in sys.stdin:
    tol, threads = float(line.split()[0]), int(line.split()[1])
    alphas = np.fromfile(folder / "alphas")
    options = {"lmda_path": alphas, "tol": tol, "n_threads": threads, "intercept": False, "max_iters": 10**7}
    start = time.perf_counter()
    matrix = X if isinstance(X, np.ndarray) else adelie.matrix.sparse(X, n_threads=threads)
    state = adelie.grpnet(matrix, adelie.glm.gaussian(y), early_exit=False, progress_bar=False, **options)
    elapsed = time.perf_counter() - start
    state.betas.toarray().tofile(folder / "coefs")
    print(elapsed, flush=True)
