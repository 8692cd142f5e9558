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
    with pytest.raises(ValueError, match=r"line 7 .* second table"):
        fit_of(moved)
    joined = write(moved.read_text().replace("Second site\n", ""))
    assert fit_of(joined).coef[0] == pytest.approx(4.6925, abs=1e-4)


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


def test_mixed_encodings_are_not_read_silently(write, caplog):
    assert len(fit_of(write("g,y\né,1\n".encode("cp1252") + "é,2\n".encode())).coef) == 2
    assert "read as Windows-1252" in caplog.text
    with pytest.raises(ValueError, match="encoding="):
        fit_of(write(("g,y\n" + "é,1\n" * 400_000).encode() + "é,2\n".encode("cp1252")))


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
    extras = ["# checked twice"] if seed % 3 == 0 else ["", padding, header]  # together, they would start a new table
    for extra in random.choice(extras, random.integers(5)):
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


def lines_from(line, n=12):
    return "".join(line(i) + "\n" for i in range(1, n + 1))


DOUBLED = "x,y\n" + lines_from(lambda i: f"{i},{2 * i}")


@pytest.mark.parametrize(("mark", "cell"), [("-99,9", "-99,90"), (-99.9, "-99,90"), ("-9.999,0", "-9999")])
def test_a_mark_matches_under_a_decimal_comma(write, mark, cell):
    fit = fit_of(write("x;y\n" + lines_from(lambda i: f"{i},5;{2 * i + 1}") + f"{cell};3\n"), na_values=mark)
    assert (fit.n_dropped, *fit.coef) == pytest.approx((1, 2))
    assert_allclose(fit.predict(flr.scan(write(f"x,z\n{cell.replace(',', '.')},1\n2.5,1\n"))), [np.nan, 5])


@pytest.mark.parametrize(("mark", "cell"), [(-999, "-999.0"), (-999.0, "-999"), ("-999", '"-999,0"')])
def test_a_mark_matches_among_levels(write, mark, cell):
    fit = fit_of(write(f"g,y\na,1\nb,2\n{cell},7\n"), categorical=["g"], na_values=mark)
    assert (fit.feature_names, fit.n_dropped) == (("g=a", "g=b"), 1)


@pytest.mark.usefixtures("pieces")
def test_predictions_line_up(write):
    fit = fit_of(write(DOUBLED))
    for line in "Ref: 17,", "#bob,", ",":
        found = fit.predict(flr.scan(write(f"name,x\nAda,1\n{line}\nname,x\nBob,3\n{line}\n")))
        assert_allclose(found, [2, np.nan, 6, np.nan][: 3 if line == "," else 4])
    for text in "x\n1\nnot yet measured\n3\n", "z,x\nunknown,tbd\n1,1\n2,2\n4,3\n":
        with pytest.raises(ValueError, match="not a number"):
            fit.predict(flr.scan(write(text)))
        assert np.isnan(fit.predict(flr.scan(write(text), na_values=["not yet measured", "tbd"]))).sum() == 1


def test_a_model_remembers_its_row_of_units(write, tmp_path):
    flr.save(fit_of(write(DOUBLED.replace("\n", "\nkg,cm\n", 1))), tmp_path / "model")
    fit = flr.load(tmp_path / "model")
    assert fit.predict(flr.scan(write("x\nkg\n4\n"))) == pytest.approx([8])
    with pytest.raises(ValueError, match="'lb' at line 2"):
        fit.predict(flr.scan(write("x,y\nlb,cm\n4,1\n5,1\n6,1\n")))


@pytest.mark.usefixtures("pieces")
def test_full_lines_amid_the_data_are_rows(write):
    path = write(DOUBLED + "below detection limit,\n" + "20,40\n21,42\n")
    (marks,) = advice(path, "na_values", "at line 14", missing="error")
    assert counts(flr.scan(path, target="y", **marks)) == [16, 14, 1, 0, 1]
    with pytest.raises(ValueError, match="missing value at line 4"):
        fit_of(write("n,x,y\na,1,2\nb,2,4\nRef: 17,,\nc,5,10\n"), features=["x"], missing="error")


@pytest.mark.usefixtures("pieces")
@pytest.mark.parametrize("between", ["\nTable 2: others\nx,y\n", "\nOthers,\n", "Table 2: others\nx,y\n"])
def test_stacked_tables_are_not_merged(write, between):
    with pytest.raises(ValueError, match="second table"):
        fit_of(write(DOUBLED + between + "1,20\n2,40\n"))


def test_a_short_title_of_a_second_table(write):
    with pytest.raises(ValueError, match=r"line 5 .* second table"):
        fit_of(write("g,x,y\na,1,2\nb,2,4\n\nOthers,,\ng,x,y\na,1,20\n"))


@pytest.mark.parametrize("title", ["Sales by kind", "Sales by kind,"])
def test_a_title_on_each_page(write, title):
    assert fit_of(write(f"{title}\n{DOUBLED}\n{title}\n{DOUBLED}")).n_rows == 24


@pytest.mark.parametrize(
    ("target", "text", "expected"),
    [
        ("0", "1,1\n2,4\n", [2, 4]),
        ("0", "9,1,1\n9,2,4\n", [2, 4]),
        ("0", "9,1,1,a\n9,2,4,b\n", [2, 4]),
        ("2", "0,1\n3.5,4.5\n2.5,2.5\n", None),
    ],
)
def test_a_model_without_a_header(write, target, text, expected):
    fit = fit_of(write(lines_from(lambda i: f"{2 * i},{i},{i * i}")), target, header=False)
    expected = expected or fit.predict(np.array([[0, 1], [3.5, 4.5], [2.5, 2.5]]))
    assert_allclose(fit.predict(flr.scan(write(text))), expected)


def test_one_column_of_decimal_commas_without_a_header(write):
    fit = fit_of(write(lines_from(lambda i: f"{i},5;{2 * i + 1}")), "1", header=False)
    assert fit.predict(flr.scan(write("1,5\n2,5\n"))) == pytest.approx([3, 5])


@pytest.mark.parametrize("form", ["{}-20", "{} 2024", "{}/2024", "2024-{}", "{} '24"])
def test_months_make_no_dummies(write, form):
    rows = lines_from(lambda i: f"{form.format(['Jan', 'March', 'SEP'][i % 3])},Market {10 + i % 2},{i},{2 * i}")
    assert fit_of(write("d,g,x,y\n" + rows)).feature_names == ("g=Market 10", "g=Market 11", "x")


def test_grades_repeat(write):
    path = write("term,x,y\n" + lines_from(lambda i: f"{36 + i % 2 * 24} months,{5 * i} kg,{i}"))
    for features in None, ["term", "x"]:
        fit = fit_of(path, features=features)
        assert fit.feature_names == ("term=36 months", "term=60 months", "x")
        assert fit.coef[-1] == pytest.approx(0.2)


@pytest.mark.parametrize("line", ["Remark on the data", "setting{0},{0}", "{0},{0}", ""])
def test_a_header_below_the_lines_examined(write, line):
    path = write(lines_from(line.format, 250) + DOUBLED)
    with pytest.raises(ValueError, match=r"first 200 lines .* its line in header="):
        fit_of(path)
    assert fit_of(path, header=251).coef == pytest.approx(2)


def test_a_number_in_na_values_is_not_read_again_with_a_decimal_comma(tmp_path):
    (path := tmp_path / "a.csv").write_text("x;y\n1,5;2\n2,5;5\n9999;5\n4,1;9\n9,999;11\n15;3\n")
    assert flr.ols(flr.scan(path, target="y", na_values=[9.999])).n_dropped == 1


def test_blank_rows_at_the_end_get_no_prediction(tmp_path):
    (path := tmp_path / "a.csv").write_text("x,y\n1,2\n,\n2,4\n5,10\n,\n,\n")
    fit = flr.ols(flr.scan(path, target="y"))
    assert_allclose(fit.predict(flr.scan(path)), [2, np.nan, 4, 10])


def test_blank_fields_above_a_repeated_title_keep_their_place(write):
    found = fit_of(write(DOUBLED)).predict(flr.scan(write("My report\nx,z\n1,2\n5,6\n,\nMy report\nx,z\n3,4\n")))
    assert_allclose(found, [2, 10, np.nan, 6])
