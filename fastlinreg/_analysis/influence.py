"""Each row's pull on a fit, in closed form."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._data.block import Block
from .._data.entry import open_rows
from .._data.options import flag
from .._solvers.design import EPS
from .._types import Floats
from .frame import Regression, Rows


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Influence:
    """A value for each row. With k targets, all but `leverage` have k for each row.

    Attributes
    ----------
    leverage
        The hat matrix's diagonal: how much the row's fitted value follows its own label.
    loo_residuals
        The row's residual under a fit without it.
    studentized
        That residual over its standard error, with the noise also estimated without the row.
    cooks_distance
        How far leaving the row out moves the fitted values, in units of the noise.

    The last three are NaN at a leverage of 1, where the other rows say nothing. The last two are
    NaN after a perfect fit, or without degrees of freedom.
    """

    __module__ = "fastlinreg"

    leverage: Floats
    loo_residuals: Floats
    studentized: Floats
    cooks_distance: Floats

    def __repr__(self) -> str:
        return f"Influence of {self.leverage.shape[0]:,} rows: leverage, loo_residuals, studentized, cooks_distance"


def influence(X: Any, y: Any = None, *, sample_weight: Any = None, fit_intercept: bool = True) -> Influence:
    """Leverage, leave-one-out and studentized residuals, and Cook's distance, from one pass more than `ols`.

    Weights are precisions: a row of weight 0 has no influence, and each other counts once.
    """
    has_intercept, reader = flag("fit_intercept", fit_intercept), open_rows(X, y, sample_weight, "Influence")
    regression = Regression(reader, has_intercept)
    frame, doubt, k = regression.frame, regression.leverage_doubt, reader.schema.n_targets
    freedom = (regression.sums.n_weighted or 0) - frame.rank
    squares = np.where(regression.residual_squares > 0, regression.residual_squares, np.nan)[:, None]
    units = np.ldexp(1.0, frame.exponents()[1])[:, None]

    def measure(rows: Rows, out: Floats) -> None:
        leverage = rows.weights * np.einsum("ij,ij->j", rows.coordinates, rows.coordinates)
        leverage[is_one := leverage > 1 - doubt] = 1
        held_out = rows.residuals / np.where(is_one, np.nan, 1 - leverage)
        share = rows.weights * rows.residuals * held_out / squares  # of the residual sum that leaves with the row
        rest = np.where(1 - share <= 16 * EPS, 0, 1 - share)
        out[0], out[1 : k + 1] = leverage, held_out * units
        out[k + 1 : -k] = np.copysign(np.sqrt(share / rest * (freedom - 1 if freedom > 1 else np.nan)), held_out)
        out[-k:] = share * (leverage / (1 - leverage) * (freedom / max(frame.rank, 1)))

    def of_block(block: Block) -> Floats:
        out = np.empty((1 + 3 * k, block.n_rows))
        with np.errstate(divide="ignore", invalid="ignore"):
            for rows in frame.slices(block):
                measure(rows, out[:, rows.offset - block.offset :][:, : len(rows.weights)])
        return out.T

    table = reader.map_rows(of_block)
    parts = (table[:, at] if reader.schema.y_is_vector else table[:, at : at + k] for at in (1, 1 + k, 1 + 2 * k))
    return Influence(table[:, 0], *parts)
