from pathlib import Path

import dask.dataframe as dd
import duckdb
import msgpack
import pandas as pd
import polars as pl
import pyarrow.parquet as pq
import pytest

import fimdist
from fimdist.core.arrow import to_bytes
from fimdist.errors import InputError
from fimdist.store.manifest import encode_manifest

BASKETS = [["milk", "bread"], ["milk", "bread", "tea"], ["milk"], ["tea"]]
VERSION_1 = Path(__file__).parent / "version-1"

READERS = {
    "pyarrow": lambda folder: pq.read_table(folder).to_pandas(),
    "pandas": pd.read_parquet,
    # Polars takes a bare folder only if all its files have one suffix, and the manifest has not.
    "polars": lambda folder: pl.read_parquet(folder / "*.parquet").to_pandas(),
    "polars, prefix": lambda f: pl.scan_parquet(f, hidden_file_prefix="_").collect().to_pandas(),
    "duckdb": lambda folder: duckdb.read_parquet(str(folder)).df(),
    "duckdb, glob": lambda folder: duckdb.sql(f"from '{folder}/*.parquet'").df(),
    "dask": lambda folder: dd.read_parquet(folder).compute(),
}


def rows_of(frame):
    cells = frame.itertuples(index=False)
    return sorted([list(x) if hasattr(x, "__len__") else x for x in row] for row in cells)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("min_count", [1, 9])
@pytest.mark.parametrize("baskets", [BASKETS, [[1, 2**62], [1]]], ids=["text", "integers"])
def test_a_folder_opens_in_other_tools(reader, baskets, min_count, tmp_path):
    itemsets = fimdist.mine(baskets, min_count=min_count, out=tmp_path / "itemsets")
    rules = itemsets.rules(out=tmp_path / "rules")
    for table, folder in [(itemsets, "itemsets"), (rules, "rules")]:
        frame = READERS[reader](tmp_path / folder)
        assert list(frame.columns) == table.schema.names
        assert len(frame) == len(table)
        assert rows_of(frame) == rows_of(table.to_pandas())


def test_write_and_load_keep_everything(tmp_path):
    itemsets = fimdist.mine(BASKETS, min_support="50%", target="closed")
    for table in (itemsets, itemsets.rules(measures="zhang")):
        table.write(tmp_path / "first", overwrite=True)
        fimdist.load(tmp_path / "first").write(tmp_path / "second", overwrite=True)
        loaded = fimdist.load(tmp_path / "second")
        assert type(loaded) is type(table)
        assert (loaded.summary, loaded.options) == (table.summary, table.options)
        assert loaded.to_arrow() == table.to_arrow() == pq.read_table(tmp_path / "second")


@pytest.fixture
def folder(tmp_path):
    fimdist.mine(BASKETS, min_count=1, out=tmp_path / "out")
    return tmp_path / "out"


def test_the_manifest_is_plain_msgpack(folder):
    manifest = msgpack.unpackb((folder / "_manifest.msgpack").read_bytes(), ext_hook=pytest.fail)
    assert (manifest["format_version"], manifest["transactions"]) == (2, 4)
    assert sorted(manifest["parts"]) == sorted(part.name for part in folder.glob("*.parquet"))


def test_a_missing_part_is_noticed(folder):
    next(folder.glob("*.parquet")).unlink()
    with pytest.raises(InputError, match="lost or changed its part"):
        fimdist.load(folder)


def test_a_flipped_bit_is_noticed(folder):
    itemsets, part = fimdist.load(folder), next(folder.glob("*.parquet"))
    chunk = pq.read_metadata(part).row_group(0).column(1)
    data = bytearray(part.read_bytes())
    data[chunk.dictionary_page_offset + chunk.total_compressed_size - 1] ^= 1
    part.write_bytes(data)
    with pytest.raises(InputError, match=f"cannot read.*{part.name}"):
        itemsets.to_arrow()


def test_an_item_that_the_manifest_lacks_is_noticed(folder, tmp_path):
    other = fimdist.mine([["bread", "jam", "tea"]], min_count=1, out=tmp_path / "other")
    manifest = msgpack.unpackb((folder / "_manifest.msgpack").read_bytes())
    manifest["labels"] = to_bytes(other.catalog.labels)
    (folder / "_manifest.msgpack").write_bytes(encode_manifest(manifest))
    with pytest.raises(InputError, match="manifest does not list"):
        fimdist.load(folder).to_arrow()


def test_what_is_not_a_result_folder(folder):
    with pytest.raises(InputError, match="name of a folder"):
        fimdist.load(next(folder.glob("*.parquet")))
    (folder / "_manifest.msgpack").write_bytes(msgpack.packb({"format_version": 1}))
    with pytest.raises(InputError, match="damaged"):
        fimdist.load(folder)


def test_format_version_1_opens():
    """Every later release must pass this: the folders hold BASKETS at min_count=2."""
    itemsets, rules = fimdist.load(VERSION_1 / "itemsets"), fimdist.load(VERSION_1 / "rules")
    assert (itemsets.n_transactions, itemsets.min_count) == (4, 2)
    assert itemsets.head().to_pydict() == {
        "items": [["milk"], ["bread"], ["tea"], ["bread", "milk"]],
        "count": [3, 2, 2, 2],
        "support": [0.75, 0.5, 0.5, 0.5],
    }
    assert itemsets.rules(min_confidence=0.5, measures="jaccard").head() == rules.head()
    assert rules.recommend(["bread"])["item"].to_pylist() == ["milk"]
