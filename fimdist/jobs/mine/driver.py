"""The job from end to end."""

from collections import Counter
from itertools import chain

from fimdist.engines.search.state import ALL, Goal
from fimdist.engines.task import Node
from fimdist.jobs.encode.count import Scan, count_items
from fimdist.jobs.encode.vocabulary import Frequent, find_frequent
from fimdist.jobs.mine.count_ahead import mine_all
from fimdist.jobs.mine.job import Job, goal_of, make_job
from fimdist.jobs.mine.merge import keep_candidates, merge
from fimdist.jobs.mine.project import project_in_waves
from fimdist.jobs.mine.shards import Kept, mine_shards, total_of, write_part
from fimdist.jobs.named_items import remark_on_absent
from fimdist.options import Query
from fimdist.runtime.run import Run
from fimdist.sources.transactions import Transactions
from fimdist.store.parts import Mined
from fimdist.store.summary import NAMED_FILES, Summary


def mine(transactions: Transactions, query: Query, run: Run, tally_only: bool = False) -> Mined:
    scan = count_items(transactions, query, run)
    remark_on_absent(
        query.include + query.exclude, lambda: (b[0] for b in run.storage.read(scan.label_counts))
    )
    goal = goal_of(query, query.threshold(scan.totals.transactions), tally_only)
    if query.top_k:
        from fimdist.jobs.top_k.rising_bound import mine_top_k

        job, frequent, parts = mine_top_k(scan, query, goal, run)
    else:
        frequent = find_frequent(scan.label_counts, goal.min_count, run, "count 2")
        run.storage.delete(scan.label_counts)
        job, root = make_job(query, goal, frequent, scan.totals, run)
        parts = _mine_at_threshold(job, root, scan, run)
    transactions.check_unchanged()
    summary = _summarize(transactions, query, job.wanted, scan, frequent, parts)
    job.check_size(Counter(summary.by_length))
    return Mined(summary, job.catalog, [part.where for part in parts if part.where])


def count(transactions: Transactions, query: Query, run: Run) -> Summary:
    return mine(transactions, query, run, tally_only=True).summary


def _mine_at_threshold(job: Job, root: Node, scan: Scan, run: Run) -> list[Kept]:
    found: list[Kept] = []
    for wave, shards in enumerate(project_in_waves(job, root, scan, run, last_use=True)):
        if job.wanted.target == ALL:
            found += mine_all(job, shards, total_of(found), run, wave)
        else:
            tasks, check = shards.tasks(), job.check_candidates
            found += chain(
                *mine_shards(job, shards, tasks, keep_candidates, run, f"mine {wave}", check)
            )
    return found if job.wanted.target == ALL else merge(job, found, write_part, run, "merge")


def _summarize(
    transactions: Transactions,
    query: Query,
    goal: Goal,
    scan: Scan,
    frequent: Frequent,
    parts: list[Kept],
) -> Summary:
    file_names = transactions.file_names()
    return Summary(
        layout=transactions.layout,
        target=query.target,
        transactions=scan.totals.transactions,
        min_count=goal.min_count,
        distinct_items=frequent.spectrum.total(),
        frequent_items=int((frequent.counts >= goal.min_count).sum()),
        largest_item_count=max(frequent.spectrum, default=0),
        dropped_items=scan.totals.dropped,
        repeated_items=scan.totals.repeated,
        by_length=dict(sorted(total_of(parts).items())),
        files=len(file_names),
        file_names=list(dict.fromkeys(file_names))[:NAMED_FILES],
    )
