"""The names under which classes are pickled.

A pickle names a private class as a member of this module, so that name outlasts any move of the class's own file.
Public classes do the same with the package itself.
"""

import sys
from functools import partial
from importlib import import_module
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from typing import Any, TypeVar

Class = TypeVar("Class", bound=type)

_HOMES = {
    "_analysis.orthonormal": ["OrthonormalBasis"],
    "_data.blocks.pipeline": [
        "Categories",
        "Dialect",
        "FeaturePipeline",
        "Function",
        "Polynomial",
        "Selection",
        "Step",
    ],
    "_data.blocks.scaling": ["Scaling"],
    "_data.blocks.schema": ["Schema"],
    "_models.effects": ["Effect", "Effects"],
    "_models.fits": ["Labels"],
    "_models.results": ["History"],
    "_solvers.kernel_ridge.functions": ["CustomKernel", "PolynomialKernel", "RadialKernel"],
    "_solvers.online.least_mean_squares": ["LMSState"],
    "_solvers.online.recursive_least_squares": ["RLSState"],
    "_solvers.problem.column_stats": ["ColumnStats"],
}

# The modules that release 0.1's pickles name, with the classes that have been renamed since.
_FORMER_MODULES: dict[str, dict[str, str]] = {
    "_analysis.frame": {"Frame": "OrthonormalBasis"},
    "_data.recipe": {"Factor": "Categories", "Recipe": "FeaturePipeline"},
    "_solvers.design": {"Design": "ColumnStats"},
    "_solvers.kernel.functions": {"Custom": "CustomKernel", "Polynomial": "PolynomialKernel", "Radial": "RadialKernel"},
    "_solvers.online.lms": {"Target": "LMSState"},
    "_solvers.online.rls": {"_State": "RLSState"},
}
# The others, which kept their names.
_FORMER_MODULES |= {
    path: {}
    for path in (
        *("_data.entry", "_data.files.source", "_data.lags", "_data.schema", "_data.threads", "_info"),
        *("_solvers.kernel", "_solvers.kernel.api", "_solvers.kernel.validation", "_solvers.results"),
        *("_solvers.validation", "_solvers.validation.api"),
    )
}


def public(cls: Class) -> Class:
    """Name a public class or function after the package."""
    cls.__module__ = "fastlinreg"
    return cls


def stored(cls: Class) -> Class:
    """Mark a private class that ends up in pickles. It must be listed above."""
    cls.__module__ = __name__
    return cls


class Slotted:
    """Spells out how pickle stores a class with slots, since skops stores only classes that do."""

    __slots__ = ()

    def __getstate__(self) -> Any:
        return super().__getstate__()

    def __setstate__(self, state: tuple[dict[str, Any] | None, dict[str, Any]]) -> None:
        for name, value in ((state[0] or {}) | state[1]).items():
            object.__setattr__(self, name, value)


def _find(renamed: dict[str, str], name: str) -> object:
    name = renamed.get(name, name)
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"fastlinreg.{home}"), name)
    if name in (package := import_module("fastlinreg")).__all__:
        return getattr(package, name)
    raise AttributeError(f"fastlinreg pickles nothing named {name!r}")


__getattr__ = partial(_find, {})

for _path, _renamed in _FORMER_MODULES.items():
    _module = sys.modules[f"fastlinreg.{_path}"] = module_from_spec(ModuleSpec(f"fastlinreg.{_path}", None))
    vars(_module)["__getattr__"] = partial(_find, _renamed)
