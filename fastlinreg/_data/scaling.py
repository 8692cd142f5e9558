"""Units for columns whose squares would overflow or underflow.

Such columns are divided by powers of two, which is exact. `exponents` holds the power for each
column of [X y] and then, always even, for the weights. It is None for ordinary data.
"""

import numpy as np

from .._kernels.gram import SAFE_EXPONENT
from .._types import Floats, Indices
from .block import Block

# Columns left alone here must pass the kernel's range check, which looks at mean squares.
_ORDINARY = SAFE_EXPONENT - 40


def safe_exponents(block: Block) -> Indices:
    """The exponents that bring a checked block's extreme columns to about 1."""
    weights = block.weights()
    roots = np.sqrt(weights / (weights.max() or 1))
    sizes = (abs(block.matrix()) * roots[:, None]).max(axis=0)
    return exponents_for(sizes if isinstance(sizes, np.ndarray) else sizes.toarray().ravel(), weights.max())


def exponents_for(sizes: Floats, weight: float) -> Indices:
    exponents = np.frexp(np.append(sizes, weight))[1].astype(np.intp)
    exponents[-1] -= exponents[-1] % 2
    return np.where(abs(exponents) > _ORDINARY, exponents, 0)
