"""How far the coefficients move when the data does."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.linalg import norm, svdvals

from .._data.block import Block
from .._data.entry import open_data, schema_of
from .._data.moments import Moments
from .._data.options import flag
from .._data.reader import MappedReader, Reader
from .._data.sums import Sums, read_sums
from .._solvers.jobs import Options
from .._solvers.least_squares import fit_linear
from .._solvers.results import Fit
from .._solvers.routing import suits_gram
from .._solvers.wide import Wide
from .._types import Floats
from .changes import Changes
from .frame import Regression


@dataclass(frozen=True, slots=True, eq=False, match_args=False)
class Sensitivity:
    """The result of `flr.sensitivity`.

    Attributes
    ----------
    shift, bound
        The change in `coef`, and the most that its length can be for changes of these sizes. The
        bound is infinite where changed features might be dependent.
    pinv_norm, gram_cond
        The norm of X's pseudo-inverse, and the ratio of the extreme non-zero eigenvalues of X'X.
    """

    __module__ = "fastlinreg"

    shift: Floats
    bound: float | Floats
    pinv_norm: float
    gram_cond: float


def sensitivity(X: Any, y: Any = None, *, dX: Any = None, dy: Any = None, fit_intercept: bool = True) -> Sensitivity:
    """The exact shift of the least-squares coefficients when dX is added to X and dy to y, and its bound.

    With full rank, it is computed from the changes themselves, and keeps its digits however small
    they are. With an intercept, all four are taken as centred. dX changes the features as they are
    fitted, after any encoding or feature map.
    """
    options, data = Options(flag("fit_intercept", fit_intercept)), open_data(X, y, None)
    schema = schema_of(data)
    if isinstance(data, Moments) or data.is_sparse or suits_gram(data):
        regression = Regression(data, options.fit_intercept)
        fit, values = regression.fit, regression.singular_values()
    else:
        route = Wide(data.collect(), options)
        fit, values = fit_linear(data, 0.0, options, prepared=route)[0], route.singular_values()
    least, most = (float(values[-1]), float(values[0])) if values.size else (math.inf, math.inf)
    ratio = most / least if values.size else 1.0

    shift, bound = np.zeros(schema.coef_shape), np.zeros(schema.n_targets)
    if dX is not None or dy is not None:
        if isinstance(data, Moments):
            raise ValueError("dX and dy change rows, and Moments hold none. Pass the rows, or a Source.")
        changes = Changes(data, X, dX, dy)
        if changes.moves_features:
            shift, bound = _of_features(data, changes, fit, least, options)
        else:
            only_dy = MappedReader(
                data, lambda block: replace(block, y=(changes.of(block)[1],)), schema._replace(precision=0.0)
            )
            shift, bound = fit_linear(only_dy, 0.0, options)[0].coef, _lengths(data, changes, options) / least
    return Sensitivity(shift, bound.item() if schema.y_is_vector else bound, 1 / least, ratio * ratio)


def _of_features(data: Reader, changes: Changes, fit: Fit, least: float, options: Options) -> tuple[Floats, Floats]:
    """With Z = X + dX and r the old residual, the shift is Z^+ (dy - dX w) + (Z'Z)^-1 dX'r."""
    schema, d = data.schema._replace(precision=0.0), data.schema.n_features
    coef, unbounded = fit.coef.reshape(-1, d), np.full(schema.n_targets, math.inf)

    def with_remainder(block: Block) -> Block:
        dX, dy = changes.of(block)
        return replace(changes.applied(block), y=(dy - dX @ coef.T,))

    changed = Regression(MappedReader(data, with_remainder, schema), options.fit_intercept) if fit.rank == d else None
    if changed is None or changed.fit.rank != d:
        return fit_linear(MappedReader(data, changes.applied, schema), 0.0, options)[0].coef - fit.coef, unbounded

    def beside_residuals(block: Block) -> Block:
        return replace(
            block, x=(changes.of(block)[0],), y=(block.labels() - block.features() @ coef.T - fit.intercept,)
        )

    sums = read_sums(MappedReader(data, beside_residuals, schema))
    size, residual = _norms(sums, d, options)
    products, powers = sums.gram(centred=options.fit_intercept), sums.all_exponents()
    of_features, _, of_roots = changed.frame.exponents()
    axes = changed.frame.of_parameters()[-d:]
    to_frame = (powers[:d] - of_features) + (powers[-1] - 2 * of_roots)  # from the units of dX and its weights
    pull = np.ldexp(products[d:, :d], to_frame)
    shift = changed.fit.coef + np.ldexp(pull @ axes @ axes.T, powers[d:-1, None] - of_features).reshape(fit.coef.shape)
    if (margin := least - size) <= 0:
        return shift, unbounded
    lengths = np.array([norm(w) for w in coef])
    return shift, (_lengths(data, changes, options) + size * lengths + size / margin * residual) / margin


def _lengths(data: Reader, changes: Changes, options: Options) -> Floats:
    """Those of dy's columns."""
    schema = data.schema._replace(n_features=1, feature_names=None, precision=0.0)

    def alone(block: Block) -> Block:
        return replace(block, schema=schema, x=(np.zeros(block.n_rows),), y=(changes.of(block)[1],))

    return _norms(read_sums(MappedReader(data, alone, schema)), 1, options)[1]


def _norms(sums: Sums, d: int, options: Options) -> tuple[float, Floats]:
    """The spectral norm of the features, and the length of each target, in the user's units."""
    products, powers = sums.gram(centred=options.fit_intercept), sums.all_exponents()
    powers, used = powers[:-1] + powers[-1] // 2, products.diagonal()[:d] > 0
    common = powers[:d][used].max() if used.any() else 0
    largest = svdvals(np.ldexp(products[:d, :d], powers[:d, None] + powers[:d] - 2 * common))[0]
    return float(np.ldexp(np.sqrt(largest), common)), np.ldexp(np.sqrt(products.diagonal()[d:]), powers[d:])
