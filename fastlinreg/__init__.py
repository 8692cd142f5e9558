"""Linear regression that is faster than the normal equations and more accurate than LAPACK.

Start with `ols`, `ridge`, `lasso` and `lasso_cv`, or the scikit-learn estimators such as `Ridge` and `LassoCV`.
"""

import lazy_loader as _lazy

from . import _stored
from ._version import __version__

# __init__.pyi lists the names. Each loads on first use, so only a program that asks for an estimator waits for
# scikit-learn.
_load, __dir__, __all__ = _lazy.attach_stub(__name__, __file__)
__all__.remove("__version__")


def __getattr__(name: str) -> object:
    value = _load(name)
    return _stored.public(value) if callable(value) else value  # an estimator may hold a function, and be pickled
