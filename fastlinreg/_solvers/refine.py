"""Solutions from a triangular factor, their error estimates, and their iterative refinement."""

import math
from collections.abc import Sequence

import numpy as np

from .._data import cutting
from .._data.block import Block
from .._data.reader import Reader, reduce_pieces
from .._kernels import residuals, triangular
from .._types import Floats, Indices
from .design import EPS, Design, worst_ratio
from .factor import Factor

_MAX_STEPS = 12
_CHEAP_TO_ADD = 2**15  # sums in a result
# Errors in a dependency are magnified where its columns differ in size, so it is found more exactly.
_DEPENDENCY_GOAL = 1e-14


class Regressions:
    """Each column outside a Factor's basis, regressed on it: the dependent features, then the targets.

    `errors` and `sizes` are in the scaled norm, with an entry for each regression.
    """

    def __init__(self, design: Design, factor: Factor) -> None:
        self.design, self.factor = design, factor
        self.columns = factor.order[factor.rank :]
        plain, explained = triangular.regress(factor.root, factor.order, design.d)
        self.coef = residuals.widen(plain, self.columns, design.remainder)
        self.n_steps = 0
        self._movements = [math.inf] * len(self.columns)

        # There are few regressions as a rule, and for those plain floats are far quicker than arrays.
        pairs = list(zip(design.squares[self.columns].tolist(), explained.tolist(), strict=True))
        self.residual_squares = np.array([total - length * length for total, length in pairs])
        if factor.penalty is not None:
            self.residual_squares -= (plain * plain) @ factor.penalty
        self._lengths = [length if math.isnan(total) else math.sqrt(total) for total, length in pairs]  # NaN: not given
        self.sizes = self._measure_sizes()

        # A change E in the Gram matrix G and e in X'y moves w by G^-1 (e - E w). QR errs in X and y
        # instead, and then only the residual meets the square of the condition number.
        largest, smallest, rounding = factor.largest, factor.smallest, factor.rounding
        if factor.method == "qr":
            of_size, of_length = largest / smallest, 1 / smallest + factor.reach / smallest**2
        else:
            of_size, of_length = (largest / smallest) ** 2, factor.reach / smallest**2
        self.errors = [
            rounding * (of_size * size + of_length * length)
            for size, length in zip(self.sizes, self._lengths, strict=True)
        ]

    def worst_error(self) -> float:
        """The largest relative error among the targets."""
        return worst_ratio(self.errors[self.factor.n_dependent :], self.sizes[self.factor.n_dependent :])

    def needs_rows(self, goal: float, least_share: float) -> bool:
        """Whether the factor alone falls short: in accuracy, in certainty of the rank, or for the mse."""
        if self.factor.n_dependent or self.worst_error() > goal:
            return True
        pairs = zip(self.residual_squares.tolist(), self._lengths, strict=True)
        return any(squares < least_share * length * length for squares, length in pairs)

    def step(self, sums: Floats, goal: float) -> bool:
        """Correct the coefficients from a pass's sums. Return whether another step would be useful."""
        design, factor = self.design, self.factor
        gradients = residuals.gradient(sums, self.coef, factor.penalty, design.remainder)
        steps, lengths = triangular.solve(factor.root, factor.order, gradients)
        self.residual_squares = residuals.advance(
            self.coef, steps, gradients, sums, factor.penalty, design.remainder, design.weight
        )
        self.sizes = self._measure_sizes()
        self.n_steps += 1

        # The error shrinks steadily only as measured by |X e|, so that is what bounds it.
        movements, left, useful = lengths.tolist(), min(1.0, 2 * factor.contraction), False
        for i, squares in enumerate(self.residual_squares.tolist()):
            stalled = movements[i] > self._movements[i] / 2
            removable = (1.0 if stalled else left) * movements[i] / factor.smallest
            floor = EPS**2 * factor.reach * math.sqrt(squares) / factor.smallest**2
            wanted = min(goal, _DEPENDENCY_GOAL) if i < factor.n_dependent else goal
            self.errors[i] = removable + floor
            useful |= not stalled and removable > max(floor, wanted * self.sizes[i])
        self._movements = movements
        return useful

    def _measure_sizes(self) -> list[float]:
        """Coefficients below the labels' rounding count as that large: 0 has no relative error."""
        sizes = triangular.scaled_lengths(self.coef, self.factor.scale).tolist()
        least = EPS * self.factor.reach
        return [max(size, least * length) for size, length in zip(sizes, self._lengths, strict=True)]


def refine(reader: Reader, unfinished: Sequence[Regressions], goal: float) -> None:
    """Refine until each relative error is below `goal`, or stops falling. They share each pass."""
    for _ in range(_MAX_STEPS):
        if not unfinished:
            return
        if len(unfinished) == 1:
            (only,) = unfinished
            parts = [read_residuals(reader, only.design, only.columns, only.coef)]
        else:
            columns, coef = (
                np.concatenate(arrays) for arrays in zip(*[(r.columns, r.coef) for r in unfinished], strict=True)
            )
            sums = read_residuals(reader, unfinished[0].design, columns, coef)
            parts = np.split(sums, np.cumsum([len(r.columns) for r in unfinished[:-1]]))
        unfinished = [r for r, part in zip(unfinished, parts, strict=True) if r.step(part, goal)]


def read_residuals(reader: Reader, design: Design, targets: Indices, coef: Floats) -> Floats:
    """The refinement pass: see _kernels/residuals.pyx."""
    shift, spreads = design.shift, design.lengths / math.sqrt(design.weight)

    def measure(block: Block) -> Floats:
        return residuals.measure(block.table(), shift, targets, coef, spreads)

    def in_pieces(block: Block) -> Floats:  # sparse rows are copied for the kernel
        return reduce_pieces(block, cutting.for_rows(block), measure, residuals.add)

    return reader.reduce(
        in_pieces if reader.is_sparse and len(coef) * design.d < _CHEAP_TO_ADD else measure, residuals.add
    )
