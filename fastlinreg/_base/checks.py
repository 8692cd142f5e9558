"""Checks of the arguments that are not data."""

import math
from numbers import Integral, Real

import numpy as np


def flag(name: str, value: object) -> bool:
    if value is True or value is False or isinstance(value, np.bool_):
        return bool(value)
    raise TypeError(f"{name} must be True or False, not {value!r}.")


def whole_number(name: str, value: object) -> int:
    if not isinstance(value, Integral) or isinstance(value, bool):
        raise TypeError(f"{name} must be a whole number, not {value!r}.")
    if int(value) < 1:
        raise ValueError(f"{name} must be at least 1, not {value}.")
    return int(value)


def non_negative(name: str, value: object) -> float:
    if type(value) is float and 0 <= value < math.inf:  # the test for Real is slow
        return value
    if not isinstance(value, Real) or isinstance(value, bool):
        raise TypeError(f"{name} must be a number, not {value!r}.")
    if not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be finite and at least 0, not {value}.")
    return float(value)


def positive(name: str, value: object) -> float:
    if isinstance(value, Real) and not isinstance(value, bool) and not 0 < float(value) < math.inf:
        raise ValueError(f"{name} must be finite and above 0, not {value}.")
    return non_negative(name, value)


def positive_or_auto(name: str, value: object) -> float | None:
    """None stands for "auto"."""
    if not isinstance(value, str):
        return positive(name, value)
    if value != "auto":
        raise ValueError(f'{name} must be a number or "auto", not {value!r}.')
    return None
