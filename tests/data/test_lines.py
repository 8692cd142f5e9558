"""Every line of a file is fitted, counted as dropped, reported as skipped, or the cause of an error."""

import ast
import re
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fastlinreg as flr

SAMPLES = Path(__file__).parents[1] / "samples/files"
AREAS = (SAMPLES / "all-last.csv").read_text().splitlines()[:-1]


def fit_of(path, target="y", **options):
    return flr.ols(flr.scan(path, target=target, **options))


def advice(path, name, message, target="y", **options):
    """The values that the error offers for an option."""
    with pytest.raises(ValueError, match=message) as error:
        fit_of(path, target, **options)
    return [{name: ast.literal_eval(text)} for text in re.findall(rf'{name}=(\[.*?\]|".*?"|\w+)', str(error.value))]


def counts(rows):
    found = re.search(r"(\S+) in all, (\S+) fitted, (\S+) dropped, (\S+) skipped, (\S+) of header", rows.describe())
    return [int(number.replace(",", "")) for number in found.groups()]


@pytest.mark.parametrize(
    ("name", "target", "slope", "said"),
    [
        ("compact-dates.csv", "y", 2.0333, "'when' (dates or times)"),
        ("money-and-percent.csv", "price", 900, "'$' on every number"),
        ("footnote.csv", "y", 1.98, "Skipped 1 line: line 7"),
        ("whitespace.txt", "y", 1.986, ""),
        ("codes-like-units.csv", "y", 2.0, ""),
    ],
)
def test_ordinary_files_are_read(caplog, name, target, slope, said):
    assert fit_of(SAMPLES / name, target).coef[-1] == pytest.approx(slope, rel=3e-4)
    assert said in caplog.text


@pytest.mark.parametrize("target", ["9", "20", "2", "a"])
def test_a_row_of_data_is_no_header(target):
    none, first = advice(SAMPLES / "no-header.csv", "header", "line 1 .* looks like data", target)
    assert fit_of(SAMPLES / "no-header.csv", "2", **none).n_rows == 8
    assert fit_of(SAMPLES / "no-header.csv", "20", **first).n_rows == 7


def test_data_above_the_header(write):
    path = SAMPLES / "header-lower-down.csv"
    (below,) = advice(path, "header", "line 1 .* above the header at line 7")
    assert counts(flr.scan(path, target="y", **below)) == [11, 4, 0, 6, 1]
    moved = write("x,kind,y\n" + path.read_text())
    assert [fit_of(moved).coef[0], fit_of(path, "2", header=False).coef[0]] == pytest.approx([4.6925] * 2, abs=1e-4)


@pytest.mark.parametrize(
    ("text", "target"), [("n,2019,2020\na,1,3\nb,2,5\n", "2020"), ("0,1\n1.5,3.5\n2.5,5.5\n", "1")]
)
def test_years_and_positions_are_names(write, text, target):
    assert fit_of(write(text), target, features=["2019" if "n" in text else "0"]).coef == pytest.approx(2)


@pytest.mark.parametrize("label", ["Total", "All", "Итого", "合計", ""])
@pytest.mark.parametrize("line", [2, 7, 12])
def test_a_total_is_known_by_its_sums(write, label, line):
    lines = [*AREAS[: line - 1], f"{label},55,610", *AREAS[line - 1 :]]
    with pytest.raises(ValueError, match=f"line {line} .* sum of"):
        fit_of(write("\n".join(lines)), "sales")
    assert fit_of(write("\n".join(AREAS)), "sales").coef == pytest.approx(2.0242, abs=1e-4)


@pytest.mark.parametrize(
    ("lines", "line"),
    [
        ((SAMPLES / "total-first.csv").read_text().splitlines(), 2),
        ([*AREAS, "Insgesamt,5.5,610"], 12),
        ([*AREAS, "Ensemble,55,611", "", "Source : INSEE"], 12),
        (
            [AREAS[0], *(f"a,{1.5 * i * (-1) ** i},{(50.1 + i * i) * (-1) ** i:.1f}" for i in range(10)), "b,-7.5,-45"],
            12,
        ),
        ([*AREAS, "Somma,55,610", "Media,5.5,61"], 12),
        ([*AREAS[:6], "Zwischensumme,15,280", *AREAS[6:]], 7),
    ],
)
def test_relatives_of_a_total(write, tmp_path, lines, line):
    with pytest.raises(ValueError, match=f"line {line} .* total .* Parquet"):
        fit_of(path := write("\n".join(lines)), "sales", features=["staff"])
    pl.read_csv(path.read_bytes(), n_rows=11, infer_schema_length=None).write_parquet(tmp_path / "rows")
    assert fit_of(tmp_path / "rows", "sales", features=["staff"]).n_rows == 11


@pytest.mark.parametrize("row", [0, 3000, 6000])
def test_a_total_in_a_long_file(write, row):
    values = np.random.default_rng(0).gamma(2, 10, (6000, 2)).round(2)
    table = pl.DataFrame(np.insert(values, row, values.sum(axis=0).round(2), axis=0), ["x", "y"])
    with pytest.raises(ValueError, match=f"line {row + 2} .* sum of"):
        fit_of(write(table.write_csv()))


def test_ordinary_rows_are_no_totals(write):
    random = np.random.default_rng(1)
    for n in [3, 4, 5, 6, 8, 12, 30]:
        steps = np.arange(n)
        grids = steps, steps + 1, 2.0**steps, np.linspace(0, 1, n), np.linspace(-1, 2, n).round(6)
        for x in *grids, random.poisson(1, n), random.normal(size=n).round(2):
            y = 2 * x + random.choice([0, 0.1]) * random.normal(size=n).round(1)
            assert fit_of(write(pl.DataFrame({"x": x, "y": y}).write_csv())).n_rows == n


@pytest.mark.parametrize("cell", ["${}", "{} €", "R$ {}", "{}%", "{} zł", "CHF {}", "{}円", "{} kg"])
def test_one_unit_throughout_is_dropped(write, caplog, cell):
    rows = "".join(f"{cell.format(x)};{y}\n" for x, y in [("1.200,50", 2401), ("-3,25", -6.5), ("7,50", 15)])
    assert fit_of(write("x;y\n" + rows.replace("-6.5", "-6,5"))).coef == pytest.approx(2)
    assert "on every number" in caplog.text


def test_units_must_agree(write):
    path = write("x,y\n1.5kg,1\n900g,2\n2kg,3\n")
    (levels,) = advice(path, "categorical", "varies")
    assert len(fit_of(path, **levels).coef) == 3
    percent, plain = write("x,y\n1.5%,3\n2%,4\n", "a"), write("x,y\n0.03,6\n0.04,8\n", "b")
    with pytest.raises(ValueError, match="same unit"):
        fit_of([percent, plain])
    with pytest.raises(ValueError, match="fitted on plain numbers"):
        fit_of(plain).predict(flr.scan(percent))


@pytest.mark.parametrize(
    "day", ["2024010{}T1200Z", "2024010{}", "{} janvier 2024", "{}. März 2024", "2024年1月{}日", "Mon 0{} Jan 2024"]
)
def test_dates_make_no_dummies(write, day):
    rows = "".join(f"{day.format(i % 3 + 1)},{i},{2 * i + 1}\n" for i in range(9))
    assert fit_of(write("when,x,y\n" + rows)).feature_names == ("x",)


def test_periods_are_levels_with_a_notice(write, caplog):
    assert len(fit_of(write("when,y\n2024Q1,1\n2024Q2,2\n")).coef) == 2
    assert "may hold dates" in caplog.text


@pytest.mark.parametrize(
    "note", ["Source: ONS, 2024", "Figures are made up, really", "\n注:架空\n1) vorläufig", "(3 rows)"]
)
def test_notes_below_the_table(write, caplog, note):
    assert fit_of(write(f"x,y\n1,2\n2,4\n4,8\n{note}\n")).n_rows == 3
    assert "(a note)" in caplog.text


def test_marks_of_a_missing_value(write):
    (marks,) = advice(SAMPLES / "dot-for-missing.csv", "na_values", "'.' at line 3")
    fit = fit_of(SAMPLES / "dot-for-missing.csv", **marks)
    assert (fit.n_dropped, *fit.coef, fit.intercept) == pytest.approx((1, 1.98, 0.14), abs=0.006)
    for rows in write("x,y\n1,2\n-999.0,9\n2,4\n"), pl.LazyFrame({"x": [1, -999, 2], "y": [2, 9, 4]}):
        assert fit_of(rows, na_values=-999).coef == pytest.approx(2)


def test_row_names_are_not_guessed(write):
    path = SAMPLES / "row-names.tsv"
    (none,) = advice(path, "header", "R's row names")
    expected = np.polyfit([5, 7, 8, 11], [2.1, 3.8, 6.2, 7.9], 1)[:1]
    assert_allclose(fit_of(path, "2", features=["1"], **none).coef, expected)
    assert_allclose(fit_of(write("\t" + path.read_text())).coef, expected)


def test_a_gap_as_a_level():
    path = SAMPLES / "gap-is-a-level.csv"
    (level,) = advice(path, "missing", "Every row", "price")
    fit = fit_of(path, "price", **level, reference={"Pool": "(missing)"})
    assert fit.feature_names[:3] == ("size", "pool=large", "pool=small")
    for rows in flr.scan(path), pl.read_csv(path, null_values="NA"):
        assert_allclose(fit.predict(rows), [101, 119, 150, 161, 199, 202])


def test_a_chosen_reference(write):
    table = pl.DataFrame({"arm": ["a", "placebo", "z"] * 2, "dose": [1, 2] * 3, "y": [3, 1, 7, 5, 1, 9]})
    X, chosen = table.select("arm"), {"reference": {"arm": "placebo"}}
    path = write(table.write_csv())
    for rows in (
        flr.source(X, table["y"], **chosen),
        flr.source(lambda: [(X, table["y"])], reference={0: "placebo"}),
        flr.scan(path, target="y", features=["arm"], **chosen),
    ):
        found = flr.inference(rows)
        assert found.names == ("intercept", "arm=a", "arm=z")
        assert_allclose(found.params, [1, 3, 7])
    with pytest.raises(ValueError, match="no level 'none'"):
        fit_of(path, reference={"arm": "none"})
    with pytest.raises(ValueError, match="categorical="):
        flr.ols(flr.source(table.select("dose"), table["y"], reference={"dose": 2}))
    assert fit_of(path, features=["dose"], categorical=["dose"], reference={"dose": 2.0}).feature_names == ("dose=1",)


@pytest.mark.usefixtures("pieces")
def test_text_is_decoded_strictly(write):
    path = write(("g,y\n" + "、,1\n。,5\n" * 3).encode("shift_jis"))
    (encoding,) = advice(path, "encoding", "not text in")
    assert fit_of(path, **encoding).r2 == pytest.approx(1)
    assert fit_of(path, **encoding).predict(flr.scan(path))[:2] == pytest.approx([1, 5])
    for name in "utf-8", "utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-32", "utf-32-be":
        path = write(("g,y\n" + "a,1\n" * 400 + "café,2\n").encode(name))
        assert fit_of(path).feature_names == ("g=a", "g=café")
    with pytest.raises(ValueError, match="two encodings"):
        fit_of(write("g,y\né,1\n".encode("cp1252") + "é,2\n".encode()))


def test_text_that_starts_as_zlib_does(write):
    assert fit_of(write("x^2,y\nx^2,1\nx^3,2\n")).feature_names == ("x^2=x^2", "x^2=x^3")


def test_describe_lists_each_line_left_out(write):
    text = flr.scan(write('Sales\n\nn;x;y\n"a\nb";1,5;2\nc;;3\nc;2;4\n\n# end\n', "a"), target="y").describe()
    for part in "separator ';', decimal mark ',', header at line 3", "'y': target", "9 in all, 2 fitted, 1 dropped":
        assert part in text
    assert re.findall(r"line (\d) of .*: (.*)", text) == [
        ("1", "skipped, above the header"),
        ("2", "skipped, blank"),
        ("6", "dropped, for a missing value in 'x'"),
        ("8", "skipped, blank"),
        ("9", "skipped, a note"),
    ]
    assert "and 4,000 more" in flr.scan(write("x,y\n" + "1,\n2,3\n" * 5000), target="y").describe()


@pytest.mark.usefixtures("pieces")
@pytest.mark.parametrize("seed", range(30))
def test_a_known_table_in_a_random_dialect(write, seed):
    random = np.random.default_rng(seed)
    n, separator = int(random.integers(12, 90)), random.choice(list(",;\t|"))
    mark, gap = random.choice(list(".,")), random.choice(["", "NA", "n/a"])
    x, kind = random.gamma(2, 5, n).round(2), np.resize(["grün", "rot"], n)
    y = (3 * x + 4 * (kind == "rot") + random.random(n)).round(2)
    order, has_gap, has_total = random.permutation(3), random.random(n) < 0.1, random.random() < 0.25

    def line(*cells):
        texts = [f"{cell:.2f}".replace(".", mark) if isinstance(cell, float) else cell for cell in cells]
        return separator.join(f'"{texts[j]}"' if separator in texts[j] else texts[j] for j in order)

    header, padding = line("x", "kind", "y"), separator * 2 * random.integers(2)
    lines = [line(gap if has_gap[i] else x[i], kind[i], y[i]) for i in range(n)]
    if has_total:
        lines.insert(random.choice([0, n]), total := line(x[~has_gap].sum(), "Yhteensä", y.sum()))
    for extra in random.choice(["", padding, header, "# checked twice"], random.integers(5)):
        lines.insert(random.integers(len(lines) + 1), extra)
    titles = [["Report 2024" + padding], ["Sales by kind" + padding, ""], []][random.integers(3)]
    notes = [["Source: made up" + padding], ["", "Figures are rounded" + padding, ""], []][random.integers(3)]
    lines, end = [*titles, header, *lines, *notes], random.choice(["\n", "\r\n", "\r"])
    path = write((end.join(lines) + end).encode(random.choice(["utf-8", "utf-8-sig", "cp1252", "utf-16"])))
    if has_total:
        with pytest.raises(ValueError, match=f"line {lines.index(total) + 1} .* total"):
            fit_of(path)
        return
    rows = flr.scan(path, target="y", features=["x", "kind"], drop_first=True)
    fit, n_gaps = flr.ols(rows), has_gap.sum()
    expected = np.linalg.lstsq(np.column_stack([x, kind == "rot", np.ones(n)])[~has_gap], y[~has_gap])[0]
    assert_allclose([*fit.coef, fit.intercept], expected, rtol=1e-8)
    assert (fit.n_rows, fit.n_dropped) == (n - n_gaps, n_gaps)
    assert counts(rows) == [len(lines), n - n_gaps, n_gaps, len(lines) - n - 1, 1]
