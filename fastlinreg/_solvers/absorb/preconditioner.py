"""A preconditioner for the Schur complement, with a block for each effect.

That block is the Laplacian of a graph, in which the groups link the effect's levels. Its diagonal will do while the
graph is well connected. Otherwise it is worth an approximate Cholesky factor.
"""

from itertools import pairwise

import numpy as np

from ..._base import Floats
from ..._kernels.cells import Cells
from ..._kernels.laplacian import ApproximateCholesky
from ..._runtime import mapped
from ..plan import thresholds


class Preconditioner:
    least_eigenvalue = 1.0  # of the preconditioned operator, apart from its zeros, as far as is known

    def __init__(self, cells: Cells) -> None:
        self._cells, self._blocks = cells, [slice(*ends) for ends in pairwise(cells.starts.tolist())]
        diagonals, of_levels, of_groups, self._n_links, *_ = zip(
            *mapped(cells.graph, range(len(self._blocks))), strict=True
        )
        self.components, diagonal = list(zip(of_levels, of_groups, strict=True)), np.concatenate(diagonals)
        self._inverse = np.divide(1, diagonal, out=np.zeros_like(diagonal), where=diagonal > 0)[:, None]
        self.factors: dict[int, tuple[ApproximateCholesky, int]] = {}

    def __call__(self, residual: Floats) -> Floats:
        result: Floats = residual * self._inverse

        def solve(effect: int) -> None:
            (factor, n_vertices), block = self.factors[effect], self._blocks[effect]
            whole, size = np.zeros((n_vertices, residual.shape[1])), block.stop - block.start
            whole[:size] = residual[block]
            factor.solve(whole)
            result[block] = whole[:size]

        mapped(solve, list(self.factors))
        return result

    def improve(self, n_steps: float) -> bool:
        """Factor the blocks that would repay it, with so many steps still to go. Return whether there were any."""
        limits = thresholds()
        saving = (n_steps - limits.usual_absorb_steps) * (self._cells.bounds[-1] + limits.absorb_step_overhead)
        chosen = [e for e, n_links in enumerate(self._n_links) if 0 < n_links * limits.cells_per_link < saving]
        if chosen := [e for e in chosen if e not in self.factors]:
            self.factors |= zip(chosen, mapped(self._factored, chosen), strict=True)
            self.least_eigenvalue = 1.0
        return bool(chosen)

    def _factored(self, effect: int) -> tuple[ApproximateCholesky, int]:
        """The levels come first, and then the groups that link any."""
        diagonal, *_, pairs, weights = self._cells.graph(effect, self._n_links[effect])
        pairs[:, 0] = len(diagonal) + np.append(0, np.cumsum(np.diff(pairs[:, 0]) > 0))
        n_vertices = int(pairs[-1, 0]) + 1
        return ApproximateCholesky(n_vertices, pairs, weights), n_vertices
