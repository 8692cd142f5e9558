"""The `fastlinreg` command. Each subcommand imports what it needs, so the others start quickly."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import click

from .._version import __version__


class _BadInput(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        from .._base import on_command_line

        token = on_command_line.set(True)
        try:
            return super().invoke(ctx)
        except BrokenPipeError:  # click ends quietly on it
            raise
        except OSError as error:
            raise _BadInput(f"{error.strerror}: {error.filename!r}." if error.filename else str(error)) from error
        except (ValueError, MemoryError, ModuleNotFoundError) as error:
            raise _BadInput(str(error)) from error
        finally:
            on_command_line.reset(token)


def _cells(value: str) -> list[str]:
    import csv

    cells = next(csv.reader([value.replace("\n", " ")], skipinitialspace=True), [])
    return [cell.strip() for cell in cells if cell.strip()]


def _names(ctx: click.Context, option: click.Parameter, value: str | None) -> list[str] | None:
    if value is None:
        return None
    if not (names := _cells(value)):
        raise click.BadParameter("it must name a column.")
    return names


def _all_names(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str] | None:
    return [name for value in values for name in _names(ctx, option, value) or ()] or None


def _name(ctx: click.Context, option: click.Parameter, value: str | None) -> str | None:
    if value is not None and not value.strip():
        raise click.BadParameter("it must name a column.")
    return value


def _alpha(ctx: click.Context, option: click.Parameter, value: str | None) -> float | str | None:
    if value is None or value == "cv":
        return value
    if not 0 <= (alpha := click.FLOAT(value, option, ctx)) < math.inf:
        raise click.BadParameter("it must be a number of at least 0, or cv.")
    return alpha


def _span(ctx: click.Context, option: click.Parameter, value: str | None) -> float | str | None:
    for kind in int, float:
        with suppress(ValueError):
            return None if value is None else kind(value)
    return value


def _header(ctx: click.Context, option: click.Parameter, value: str) -> int | str:
    if value.lower() in ("none", "false", "no"):
        return False
    if value != "auto" and not (value.isdecimal() and int(value) >= 1):
        raise click.BadParameter("it must be a line number from 1, none or auto.")
    return value if value == "auto" else int(value)


def _marks(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> list[str]:
    return [mark for value in values for mark in _cells(value)]


def _references(ctx: click.Context, option: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    chosen = {}
    for value in values:
        column, _, level = map(str.strip, value.partition("="))
        if not (column and level) or column in chosen:
            raise click.BadParameter("it must be COL=LEVEL, once for each column.")
        chosen[column] = level
    return chosen


def _text_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option(
            "--na-values", multiple=True, metavar="A,B", callback=_marks, help="More marks of a missing value."
        ),
        click.option(
            "--header",
            default="auto",
            metavar="LINE|none",
            callback=_header,
            help="Its line, from 1. With none, the columns are 0, 1 and so on. Default: found from the text.",
        ),
        click.option(
            "--encoding", metavar="NAME", help="Of text files, such as cp1251. Default: Unicode, or else cp1252."
        ),
        click.option(
            "--decimal", type=click.Choice([".", ","]), help="The decimal mark. Default: found from the numbers."
        ),
        click.option(
            "--separator",
            metavar="CHAR",
            callback=lambda ctx, option, value: "\t" if value in (r"\t", "tab") else value,
            help=r"Between fields; \t for a tab. Default: found from the text.",
        ),
    ):
        command = option(command)
    return command


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="fastlinreg")
def main() -> None:
    """Fast, accurate linear regression."""


@main.command("fit")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option("--target", required=True, metavar="COL", callback=_name, help="The column to predict.")
@click.option("--features", metavar="A,B", callback=_names, help="Default: all others, but dates and text identifiers.")
@click.option(
    "--categorical", metavar="A,B", callback=_names, help="Numeric columns to treat as categories, as text is."
)
@click.option("--weight", metavar="COL", callback=_name, help="The column of sample weights.")
@click.option(
    "--reference",
    multiple=True,
    metavar="COL=LEVEL",
    callback=_references,
    help="The level to leave out of a category.",
)
@click.option(
    "--missing",
    type=click.Choice(["drop", "error", "level"]),
    default="drop",
    show_default=True,
    help="What a missing value does to its row. With level, a gap in a category is a level.",
)
@click.option("--model", type=click.Choice(["ols", "ridge", "lasso"]), default="ols", show_default=True)
@click.option(
    "--alpha",
    metavar="NUMBER|cv",
    callback=_alpha,
    help="The penalty of ridge or lasso, or cv to choose it. Default: 1.",
)
@click.option("--l1-ratio", type=click.FloatRange(0, 1), metavar="R", help="Below 1, lasso becomes an elastic net.")
@click.option("--standardize", is_flag=True, help="Penalise as if every feature had variance 1.")
@click.option("--degree", type=click.IntRange(min=1), default=1, metavar="K", help="Add products of up to K features.")
@click.option("--no-intercept", is_flag=True, help="Put the model through the origin.")
@click.option(
    "--absorb",
    multiple=True,
    metavar="A,B",
    callback=_all_names,
    help="Give each level of these columns a fixed effect.",
)
@click.option(
    "--by",
    multiple=True,
    metavar="A,B",
    callback=_all_names,
    help="Fit each group of rows with the same values of these.",
)
@click.option(
    "--window", metavar="N|SPAN|all", callback=_span, help="Fit at each row, on the last N rows or a span such as 30d."
)
@click.option(
    "--half-life", metavar="N|SPAN", callback=_span, help="Fit at each row, with weights that halve so often."
)
@click.option("--on", metavar="COL", callback=_name, help="The times or numbers in which those spans are measured.")
@click.option("--min-rows", type=click.IntRange(min=1), metavar="N", help="Leave a group or window of fewer unfitted.")
@click.option(
    "--out",
    type=click.Path(dir_okay=False),
    metavar="MODEL",
    help="Save the model, for predict. Many fits go to a table if it ends in .csv or .parquet.",
)
@click.option(
    "--plot", type=click.Path(dir_okay=False), metavar="PNG", help="Draw the residuals, and the choice of alpha."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object in place of the summary.")
@click.option("--explain", is_flag=True, help="First show how the files are read, and each line that is left out.")
@_text_options
def fit_command(**options: Any) -> None:
    """Fit a model to CSV, TSV, Parquet, Arrow or xlsx files of any size, also in folders and ZIP archives.

    Rows with a missing value are dropped and counted. With ols, the summary has standard errors,
    and a category's first level is its reference. With --by or --window, the result is a table
    with a row for each fit.

    \b
    fastlinreg fit houses.csv --target price --out price.flr
    fastlinreg fit 'sales/*.parquet' --target units --model lasso --alpha cv --standardize
    fastlinreg fit returns.csv --target stock --by ticker --window 365d --on date > betas.csv
    """
    from .fit import run
    from .fit_options import FitCommand

    run(FitCommand(**options))


@main.command("predict")
@click.argument("model")
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--out", type=click.Path(dir_okay=False), metavar="FILE", help="Write the CSV here, not to standard output."
)
@click.option(
    "--missing",
    type=click.Choice(["drop", "error", "level"]),
    default="drop",
    help="With error, a missing feature is one. Otherwise its row gets NaN, unless the model has a level for it.",
)
@_text_options
def predict_command(**options: Any) -> None:
    """Apply a saved MODEL, and write a CSV row for each row of the files.

    Columns are matched by name. A row with a missing feature gets NaN.

    \b
    fastlinreg predict price.flr new-houses.csv --out prices.csv
    """
    from .predict import run

    run(**options)


@main.command("demo")
def demo_command() -> None:
    """Fit real data, then race NumPy on a large problem."""
    from .demo import run

    run()


@main.command("info")
def info_command() -> None:
    """Show the versions, instruction set and threads in use."""
    from .._runtime.info import info
    from .terminal import show

    for name, value in info().items():
        show(f"{name:<16}{', '.join(value) if isinstance(value, list) else value}")
