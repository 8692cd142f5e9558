"""The options of `fastlinreg fit`, checked against each other."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

_NOT_WRITTEN = (".arrow", ".ipc", ".feather", ".xlsx", ".xls", ".gz", ".zip", ".json", ".tsv", ".txt")


@dataclass
class FitCommand:
    files: tuple[str, ...]
    target: str
    features: list[str] | None
    categorical: list[str] | None
    weight: str | None
    model: str
    alpha: Any
    l1_ratio: float | None
    standardize: bool
    degree: int
    no_intercept: bool
    out: str | None
    plot: str | None
    as_json: bool
    separator: str | None
    decimal: str | None
    encoding: str | None
    header: Any
    na_values: list[str]
    missing: str
    reference: dict[str, str]
    explain: bool
    absorb: list[str] | None
    by: list[str] | None
    window: Any
    half_life: Any
    on: str | None
    min_rows: int | None

    @property
    def has_windows(self) -> bool:
        return self.window is not None or self.half_life is not None

    def __post_init__(self) -> None:
        if self.model == "ols" and (self.alpha is not None or self.standardize):
            raise ValueError("--alpha and --standardize set a penalty, so they need --model ridge or --model lasso.")
        if self.l1_ratio is not None and self.model != "lasso":
            raise ValueError("--l1-ratio needs --model lasso.")
        if self.l1_ratio == 0 and self.alpha == "cv":
            raise ValueError("--l1-ratio 0 is ridge. To choose its alpha, use --model ridge --alpha cv.")
        if (self.by or self.has_windows) and (self.model == "lasso" or self.alpha == "cv" or self.standardize):
            raise ValueError(
                "--by and --window take --model ols, or ridge with a number as --alpha and no --standardize."
            )
        if self.absorb and (self.model == "lasso" or self.alpha == "cv" or self.by or self.has_windows):
            raise ValueError("--absorb takes --model ols, or ridge with a number as --alpha, and no --by or --window.")
        if (self.by or self.has_windows) and self.out and Path(self.out).suffix.lower() in _NOT_WRITTEN:
            raise ValueError(
                f"{self.out!r} would be misnamed. End it in .csv or .parquet for a table, or .flr for a model."
            )
        if self.on and not self.has_windows:
            raise ValueError("--on needs --window or --half-life.")
        if self.min_rows and not (self.by or self.has_windows):
            raise ValueError("--min-rows needs --by or --window.")
        if isinstance(self.window, float) and not self.on:
            raise ValueError(f"Without --on, --window counts rows, so it must be a whole number, not {self.window}.")
        self.alpha = 1.0 if self.alpha is None else self.alpha
