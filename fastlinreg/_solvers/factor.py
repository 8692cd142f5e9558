"""Rank-revealing triangular factors of a Job's system, by Cholesky or by QR."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
from scipy.linalg.lapack import dtpqrt

from .._data.reader import Reader
from .._kernels import qr, triangular
from .._kernels.extremes import singular_range
from .._kernels.regressions import contraction
from .._types import Floats, Indices
from .design import ROUNDING, Design
from .jobs import Job


@dataclass(slots=True)
class Factor:
    """The columns of a Job in the coordinates of a basis among its features.

    `order` lists the basis, the features that depend on it, and the targets; `root` has a row for
    each (see _kernels/triangular.pyx). Ridge is least squares on X stacked over sqrt(penalty), and
    lengths, rank and singular values here are that stack's.
    """

    method: str
    root: Floats
    order: Indices
    rank: int
    n_dependent: int
    penalty: Floats | None
    excess: Indices | None
    scale: Floats
    largest: float  # singular values of the scaled basis
    smallest: float
    rounding: float

    @property
    def basis(self) -> Indices:
        return self.order[: self.rank]

    @property
    def dependent(self) -> Indices:
        return self.order[self.rank : self.rank + self.n_dependent]

    @property
    def features(self) -> Indices:
        return self.order[: self.rank + self.n_dependent]

    @property
    def contraction(self) -> float:
        return contraction(self.rounding, self.largest, self.smallest, self.method == "qr")

    def condition(self) -> float:
        """That of all the scaled features, over the `rank` largest singular values."""
        if not self.n_dependent:
            return self.largest / self.smallest
        # Reversed, the basis is an upper triangle, into which the dependent features are cheap to rotate.
        features = self.scaled_features()[::-1].T
        upper = dtpqrt(0, min(self.rank, 32), features[: self.rank][::-1], features[self.rank :])[0]
        largest, smallest = singular_range(upper.T)
        return largest / smallest

    def scaled_features(self) -> Floats:
        """A matrix, rank x features, with the same Gram matrix as the scaled features."""
        return self.root[: len(self.features)].T / self.scale[self.features]


def cholesky(design: Design, gram: Floats, job: Job, rounding: float) -> Factor:
    """Factor the Gram matrix. It cannot tell a distance of sqrt(rounding) from 0."""
    penalty, excess, squares, noise = _stack(design, job)
    root, order = triangular.pivoted_cholesky(gram, penalty, noise, rounding, job.targets)
    return _factor("cholesky", design, job, root, order, penalty, excess, squares, rounding)


def read_triangle(reader: Reader, design: Design) -> Floats:
    """The QR pass: a matrix with p columns and the same Gram matrix as [X y]."""
    shift = design.shift
    triangle = reader.reduce(lambda block: qr.triangle(block.table(), shift), qr.merge, as_dense=True).T
    # The first reflection, of the column of ones, centres the others.
    return triangle[:, 1:] if design.remainder is None else triangle[1:, 1:]


def householder(design: Design, triangle: Floats, job: Job) -> Factor:
    """Factor the result of the QR pass again, with pivoting and the Job's penalty."""
    penalty, excess, squares, noise = _stack(design, job)
    tolerance = np.sqrt(noise + dependence_floor(design) * squares)
    live = np.flatnonzero(squares > tolerance * tolerance)
    features, labels = triangle[:, live], triangle[:, job.targets]
    if penalty is not None:
        features = np.vstack([features, np.diag(np.sqrt(penalty[live]))])
        labels = np.vstack([labels, np.zeros((len(live), len(job.targets)))])
    q, r, pivots = scipy.linalg.qr(features / tolerance[live], mode="economic", pivoting=True, check_finite=False)
    rank = int(np.cumprod(abs(r.diagonal()) > 1).sum())
    root = np.vstack([(r[:rank] * tolerance[live[pivots]]).T, labels.T @ q[:, :rank]])
    order = np.concatenate([live[pivots], job.targets])
    return _factor("qr", design, job, np.ascontiguousarray(root), order, penalty, excess, squares, ROUNDING)


def dependence_floor(design: Design) -> float:
    """The squared distance, relative to a column's length, that QR cannot tell from 0."""
    return ROUNDING**2 * design.d


def _stack(design: Design, job: Job) -> tuple[Floats | None, Indices | None, Floats, Floats]:
    penalty, excess = design.penalty(job.alpha)
    squares = design.squares[: design.d]
    noise = design.noise if job.allowed is None else np.where(job.allowed, design.noise, np.inf)
    return penalty, excess, squares if penalty is None else squares + penalty, noise


def _factor(
    method: str,
    design: Design,
    job: Job,
    root: Floats,
    order: Indices,
    penalty: Floats | None,
    excess: Indices | None,
    squares: Floats,
    rounding: float,
) -> Factor:
    rank = root.shape[1]
    scale = design.lengths[: design.d] if penalty is None else np.sqrt(squares)
    largest, smallest = singular_range(root, order, scale, roughly=penalty is not None)
    n_dependent = len(order) - rank - len(job.targets)
    return Factor(method, root, order, rank, n_dependent, penalty, excess, scale, largest, smallest, rounding)
