"""Options as a message should spell them: as arguments in Python, and as flags on the command line."""

import shlex
from contextvars import ContextVar

on_command_line = ContextVar("fastlinreg_on_command_line", default=False)


def option(name: str, value: str | int | list[str] | None = None) -> str:
    """Such as `na_values=["."]` or `--na-values .`. With no value, only the name."""
    if on_command_line.get():
        flag = "--" + name.replace("_", "-")
        return flag if value is None else f"{flag} {_for_a_shell(value)}"
    return f"{name}=" + ("" if value is None else _for_python(value))


def _for_python(value: str | int | list[str]) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_for_python, value))}]"
    text = repr(value)
    return f'"{text[1:-1]}"' if isinstance(value, str) and '"' not in value else text


def _for_a_shell(value: str | int | list[str]) -> str:
    if isinstance(value, list):
        value = ",".join('"' + text.replace('"', '""') + '"' if {",", '"'} & set(text) else text for text in value)
    text = "none" if value is False else str(value)
    return shlex.quote(text if text.isprintable() else repr(text)[1:-1])
