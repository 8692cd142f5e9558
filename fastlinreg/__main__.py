"""`python -m fastlinreg` is the `fastlinreg` command."""

from ._cli import main

if __name__ == "__main__":
    main(prog_name="fastlinreg")
