"""How raw rows become a model's features. A fit keeps its Source's pipeline, so `predict` takes raw rows."""

import math
import sys
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from itertools import combinations_with_replacement
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..._base import Floats, Sparse
from ..._stored import stored
from ..columns.limits import MAX_EXPANDED_FEATURES

Names: TypeAlias = tuple[str, ...] | None


@stored
@dataclass(frozen=True)
class Polynomial:
    """The monomials of degree 1 to `degree`, in the order and with the names of scikit-learn's PolynomialFeatures."""

    degree: int

    def width(self, d: int) -> int:
        if max(d, self.degree) > MAX_EXPANDED_FEATURES or math.comb(d + self.degree, d) - 1 > MAX_EXPANDED_FEATURES:
            raise ValueError(
                f"Degree {self.degree:,} in {d:,} features makes more than {MAX_EXPANDED_FEATURES:,} monomials, which "
                'is the limit. Lower the degree, or use kernel_ridge with kernel="poly".'
            )
        return math.comb(d + self.degree, d) - 1

    def names(self, d: int, names: Names) -> tuple[str, ...]:
        names = names or tuple(f"x{j}" for j in range(d))
        return tuple(
            " ".join(names[j] + f"^{power}" * (power > 1) for j, power in Counter(factors).items())
            for degree in range(1, self.degree + 1)
            for factors in combinations_with_replacement(range(d), degree)
        )

    def __call__(self, X: Floats | Sparse, names: Names) -> Floats:
        n, d = X.shape
        out = np.empty((n, self.width(d)), order="F")
        out[:, :d] = X if isinstance(X, np.ndarray) else X.toarray()
        starts, end = list(range(d)), d  # where the last degree's monomials in features j and later begin
        for _ in range(1, self.degree):
            at = end
            for j in range(d):
                with np.errstate(over="ignore", invalid="ignore"):
                    np.multiply(out[:, starts[j] : end], out[:, j, None], out=out[:, at : at + end - starts[j]])
                starts[j], at = at, at + end - starts[j]
            end = at
        return out


@stored
@dataclass(frozen=True)
class Function:
    """The user's own map."""

    phi: Callable[[Any], Any]

    def __call__(self, X: Floats | Sparse, names: Names) -> Any:
        X = X.copy()  # it may be the caller's own, and phi may work in place
        expected = getattr(getattr(self.phi, "__self__", None), "feature_names_in_", None)
        if expected is not None and isinstance(X, np.ndarray) and "pandas" in sys.modules:
            return self.phi(sys.modules["pandas"].DataFrame(X, columns=names or expected, copy=False))
        return self.phi(X)


@stored
@dataclass(frozen=True)
class Selection:
    columns: tuple[int, ...]

    def __call__(self, X: Floats | Sparse, names: Names) -> Floats | Sparse:
        return X[:, list(self.columns)]


@stored
class Step(NamedTuple):
    """A map, and the features that it yields."""

    apply: Callable[[Any, Names], Any]
    width: int
    names: Names
    is_sparse: bool = False


@stored
class Categories(NamedTuple):
    """A categorical column. With a reference, its first level gets no dummy."""

    levels: tuple[str, ...]
    has_reference: bool
    has_missing_level: bool = False  # whether a gap counts as the level MISSING_LEVEL


@stored
@dataclass
class Dialect:
    """How a model's files were read, which settles what is ambiguous in new ones.

    A file may first show these in its last rows, so the first pass fills them in. None means that nothing showed it.
    """

    decimal: str | None = None
    separator: str | None = None
    encoding: str | None = None  # only one that is not Unicode
    na_values: tuple[str, ...] = ()
    units: dict[str, str] = field(default_factory=dict)  # what was dropped from a column's numbers, such as "$"
    unnamed_columns: int | None = None  # how many there were, if there was no header
    units_row: tuple[tuple[str, str], ...] = ()  # each column's name and its word, if words were below the header


@stored
class FeaturePipeline(NamedTuple):
    """Raw columns are encoded, and then go through the steps. `factors` and `dates` go by the raw column's position."""

    n_inputs: int
    input_names: Names
    steps: tuple[Step, ...] = ()
    factors: Mapping[int, Categories] = {}  # never changed
    dates: tuple[int, ...] = ()  # counted in days since 1970
    dialect: Dialect | None = None

    @property
    def n_encoded(self) -> int:
        return sum(self.widths()) if self.factors else self.n_inputs

    def widths(self) -> list[int]:
        """The number of features that each raw column becomes."""
        return [len(f.levels) - f.has_reference if (f := self.factors.get(j)) else 1 for j in range(self.n_inputs)]

    def encoded_names(self) -> Names:
        if not self.factors:
            return self.input_names
        names: list[str] = []
        for j, name in enumerate(self.input_names or (f"x{j}" for j in range(self.n_inputs))):
            factor = self.factors.get(j)
            names += [f"{name}={level}" for level in factor.levels[factor.has_reference :]] if factor else [name]
        return tuple(names)

    def then(self, step: Step) -> "FeaturePipeline":
        return self._replace(steps=(*self.steps, step))
