"""The results of many fits, and the three stages that fill them in.

1. The small solver, on sums in float64.
2. For what that declines, its sweep operator, on sums in double-double.
3. For what that declines too, the general solver, on one fit's rows at a time.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from .._analysis.inference import NoFreedomError, infer
from .._base import WARNING_TOLERANCE, AccuracyWarning, Array, Floats, Indices, gathered_warnings, warn
from .._data.blocks import Block, Schema, Spans as RoundedSpans
from .._data.readers import MappedReader, Reader
from .._kernels.many import DECLINED, INACCURATE, ManySolver
from .._models import Fits, Labels
from .._runtime import require_memory
from .._solvers.least_squares.entry import fit_ridge
from .._solvers.least_squares.input_rounding import input_error
from .._solvers.plan import thresholds
from .._solvers.problem import GUARANTEE, ROUNDING, STORED_ERROR, Effort, RidgeProblem, UnrepresentableError

# An RSS below this share of the target's sum of squares would have fewer than eight digits from float64's sums.
_MIN_RSS_SHARE = 1e-7
_RANGE_OVER_SPREAD = 12**0.5  # of evenly spaced values


class ManyProblem(NamedTuple):
    ridge: RidgeProblem
    min_rows: int
    skips_gaps: bool
    want_std_err: bool

    @staticmethod
    def of(alpha: float, fit_intercept: bool, min_rows: int, skips_gaps: bool, want_std_err: bool) -> "ManyProblem":
        return ManyProblem(RidgeProblem(alpha, fit_intercept), min_rows, skips_gaps, want_std_err)


class Results:
    """Room for a number of fits, which may grow. Threads may fill in different places at once."""

    def __init__(self, schema: Schema, problem: ManyProblem, n_fits: int) -> None:
        self.schema, self.problem, self._inaccurate = schema, problem, list[Indices]()
        require_room(schema, problem, n_fits)
        k, d = schema.n_targets, schema.n_features
        self._coef, self._intercept, self._mse, self._r2 = (np.empty((n_fits, k, *rest)) for rest in ([d], [], [], []))
        self._n_rows, self._rank = np.empty(n_fits, np.intp), np.empty(n_fits, np.intp)
        self._std_err = np.empty((n_fits, k, d)) if problem.want_std_err else None
        self._intercept_std_err = np.empty((n_fits, k)) if problem.want_std_err else None

    def __len__(self) -> int:
        return len(self._rank)

    @property
    def _arrays(self) -> Sequence[Array | None]:
        fitted = self._coef, self._intercept, self._mse, self._r2
        return *fitted, self._n_rows, self._rank, self._std_err, self._intercept_std_err

    def grow_to(self, n_fits: int) -> None:
        """In place. A solver from before must not be used again."""
        require_room(self.schema, self.problem, n_fits)
        for array in self._arrays:
            if array is not None:
                array.resize((n_fits, *array.shape[1:]), refcheck=False)

    def solver(self, rounded: RoundedSpans) -> ManySolver:
        """`rounded` has the columns of long integers."""
        problem, precision = self.problem, self.schema.precision
        of_input = max(input_error(precision), 2 * STORED_ERROR)
        tolerances = ROUNDING, STORED_ERROR, of_input, thresholds().max_contraction, GUARANTEE, _MIN_RSS_SHARE
        least_spreads = np.zeros(self.schema.n_columns)
        for columns, span in (rounded or {}).items():
            if len(columns) == 1:
                least_spreads[columns] = span.spacing / WARNING_TOLERANCE / _RANGE_OVER_SPREAD
        alpha, has_intercept = float(problem.ridge.alpha), problem.ridge.fit_intercept
        spreads = least_spreads if rounded else None
        return ManySolver(self._arrays, alpha, has_intercept, problem.min_rows, tolerances, spreads)

    def in_stages(self, solve: Callable[[slice | Indices, bool], Array], places: Indices) -> Indices:
        """`solve` takes some of these fits, and whether to be precise. Return those left for the general solver."""
        outcomes = solve(slice(None), False)
        if not outcomes.any():
            return np.empty(0, np.intp)
        if (declined := np.flatnonzero(outcomes == DECLINED)).size:
            outcomes[declined] = solve(declined, True)
        self._inaccurate.append(places[outcomes == INACCURATE])
        return np.flatnonzero(outcomes == DECLINED)

    def fit_alone(self, place: int, reader: Reader, n_rows: int | None = None) -> None:
        """By the general solver. The reader has complete rows, some of them with weight."""
        if n_rows is not None:
            self._n_rows[place] = n_rows
        with gathered_warnings() as found:
            try:
                fit = fit_ridge(reader, self.problem.ridge, Effort(want_cond=False))[0]
            except UnrepresentableError:
                self._inaccurate.append(np.array([place]))
                return self.leave_unfitted(place)
            self._coef[place], self._intercept[place], self._rank[place] = fit.coef, fit.intercept, fit.rank or 0
            self._mse[place], self._r2[place] = fit.mse, fit.r2
            if self._std_err is not None and self._intercept_std_err is not None:
                errors = np.array([self._errors(reader, target) for target in range(self.schema.n_targets)])
                self._intercept_std_err[place], self._std_err[place] = errors[:, 0], errors[:, 1:]
        if found:
            self._inaccurate.append(np.array([place]))
        return None

    def leave_unfitted(self, place: int, n_rows: int | None = None) -> None:
        self._n_rows[place] = self._n_rows[place] if n_rows is None else n_rows
        for array in self._arrays:
            if array is not None and array is not self._n_rows:
                array[place] = 0 if array is self._rank else np.nan

    def _errors(self, reader: Reader, target: int) -> Floats:
        """The intercept's first."""
        errors, schema = np.full(self.schema.n_features + 1, np.nan), self.schema._replace(n_targets=1)
        schema = schema._replace(y_is_vector=True, target_names=range(1))

        def select(block: Block) -> Block:
            return block.with_targets([target], schema)

        one = reader if self.schema.n_targets == 1 else MappedReader(reader, select, schema)
        with suppress(NoFreedomError):
            errors[not self.problem.ridge.fit_intercept :] = infer(one, self.problem.ridge.fit_intercept).std_err
        return errors

    def finished(self, labels: Labels, earlier: Sequence[Warning]) -> Fits:
        """It gives one warning for all that has come up."""
        if findings := [*earlier, *self._findings()]:
            is_accuracy = any(isinstance(finding, AccuracyWarning) for finding in findings)
            warn(" ".join(dict.fromkeys(map(str, findings))), AccuracyWarning if is_accuracy else type(findings[0]))
        schema = self.schema

        def shaped(values: Floats) -> Floats:
            return values[:, 0] if schema.y_is_vector else values

        return Fits(
            coef=shaped(self._coef),
            intercept=shaped(self._intercept),
            mse=shaped(self._mse),
            r2=shaped(self._r2),
            n_rows=self._n_rows,
            rank=self._rank,
            std_err=None if self._std_err is None else shaped(self._std_err),
            intercept_std_err=None if self._intercept_std_err is None else shaped(self._intercept_std_err),
            feature_names=schema.feature_names,
            _labels=labels,
            _inputs=schema.inputs,
            _has_intercept=self.problem.ridge.fit_intercept,
            _skips_gaps=self.problem.skips_gaps,
        )

    def _findings(self) -> list[Warning]:
        found, m = list[Warning](), len(self._rank)
        short = np.flatnonzero((self._rank < self.schema.n_features) & ~np.isnan(self._mse[:, 0]))
        if short.size and not self.problem.ridge.alpha:
            found.append(
                AccuracyWarning(
                    f"{len(short):,} of {m:,} fits {'are' if short[1:].size else 'is'} rank-deficient, first number "
                    f"{short[0]}: a feature is constant or depends on others, or the rows are too few. Each has its "
                    "minimum-norm coefficients, and `rank` shows which they are."
                )
            )
        if (wrong := np.concatenate([short[:0], *self._inaccurate])).size:
            found.append(
                AccuracyWarning(
                    f"{len(wrong):,} of {m:,} fits may be inaccurate, first number {wrong.min()}: the features are "
                    "nearly dependent, vary little beyond their rounding, or are of extreme sizes. flr.ols on "
                    "those rows names the cause."
                )
            )
        return found


def require_room(schema: Schema, problem: ManyProblem, n_fits: int) -> None:
    d, k = schema.n_features, schema.n_targets
    each = k * ((d + 1) * (1 + problem.want_std_err) + 2) + 2
    what = f"The results of {n_fits:,} fits, of {k * d:,} coefficients each,"
    require_memory(n_fits * each, what, "Fit fewer rows, features or targets at a time.")
