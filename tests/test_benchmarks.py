"""The harness notices a wrong answer, stops a slow peer, and gives every side the same input."""

import json
import time
from functools import partial

import polars as pl
import pyarrow as pa
import pytest

import fimdist
from benchmarks.answers import read_itemsets
from benchmarks.bench import Bench, Case
from benchmarks.datasets import Datasets
from benchmarks.digest import digest
from benchmarks.forms import read_options
from benchmarks.peers import files
from benchmarks.tables import Ratio, beside, markdown
from benchmarks.timing import Stopwatch

needs_polars_2 = pytest.mark.skipif(
    int(pl.__version__.partition(".")[0]) < 2, reason="the benchmarks need Polars 2"
)
RIGHT = pa.table({"items": [[1], [1, 2]], "count": [3, 2]})


@pytest.fixture
def bench(tmp_path):
    (tmp_path / "tiny.dat").write_text("1 2 3\n1 2\n1 14\n2 3 14 5\n")
    data, peer_times = Datasets(tmp_path, tmp_path), tmp_path / "peers.json"
    return Bench(data, tmp_path, Stopwatch(1), "", workers=1, peer_limit=0.1, peer_times=peer_times)


@pytest.mark.parametrize(
    ("items", "counts", "wrong"),
    [
        ([["2", "1"], ["1"]], [2, 3], False),
        ([[1], [1, 2]], [2, 3], True),
        ([[2], [1, 1]], [3, 2], True),
        ([[1]], [3], True),
    ],
)
def test_an_answer_is_checked_whatever_its_order(items, counts, wrong, bench, tmp_path):
    (tmp_path / "expected.tsv").write_text(
        f"dataset\tmin_count\ttarget\titemsets\tdigest\ntiny\t2\tall\t2\t{digest(RIGHT).digest}\n"
    )
    bench.check(Case("tiny", 2), pa.table({"items": items, "count": counts}))
    assert bool(bench.wrong) == wrong


def test_a_slow_peer_is_stopped_and_runs_again_only_under_a_higher_limit(bench):
    stopped = bench.peer("key", partial(partial, time.sleep, 600))
    assert beside(0.05, stopped.seconds, stopped.stopped) == ("over 0.1 s", "over 2.00x")
    quick = partial(partial, abs, -7)
    assert bench.peer("key", quick) == stopped
    bench.peer_limit = 60
    finished = bench.peer("key", quick)
    assert (finished.answer, finished.stopped) == (7, False)
    assert json.loads(bench.peer_times.read_text()) == {"key": list(finished)}


@pytest.mark.parametrize(
    "form",
    [
        "dat.bz2",
        "long-names.csv",
        "lists.jsonl",
        "long-lines.parquet",
        "onehot.csv",
        "table.csv",
        "dat.xz",
        "dat.zip",
        "lists.json",
        "lines.delta",
        "onehot.arff",
    ],
)
@needs_polars_2
def test_peers_read_the_baskets_that_fimdist_reads(form, bench):
    source = bench.data.form("tiny", form)
    baskets = files.read(source).series().cast(list[str]).to_list()
    ours = fimdist.mine(fimdist.read(source, **read_options(form)), min_count=1)
    assert len(ours) == 7 + 2 + 11  # the new subsets of the first, third and fourth basket
    assert digest(ours.to_arrow()) == digest(fimdist.mine(baskets, min_count=1).to_arrow())


@pytest.mark.parametrize("name", ["x.parquet", "x.csv", "x.jsonl", "x.txt"])
@needs_polars_2
def test_results_in_every_format_read_back(name, tmp_path):
    ours, theirs = tmp_path / name, tmp_path / f"peer-{name}"
    fimdist.mine([["1", "2"], ["1", "2"], ["1"]], min_count=2, target="closed", out=ours)
    files.write_itemsets(files.Lists.of_tuples([(1,), (1, 2)], None), [3, 2], 3, theirs)
    assert digest(read_itemsets(ours)) == digest(read_itemsets(theirs)) == digest(RIGHT)


def test_ratios_get_a_geometric_mean():
    rows = [{"case": "a", "s": 1.0, "ratio": Ratio(2)}, {"case": "b", "s": 2.0, "ratio": Ratio(8)}]
    assert list(markdown("Title", rows))[-1] == "| geometric mean |  | 4.00x |"
