"""Parquet, Arrow, JSON Lines and workbooks; several files, folders, globs and streams."""

import gzip
import io
import sys
import zipfile

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

from fimdist.errors import InputError
from fimdist.options import Resources
from fimdist.runtime.run import open_run
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets, batches, dropped

LINES = {"transaction": "order", "item": "sku"}


@pytest.mark.parametrize("kind", [pa.string(), pa.large_string(), pa.int8(), pa.uint64()])
def test_parquet_lists_keep_their_type(tmp_path, tiny_partitions, kind):
    rows = pa.array([[n % 7, 9][: n % 3] for n in range(100)]).cast(pa.list_(kind))
    pq.write_table(pa.table({"id": range(100), "basket": rows}), path := tmp_path / "a.parquet", 9)
    assert baskets(path, max_items=7) == bag(rows.to_pylist())
    assert batches(path)[0].labels.type == (pa.string() if kind == pa.large_string() else kind)


def test_files_with_the_same_columns_share_their_names(write, tmp_path):
    for number in range(3):
        write("tea,jam\n1,0\n", f"in/{number}.csv")
    pieces = read(tmp_path / "in")._source.pieces
    assert len({(id(p.layout), id(p.dialect.layout), id(p.dialect.header)) for p in pieces}) == 1


def test_nulls_in_lists_are_dropped_and_counted(tmp_path):
    table = pa.table({"items": [["a", None], ["a", "b", ""], [None], None]})
    pq.write_table(table, path := tmp_path / "a.parquet")
    assert baskets(path) == bag(["a", "ab", "", ""])
    assert dropped(path) == 3


def test_arrow_file(tmp_path, tiny_partitions):
    table = pa.table({"items": [[1, 2], [2], [3]], "n": [1, 2, 0]})
    with pa.ipc.new_file(path := tmp_path / "a.arrow", table.schema) as writer:
        writer.write_table(table, 1)
    assert baskets(path, weight="n") == bag([[1, 2], [2], [2]])


@pytest.mark.parametrize("form", ["parquet", "feather"])
def test_a_fault_in_a_late_group_names_its_row(tmp_path, tiny_partitions, form):
    table = pa.table({"note": ["x"] * 50, "items": [[1]] * 50, "n": [1] * 43 + [-1] + [1] * 6})
    ds.write_dataset(table, tmp_path, format=form, max_rows_per_group=4)
    with pytest.raises(InputError, match="row 44: a weight"):
        baskets(tmp_path, weight="n")


def test_columns_of_one_name_are_refused(tmp_path):
    pq.write_table(pa.table([[1], ["a"], ["b"]], ["o", "i", "i"]), path := tmp_path / "a.parquet")
    with pytest.raises(InputError, match="several columns named 'i'"):
        baskets(path, transaction=1, item=2)


def test_parquet_onehot_and_table(tmp_path):
    table = pa.table({"a": [True, False], "b": [1.0, None], "__index_level_0__": [5, 9]})
    pq.write_table(table, path := tmp_path / "a.parquet")
    assert baskets(path) == bag(["ab", ""])
    assert baskets(path, layout="table") == bag([["a=true", "b=1"], ["a=false"]])


def test_files_of_several_integer_types_agree_and_others_are_refused(tmp_path):
    for name, rows in {"a": pa.array([[1]], pa.list_(pa.int8())), "b": [[1, 2**40]]}.items():
        pq.write_table(pa.table({"items": rows}), tmp_path / f"{name}.parquet")
    assert baskets(tmp_path) == bag([[1], [1, 2**40]])
    pq.write_table(pa.table({"items": [["1"]]}), tmp_path / "c.parquet")
    with pytest.raises(InputError, match="mixed types"):
        baskets(tmp_path)


@pytest.mark.parametrize("form", ["parquet", "feather", "csv"])
def test_hive_folders_are_columns(tmp_path, form):
    table = pa.table({"shop": ["a/1", "a/1", "b"], "order": [1, 1, 1], "sku": ["x", "y", "x"]})
    ds.write_dataset(
        table, tmp_path, format=form, partitioning=["shop"], partitioning_flavor="hive"
    )
    (tmp_path / "_SUCCESS").touch()
    for path in (tmp_path, f"{tmp_path}/*/*.{form}", f"{tmp_path}/**/part-*"):
        assert baskets(path, transaction=["shop", "order"], item="sku") == bag(["xy", "x"])
    assert baskets(tmp_path, transaction="sku", item="shop") == bag([["a/1", "b"], ["a/1"]])


def test_a_hive_folder_is_a_column_of_a_table(write, tmp_path):
    write("a,b\nx,y\n", "shop=oslo/1.csv")
    assert baskets(tmp_path, layout="table") == bag([["a=x", "b=y", "shop=oslo"]])


def test_parquet_text_that_is_not_utf8_is_refused(tmp_path):
    items = pa.array([b"caf\xe9"])
    pq.write_table(pa.table({"order": [1], "sku": items.view(pa.string())}), tmp_path / "a.parquet")
    with pytest.raises(InputError, match="not UTF-8"):
        baskets(tmp_path, **LINES)
    with pytest.raises(InputError, match="binary gives no categories"):
        baskets(pa.table({"sku": items}), layout="table")


def test_a_damaged_parquet_file_is_named(tmp_path):
    pq.write_table(pa.table({"items": [[1]]}), path := tmp_path / "a.parquet")
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(InputError, match=r"cannot read .*a\.parquet"):
        baskets(path)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ('["a","b"]\n\n[]\r\n["2020-01-01", null]', {}, ["ab", "", ["2020-01-01"]]),
        ("\ufeff[1, 9007199254740993]\n[1]\n", {}, [[1, 2**53 + 1], [1]]),
        ('{"id": 1, "items": ["a"], "x": {}}\n{"items": ["b"], "id": "2"}\n', {}, ["a", "b"]),
        ('{"a": ["x"], "b": ["y"], "n": 2}\n', {"item": "b", "weight": "n"}, ["y", "y"]),
        ('{"order": 1, "sku": "a"}\n{"sku": "b", "order": 1}\n', LINES, ["ab"]),
        ('{"a": 1, "b": 0}\n{"a": 1.0, "b": 1}\n', {}, ["a", "ab"]),
        ('{"items": [" a "]}\n{"items": null}\n', {}, ["a", ""]),
        ('{"a": true, "b": false}\n{"b": true}\n', {}, ["a", "b"]),
    ],
)
@pytest.mark.parametrize("name", ["a.jsonl", "a.txt"])
def test_json_lines(write, tiny_partitions, name, text, options, expected):
    assert baskets(write(text, name), **options) == bag(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[1, "1"]\n', "mixed types"),
        ("[1]\n" * 30_000 + '["1"]\n', "line 30001: mixed types"),
        ('["a"]\n' * 30_000 + '["a", "b\n', "line 30001: not a whole JSON"),
        ('{\n "a": ["x"]\n}\n', "line 1: not a whole JSON.*one array"),
        ('[["a"], ["b"]]\n[["c"]]\n', "goes on after"),
        ('"a b"\n', "line 1"),
        (b'["a"]\n' * 30_000 + b'["caf\xe9"]\n', "line 30001: the byte 0xE9"),
        ('["a"]\n' * 30_000 + '["a", NaN]\n', "line 30001: .*NaN is not JSON"),
        ('{"a": 1}\n' * 30_000 + '{"b": 1}\n', "line 30001: mixed types or keys"),
    ],
    ids=range(9),
)
def test_bad_json_lines(write, text, message):
    with pytest.raises(InputError, match=message):
        baskets(write(text, "a.jsonl"))


def test_a_late_key_of_padded_baskets_is_not_lost(write):
    path = write('{"a": "x"}\n' * 30_000 + '{"a": "x", "b": "y"}\n', "a.jsonl")
    with pytest.raises(InputError, match="line 30001: mixed types or keys"):
        baskets(path, layout="baskets")


def workbook(path, **sheets):
    """The least that makes an xlsx file."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    office = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    with zipfile.ZipFile(path, "w") as book:
        tabs = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        links = "".join(
            f'<Relationship Id="{n}" Type="{office}/worksheet" Target="worksheets/{n}.xml"/>'
            for n in sheets
        )
        root = f'<Relationship Id="r" Type="{office}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        book.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{office}"><sheets>{tabs}</sheets></workbook>'
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )
    return path


def test_workbook(tmp_path):
    pytest.importorskip("python_calamine")
    may = [["Sales"], ["order", "sku"], [1, 85123], [1, "a, b"], [2, 85123]]
    path = workbook(tmp_path / "a.xlsx", Notes=[["Read me"]], May=may)
    assert baskets(path, **LINES) == bag([["85123", "a, b"], ["85123"]])

    workbook(path, May=may, June=[["sku", "order"], ["c", 2]])
    with pytest.raises(InputError, match=r"several sheets.*a\.xlsx#May"):
        baskets(path, **LINES)
    assert baskets([f"{path}#May", f"{path}#June"], **LINES) == bag(
        [["85123", "a, b"], ["85123", "c"]]
    )


def test_each_file_may_be_saved_its_own_way(write):
    paths = [write("order,sku\n1,a\n2,a\n", "1.csv"), write("SKU;Order\r\nb;1\r\nb;2\r\n", "2.csv")]
    paths += [write("order,sku\n", "3.csv"), write("", "4.csv")]
    assert baskets(paths, **LINES) == bag(["ab", "ab"])


def test_a_small_file_is_read_like_the_largest(write, tmp_path):
    write("whole milk,tea\ntea\ntea,jam,rye bread\n", "in/1.txt")
    write("whole milk\n", "in/2.txt")
    write("tea,jam\ntea,oil\n", "in/3.txt")
    found = baskets([tmp_path / "in", tmp_path / "in/2.txt"])
    assert found.total() == 6 and found[frozenset(["whole milk"])] == 1


def test_missing_and_mixed_files(write, tmp_path):
    with pytest.raises(InputError, match="holds no files"):
        read(tmp_path)
    with pytest.raises(InputError, match="does not exist"):
        read(tmp_path / "a.csv")
    with pytest.raises(InputError, match="no file matches"):
        read(tmp_path / "*.csv")
    write("a,b\n")
    write("Our data\n", "README.md")
    with pytest.raises(InputError, match=r"several kinds of file \(.csv, .md\)"):
        read(tmp_path)


def test_standard_input_and_open_files(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(b"1 2\n2\n"))))
    assert baskets("-") == baskets(io.StringIO("1 2\n2\n")) == bag(["12", "2"])


def test_url_through_fsspec():
    fsspec = pytest.importorskip("fsspec")
    fsspec.filesystem("memory").pipe({"/shop/1.dat": b"1 2\n", "/shop/2.dat": b"2\n"})
    assert baskets("memory://shop/*.dat") == baskets("memory://shop") == bag(["12", "2"])


def test_changes_are_noticed(write):
    transactions = read(path := write("1 2\n", "a.dat"))
    before = transactions.fingerprint()
    assert before == read(path).fingerprint() != read(path, sep=",").fingerprint()
    with open_run(Resources()) as run:
        transactions.partitions(run)
        write("1 2\n3\n", "a.dat")
        with pytest.raises(InputError, match="changed"):
            transactions.check_unchanged()
    assert transactions.fingerprint() != before
    assert baskets(transactions) == bag(["12", "3"])
