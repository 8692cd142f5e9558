"""The `fastlinreg` command. Each subcommand imports what it needs, so the others start quickly."""

from typing import Any

import click

from .._version import __version__


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (ValueError, MemoryError) as error:
            raise _BadInput(str(error)) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fastlinreg")
def main() -> None:
    """Fast, accurate linear regression."""


@main.command("demo")
def demo_command() -> None:
    """Fit real data, then race NumPy on a large problem."""
    from .demo import run

    run()


@main.command("info")
def info_command() -> None:
    """Show the versions, instruction set and threads in use."""
    from .._info import info

    for name, value in info().items():
        click.echo(f"{name:<16}{', '.join(value) if isinstance(value, list) else value}")
