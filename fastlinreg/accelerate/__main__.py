"""Run a script or a module with scikit-learn accelerated."""

import os
import runpy
import sys

import click

from . import install, report


@click.command(context_settings={"allow_interspersed_args": False, "ignore_unknown_options": False})
@click.option("--report", "wants_report", is_flag=True, help="At the end, list what was accelerated and what was not.")
@click.option("-m", "is_module", is_flag=True, help="Run a module, as python -m does.")
@click.argument("program", metavar="SCRIPT")
@click.argument("arguments", nargs=-1, type=click.UNPROCESSED)
def parse(wants_report: bool, is_module: bool, program: str, arguments: tuple[str, ...]) -> tuple[object, ...]:
    """Run a Python script, with its arguments, while scikit-learn's linear models are fitted by fastlinreg."""
    if not (is_module or os.path.exists(program)):
        raise click.BadParameter(f"there is no file {program!r}.", param_hint="SCRIPT")
    return wants_report, is_module, [program, *arguments]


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
    install()
    try:
        if is_module:
            runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
        else:
            if not sys.flags.safe_path:
                sys.path[0] = os.path.dirname(os.path.realpath(sys.argv[0]))
            runpy.run_path(sys.argv[0], run_name="__main__")
    finally:
        if wants_report:
            print(report(), file=sys.stderr)


if __name__ == "__main__":
    main()
