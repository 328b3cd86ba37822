"""An open result and an overwrite: never a mix of two versions, and never an error."""

import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa
import pytest

import fimdist
from fimdist.errors import InputError
from fimdist.results import following
from fimdist.store import versions
from fimdist.store.rows.forms import RuleForm
from tests.runtime.s3 import files_under

# The versions differ in their labels, their counts and their number of rules.
BASKETS = {"tea": [["a", "b", "c", "tea"]] * 2, "jam": [["a", "jam"]] * 3, "oat": [["a", "oat"]]}


def publish(out, version):
    return fimdist.mine(BASKETS[version], min_count=1).rules(out=out, overwrite=True)


def rows(table):
    return sorted(map(str, table.to_pylist()))


@pytest.fixture(scope="module")
def expected():
    return {version: rows(publish(None, version).to_arrow()) for version in BASKETS}


@pytest.fixture(autouse=True)
def eager_and_in_small_batches(monkeypatch):
    monkeypatch.setattr(following, "REMOTE_LOOK_SECONDS", 0)
    monkeypatch.setattr(RuleForm, "batch_codes", 8)


@pytest.mark.parametrize("how", ["made", "loaded", "pickled"])
def test_an_open_result_moves_to_the_new_version(place, expected, how, monkeypatch):
    monkeypatch.setattr(versions, "KEEP_SECONDS", -1)
    made = publish(place("out"), "tea")
    rules, saved = made if how == "made" else fimdist.load(place("out")), pickle.dumps(made)
    for _ in range(2):  # The second call builds an index.
        assert "tea" in rules.recommend(["a"])["item"].to_pylist()
    for version in ("oat", "jam"):
        publish(place("out"), version)
    rules = pickle.loads(saved) if how == "pickled" else rules
    assert (len(rules), rules.n_transactions) == (2, 3)
    assert rules.recommend(["a"])["item"].to_pylist() == ["jam"]
    assert rows(rules.to_arrow()) == expected["jam"]


def test_a_reading_that_has_begun_ends_on_its_own_version(place, expected):
    rules = publish(place("out"), "tea")
    batches, frame = rules.batches(), rules.to_dask()[["count"]]
    first = next(batches)
    for version in ("oat", "jam"):
        publish(place("out"), version)
    assert rows(pa.Table.from_batches([first, *batches])) == expected["tea"]
    assert frame.compute()["count"].tolist() == [2] * len(expected["tea"])


@pytest.mark.skipif(os.name != "posix", reason="only POSIX has shared locks")
def test_a_replaced_version_goes_with_its_last_reader(tmp_path):
    batches = publish(tmp_path / "out", "tea").batches()
    publish(tmp_path / "out", "jam")
    assert len(list(tmp_path.iterdir())) == 2
    list(batches)
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_an_object_store_keeps_a_replaced_version_for_a_while(s3, monkeypatch):
    itemsets = fimdist.mine(BASKETS["oat"], min_count=1)
    for version in ("tea", "jam"):
        publish(s3.url("kept/out"), version)
    itemsets.write(s3.url("kept/out"), overwrite=True)
    assert any("replaced" in path for path in files_under(s3.url("kept")))
    monkeypatch.setattr(versions, "KEEP_SECONDS", -1)
    itemsets.write(s3.url("kept/out"))
    assert files_under(s3.url("kept")) == files_under(s3.url("kept/out"))


def test_threads_read_whole_versions_while_another_process_overwrites(place, expected):
    out = place("out")
    rules = publish(out, "oat")
    script = f"""
import fimdist
versions = [fimdist.mine(b, min_count=1).rules() for b in {list(BASKETS.values())}]
for rules in versions * {3 if "://" in out else 20}:
    rules.write({out!r}, overwrite=True)
"""

    def read():
        seen = []
        while writer.poll() is None:
            seen += rows(rules.to_arrow()), rows(fimdist.load(out).to_arrow())
        return seen

    with subprocess.Popen([sys.executable, "-c", script]) as writer, ThreadPoolExecutor() as pool:
        seen = [each for reader in [pool.submit(read) for _ in "ab"] for each in reader.result()]
    assert writer.returncode == 0
    assert all(each in expected.values() for each in seen)
    assert expected["tea"] in seen or expected["jam"] in seen


def test_a_result_that_is_gone_for_good_says_so(tmp_path):
    rules = publish(tmp_path / "out", "jam")
    (tmp_path / "out").rename(tmp_path / "elsewhere")
    assert len(rules) == 2
    with pytest.raises(InputError, match="deleted"):
        rules.to_arrow()
