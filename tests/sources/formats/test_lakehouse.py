"""Delta tables, and the folders that are refused."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fimdist
from fimdist.errors import InputError
from fimdist.sources.read import read
from tests.sources.reading import bag, baskets

deltalake = pytest.importorskip("deltalake")

LINES = {"transaction": "order", "item": "sku"}


def commit(path, orders, skus, mode="append", **options):
    deltalake.write_deltalake(path, pa.table({"order": orders, "sku": skus}), mode=mode, **options)


def test_only_the_current_snapshot_is_read(tmp_path):
    commit(tmp_path, [1, 1], ["old", "older"])
    transactions = read(tmp_path, **LINES)
    before = transactions.fingerprint()
    commit(tmp_path, [1, 2], ["a", "a"], "overwrite")
    commit(tmp_path, [1, 3], ["b", "gone"])
    deltalake.DeltaTable(tmp_path).optimize.compact()
    deltalake.DeltaTable(tmp_path).delete("sku = 'gone'")
    assert baskets(transactions) == bag(["ab", "a"])
    assert transactions.fingerprint() != before


def test_partition_values_come_from_the_log(tmp_path):
    skus = ["a b", "50%/x", "é=%41", None]
    commit(tmp_path, [1, 1, 2, 2], skus, partition_by=["sku"])
    assert baskets(tmp_path, **LINES) == bag([skus[:2], skus[2:3]])


def test_a_column_that_was_added_is_null_in_older_files(tmp_path):
    deltalake.write_deltalake(tmp_path, pa.table({"order": [1]}))
    commit(tmp_path, [2], ["a"], schema_mode="merge")
    assert baskets(tmp_path, **LINES) == bag(["", "a"])


def test_a_table_at_a_url_is_read_from_its_last_checkpoint(tmp_path):
    memory = pytest.importorskip("fsspec").filesystem("memory")
    commit(tmp_path, [1], ["old"])
    commit(tmp_path, [1], ["a"], "overwrite")
    deltalake.DeltaTable(tmp_path).create_checkpoint()
    commit(tmp_path, [1], ["b"])
    memory.put(str(tmp_path), "/delta", recursive=True)
    assert baskets("memory://delta", **LINES) == bag(["ab"])


def rewrite_log(path, change):
    log = path / "_delta_log" / f"{0:020}.json"
    actions = list(map(json.loads, log.read_text().splitlines()))
    change({kind: body for action in actions for kind, body in action.items()})
    log.write_text("\n".join(map(json.dumps, actions)))


def test_deletion_vectors_are_refused_only_where_there_are_some(tmp_path):
    orders = list(range(30))
    commit(tmp_path, orders, ["a"] * 30, configuration={"delta.enableDeletionVectors": "true"})
    assert baskets(tmp_path, **LINES) == bag("a" * 30)
    # Six rows, as an inline bitmap.
    rows = "^Bg9^0rr910000000000iXQKl0rr91000f55c8Xg0@@D72lkbi5=-{L"
    vector = {"storageType": "i", "pathOrInlineDv": rows, "sizeInBytes": 44, "cardinality": 6}
    rewrite_log(tmp_path, lambda actions: actions["add"].update(deletionVector=vector))
    with pytest.raises(InputError, match="has deletion vectors"):
        read(tmp_path)


def test_column_mapping_is_refused(tmp_path):
    def map_columns(actions):
        schema = json.loads(actions["metaData"]["schemaString"])
        for number, field in enumerate(schema["fields"], 1):
            field["metadata"]["delta.columnMapping.id"] = number
            field["metadata"]["delta.columnMapping.physicalName"] = field["name"]
        actions["metaData"]["schemaString"] = json.dumps(schema)
        actions["metaData"]["configuration"]["delta.columnMapping.mode"] = "name"
        actions["protocol"].update(minReaderVersion=2, minWriterVersion=5)

    commit(tmp_path, [1], ["a"])
    rewrite_log(tmp_path, map_columns)
    with pytest.raises(InputError, match="uses column mapping"):
        read(tmp_path)


def test_a_damaged_table_is_an_error(tmp_path):
    commit(tmp_path, [1], ["a"])
    next(tmp_path.glob("*.parquet")).unlink()
    with pytest.raises(InputError, match="which does not exist"):
        read(tmp_path)
    next(tmp_path.glob("_delta_log/*.json")).write_text("{")
    with pytest.raises(InputError, match="cannot read the Delta table"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("marker", "message"),
    [
        ("_delta_log/00000000000000000000.json", "a Delta table; name that folder"),
        ("metadata/00001-6f1e-4a.metadata.json", "an Iceberg table"),
        ("metadata/v2.metadata.json", "an Iceberg table"),
        (".hoodie/hoodie.properties", "a Hudi table"),
    ],
)
def test_nothing_reaches_into_a_table(write, tmp_path, marker, message):
    write("{}", f"lake/t/{marker}")
    pq.write_table(pa.table({"items": [[1]]}), file := write("", "lake/t/data/d=1/a.parquet"))
    for path in ("lake", "lake/t/data", "lake/t/data/d=1", "lake/**/*.parquet", "*/t", file):
        with pytest.raises(InputError, match=f"lake/t is {message}"):
            read(tmp_path / path)


def test_a_folder_that_is_merely_called_metadata_is_no_table(write, tmp_path):
    write("{}", "metadata/shop.metadata.json")
    pq.write_table(pa.table({"items": [[1]]}), write("", "data/a.parquet"))
    assert baskets(tmp_path / "data") == bag([[1]])


def test_a_result_is_not_mined(tmp_path):
    fimdist.mine([["a"]], min_count=1, out=tmp_path / "r")
    for path in (tmp_path, tmp_path / "r", tmp_path / "r/*.parquet"):
        with pytest.raises(InputError, match=r"a fimdist result.*fimdist show"):
            read(path)
