"""`Groups`: its tables, its files and its Hive folder."""

import csv
import json
import pickle
import unicodedata

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
import pytest

import fimdist
from fimdist.errors import OptionError
from tests.jobs.groups.test_groups import rows_of, shop

AWKWARD = [
    *("a", "A", "", None, ".", "..", "../up", "/root", "a\\b", "a.", "a ", "%41", "50%s", "k=v"),
    *("_hidden", "é", "e\u0301", "ß", "ss", "CON", "two\nlines", 'say "hi", twice', "=1+1", "-5"),
]


def mine(keys, **options):
    baskets = [["tea", "jam", f"own {n}"] for n in range(len(keys))]
    table = pa.table({"shop/name": keys * 2, "items": baskets + [["tea"]] * len(keys)})
    return fimdist.mine(fimdist.read(table, group_by="shop/name"), min_count=1, **options)


@pytest.fixture(scope="module")
def groups():
    return mine(AWKWARD)


def test_awkward_keys_stay_apart_and_inside_the_folder(groups, tmp_path):
    groups.write(out := tmp_path / "within" / "out")
    parts = [path.relative_to(out) for path in tmp_path.rglob("*.parquet")]
    assert {len(part.parts) for part in parts} == {2}
    as_macos_sees = {unicodedata.normalize("NFD", part.parts[0]).casefold() for part in parts}
    assert len(as_macos_sees) == len(AWKWARD)
    assert not any(
        name.endswith((".", " ")) or set(name) & set('\\:*?"<>|') for name in as_macos_sees
    )
    loaded = fimdist.load(out)
    assert loaded.to_arrow() == groups.to_arrow()
    for n, key in enumerate(AWKWARD):
        assert loaded[key].count_of([f"own {n}"]) == 1
    seen = ds.dataset(out, partitioning="hive").to_table().select(groups.schema.names)
    assert sorted(map(str, seen.to_pylist())) == rows_of(groups)


def test_the_name_of_hives_null_is_a_key_too(place):
    keys = ["__HIVE_DEFAULT_PARTITION__", "__hive_default_partition__", None]
    mine(keys, out=place("out"))
    assert [each.count_of(["own 0"]) for each in fimdist.load(place("out")).values()] == [
        1,
        None,
        None,
    ]


def test_a_key_too_long_for_a_folder_is_refused(tmp_path):
    with pytest.raises(OptionError, match="too long for the name of a folder"):
        mine(["x" * 300], out=tmp_path / "out")
    assert list(mine(["x" * 300], out=tmp_path / "out.parquet")) == ["x" * 300]


@pytest.mark.parametrize("stored", [False, True])
def test_every_table_has_the_group_columns_first(stored, tmp_path):
    table = shop(6).append_column("year", pa.array([2010, 2011, 2011] * 40))
    source = fimdist.read(table, group_by=["year", "store"])
    groups = fimdist.mine(source, min_count=3, out=tmp_path / "out" if stored else None)
    frames = [
        found.to_pandas(lists="tuple").assign(year=year, store=store)
        for (year, store), found in groups.items()
    ]
    right = pd.concat(frames, ignore_index=True)[["year", "store", "items", "count", "support"]]
    for frame in (
        groups.to_pandas(),
        groups.to_pandas(lists="tuple"),
        groups.to_polars().to_pandas(),
        groups.to_dask().compute().reset_index(drop=True),
        pickle.loads(pickle.dumps(groups)).to_pandas(),
    ):
        pd.testing.assert_frame_equal(frame.assign(items=frame["items"].map(tuple)), right)
    assert list(groups.to_mlxtend()) == ["year", "store", "support", "itemsets"]
    assert groups.head(1)["count"].to_pylist() == [max(f["count"]) for f in frames if len(f)]
    assert groups.overview()["itemsets"].to_pylist() == list(map(len, frames))
    assert repr(groups).startswith(f"{len(right)} itemsets from 120 transactions, in 12 groups")


def test_single_files(groups, tmp_path):
    rows = groups.to_arrow().to_pylist()
    for _ in range(2):  # The second time, each file is known as one of ours.
        for suffix in (".csv", ".jsonl", ".parquet", ".txt", ".xlsx", ".html"):
            groups.write(tmp_path / f"x{suffix}")
    assert pq.read_table(tmp_path / "x.parquet").to_pylist() == rows
    assert list(map(json.loads, (tmp_path / "x.jsonl").read_text("utf-8").splitlines())) == rows
    assert len((tmp_path / "x.txt").read_text("utf-8").splitlines()) == len(rows)
    with (tmp_path / "x.csv").open(encoding="utf-8", newline="") as file:
        cells = [(row["shop/name"], json.loads(row["items"])) for row in csv.DictReader(file)]
    shown = {None: "", "=1+1": "'=1+1"}
    assert cells == [(shown.get(key := row["shop/name"], key), row["items"]) for row in rows]
    sheet = pd.read_excel(tmp_path / "x.xlsx")
    assert len(sheet) == len(rows) and "=1+1" in set(sheet["shop/name"])


def test_rules_and_filters_apply_to_each_group(tmp_path):
    table = pa.concat_tables([shop(12), shop(1, rows=200, seed=1)])
    groups = fimdist.mine(fimdist.read(table, group_by="store"), min_support=0.1)
    rules = groups.rules(min_confidence=0.4, out=tmp_path / "rules")
    strong, common = rules.filter(where="lift > 1.1"), groups.filter(min_count=4, target="closed")
    assert strong.by_length and fimdist.load(tmp_path / "rules").to_arrow() == rules.to_arrow()
    for key, own in groups.items():
        assert rows_of(rules[key]) == rows_of(own_rules := own.rules(min_confidence=0.4))
        assert rows_of(strong[key]) == rows_of(own_rules.filter(where="lift > 1.1"))
        least = max(4, own.min_count)
        assert rows_of(common[key]) == rows_of(own.filter(min_count=least, target="closed"))
    with pytest.raises(OptionError, match="rules already"):
        rules.rules()
    with pytest.raises(OptionError, match="has no option 'min_conf'"):
        groups.rules(min_conf=0.5)


def test_an_item_that_only_some_groups_have_gets_no_remark(groups, recwarn):
    assert groups.filter(include="own 3").overview()["itemsets"].to_pylist().count(4) == 1
    assert not recwarn
    with pytest.warns(fimdist.FimdistWarning, match="'tee' is not a frequent item") as remarks:
        groups.rules(consequent="tee", min_confidence=0.5)
    assert len(remarks) == 1


def test_with_no_rows_the_columns_remain(tmp_path):
    source = fimdist.read(shop(3), group_by="store")
    groups = fimdist.mine(source, min_count=1000, out=tmp_path / "out")
    assert len(groups) == len(fimdist.load(tmp_path / "out")) == 3
    assert list(groups.to_pandas()) == ["store", "items", "count", "support"]
    assert len(ds.dataset(tmp_path / "out", partitioning="hive").to_table()) == 0
    for name in ("x.csv", "x.parquet", "x.xlsx", "x.html", "copy"):
        groups.rules().write(tmp_path / name)


def test_open_groups_follow_an_overwrite(tmp_path):
    groups = mine(["a", "b"], out=(out := tmp_path / "out"))
    b = groups["b"]
    assert mine(["a", "b"], out=out).run_report is None
    with pytest.raises(OptionError, match="differs in input"):
        mine(["b", "c"], out=out)
    mine(["b", "c"], out=out, overwrite=True)
    assert (list(groups), b.count_of(["own 0"])) == (["b", "c"], 1)
    assert sorted(path.name[-1] for path in out.glob("*=*")) == ["b", "c"]


def test_a_method_for_one_group_says_so(tmp_path):
    for groups in (mine(["a", "b"]), mine(["a", "b"], out=tmp_path / "out")):
        with pytest.raises(AttributeError, match=r"groups\[key\].evaluate"):
            groups.evaluate([["tea"]])


def test_a_filter_on_the_key_says_how_to_choose_a_group(groups):
    with pytest.raises(OptionError, match=r"key of its group; choose a group with groups\[key\]"):
        groups.filter(where="""count > 1 AND "Shop/Name" = 'a'""")
