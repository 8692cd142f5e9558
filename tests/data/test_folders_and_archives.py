import io
import zipfile

import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose
from problems import mixed_table

import fastlinreg as flr

TABLE = pl.from_pandas(mixed_table(60))
EXPECTED = flr.ols(TABLE.drop("y"), TABLE["y"])


def assert_is_the_table(path):
    fit = flr.ols(flr.scan(path, target="y"))
    assert (fit.n_rows, sorted(fit.feature_names)) == (60, sorted(EXPECTED.feature_names))
    assert_allclose(fit.predict(TABLE), EXPECTED.predict(TABLE))


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def test_a_folder_as_spark_writes_it(tmp_path):
    for (colour, size), part in TABLE.partition_by("colour", "size", as_dict=True, include_key=False).items():
        (folder := tmp_path / f"colour={colour}/size={size}").mkdir(parents=True)
        (part.write_csv if size == 2 else part.write_parquet)(folder / "part-0")
        (folder / ".part-0.crc").write_bytes(b"crc\0")
    (tmp_path / "_SUCCESS").touch()
    assert_is_the_table(tmp_path)
    assert flr.ols(flr.scan(tmp_path, target="size", features=["colour"])).n_rows == 60
    (tmp_path / "_delta_log").mkdir()
    with pytest.raises(ValueError, match="Delta table"):
        flr.scan(tmp_path)


def test_the_values_in_folders_names(tmp_path):
    members = {f"g={key}/a.csv": "y\n1\n2\n" for key in ("New%20York", "b", "__HIVE_DEFAULT_PARTITION__")}
    fit = flr.ols(flr.scan(zipped(tmp_path / "a.zip", members), target="y"))
    assert (fit.feature_names, fit.n_dropped) == (("g=New York", "g=b"), 2)


@pytest.mark.usefixtures("pieces")
def test_an_archive_is_read_without_unpacking(tmp_path, caplog):
    TABLE[30:].write_parquet(typed := io.BytesIO())
    members = {"../a.csv": TABLE[:30].write_csv(), "/b": typed.getvalue(), "README": "Hello", "__MACOSX/._a": "\0"}
    (tmp_path / "in").mkdir()
    assert_is_the_table(zipped(tmp_path / "in/a.zip", members))
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["a.zip", "in"]
    assert "Passed over 'README'" in caplog.text


@pytest.mark.parametrize(
    ("members", "message"),
    [
        (dict.fromkeys(map(str, range(10_001)), ""), "10,001 members, and the limit is 10,000"),
        ({}, "holds no table"),
        ({"a.csv": "x,y\n1,2\n2,3\nz,4\n"}, "line 4 of 'a.csv' in"),
    ],
)
def test_bad_archives(tmp_path, members, message):
    with pytest.raises(ValueError, match=message):
        flr.ols(flr.scan(zipped(tmp_path / "a.zip", members), target="y"))


def test_a_damaged_member(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "a.zip", "w") as archive:
        archive.writestr("a.csv", "x,y\n1,2\n2,4\n")
    path.write_bytes(path.read_bytes().replace(b"2,4", b"2,5"))
    with pytest.raises(ValueError, match="damaged"):
        flr.ols(flr.scan(path, target="y"))


def test_an_arrow_dictionary_of_string_views(tmp_path):
    levels = pa.DictionaryArray.from_arrays(pa.array([0, 1, 0, 1], pa.uint32()), pa.array(["a", "b"], pa.string_view()))
    table = pa.table({"g": levels, "y": [1.0, 5, 3, 7]})
    with pa.ipc.new_file(str(tmp_path / "a.arrow"), table.schema) as writer:
        writer.write(table)
    for rows in flr.source(table.select(["g"]), table["y"]), flr.scan(tmp_path / "a.arrow", target="y"):
        assert_allclose(flr.inference(rows).params, [2, 4])


def test_members_are_sized_together_before_any_is_copied(tmp_path, monkeypatch):
    monkeypatch.setattr("fastlinreg._data.files.archive._SMALL_COPY", 2**21)
    monkeypatch.setattr("tempfile.mkstemp", lambda **_: pytest.fail("A member was copied."))
    path = zipped(tmp_path / "a.zip", {f"{i}.parquet": b"PAR1" + bytes(2**20) for i in range(3)})
    with pytest.raises(ValueError, match=r"grow to 3 MB .* 2 MB or 200 times"):
        flr.ols(flr.scan(path, target="y"))
