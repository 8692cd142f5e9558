"""Compiled loops: arrays in, arrays out. They trust their callers, and know nothing of them."""

from importlib.util import find_spec

if find_spec(f"{__name__}.csr") is None:
    raise ImportError(
        f"Python found fastlinreg's source in {__path__[0].removesuffix('_kernels')}, where it has not been compiled. "
        "That hides any installed copy. Start Python in another folder, or run `pip install --editable .` in the clone."
    )
