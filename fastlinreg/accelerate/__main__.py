"""Run a Python script, with its arguments, while scikit-learn's linear models are fitted by fastlinreg."""

import argparse
import builtins
import os
import runpy
import sys
from importlib.machinery import SourceFileLoader, SourcelessFileLoader
from pkgutil import get_importer
from types import ModuleType

from . import install, report


def _parse() -> argparse.Namespace:
    """What follows the script is its own, and is left in `sys.argv`."""
    usage = "python -m fastlinreg.accelerate [--report] (script | -m module) [arguments]"
    parser = argparse.ArgumentParser("fastlinreg.accelerate", usage, __doc__)
    parser.add_argument("--report", action="store_true", help="at the end, list what was accelerated and what was not")
    parser.add_argument("-m", action="store_true", help="run a module, as python -m does")
    parser.add_argument("script")
    at = next((i for i, word in enumerate(sys.argv) if i and not word.startswith("-")), len(sys.argv))
    options = parser.parse_args(sys.argv[1 : at + 1])
    if not (options.m or os.path.exists(options.script)):
        parser.error(f"there is no file {options.script!r}.")
    del sys.argv[:at]
    return options


def _run(program: str, is_module: bool) -> None:
    """runpy's public functions take `__main__` away at the end, when exit handlers and threads may still need it."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    vars(module).update(__builtins__=builtins, __annotations__={})
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
    path = os.path.abspath(program)
    if is_module:
        run_as_main(program)
    elif get_importer(path) is not None:  # a folder or an archive
        sys.path[: not sys.flags.safe_path] = [path]
        run_as_main("__main__", alter_argv=False)
    else:
        if not sys.flags.safe_path:
            sys.path[0] = os.path.dirname(os.path.realpath(path))
        if path.endswith(".pyc"):
            code = (loader := SourcelessFileLoader("__main__", path)).get_code("__main__")
        else:  # without the loader's cache
            loader = SourceFileLoader("__main__", path)  # type: ignore[assignment]
            code = compile(loader.get_data(path), path, "exec")
        vars(module).update(__file__=path, __loader__=loader, __cached__=None)
        exec(code or "", vars(module))


def main() -> None:
    options = _parse()
    install()
    try:
        _run(options.script, options.m)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)
    finally:
        if options.report:
            print(report(), file=sys.stderr)


if __name__ == "__main__":
    main()
