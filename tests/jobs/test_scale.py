"""Small versions of data that is far over the budget: tasks get a few hundred KB here."""

import numpy as np
import pyarrow as pa
import pytest

import fimdist
from benchmarks.digest import digest
from fimdist.jobs.mine import driver
from fimdist.options import Query, Resources
from fimdist.runtime.run import open_run
from fimdist.runtime.spill.storage import Storage
from tests.jobs.test_answers import mine_in

TASK_BYTES = 700_000


def lists(matrix):
    offsets = np.arange(0, matrix.size + 1, matrix.shape[1], dtype=np.int32)
    return pa.ListArray.from_arrays(offsets, matrix.ravel())


def sparse(rng):
    return lists(rng.zipf(1.3, (60_000, 8)) % 2000), 30


def one_common_item(rng):
    matrix = rng.integers(1, 60, (80_000, 5))
    matrix[rng.random(len(matrix)) < 0.98, 0] = 0
    return lists(matrix), 25


def dense(rng):
    return lists(rng.integers(0, 26, (60_000, 24))), 9000


def dense_and_shallow(rng):
    return lists(rng.integers(0, 20, (120_000, 14))), 12_000


def many_labels(rng):
    matrix = rng.integers(0, 2**40, (50_000, 6))
    matrix[:, :3] %= 40
    return lists(matrix), 20


@pytest.mark.parametrize("target", ["all", "closed", "maximal"])
@pytest.mark.parametrize("shape", [sparse, one_common_item, dense, dense_and_shallow, many_labels])
def test_the_answer_does_not_depend_on_memory(shape, target):
    rows, min_count = shape(np.random.default_rng(1))
    query = Query(min_count=min_count, target=target)
    ample, tight = (mine_in(size, rows, query) for size in (None, TASK_BYTES))
    assert len(ample) > 500
    assert digest(tight.batches()) == digest(ample.batches())
    assert tight.summary == ample.summary


def test_a_short_disk_is_used_in_waves_and_given_back(tmp_path, monkeypatch):
    rows, min_count = sparse(np.random.default_rng(2))
    monkeypatch.setattr("fimdist.jobs.mine.plan.free_bytes", lambda _: 2_000_000)
    with open_run(Resources(work_dir=tmp_path)) as run:
        run.task_bytes, run.storage = 2 * TASK_BYTES, Storage.temporary(str(tmp_path), 0)
        stages, stage = [], run.stage
        run.stage = lambda name, *rest: stages.append(name) or stage(name, *rest)
        summary = driver.count(fimdist.read(rows), Query(min_count=min_count), run)
        assert run.report().bytes_spilled > 2_000_000
        assert not list(tmp_path.glob("*/*.parquet"))
    assert sum(name.startswith("project") for name in stages) > 2
    assert summary.by_length == fimdist.count(rows, min_count=min_count)


def test_too_many_frequent_items_are_refused():
    rows, _ = many_labels(np.random.default_rng(3))
    with pytest.raises(fimdist.FimdistError, match="raise the threshold"):
        mine_in(TASK_BYTES, rows, Query(min_count=1))
