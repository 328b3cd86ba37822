"""Encoded transactions serve several questions."""

from collections import Counter, defaultdict
from itertools import pairwise

import pyarrow as pa
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.jobs.encode import vocabulary
from fimdist.jobs.encode.count import encode
from fimdist.jobs.encode.encoded import recoded
from fimdist.jobs.mine.driver import mine_encoded
from fimdist.options import Query, Resources
from fimdist.results.itemsets import Itemsets
from fimdist.runtime.run import open_run
from fimdist.store.contents import Contents
from tests import oracle
from tests.jobs.test_answers import queries
from tests.strategies import databases


@settings(max_examples=25)
@given(databases(), st.lists(queries(), min_size=2, max_size=3))
def test_one_copy_is_mined_several_times(baskets, asked):
    source = pa.table({"items": pa.array(baskets, pa.list_(pa.int64()))})
    counts = Counter(item for basket in baskets for item in basket)
    with open_run(Resources()) as run:
        encoded = encode(fimdist.read(source), run)
        for options in asked:
            mined = mine_encoded(encoded, query := Query(**options), run)
            found = Itemsets(Contents.of_mined(mined, query), run.storage, Resources())
            assert oracle.as_dict(found) == oracle.mine(baskets, **options)
            labels = found.catalog.labels.to_pylist()
            assert found.catalog.item_counts.tolist() == [counts[label] for label in labels]


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from("abcd")), min_size=1))
def test_orders_keep_their_keys_and_are_recoded(lines):
    table = pa.table(list(zip(*lines, strict=True)), names=["order", "sku"])
    wanted, found, right = ["c", "z", "a"], {}, defaultdict(set)
    for key, item in lines:
        right[key] |= {item} & set(wanted)
    with open_run(Resources()) as run:
        encoded = encode(fimdist.read(table, transaction="order", item="sku"), run, keys=True)
        for partition in encoded.partitions(run.storage):
            for batch in partition.batches(4):
                offsets, codes = recoded(batch, pa.array(wanted)).items
                for key, (start, end) in zip(batch.keys[0], pairwise(offsets), strict=True):
                    assert key.type == pa.int64()
                    found[key.as_py()] = {wanted[code] for code in codes[start:end]}
    assert found == right


def test_labels_that_outgrow_a_task_are_added_up_in_buckets(monkeypatch):
    monkeypatch.setattr(vocabulary, "_LOOKED_UP_BYTES", 1000)
    baskets = [[f"rare {n}", f"common {n % 7}"] for n in range(5000)]
    with open_run(Resources()) as run:
        run.task_bytes = 200_000
        spills = encode(fimdist.read(baskets), run).label_counts
        assert len(set(spills[0].keys)) > 100
        frequent = vocabulary.find_frequent(spills, 2, run, "count 2", without=("common 6",))
        named = pa.array(["rare 7", "none", "common 6"])
        assert vocabulary.counts_of(named, spills, run, "count 3").tolist() == [1, 0, 714]
    assert frequent.labels.to_pylist() == [f"common {n}" for n in range(6)]
    assert frequent.histogram == {0: 1, 1: 5000, 714: 4, 715: 2}
