"""A table for a terminal or a notebook. The first column is the user's text, and stays text in both."""

from html import escape
from typing import NamedTuple

from .._base import printable, width

_ROWS_SHOWN = 100


class Table(NamedTuple):
    title: str
    heading: list[str]
    rows: list[list[str]]  # a short row's last cell spans the rest
    notes: list[str]

    def shown(self) -> list[list[str]]:
        rows = [[printable(name), *cells] for name, *cells in self.rows[:_ROWS_SHOWN]]
        return rows + [[f"... {len(self.rows) - _ROWS_SHOWN:,} more"]] * (len(self.rows) > _ROWS_SHOWN)


def as_text(table: Table) -> str:
    rows, n_columns = [table.heading, *table.shown()], len(table.heading)
    sized = [row if len(row) == n_columns else row[: max(len(row) - 1, 1)] for row in rows]
    widths = [max(width(row[j]) for row in sized if j < len(row)) for j in range(n_columns)]
    lines = [
        "  ".join([name + " " * (widths[0] - width(name)), *map(str.rjust, cells, widths[1:])]) for name, *cells in rows
    ]
    return "\n".join([table.title, *(line.rstrip() for line in lines), *table.notes])


def as_html(table: Table) -> str:
    def row(name: str, *cells: str) -> str:
        # A dollar sign in an element of its own cannot pair up with another as mathematics.
        text = escape(name).replace("$", "<span>$</span>")
        spans = [1] * (len(cells) - 1) + [len(table.heading) - len(cells)]
        data = "".join(f'<td colspan="{n}">{escape(cell)}</td>' for cell, n in zip(cells, spans, strict=False))
        return f'<tr><th style="text-align: left">{text}</th>{data}</tr>'

    heading = "".join(f"<th>{cell}</th>" for cell in table.heading)
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><table><caption>{escape(table.title)}</caption>'
        f"<thead><tr>{heading}</tr></thead><tbody>{''.join(row(*cells) for cells in table.shown())}</tbody></table>"
        f"<p>{'<br>'.join(map(escape, table.notes))}</p></div>"
    )
