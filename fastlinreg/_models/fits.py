"""Many fits: one for each group, or for each row's window."""

from dataclasses import dataclass
from importlib import import_module
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np

from .._base import Array, Floats, Indices, count, in_one_format, printable
from .._data.blocks import Block, FeaturePipeline, GroupIndex, Keys
from .._data.columns.arrays import from_stack
from .._data.sources import Named, Source, as_source, keyed_rows
from .._kernels.keys import arranged
from .._stored import public, stored
from .prediction import PREDICTING, Predictor, checked_model, features_of

_FITS_SHOWN, _COLUMNS_SHOWN = 6, 7


@stored
class Labels(NamedTuple):
    """What many fits belong to, and what to call them in a table."""

    kind: str  # "stack", "groups" or "windows"
    library: str  # of the caller's table
    target_names: tuple[str, ...]
    key_columns: tuple[Array, ...] = ()  # with a value for each group
    key_names: tuple[str, ...] = ()
    are_keys_named: bool = False  # whether `by` named columns of X
    codes: Indices | None = None  # of windows: each row's group,
    times: Array | None = None  # its time,
    time_name: str | None = None
    row_index: Any = None  # and its label in pandas
    is_time_named: bool = False


@public
@dataclass(slots=True, eq=False, match_args=False, repr=False)
class Fits:
    """Many fitted linear models, from `grouped` or `rolling`.

    One with too few rows, or no weight, is NaN and has rank 0.

    Attributes
    ----------
    coef, intercept : numpy.ndarray
        For m fits, m x d and m. With k targets, m x k x d and m x k.
    n_rows, rank, r2, mse : numpy.ndarray
        One for each fit, as in a `Fit`. ``r2`` and ``mse`` are shaped like ``intercept``.
    std_err, intercept_std_err : numpy.ndarray or None
        Classical standard errors, if they were asked for. They are NaN for a parameter that is not identified, and
        where there are no residual degrees of freedom.
    keys : numpy.ndarray or None
        The groups' sorted keys, which are tuples if ``by`` has several columns. None for stacks and windows.
    feature_names : tuple of str or None
        As in a `Fit`.

    Examples
    --------
    >>> import fastlinreg as flr
    >>> fits = flr.grouped([[0], [1], [0], [1]], [1, 2, 3, 5], by=["a", "a", "b", "b"])
    >>> fits.predict([[2], [2]], by=["b", "new"])
    array([ 7., nan])
    """

    coef: Floats
    intercept: Floats
    mse: Floats
    r2: Floats
    n_rows: Indices
    rank: Indices
    std_err: Floats | None
    intercept_std_err: Floats | None
    feature_names: tuple[str, ...] | None
    _labels: Labels
    _inputs: FeaturePipeline
    _has_intercept: bool
    _skips_gaps: bool
    _keys: Array | None = None

    @property
    def keys(self) -> Array | None:
        if self._keys is None and self._labels.kind == "groups":
            self._keys = Keys(self._labels.key_columns).as_array()
        return self._keys

    def __len__(self) -> int:
        return len(self.coef)

    def predict(self, X: Any, by: Any = None, *, lag: int = 0) -> Floats:
        """Predict each row by its own fit.

        Parameters
        ----------
        X : array-like, sparse matrix, table or Source
            For groups, any rows. For windows, the rows that were fitted, which any named keys and times confirm. For a
            stack, m x n x d. A missing value is an error, unless X is a Source or the fit dropped such rows: then it
            gets NaN.
        by : str, array-like or list, optional
            For groups, the rows' keys; by default, the columns that the fit named. An unseen key gets NaN.
        lag : int
            For windows, row t is predicted by fit t - ``lag`` of its group. With 1, that fit has not seen it.

        Returns
        -------
        numpy.ndarray
            A value, or k, for each row.
        """
        kind = self._labels.kind
        if isinstance(lag, bool) or not isinstance(lag, Integral) or lag < 0:
            raise ValueError(f"lag must be a whole number of at least 0, not {lag!r}.")
        if lag and kind != "windows":
            raise ValueError("lag is only for the fits of flr.rolling.")
        if by is not None and kind != "groups":
            raise ValueError("These fits go with their rows by position, so predict takes no by.")
        if kind == "stack":
            return self._predict_stack(X)
        reader, model = self._predictor(X, by, int(lag))
        predictions = reader.map_rows(model, self.coef.shape[1:-1])
        self._require_length(reader.n_rows)
        return predictions

    def _predictor(self, X: Any, by: Any = None, lag: int = 0) -> Predictor:
        """A reader of X, and the function that predicts a block of it."""
        labels, allow_missing = self._labels, self._skips_gaps or isinstance(X, Source)
        if labels.kind == "groups":
            if by is None and not labels.are_keys_named:
                raise ValueError("predict needs by: the key of each row, or the name of the column that holds it.")
            by = Named(labels.key_names) if by is None else by
            rows = keyed_rows(as_source(X), by, known=labels.key_names, features=self._inputs.input_names)
            reader, groups = rows.attach(features_of(rows.source, self._inputs)), GroupIndex(Keys(labels.key_columns))

            def fits_of(block: Block) -> Indices:
                return groups.find([block.side[name] for name in rows.by])
        else:
            source, earlier = as_source(X)._as_series(), self._earlier(lag)
            others = {*source._outline()[0]} - {*(self._inputs.input_names or ())}
            by = Named(labels.key_names) if labels.are_keys_named and others >= {*labels.key_names} else None
            rows = keyed_rows(
                source, by, labels.time_name if labels.is_time_named and labels.time_name in others else None
            )
            self._require_length((reader := features_of(rows.source, self._inputs)).n_rows)
            series = GroupIndex(Keys(labels.key_columns)) if rows.by and labels.codes is not None else None

            def fits_of(block: Block) -> Indices:
                self._require_length("more" if block.offset + block.n_rows > len(earlier) else None)
                self._require_same_rows(block, rows.by, series)
                return earlier[block.offset :][: block.n_rows]

        def model(block: Block) -> Floats:
            fits = fits_of(block)
            predictions: Floats = np.einsum("i...j,ij->i...", self.coef[fits], block.dense_features())
            predictions += self.intercept[fits]
            predictions[fits < 0] = np.nan
            return predictions

        reader.require_order(PREDICTING)
        return reader, checked_model(model, allow_missing=allow_missing)

    def _require_length(self, n_rows: object) -> None:
        if self._labels.kind == "windows" and n_rows not in (None, len(self)):
            raise ValueError(f"There is a window for each of {len(self)} rows, but X has {n_rows}. Pass the same rows.")

    def _require_same_rows(self, block: Block, by: list[str], series: GroupIndex | None) -> None:
        """As far as their keys and times show."""
        labels, rows = self._labels, slice(block.offset, block.offset + block.n_rows)
        differs = np.zeros(block.n_rows, bool)
        if series and labels.codes is not None:
            differs |= series.find([block.side[name] for name in by]) != labels.codes[rows]
        on = block.side.get("on")
        if on and on.texts is None and labels.times is not None and on.values.dtype.kind == labels.times.dtype.kind:
            differs |= on.values != labels.times[rows]
        if differs.any():
            row = block.offset + int(differs.argmax())
            raise ValueError(
                f"Row {row} of X has another key or time than its window. Pass the same rows, in their order."
            )

    def _earlier(self, lag: int) -> Indices:
        """For each row, the one that is `lag` before it in its group, or -1."""
        rows, codes, lag = np.arange(len(self)), self._labels.codes, min(lag, len(self))
        if codes is None or not lag:
            return (rows - lag).clip(-1)
        order = arranged(codes, len(self._labels.key_columns[0]))[1]
        order, earlier = rows if order is None else order, np.full(len(self), -1)
        earlier[order[lag:]] = np.where(codes[order[lag:]] == codes[order[:-lag]], order[:-lag], -1)
        return earlier

    def _predict_stack(self, X: Any) -> Floats:
        stack, m, d = from_stack("X", X), len(self), self.coef.shape[-1]
        if stack.ndim != 3 or stack.shape[::2] != (m, d):
            raise ValueError(f"X must be a stack of shape ({m}, n, {d}), but its shape is {stack.shape}.")
        if (bad := np.isinf(stack) if self._skips_gaps else ~np.isfinite(stack)).any():
            raise ValueError(f"X holds {stack[bad][0]} at {tuple(np.argwhere(bad)[0].tolist())}.")
        return np.asarray(np.einsum("inj,i...j->in...", stack, self.coef) + self.intercept[:, None])

    def to_frame(self) -> Any:
        """Tabulate the fits, with a row for each.

        With several targets, a name starts with its target's, as in "b:intercept". A name that a feature has taken
        gains an underscore. Windows keep pandas' index.

        Returns
        -------
        DataFrame
            Of X's library, or else of Polars: the keys and times, the coefficients and any standard errors, and then
            r2, mse, n_rows and rank.
        """
        columns, library = self._columns(), self._labels.library
        if library == "pandas":
            return import_module("pandas").DataFrame(columns, index=self._labels.row_index)
        if library == "pyarrow":
            return import_module("pyarrow").table(columns)
        return self._polars_frame()

    def _polars_frame(self) -> Any:
        import polars as pl

        return pl.DataFrame({name: _for_polars(values) for name, values in self._columns().items()})

    def _columns(self, rows: slice | Indices = slice(None)) -> dict[str, Array]:
        labels, d, columns = self._labels, self.coef.shape[-1], dict[str, Array]()
        features = self.feature_names or tuple(f"x{j}" for j in range(d))
        prefixes = [f"{name}:" for name in labels.target_names] if self.coef.ndim == 3 else [""]
        reserved = {prefix + name for prefix in prefixes for name in features}

        def add(name: str, values: Array, *, is_feature: bool = False) -> None:
            while name in columns or (name in reserved and not is_feature):  # the user's own names come first
                name += "_"
            columns[name] = values

        for name, values in zip(labels.key_names, labels.key_columns, strict=True):
            add(name, values[rows if labels.codes is None else labels.codes[rows]])
        if labels.times is not None and labels.time_name is not None:
            add(labels.time_name, labels.times[rows])
        for target, prefix in enumerate(prefixes):
            own = (rows, target) if self.coef.ndim == 3 else (rows,)
            for suffix, slopes, intercept in (
                ("", self.coef, self.intercept),
                ("_std_err", self.std_err, self.intercept_std_err),
            ):
                if slopes is None or intercept is None:
                    continue
                if self._has_intercept:
                    add(f"{prefix}intercept{suffix}", intercept[own])
                for name, values in zip(features, slopes[own].T, strict=True):
                    add(prefix + name + suffix, values, is_feature=not suffix)
            add(f"{prefix}r2", self.r2[own])
            add(f"{prefix}mse", self.mse[own])
        add("n_rows", self.n_rows[rows])
        add("rank", self.rank[rows])
        return columns

    def __repr__(self) -> str:
        m, noun = len(self), {"stack": "problem", "groups": "group", "windows": "window"}[self._labels.kind]
        targets = f", {count(self.coef.shape[1], 'target')}" if self.coef.ndim == 3 else ""
        n_unfitted = int(np.isnan(self.mse.reshape(m, -1)[:, 0]).sum())
        lines = [f"Fits of {count(m, noun)}: {count(self.coef.shape[-1], 'feature')}{targets}"]
        lines[0] += f". {n_unfitted:,} of them NaN" * bool(n_unfitted)
        rows = np.arange(m) if m <= _FITS_SHOWN else np.r_[: _FITS_SHOWN // 2, m - _FITS_SHOWN // 2 : m]
        columns = list(self._columns(rows).items())
        table = [["", *map(str, rows)]] + [_cells(name, values) for name, values in columns[:_COLUMNS_SHOWN]]
        widths = [max(map(len, cells)) for cells in table]
        for cells in zip(*table, strict=True):
            lines.append("  ".join(map(str.rjust, cells, widths)) + "  ..." * (len(columns) > _COLUMNS_SHOWN))
        if m > _FITS_SHOWN:
            lines.insert(-_FITS_SHOWN // 2, "...")
        return "\n".join(lines + ["r2 is against 0, not the mean: there is no intercept"] * (not self._has_intercept))


def _for_polars(values: Array) -> Any:
    if values.dtype.kind in "mM" and values.dtype.str[3:] not in ("[ms]", "[us]", "[ns]") and values.dtype != "M8[D]":
        return values.astype(f"{values.dtype.kind}8[us]")
    return values.tolist() if values.dtype == object else values


def _cells(name: str, values: Array) -> list[str]:
    texts = in_one_format(values.tolist(), 6, 4) if values.dtype.kind == "f" else list(map(str, values))
    return [printable(text) for text in (name, *texts)]
