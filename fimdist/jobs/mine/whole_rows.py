"""Closed itemsets with no merge, where each task can afford to read whole rows.

A shard then sees the items of all other shards as eliminated items, so what it finds is final.
Maximal itemsets need a count of each of those items, and measured slower that way.
"""

from fimdist.engines.database.rows import HEADER, is_dense
from fimdist.engines.search.state import CLOSED
from fimdist.engines.task import Node
from fimdist.jobs.encode.encoded import Totals
from fimdist.jobs.mine.job import Job
from fimdist.runtime.run import Run

# Whole rows double the work on the first level, which in sparse data is most of the search. Up to
# here that costs some hundredths of a second, and the merge of many candidates far more.
_FEW_CELLS = 2_000_000
_TASK_BYTES_PER_CELL = 24  # all rows and their queues fit a third of a task's memory


def without_merge(job: Job, root: Node, totals: Totals, run: Run) -> tuple[Job, Node]:
    """The job and its root, which is no longer sharded if whole rows suit the data."""
    # The other engines' trees cannot hold eliminated items.
    if (
        job.wanted.target != CLOSED
        or job.setup.algorithm != "afopt"
        or root.head
        or not root.n_tail
    ):
        return job, root
    occurrences = int(root.counts.sum())
    cells = totals.rows * (HEADER + occurrences / totals.weight)
    pays = cells <= _FEW_CELLS or is_dense(totals.weight, root.n_tail, occurrences)
    if run.remember("whole rows", lambda: pays and cells * _TASK_BYTES_PER_CELL <= run.task_bytes):
        job = job._replace(setup=job.setup._replace(goal=job.wanted))
        root = root._replace(sharded=False)
    return job, root
