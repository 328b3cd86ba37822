from collections import Counter
from itertools import compress
from unittest import mock

import numba
import numpy as np
import pytest

import fimdist
from fimdist.jobs.forecast import probe
from fimdist.jobs.forecast.compiling import with_compile_seconds
from tests.jobs.test_scale import lists, sparse


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
def test_exact_rows_are_exact(target):
    rows = sparse(np.random.default_rng(1))[0][:2000]
    ladder = fimdist.forecast(rows, target=target, max_length=4).to_pylist()
    assert [step["min_count"] for step in ladder[-6:]] == [20, 10, 5, 4, 3, 2]
    for step in ladder:
        counts = fimdist.count(rows, min_count=step["min_count"], target=target, max_length=4)
        assert (step["kind"], step["itemsets"]) == ("exact", sum(counts.values()))


@pytest.mark.parametrize("target", ["all", "closed"])
def test_thresholds_that_share_a_search_are_exact(target):
    rows = lists(np.random.default_rng(3).integers(0, 400, (60_000, 5)))
    for step in fimdist.forecast(rows, target=target).to_pylist():
        counts = fimdist.count(rows, min_count=step["min_count"], target=target)
        assert (step["kind"], step["itemsets"]) == ("exact", sum(counts.values()))


def test_estimates_are_marked_and_close():
    rows = lists(np.random.default_rng(2).integers(0, 44, (1000, 70)))
    estimates = [s for s in fimdist.forecast(rows).to_pylist() if s["kind"] == "estimate"]
    true = sum(fimdist.count(rows, min_count=estimates[0]["min_count"]).values())
    assert true / 2 < estimates[0]["itemsets"] < true * 2


def test_long_baskets_are_named():
    rows = [["a", "b"]] * 50 + [[f"item {n}" for n in range(45)]] * 2
    ladder = fimdist.forecast(rows)
    assert "number 51 has 45 (item 0, item 1" in ladder.schema.metadata[b"note"].decode()
    assert ladder["itemsets"][-1].as_py() == 2**45 - 1 + 3
    assert b"closed" in ladder.schema.metadata[b"note"]
    assert b"closed" not in fimdist.forecast(rows, target="closed").schema.metadata[b"note"]


def test_a_long_order_is_named_by_its_key():
    lines = [{"order": "A1", "item": 1}] + [{"order": "B7", "item": n} for n in range(45)]
    ladder = fimdist.forecast(fimdist.read(lines, transaction="order", item="item"))
    assert "'B7' has 45" in ladder.schema.metadata[b"note"].decode()


def test_too_many_to_count_is_a_lower_bound():
    ladder = fimdist.forecast([[-1, -2]] * 50 + [list(range(1100))] * 2)
    assert ladder["kind"].to_pylist()[-2:] == ["exact", "lower bound"]
    assert "has 1,100" in ladder.schema.metadata[b"note"].decode()


def test_a_search_that_is_too_long_is_abandoned_at_its_first_stratum(caplog):
    rows = lists(np.random.default_rng(2).integers(0, 44, (1000, 70)))
    with (
        caplog.at_level("DEBUG", "fimdist.tasks"),
        mock.patch.object(probe, "_Probe", wraps=probe._Probe) as probes,
    ):
        fimdist.forecast(rows, workers=1)
    cut_short = [call.args[2] for call in probes.call_args_list]
    assert any(cut_short)
    stages = [record.args[0] for record in caplog.records if "forecast" in record.args[0]]
    assert max(Counter(compress(stages, cut_short)).values()) == 1


def test_compiling_is_timed_so_that_it_is_left_out():
    value, seconds = with_compile_seconds(lambda: numba.njit(lambda: 7)())
    assert value == 7 and seconds > 0
    assert with_compile_seconds(lambda: 7) == (7, 0)


def test_on_a_cluster(client):
    rows = [["a", "b"], ["a", "c"], ["a", "b"], ["d"]]
    assert fimdist.forecast(rows, client=client)["itemsets"].to_pylist() == [1, 3]
