"""The plan's tasks fit their memory, and its groups keep the spill small."""

import numpy as np
import pytest

from fimdist.engines.miner import Setup
from fimdist.engines.search.state import ALL, Goal
from fimdist.engines.task import Node
from fimdist.jobs.encode.encoded import Totals
from fimdist.jobs.mine.plan import make_plan
from fimdist.jobs.mine.sizes import ShardSizes
from fimdist.runtime.executors.in_task import run_in_task
from fimdist.runtime.spill.storage import Storage

MEMORY = 10**8


def plan_for(shares, rows, algorithm="afopt"):
    root = Node.root((np.array(shares) * rows).astype(np.int64), (), rows)
    totals = Totals(rows, rows, rows, longest=60)
    setup = Setup(Goal(ALL, 1000), algorithm, len(shares), 60, MEMORY, 10**9)
    with run_in_task(Storage.temporary(None, 0), MEMORY) as run:
        plan, sizes = make_plan(root, totals, setup, run), ShardSizes(root, totals)
    spill = sizes.projection(plan.groups[:-1], plan.groups[1:]).sum()
    return plan, spill / sizes.projection(0, len(shares))


def test_ten_million_short_baskets_are_projected_once_and_read_by_few_tasks():
    shares = np.linspace(0.02, 0.0001, 1000)
    (queued, copies), (other, _) = (plan_for(shares, 10**7, name) for name in ("afopt", "cofi"))
    assert copies == 1
    assert len(queued.tasks) < len(other.tasks) / 3


def test_the_few_most_frequent_items_share_a_task_since_their_rows_repeat():
    plan, _ = plan_for(0.9 / np.arange(1, 30_001) ** 0.7, 10**7)
    assert plan.tasks[1] > 10


@pytest.mark.parametrize("rows", [10**4, 10**7, 10**9])
@pytest.mark.parametrize("algorithm", ["afopt", "cofi"])
def test_waves_groups_and_tasks_nest_and_cover_the_shards(rows, algorithm):
    plan, _ = plan_for(0.9 / np.arange(1, 3001), rows, algorithm)
    assert set(plan.waves) <= set(plan.groups) <= set(plan.tasks)
    assert (plan.waves[0], plan.waves[-1]) == (0, 3000) and (np.diff(plan.tasks) > 0).all()


def test_estimates_are_close_for_independent_items():
    shares = np.linspace(0.1, 0.001, 200)
    held = np.random.default_rng(1).random((20_000, 200)) < shares
    sizes = ShardSizes(Node.root(held.sum(axis=0), (), 20_000), Totals(20_000, 20_000, 20_000))
    prefixes = held[held[:, 150:170].any(axis=1), :170]
    assert sizes.projection(150, 170) == pytest.approx(prefixes.sum() + 2 * len(prefixes), rel=0.05)
