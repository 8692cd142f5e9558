"""Optional dependencies."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        message = f'This needs {error.name}: pip install "fastlinreg[{extra}]"'
        raise ModuleNotFoundError(message, name=error.name) from None
