"""The job from end to end."""

from collections import Counter
from functools import partial
from itertools import chain

from fimdist.engines.search.state import ALL
from fimdist.engines.task import Node
from fimdist.jobs.encode.count import encode, holding
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import counts_of, find_frequent, find_histogram
from fimdist.jobs.mine.count_ahead import mine_all
from fimdist.jobs.mine.job import Job, goal_of, make_job
from fimdist.jobs.mine.merge import keep_candidates, merge
from fimdist.jobs.mine.plan import count_partitions
from fimdist.jobs.mine.project import project_in_waves
from fimdist.jobs.mine.shards import TaskOutput, mine_shards, total_of, write_families
from fimdist.jobs.mine.whole_rows import without_merge
from fimdist.jobs.warmup import compile_engine_apart
from fimdist.options import Query
from fimdist.runtime.memory.budget import AMPLE_TASK_BYTES
from fimdist.runtime.run import Run
from fimdist.sources.transactions import Transactions
from fimdist.store.parts import Mined
from fimdist.store.summary import Summary


def mine(transactions: Transactions, query: Query, run: Run, tally_only: bool = False) -> Mined:
    prepare_engine(query.algorithm, run)
    encoded = encode(
        transactions, run, include=query.include, named=query.exclude, threshold=query.threshold
    )
    mined = mine_encoded(encoded, query, run, tally_only, last_use=True)
    transactions.check_unchanged()
    return mined


def prepare_engine(algorithm: str, run: Run) -> None:
    """Where memory is short, compile now, before the data takes its share."""
    if run.local and run.task_bytes < AMPLE_TASK_BYTES:
        compile_engine_apart(algorithm)


def mine_encoded(
    encoded: EncodedTransactions,
    query: Query,
    run: Run,
    tally_only: bool = False,
    last_use: bool = False,
) -> Mined:
    """After its `last_use`, the encoded copy is deleted as soon as it has been projected."""
    if query.include != encoded.included:
        encoded, last_use = holding(encoded, query.include, run), True
    goal = goal_of(query, query.threshold(encoded.totals.transactions), tally_only)
    if query.top_k:
        from fimdist.jobs.top_k.rising_bound import mine_top_k

        job, frequent, parts = mine_top_k(encoded, query, goal, run)
    else:
        named = query.include + query.exclude
        frequent = find_frequent(encoded.label_counts, goal.min_count, run, "count 2", named)
        job, root = make_job(query, goal, frequent, encoded.totals, run)
        partitioned = _mine_in_partitions(job, root, encoded, query, run)
        parts = partitioned or _mine_at_threshold(job, root, encoded, run, last_use)
    job.check_size(total_of(parts))
    catalog, histogram = encoded.named(job.catalog, run.storage), frequent.histogram
    if whole := encoded.whole_counts:  # A result tells of its items in all of the data.
        catalog = catalog._replace(item_counts=counts_of(catalog.labels, whole, run, "count 4"))
        histogram = find_histogram(whole, run, "count 5", query.exclude)
    if last_use:
        encoded.delete(run.storage)
    summary = summarize(encoded, query, job.wanted.min_count, histogram, parts)
    return Mined(summary, catalog, [part.data for part in parts if part.data])


def count(transactions: Transactions, query: Query, run: Run) -> Summary:
    return mine(transactions, query, run, tally_only=True).summary


def _mine_in_partitions(
    job: Job, root: Node, encoded: EncodedTransactions, query: Query, run: Run
) -> list[TaskOutput] | None:
    """None unless the transactions are so many that this pays."""
    if job.wanted.target != ALL or root.head or not root.n_tail or job.setup.bitmaps_first:
        return None
    plan = partial(count_partitions, root, encoded.totals, job.wanted.min_count, run)
    if (n := run.remember("partitions", plan)) == 1:
        return None
    from fimdist.jobs.mine.partitioned import mine_in_partitions

    return mine_in_partitions(n, job, encoded, query, mine_encoded, run)


def _mine_at_threshold(
    job: Job, root: Node, encoded: EncodedTransactions, run: Run, last_use: bool
) -> list[TaskOutput]:
    job, root = without_merge(job, root, encoded.totals, run)
    needs_merge = job.wanted.target != ALL and root.sharded
    found: list[TaskOutput] = []
    for wave, shards in enumerate(project_in_waves(job, root, encoded, run, last_use=last_use)):
        if not needs_merge:
            found += mine_all(job, shards, total_of(found), run, wave)
        else:
            tasks, check = shards.tasks(), job.check_candidates
            found += chain(
                *mine_shards(job, shards, tasks, keep_candidates, run, f"mine {wave}", check)
            )
    return merge(job, found, write_families, run, "merge") if needs_merge else found


def summarize(
    encoded: EncodedTransactions,
    query: Query,
    min_count: int,
    histogram: Counter[int],
    parts: list[TaskOutput],
) -> Summary:
    return Summary(
        target=query.target,
        transactions=encoded.totals.transactions,
        min_count=min_count,
        distinct_items=histogram.total(),
        frequent_items=sum(n for count, n in histogram.items() if count >= min_count),
        largest_item_count=max(histogram, default=0),
        dropped_items=encoded.totals.dropped,
        repeated_items=encoded.totals.repeated,
        by_length=dict(sorted(total_of(parts).items())),
        **encoded.about,
    )
