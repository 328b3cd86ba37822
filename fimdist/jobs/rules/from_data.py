"""The job that finds rules in transactions, and searches only what can give a wanted one."""

from fimdist.core.coded import n_rows, take
from fimdist.jobs.encode.count import encode
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.mine.driver import prepare_engine, summarize
from fimdist.jobs.rules.most_leverage import descend
from fimdist.jobs.rules.on_bitmaps import Floor
from fimdist.jobs.rules.request import best_of, parts_of
from fimdist.jobs.rules.routes import search
from fimdist.jobs.warmup import compile_package_apart
from fimdist.rules.measures import MEASURES, Counts
from fimdist.rules.selection import RuleQuery
from fimdist.runtime.memory.budget import AMPLE_TASK_BYTES
from fimdist.runtime.run import Run
from fimdist.sources.transactions import Transactions
from fimdist.store.contents import Contents


def mine_rules(transactions: Transactions, query: RuleQuery, run: Run) -> Contents:
    prepare_kernels(query, run)
    named = query.itemsets.exclude + query.selection.named
    encoded = encode(transactions, run, named=named, threshold=query.itemsets.threshold)
    contents = find_rules(encoded, query, run)
    transactions.check_unchanged()
    if not run.storage.durable:  # A resumed run would read it again.
        encoded.delete(run.storage)
    return contents


def prepare_kernels(query: RuleQuery, run: Run) -> None:
    """Where memory is short, compile now, before the data takes its share."""
    prepare_engine(query.itemsets.algorithm, run)
    if run.local and run.task_bytes < AMPLE_TASK_BYTES:
        compile_package_apart("fimdist.rules")


def find_rules(encoded: EncodedTransactions, query: RuleQuery, run: Run) -> Contents:
    selection, options, n = query.selection, query.as_record(), encoded.totals.transactions
    min_count, best = query.itemsets.threshold(n), None
    if selection.top_k and selection.by == "leverage":
        found = descend(encoded, query, min_count, run)
    else:
        found = search(encoded, query, Floor(min_count), query.itemsets.max_itemsets, run)
    if selection.top_k:
        best = best_of(found.request, found.written).rules()
        sure = MEASURES["leverage"](Counts.of(best, n)) >= found.floor.leverage
        if found.floor.leverage > 0 and sure.sum() < selection.top_k:  # The descent gave up.
            best, options["min_leverage"] = take(best, sure), found.floor.leverage
        min_count = int(best.counts.min()) if n_rows(best) else found.floor.min_count
    parts, by_length = parts_of(found.request, found.written, run, best)
    summary = summarize(encoded, query.itemsets, min_count, found.histogram, [])
    catalog = encoded.named(found.request.result_catalog, run.storage)
    return Contents("rules", options, summary, catalog, by_length, parts, extras=selection.extras)
