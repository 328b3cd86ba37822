"""The public functions that mine: options in, results out."""

import os
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from fimdist.core.keywords import checks_keywords, fields_in, takes_fields_of
from fimdist.jobs.mine import driver
from fimdist.options import DEFAULT_MAX_ITEMSETS, Algorithm, Query, Resources, Target
from fimdist.results.comparison import Comparison
from fimdist.results.itemsets import Itemsets
from fimdist.results.rules import Rules
from fimdist.rules.selection import Ranking, RuleQuery, Selection
from fimdist.runtime.run import Run, RunReport, open_run
from fimdist.sources.read import read
from fimdist.sources.transactions import Transactions
from fimdist.store.contents import Contents
from fimdist.store.summary import Summary

if TYPE_CHECKING:
    from fimdist.results.groups import Groups


@checks_keywords
def mine(
    source: Any,
    *,
    min_support: Any = None,
    min_count: int | None = None,
    top_k: int | None = None,
    target: Target = "all",
    min_length: int = 1,
    max_length: int | None = None,
    include: Any = (),
    exclude: Any = (),
    max_itemsets: int | None = DEFAULT_MAX_ITEMSETS,
    algorithm: Algorithm = "afopt",
    memory: Any = None,
    workers: int | None = None,
    client: Any = None,
    work_dir: Any = None,
    progress: bool = False,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> "Itemsets | Groups":
    """Find the frequent itemsets of `source`: a `Transactions`, or anything that `read` takes.

    Transactions that were read with `group_by` give `Groups`.

    >>> mine([["a", "b"], ["a", "b"], ["a"]], min_count=2).head(2).to_pydict()["items"]
    [['a'], ['b']]

    Args:
        min_support: The least share of transactions that hold an itemset, as 0.01 or "1%".
        min_count: The least number of transactions that hold an itemset. With min_support, both
            must hold.
        top_k: Take the k most frequent itemsets, of those that reach any threshold given.
        target: "all", "closed" (no superset is as frequent) or "maximal" (none is frequent).
        min_length: Keep only itemsets of at least this many items.
        max_length: Keep only itemsets of at most this many items.
        include: Keep only itemsets that hold all of these items.
        exclude: Remove these items from the data.
        max_itemsets: Stop with an error when there are more itemsets than this.
        algorithm: "afopt", "cofi" or "afopt-classic". All give the same itemsets.
        memory: The most that the call adds to this process, such as "4GB". By default half of
            the machine's or container's memory.
        workers: The number of threads. By default one for each core.
        client: A `distributed.Client` to run on. An active client is used without being named.
        work_dir: Where to spill. On a cluster, a folder or URL that every worker sees.
        progress: Show progress on standard error.
        out: A folder for the result as Parquet, which also lets a stopped run resume; or a
            .csv, .jsonl, .parquet or .txt file.
        overwrite: Replace another result at `out`.
    """
    query = Query(**fields_in(locals(), Query))
    resources = Resources(**fields_in(locals(), Resources))
    return run_mine(read(source), query, resources, out, overwrite)


@checks_keywords
def mine_rules(
    source: Any,
    *,
    min_support: Any = None,
    min_count: int | None = None,
    top_k: int | None = None,
    by: Ranking = "leverage",
    significance: Any = None,
    min_confidence: Any = None,
    min_lift: Any = None,
    min_improvement: Any = None,
    drop_redundant: bool = False,
    min_length: int = 1,
    max_length: int | None = None,
    max_consequent: int | None = 1,
    antecedent: Any = (),
    antecedent_from: Any = (),
    consequent: Any = (),
    include: Any = (),
    exclude: Any = (),
    measures: Any = (),
    target: Target = "all",
    max_itemsets: int | None = DEFAULT_MAX_ITEMSETS,
    algorithm: Algorithm = "afopt",
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    **how: Any,
) -> "Rules | Groups":
    """Find the association rules of `source`, searching only what can give a wanted one.

    The options are those of `mine` and of `Itemsets.rules`; `top_k`, `include` and the length
    limits apply to the rules. `how` is memory, workers, client, work_dir and progress. With neither
    a threshold nor `top_k`, it takes `top_k=100` and `significance=0.05`, and says so.

    >>> rules = mine_rules([["a", "b"], ["a", "b"], ["a"], ["c"]], top_k=1)
    >>> rules.to_arrow()["confidence"].to_pylist()
    [0.6666666666666666]
    """
    query = RuleQuery.of(**fields_in(locals(), Query, Selection))
    resources, transactions = Resources(**how), read(source)

    def job(run: Run) -> Any:
        from fimdist.jobs.rules import from_data

        if not transactions.group_by:
            return from_data.mine_rules(transactions, query, run)
        from fimdist.jobs.groups.mine_groups import mine_group_rules

        return mine_group_rules(transactions, query, run)

    rules = _produce(Rules, job, transactions, query, resources, out, overwrite)
    query.remark_on_defaults(rules.options, sum(rules.by_length.values()))
    return rules


@checks_keywords
def count(
    source: Any,
    *,
    min_support: Any = None,
    min_count: int | None = None,
    top_k: int | None = None,
    target: Target = "all",
    min_length: int = 1,
    max_length: int | None = None,
    include: Any = (),
    exclude: Any = (),
    algorithm: Algorithm = "afopt",
    **how: Any,
) -> dict[int, int]:
    """The number of frequent itemsets of each length. None is stored, so there may be trillions.

    The options are those of `mine`; `how` is memory, workers, client, work_dir and progress.

    >>> count([["a", "b"], ["a", "b"], ["a"]], min_count=2)
    {1: 2, 2: 1}
    """
    query = Query(**fields_in(locals(), Query))
    summary, _ = run_count(read(source), query, Resources(**how))
    return summary.by_length


@checks_keywords
def forecast(
    source: Any, *, target: Target = "all", max_length: int | None = None, **how: Any
) -> pa.Table:
    """For a ladder of thresholds, how many itemsets to expect, their size and the time to mine.

    The options are those of `mine`; `how` is memory, workers, client, work_dir and progress.
    """
    from fimdist.jobs.forecast.ladder import forecast_ladder

    checked = Query(min_count=1, target=target, max_length=max_length)
    resources, transactions = Resources(**how), read(source)
    with open_run(resources) as run:
        return forecast_ladder(transactions, run, target=target, max_length=checked.max_length)


@takes_fields_of(Query, Selection)
def compare(
    before: Any,
    after: Any,
    *,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
    **how: Any,
) -> Comparison:
    """The rows that qualify in either source, with their exact counts and measures in both.

    The options are those of `mine`, for itemsets. With `min_confidence` or another option for rules
    they are those of `mine_rules`. The column `p` is Fisher's two-sided test of the change in
    support, or for rules in confidence.

    >>> compare([["a"], ["b"]], [["a"], ["a"]], min_count=2).head()["count_before"].to_pylist()
    [1]
    """
    from fimdist.jobs.evaluate.compare import compare_sources, query_of

    resources = Resources(**{f.name: how.pop(f.name) for f in fields(Resources) if f.name in how})
    query = query_of(how)
    sources = read(before), read(after)
    comparison = Comparison.produce(
        partial(compare_sources, *sources, query),
        resources,
        out=out,
        overwrite=overwrite,
        identity=lambda: {
            "input": [transactions.fingerprint() for transactions in sources],
            "options": query.as_record(),
        },
    )
    if isinstance(query, RuleQuery):
        query.remark_on_defaults(comparison.options, len(comparison))
    return comparison


def run_mine(
    transactions: Transactions,
    query: Query,
    resources: Resources,
    out: str | os.PathLike | None = None,
    overwrite: bool = False,
) -> Any:
    def job(run: Run) -> Any:
        if not transactions.group_by:
            return Contents.of_mined(driver.mine(transactions, query, run), query)
        from fimdist.jobs.groups.mine_groups import mine_groups

        return mine_groups(transactions, query, run)

    return _produce(Itemsets, job, transactions, query, resources, out, overwrite)


def run_count(
    transactions: Transactions, query: Query, resources: Resources
) -> tuple[Summary, RunReport]:
    query = replace(query, max_itemsets=None)
    with open_run(resources) as run:
        if transactions.group_by:
            from fimdist.jobs.groups.mine_groups import mine_groups

            found = mine_groups(transactions, query, run, tally_only=True)
            return found.whole.summary, run.report()
        return driver.count(transactions, query, run), run.report()


def _produce(
    kind: Any,
    job: Callable[[Run], Any],
    transactions: Transactions,
    query: Query | RuleQuery,
    resources: Resources,
    out: str | os.PathLike | None,
    overwrite: bool,
) -> Any:
    """The job's result as a `kind`, or as `Groups` of those."""
    if transactions.group_by:
        from fimdist.results.groups import Groups

        kind = Groups
    return kind.produce(
        job,
        resources,
        out=out,
        overwrite=overwrite,
        identity=lambda: {"input": transactions.fingerprint(), "options": query.as_record()},
    )
