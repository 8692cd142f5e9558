import gzip
import re

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from oracles import relative_error
from problems import conditioned, mixed_table

import fastlinreg as flr
from fastlinreg._data.files import columnar

TABLE = mixed_table(60).replace("green", "grün")
CLEAN = TABLE.to_csv(index=False, lineterminator="\n")
EXPECTED = flr.ols(TABLE.drop(columns="y"), TABLE["y"])


def with_thousands(group, mark, separator):
    marks = str.maketrans({",": group, ".": mark})
    return TABLE.map(lambda v: f"{v:,}".translate(marks) if isinstance(v, float) else v).to_csv(
        index=False, sep=separator
    )


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "decimal commas": TABLE.to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "thousands commas": with_thousands(",", ".", ","),
    "thousands points": with_thousands(".", ",", ";"),
    "thousands spaces": with_thousands("\u202f", ",", "\t"),
    "minus signs": CLEAN.replace("-", "\u2212"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 without a mark": CLEAN.encode("utf-16-be"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "separate accents": CLEAN.replace("ü", "u\u0308", 3),
    "gzip": gzip.compress(CLEAN.encode(), mtime=0),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r").encode("cp1252"),
    "mixed line ends": CLEAN[:-300] + CLEAN[-300:].replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "title": "Prices, by colour\n\nExported,2024\n" + CLEAN,
    "padded title": "y,,,,\n,,,,\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": CLEAN.replace("\n", "\n\n  \n,,,,\n", 30) + "\n,,,,\n\n",
    "blank columns": each_line(lambda line: f",{line},,"),
    "stray spaces": each_line(lambda line: " " + line.replace(",", " , ") + " "),
    "quotes": each_line(lambda line: '"' + line.replace(",", '", "') + '"'),
    "a name in the title": "Target:,y,of,five\n" + CLEAN,
    "a row of units": CLEAN.replace("\n", "\nm,-,cm,kg,EUR\n", 1),
    "a Markdown fence": f"```csv\n{CLEAN}```\n",
    "capitals": CLEAN.replace("b,y", "b,Y "),
    "index": TABLE.to_csv(),
    "dates": TABLE.assign(day=pd.date_range("2024-01-01", periods=60).strftime("%d/%m/%Y")).to_csv(index=False),
    "serial dates": TABLE.assign(date=45000 + np.arange(60)).to_csv(index=False),
    "notes": TABLE.assign(note=[f'line, "{i}"\nmore' if i % 2 else None for i in range(60)]).to_csv(index=False),
    "stray quotes": CLEAN.replace("y\n", "y,part\n", 1).split("\n")[0]
    + "".join(f'\n{line},p{i}" pipe' for i, line in enumerate(CLEAN.splitlines()[1:])),
    "no values": TABLE.assign(nothing="").to_csv(index=False),
}


@pytest.mark.parametrize("how", SAVED_AS)
@pytest.mark.usefixtures("pieces")
def test_a_file_as_people_save_it(write, how):
    path = write(SAVED_AS[how])
    fit = flr.ols(flr.scan(path, target="y"))
    assert (fit.feature_names, fit.n_rows, fit.n_dropped) == (EXPECTED.feature_names, 60, 0)
    assert_allclose(fit.coef, EXPECTED.coef)
    predictions = (fit if how == "a row of units" else EXPECTED).predict(flr.scan(path))
    assert len(predictions) == (90 if how == "blank rows" else 60)  # blank fields keep their place
    assert_allclose(predictions[~np.isnan(predictions)], EXPECTED.predict(TABLE))


def to_xlsx(table, path):
    book = openpyxl.Workbook()
    for row in [["A title"], [], table.columns, *table.rows()]:
        book.active.append(row)
    book.save(path)


@pytest.mark.parametrize(
    "save", [pl.DataFrame.write_csv, pl.DataFrame.write_parquet, pl.DataFrame.write_ipc, to_xlsx, None]
)
@pytest.mark.usefixtures("pieces")
def test_every_format_keeps_the_accuracy_guarantee(tmp_path, save):
    X, y = conditioned(1100, 3, 1e9)
    X, y = (np.vectorize(lambda v: float(f"{v:.15g}"))(values) for values in (X, y))  # openpyxl writes no more digits
    table = pl.DataFrame(X).with_columns(y=y, w=np.arange(1100) % 3, day=pl.date(2024, 1, 1))
    if save:
        save(table, tmp_path / "data [1]")
    fit = flr.ols(flr.scan(tmp_path / "data [1]" if save else table.lazy(), target="y", weight="w"))
    assert fit.method == "qr+refinement"
    assert relative_error(fit.coef, X, y, sample_weight=np.arange(1100) % 3) < 1e-10


def test_several_files_are_matched_by_name(tmp_path):
    ordered = TABLE.sort_values("colour")
    ordered[:20].to_csv(tmp_path / "part1", index=False)
    ordered[:0].to_csv(tmp_path / "part0", index=False)
    ordered[20:30][ordered.columns[::-1]].rename(columns=str.upper).to_parquet(tmp_path / "part2")
    ordered[30:].assign(extra="x").to_csv(tmp_path / "part3", index=False, sep=";", decimal=",")
    rows = flr.scan(tmp_path / "part*", target="y", categorical=["size"])
    same = flr.source(ordered.drop(columns="y"), ordered["y"], categorical=["size"])
    for analyse in (
        lambda rows: flr.inference(rows, cov="HAC").std_err,
        lambda rows: flr.inference(rows, cov="cluster", groups="size", use_t=True).std_err,
        lambda rows: flr.influence(rows).cooks_distance,
        lambda rows: flr.lasso_cv(rows, alphas=5).mse,
        lambda rows: flr.ridge_cv(rows, alphas=5, cv="colour").mse,
        lambda rows: flr.RLS().update(rows),
    ):
        assert_allclose(analyse(rows), analyse(same), rtol=1e-6)
    ordered.drop(columns="b").to_csv(tmp_path / "part4")
    with pytest.raises(ValueError, match="part4' has no column 'b'"):
        flr.ols(flr.scan(tmp_path / "part*", target="y"))


def test_missing_values_are_dropped_and_counted(write, caplog):
    path = write("x,kind,y,id\n1,a,1,\n2,b,4,\nNA,gone,0,\n3,a,3,\n4,,9,\n5,b,7,\n6,a,nan,\n")
    fit = flr.ols(flr.scan(path, target="y", drop_first=True))
    assert (fit.n_rows, fit.n_dropped, fit.feature_names) == (4, 3, ("x", "kind=b"))
    assert caplog.text.count("Dropped 3 rows of 7") == caplog.text.count("'id' (no values)") == 1
    assert_allclose(fit.predict(flr.scan(write("kind,x\nb,1\n,2\na,\n"))), [3, np.nan, np.nan])
    with pytest.raises(ValueError, match="'x' has a missing value at line 3"):
        flr.ols(flr.scan(write("x,y\n1,2\n,3\n"), target="y", missing="error"))
    with pytest.raises(ValueError, match=r"Every row has a missing value \(2 in 'y'\)"):
        flr.ols(flr.scan(write("x,y\na,\nb,\n"), target="y"))


def test_a_first_decimal_or_word_at_row_1_000_000(write):
    rows = "x,y\n" + "0,1\n2,5\n" * 500_000
    assert flr.moments(flr.scan(write(rows + "1.5,4\n"), target="y")).mean_x == pytest.approx(
        1 + 0.5 / 1_000_001, rel=1e-14
    )
    with pytest.raises(ValueError, match=r"'x' holds 'two' at line 1000002 of .*data \[1\].csv"):
        flr.ols(flr.scan(write(rows + "two,4\n"), target="y"))


@pytest.mark.parametrize(("late", "names"), [("7.5", ("x", "z")), ("word", ("x", "z=word"))])
def test_a_column_that_starts_blank(write, late, names):
    fit = flr.ols(flr.scan(write("x,z,y\n" + "1,,1\n" * 70_000 + f"1,{late},1\n2,{late},3\n"), target="y"))
    assert (fit.feature_names, fit.coef[0]) == (names, pytest.approx(2))


def test_named_dates_count_in_days_and_truth_values_as_numbers(write):
    path = write("day,on,y\n1970-01-02,TRUE,7\n1970/01/03,false,4\n1970-01-04 12:00,FALSE,7\n")
    fit = flr.ols(flr.scan(path, target="y", features=["day", "on"]))
    assert_allclose([*fit.coef, fit.intercept], [2, 5, 0], atol=1e-12)
    assert fit.predict(pd.DataFrame({"day": pd.to_datetime(["1970-01-11"]), "on": [True]})) == pytest.approx(25)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("x,y\n1,2\nabout 3,4\n5,6\n", {}, "'about 3' at line 3"),
        ("x,y\n1,2\n3,inf\n", {}, "infinity at line 3"),
        ('n,x,y\n"a\nb",1,2\n\nc,1,#DIV/0!\n', {}, "'#DIV/0!' at line 5"),
        ("x,y\n1,2\n3,4,5\n6,7\n", {}, "line 3 of .* has 3 fields"),
        ("x,y,z\n1,2,3\n3,4\n5,6,7", {"features": ["x"]}, "line 3 of .* has 2 fields"),
        ('x,y,n\n1,2,"a\n3,4,b\n5,6,c\n7,8,d\n', {}, "quote at line 2 .* not closed"),
        ("x;y\n1.234;2\n5.678;3\n", {}, "'1.234'.* decimal="),
        ('x,y\n"1,234",2\n567,3\n', {}, "'1,234'.* decimal="),
        ("x;y\n1,5;2\n2,5;3\n3.5;4\n", {}, "'3.5' at line 4.* decimal mark was taken to be ','"),
        ('x,y,n\n1,2,"big\n2,4,6" pipe\n3,6,a\n', {}, "quote at line 2"),
        ('g,x,y\na,1,2\n",2,4\n",3,6\n', {}, "quote at line 3"),
        ("x,y\nUSD 1.50,2\nEUR 3.10,4\n", {}, "numbers with a unit"),
        ("n,x,y\na,1,2\nb,2,4\nTotal,3,6\nSource: me,,\n", {}, "line 4 .* labelled 'Total'"),
        ("x,y\n$1.50,2\n€3.10,4\n", {}, "numbers with a unit"),
        ("n,x,y\na,1,2\nb,2,4\nTotal,3,6\n", {}, "line 4 .* labelled 'Total'"),
        ("d,y\n01/02/2024,1\n", {"features": ["d"]}, "Write dates as 2024-01-31"),
        ("x,w,y\n1,1,2\n2,-1,3\n", {"weight": "w"}, "negative weight at line 3"),
        ("x,x,y\n1,2,3\n", {}, "more than one column named 'x'"),
        ("x,y\n1,2\n", {"features": ["x", "Y"]}, "cannot be a feature"),
        ("price,y\n1,2\n", {"features": ["prcie"]}, "Did you mean 'price'"),
        ("1,2\n3,4\n", {}, "needs a header"),
        ("x,y\n", {}, "no rows"),
        ("", {}, "is empty"),
        (b"x,y\n\xe9,1\n", {"encoding": "utf-8"}, "not text in utf-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-20], {}, "cut short"),
        (b"PAR1 and no more", {}, "cannot be read"),
        (b"PK\x03\x04 and no more", {}, "not a workbook"),
        (b"\x89PNG\r\n" + bytes(range(9)) * 9, {}, "not a kind of file"),
        ("y" + ",c" * 50_000 + "\n", {}, "the limit is 50,000"),
        ("c,y\n" + "".join(f"k{i // 3},1\n" for i in range(31_000)), {}, "over 10,000 levels"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str | bytes) else "",
)
def test_nothing_is_misread_in_silence(write, content, options, message):
    with pytest.raises(ValueError, match=re.compile(message, re.DOTALL)):
        flr.ols(flr.scan(write(content), target="y", **options))


def test_options_decide_what_is_ambiguous(write):
    path = write("ж;y\n1.000;2\n2.000;3\n".encode("cp1251"))
    for decimal, slope in (".", 1), (",", 0.001):
        fit = flr.ols(flr.scan(path, target="y", decimal=decimal, encoding="cp1251"))
        assert (*fit.feature_names, *fit.coef) == ("ж", pytest.approx(slope))
    assert flr.ols(flr.scan(write("x   y\n1   2\n2  4\n"), target=["y"], separator=" ")).coef.tolist() == [[2]]


def test_a_file_may_change_between_fits_and_not_within_one(write):
    rows = flr.scan(write("x,y\n1,2\n2,4\n"), target="y")
    assert flr.ols(rows).coef == 2
    write("z,y\n1,3\n2,6\n3,9\n")
    assert (flr.ols(rows).feature_names, flr.ols(rows).coef) == (("z",), 3)
    with pytest.raises(ValueError, match="changed while"):
        flr.ols(rows.map(lambda X: (write("z,y\n1,3\n"), X)[1]))


def test_polars_streams_batches_in_order():
    found = list(columnar.batches(pl.LazyFrame({"i": range(5000)}), 1024))
    assert max(map(len, found)) <= 1024
    assert pl.concat(found)["i"].to_list() == list(range(5000))


def test_the_decimal_mark_is_taken_from_every_column_and_file(write, tmp_path, caplog):
    shown, ambiguous = write("x\tz\ty\n1.200\t0,5\t1200\n950\t1,25\t950\n", "a"), write("x\ty\n3.000\t3000\n", "b")
    fit = flr.ols(flr.scan([ambiguous, shown], target="y", features=["x"]))
    assert fit.coef == pytest.approx(1)
    assert fit.predict(flr.scan(write("x\n1,5\n2,25\n"))) == pytest.approx([1.5, 2.25])
    assert not caplog.text
    assert fit.predict(flr.scan(ambiguous)) == pytest.approx(3000)
    assert flr.ols(flr.scan(write("x\ty\n1.500\t3\n2.500\t5\n"), target="y")).coef == pytest.approx(2)
    assert 'otherwise set decimal=","' in caplog.text
    to_xlsx(pl.DataFrame({"x": [1.125, 2.375], "note": ["1,5", "2,5"], "y": [9, 19]}), tmp_path / "book")
    assert flr.ols(flr.scan(tmp_path / "book", target="y", features=["x"])).coef == 8


def test_levels_are_spelled_alike_in_every_format(write):
    fit = flr.ols(flr.scan(write('g,on,y\n"1,000",TRUE,1\n1,false,2\n'), target="y", categorical=["g", "on"]))
    assert fit.feature_names == ("g=1", "g=1,000", "on=False", "on=True")
    assert fit.predict(pl.DataFrame({"g": [1.0], "on": [False]})) == pytest.approx(2)
