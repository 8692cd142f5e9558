"""The precision of features that are stored as floats coarser than float64."""

from typing import Any

import numpy as np

from .categorical import parts_of, widths_of
from .schema import Precision

_EPSILONS = {np.dtype(order + kind): float(np.finfo(kind).eps) for order in "<>" for kind in ("f4", "f2")}


def epsilon_of(dtype: Any) -> float:
    return _EPSILONS.get(np.dtype(dtype), 0.0)


def precision_of(x: Any) -> Precision:
    """Of a Block's features."""
    if type(x) is tuple and len(x) == 1:
        return _EPSILONS.get(x[0].dtype, 0.0)
    each = [_EPSILONS.get(part.dtype, 0.0) for part in parts_of(x)]
    return each[0] if len(set(each)) == 1 else tuple(np.repeat(each, widths_of(x)).tolist())
