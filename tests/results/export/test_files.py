import contextlib
import csv
import io
import json
from unittest import mock

import numpy as np
import polars as pl
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings

import fimdist
from fimdist.errors import OptionError
from fimdist.options import Resources
from fimdist.store.parts import write_part
from fimdist.store.rows.forms import ItemsetForm
from tests.rules.naive import databases

AWKWARD = ["=1+1", 'say "hi", twice', "two\nlines", "é\x9b", "back\\slash", "(7)", "w" * 100]
SUFFIXES = [".csv", ".jsonl", ".txt", ".parquet"]


@pytest.fixture(scope="module")
def itemsets():
    with mock.patch.object(ItemsetForm, "batch_codes", 500):
        return fimdist.mine([AWKWARD, AWKWARD[:3], AWKWARD[2:]], min_count=1)


@pytest.fixture(params=["itemsets", "rules", "integers", "empty"])
def table(request, itemsets):
    if request.param == "integers":
        return fimdist.mine([[-1, 2**62]], min_count=1)
    if request.param == "empty":
        return fimdist.mine([["a"]], min_count=2)
    return itemsets if request.param == "itemsets" else itemsets.rules(measures="all")


def test_csv_reads_back_whole(table, tmp_path):
    table.write(tmp_path / "x.csv")
    with (tmp_path / "x.csv").open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == table.schema.names
    cells = [[json.loads(cell.replace("inf", "Infinity")) for cell in row] for row in rows]
    assert cells == [list(row.values()) for row in table.to_arrow().to_pylist()]


def test_json_lines_are_valid_json(table, tmp_path):
    table.write(tmp_path / "x.jsonl")
    lines = (tmp_path / "x.jsonl").read_text("utf-8").splitlines()
    assert [json.loads(line, parse_constant=pytest.fail) for line in lines] == [
        {name: None if value == float("inf") else value for name, value in row.items()}
        for row in table.to_arrow().to_pylist()
    ]


@settings(max_examples=25)
@given(databases)
def test_rows_that_share_some_counts_keep_their_own_numbers(tmp_path_factory, baskets):
    rules = fimdist.mine(baskets, min_count=1).rules(min_confidence=0, max_consequent=2)
    test_csv_reads_back_whole(rules, tmp_path_factory.mktemp("csv"))


def test_parquet_reads_back_whole(table, tmp_path):
    table.write(tmp_path / "x.parquet")
    assert pq.read_table(tmp_path / "x.parquet") == table.to_arrow()


def test_whole_floats_stay_floats_in_csv(tmp_path):
    fimdist.mine([["a"]], min_count=1, out=tmp_path / "x.csv")
    assert pl.read_csv(tmp_path / "x.csv").schema["support"] == pl.Float64


def test_fimi_text(capsys):
    baskets = [[3, 12]] * 9 + [[3]] + [[7]] * 100
    fimdist.mine(baskets, min_count=1).write("-")
    assert sorted(capsys.readouterr().out.splitlines()) == [
        "12 (9)",
        "3 (10)",
        "3 12 (9)",
        "7 (100)",
    ]
    fimdist.mine(baskets, min_count=1).rules(min_confidence=1, out="-")
    assert capsys.readouterr().out == "12 => 3 (9, 1.0, 11.0)\n"


def test_fimi_text_quotes_what_could_be_misread(capsys):
    fimdist.mine([[label] for label in ["é", "a b", "\x1b\x9b", "(7)"]], min_count=1, out="-")
    lines = sorted(capsys.readouterr().out.splitlines())
    assert lines == ['"(7)" (1)', r'"\u001b\u009b" (1)', '"a b" (1)', "é (1)"]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_another_result_is_replaced_only_on_request(itemsets, suffix, tmp_path):
    out = tmp_path / "new folder" / f"x{suffix}"
    itemsets.write(out)
    before = out.stat().st_ino, out.read_bytes()
    itemsets.write(out)
    with pytest.raises(OptionError, match="overwrite=True"):
        itemsets.rules(out=out)
    assert (out.stat().st_ino, out.read_bytes()) == before
    itemsets.rules(out=out, overwrite=True)
    assert out.read_bytes() != before[1]
    itemsets.write(out, overwrite=True)
    assert out.read_bytes() == before[1]
    assert list(out.parent.iterdir()) == [out]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_file_that_is_not_a_result_is_never_replaced(itemsets, suffix, tmp_path):
    (out := tmp_path / f"sales{suffix}").write_text("milk,bread\n")
    with pytest.raises(OptionError, match="not a fimdist result"):
        itemsets.write(out, overwrite=True)
    assert out.read_text() == "milk,bread\n"


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_interrupted_write_leaves_nothing(itemsets, suffix, tmp_path):
    interrupt = mock.patch.object(ItemsetForm, "_expand", side_effect=KeyboardInterrupt)
    with interrupt, pytest.raises(KeyboardInterrupt):
        itemsets.write(tmp_path / f"x{suffix}")
    assert not list(tmp_path.iterdir())


def test_a_format_that_we_do_not_write_is_refused(itemsets, tmp_path):
    with pytest.raises(OptionError, match=r"cannot write \.ods"):
        itemsets.write(tmp_path / "x.ods")


def test_text_keeps_joined_emoji_and_escapes_marks_of_direction(capsys):
    scientist = "\U0001f469\u200d\U0001f52c"
    fimdist.mine([[scientist], ["é\u202e"]], min_count=1, out="-")
    assert sorted(capsys.readouterr().out.splitlines()) == ['"é\\u202e" (1)', f"{scientist} (1)"]


def test_standard_output_may_take_only_text():
    with contextlib.redirect_stdout(io.StringIO()) as notebook:
        fimdist.mine([["é"]], min_count=1, out="-")
    assert notebook.getvalue() == "é (1)\n"


def test_an_out_that_cannot_be_a_file_gives_a_message(itemsets, tmp_path):
    (tmp_path / "file").touch()
    for out in (tmp_path / "file" / "x.csv", io.BytesIO()):
        with pytest.raises(fimdist.FimdistError):
            itemsets.write(out)


@pytest.mark.parametrize("folder", [None, "stored"])
def test_extra_columns_are_stored_with_their_rows(table, folder, tmp_path):
    def with_extras(rows):
        numbers = np.arange(len(rows.counts))
        return rows._replace(extras=(numbers / 4, rows.counts + numbers))

    def job(run):
        contents = table._contents._replace(extras={"value": "float64", "later": "int64"})
        part = write_part(contents.form(), run.storage, "part", table._scan(with_extras))
        return contents._replace(parts=[part] if part else [])

    out = folder and tmp_path / folder
    extended = table.produce(job, Resources(), out=out, overwrite=False, identity=dict)
    rows = (fimdist.load(out) if out else extended).to_arrow()
    assert rows.drop_columns(["value", "later"]) == table.to_arrow()
    assert all(row["later"] - row["count"] == 4 * row["value"] for row in rows.to_pylist())
    assert extended.head(3).schema == rows.schema
    test_csv_reads_back_whole(extended, tmp_path)
