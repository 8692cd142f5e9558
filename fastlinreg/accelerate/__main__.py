"""Run a script or a module as Python would, with scikit-learn accelerated."""

import os
import runpy
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import find_spec
from pkgutil import get_importer
from types import ModuleType
from typing import Any

import click

from . import install, report


@click.command(context_settings={"allow_interspersed_args": False})
@click.option("--report", "wants_report", is_flag=True, help="At the end, list what was accelerated and what was not.")
@click.option("-m", "is_module", is_flag=True, help="Run a module, as python -m does.")
@click.argument("program", metavar="SCRIPT")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def parse(wants_report: bool, is_module: bool, program: str, arguments: tuple[str, ...]) -> tuple[object, ...]:
    """Run a Python script, with its arguments, while scikit-learn's linear models are fitted by fastlinreg."""
    if not (is_module or os.path.exists(program)):
        raise click.BadParameter(f"there is no file {program!r}.", param_hint="SCRIPT")
    return wants_report, is_module, [program, *arguments]


class _InstallOnImport:
    """A script may set variables such as OMP_NUM_THREADS before its imports, so we must not import ahead of it."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name != "sklearn":
            return None
        sys.meta_path.remove(self)
        spec: Any = find_spec(name)
        sys.meta_path.insert(0, self)  # the script may only be asking whether it is there
        load = spec.loader.exec_module

        def load_and_install(module: ModuleType) -> None:
            load(module)
            install()

        spec.loader.exec_module = load_and_install
        return spec  # type: ignore[no-any-return]


def _run(program: str, is_module: bool) -> None:
    """runpy's public functions take `__main__` away at the end, when exit handlers and threads may still need it."""
    module = sys.modules["__main__"] = ModuleType("__main__")
    run_as_main = runpy._run_module_as_main  # type: ignore[attr-defined]
    if is_module:
        run_as_main(program)
        return
    path = os.path.abspath(program)
    if get_importer(path) is not None:  # a folder or an archive
        sys.path[: not sys.flags.safe_path] = [path]
        run_as_main("__main__", alter_argv=False)
        return
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    loader = SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __loader__=loader, __cached__=None, __builtins__=sys.modules["builtins"])
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(module))


def main() -> None:
    # The program runs outside click, which would turn its EOFError and KeyboardInterrupt into "Aborted!".
    try:
        parsed = parse.main(prog_name="python -m fastlinreg.accelerate", standalone_mode=False)
    except click.ClickException as error:
        error.show()
        sys.exit(error.exit_code)
    if not parsed:  # --help
        return
    wants_report, is_module, sys.argv[:] = parsed
    if "sklearn" in sys.modules:
        install()
    else:
        sys.meta_path.insert(0, _InstallOnImport())
    try:
        _run(sys.argv[0], is_module)
    except Exception as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_globals is globals():
            frames = frames.tb_next
        sys.excepthook(type(error), error.with_traceback(frames), frames)
        sys.exit(1)
    finally:
        if wants_report:
            print(report(), file=sys.stderr)


if __name__ == "__main__":
    main()
