"""Errors on held-out rows, and the choice of alpha from them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Literal, TypeAlias

import numpy as np

from .._base import Floats
from .._data.blocks import Block
from .._data.readers import Reader
from .._solvers.problem import ColumnStats, LinearSolver
from .folds import Folds

Rule: TypeAlias = Literal["min", "1se"]
_MAX_TARGET_EXPONENT = 470


class HeldOut(ABC):
    """Ridge's error on held-out rows, for any alphas."""

    stats: ColumnStats
    solver: LinearSolver | None = None  # for the final fit, if it would save a pass

    @abstractmethod
    def errors_by_target(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The mean squared errors, alphas x targets, and for each alpha the standard error of their mean."""

    @abstractmethod
    def standard_errors(self, alphas: Floats, reader: Reader) -> Floats:
        """Of each target's error at its own alpha."""

    def errors(self, alphas: Floats) -> tuple[Floats, Floats]:
        by_target, standard_errors = self.errors_by_target(alphas)
        return by_target.mean(axis=1), standard_errors


def require_weights(fold: int, train: float, test: float) -> None:
    if not (train and test):
        raise ValueError(f"sample_weight is zero for all of fold {fold}'s {'test' if train else 'training'} rows.")


def fold_weights(folds: Folds, fold: int, rows: Block) -> tuple[Floats, Floats]:
    """The weights of `rows` in a fold's training set, and in its test set."""
    train, test = (rows.weights() * repeats for repeats in folds.repeats(fold, rows))
    require_weights(fold, train.sum(), test.sum())
    return train, test


def in_target_units(stats: ColumnStats, errors: Floats, power: int = 2) -> Floats:
    """Errors, or their squares, with the targets on the last axis."""
    if not stats.scaling.is_identity and abs(stats.scaling.targets).max() > _MAX_TARGET_EXPONENT:
        raise ValueError("y is too large or too small for its squared errors to fit in float64. Rescale it.")
    return stats.scaling.unscale_targets(errors, power)


def across_folds(errors: Sequence[Floats] | Floats) -> tuple[Floats, Floats]:
    """The mean over folds, which count equally, and its standard error."""
    unit = np.ldexp(1.0, np.frexp(np.max(errors, axis=0))[1] - 1)  # or the errors' own squares might not fit
    table = np.asarray(errors) / unit
    deviation = table.std(axis=0, ddof=1) if len(table) > 1 else np.full(table.shape[1], np.nan)
    return unit * table.mean(axis=0), unit * deviation / np.sqrt(len(table))


def check_rule(rule: object) -> None:
    if not isinstance(rule, str) or rule not in ("min", "1se"):
        raise ValueError(f'rule must be "min" or "1se", not {rule!r}.')


def choose(mse: Floats, standard_errors: Floats, rule: Rule) -> int:
    """The index of the best alpha, or of the largest within one standard error of it."""
    best = int(mse.argmin())
    if not np.isfinite(mse[best]):
        raise ValueError(
            "No alpha has a finite error: some row cannot be predicted from the others. Use larger alphas."
        )
    if rule == "1se" and np.isnan(standard_errors[best]):
        raise ValueError('rule="1se" needs at least 2 folds.')
    return best if rule == "min" else int((mse <= mse[best] + standard_errors[best]).argmax())


def choose_for_each(held_out: HeldOut, reader: Reader, alphas: Floats, by_target: Floats, rule: Rule) -> Floats:
    """Each target's alpha."""
    least = by_target.argmin(axis=0)
    margins = held_out.standard_errors(alphas[least], reader) if rule == "1se" else np.zeros(len(least))
    pairs = zip(by_target.T, margins, strict=True)
    return alphas[[choose(mse, np.full(len(alphas), margin), rule) for mse, margin in pairs]]
