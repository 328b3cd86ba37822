"""Each group's itemsets, and each group's rules."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from fimdist.errors import RunError
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.groups.grouped_job import for_each_group
from fimdist.jobs.groups.together import NewRun, mine_together
from fimdist.jobs.mine.driver import mine_encoded, prepare_engine
from fimdist.options import Query
from fimdist.rules.selection import RuleQuery
from fimdist.runtime.run import Run
from fimdist.sources.batch import Batch
from fimdist.sources.transactions import Transactions
from fimdist.store.contents import Contents
from fimdist.store.grouped_contents import GroupedContents
from fimdist.store.parts import PartReader


def mine_groups(
    transactions: Transactions, query: Query, run: Run, tally_only: bool = False
) -> GroupedContents:
    prepare_engine(query.algorithm, run)
    return for_each_group(
        transactions,
        partial(_itemsets, query, tally_only),
        run,
        include=query.include,
        named=query.exclude,
        threshold=query.threshold,
        max_rows=query.max_itemsets,
        shortcut=partial(mine_together, query, tally_only),
    )


def mine_group_rules(transactions: Transactions, query: RuleQuery, run: Run) -> GroupedContents:
    from fimdist.jobs.rules.from_data import prepare_kernels

    prepare_kernels(query, run)
    named = query.itemsets.exclude + query.selection.named
    shortcut = None if query.selection.top_k else partial(_rules_together, query)
    return for_each_group(transactions, partial(_rules, query), run, named=named, shortcut=shortcut)


def _rules_together(
    query: RuleQuery, batch: Batch, about: dict[str, Any], new_run: NewRun
) -> Iterator[tuple[int, Contents]]:
    """Where groups have few itemsets, finding all at once is quicker than a search for each."""
    from fimdist.jobs.rules.from_itemsets import derive

    itemsets = replace(query.itemsets, max_length=query.selection.max_length)
    options = query.as_record()
    for group, found in mine_together(itemsets, False, batch, about, new_run):
        with suppress(RunError), new_run() as run:  # Its own job will tell what is wrong.
            rules = derive(found, PartReader(found.form(), None).read, query.selection, run)
            spills: list = rules.parts
            parts: list = [list(run.storage.read(spills))] if spills else []
            summary = rules.summary._replace(by_length={})
            yield group, rules._replace(options=options, summary=summary, parts=parts)


def _itemsets(query: Query, tally_only: bool, encoded: EncodedTransactions, run: Run) -> Contents:
    return Contents.of_mined(mine_encoded(encoded, query, run, tally_only, last_use=True), query)


def _rules(query: RuleQuery, encoded: EncodedTransactions, run: Run) -> Contents:
    from fimdist.jobs.rules.from_data import find_rules

    return find_rules(encoded, query, run)
