"""Array types shared by every layer."""

from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats: TypeAlias = NDArray[np.float64]
Indices: TypeAlias = NDArray[np.intp]
Mask: TypeAlias = NDArray[np.bool_]
# SciPy's csr_array, named loosely because importing scipy.sparse would slow every dense fit's start.
Sparse: TypeAlias = Any

T = TypeVar("T")
