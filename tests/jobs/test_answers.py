"""The whole job against the oracle and the known answers, on threads and on a cluster."""

from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from benchmarks.digest import digest, expected
from fimdist.jobs.mine import driver
from fimdist.jobs.mine import job as jobs
from fimdist.options import Query, Resources
from fimdist.results.itemsets import Itemsets
from fimdist.store.contents import Contents
from tests import oracle
from tests.engines.harness import ALGORITHMS
from tests.strategies import TARGETS, databases, length_limits

LABELS = st.lists(st.integers(0, 4), max_size=2, unique=True)


@st.composite
def queries(draw):
    query = {"target": draw(st.sampled_from(TARGETS)), **draw(length_limits())}
    if query["target"] != "maximal" and draw(st.booleans()):
        query["top_k"] = draw(st.integers(1, 60))
    else:
        query["min_count"] = draw(st.integers(1, 5))
    if draw(st.booleans()):
        query["include"] = draw(LABELS)
        query["exclude"] = [x for x in draw(LABELS) if x not in query["include"]]
    return query


def as_files(baskets, n_files, folder):
    """The baskets dealt into Parquet files, each a partition."""
    import pyarrow.parquet as pq

    for part in range(n_files):
        items = pa.array(baskets[part::n_files], pa.list_(pa.int64()))
        pq.write_table(pa.table({"items": items}), folder / f"{part}.parquet")
    return folder


def mine_in(task_bytes, source, query, **resources):
    """As `fimdist.mine`, but with tasks far smaller than any budget allows, so all is spilled."""

    def contents(run):
        if task_bytes:
            run.task_bytes = task_bytes
        return Contents.of_mined(driver.mine(fimdist.read(source), query, run), query)

    return Itemsets.produce(
        contents, Resources(**resources), out=None, overwrite=False, identity=dict
    )


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@settings(max_examples=200)
@given(
    baskets=databases(),
    query=queries(),
    n_files=st.integers(1, 4),
    task_bytes=st.sampled_from([None, 6000, 3200]),
    work=st.sampled_from([10**9, 1]),
)
def test_on_threads(algorithm, baskets, query, n_files, task_bytes, work, tmp_path_factory):
    source = as_files(baskets, n_files, tmp_path_factory.mktemp("baskets"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jobs, "_TASK_WORK", work)
        found = mine_in(task_bytes, source, Query(algorithm=algorithm, **query), workers=3)
    assert oracle.as_dict(found) == oracle.mine(baskets, **query)


@settings(max_examples=25)
@given(databases(), queries(), st.integers(1, 3), st.sampled_from(ALGORITHMS))
def test_on_a_cluster(client, tmp_path_factory, baskets, query, n_files, algorithm):
    source = as_files(baskets, n_files, tmp_path_factory.mktemp("baskets"))
    right = oracle.mine(baskets, **query)
    options = {"client": client, "algorithm": algorithm, **query}
    assert oracle.as_dict(fimdist.mine(source, **options)) == right
    assert fimdist.count(source, **options) == Counter(map(len, right))


@pytest.mark.parametrize("algorithm", ALGORITHMS)
def test_known_answers(data, algorithm):
    cases = {
        case: answer
        for case, answer in expected(data).items()
        if (data / "fimi" / f"{case[0]}.dat.gz").exists() and answer.itemsets < 2_000_000
    }
    assert len(cases) > 30
    for (name, min_count, target), answer in cases.items():
        source = data / "fimi" / f"{name}.dat.gz"
        found = fimdist.mine(source, min_count=min_count, target=target, algorithm=algorithm)
        assert digest(found.batches()) == answer, (name, min_count, target)


def test_the_same_rows_in_the_same_order(data):
    def rows():
        return fimdist.mine(data / "fimi/mushroom.dat.gz", min_count=8, target="closed").to_arrow()

    assert rows() == rows()
