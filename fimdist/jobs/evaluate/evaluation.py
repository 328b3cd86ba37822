"""`evaluate`: a result's rows, with every count and measure taken from other transactions."""

from functools import partial
from typing import Any

from fimdist.jobs.encode.count import encode
from fimdist.jobs.encode.vocabulary import find_histogram
from fimdist.jobs.evaluate.given import collect_result, prepare_counter
from fimdist.jobs.evaluate.known_items import count_known_items, with_names
from fimdist.jobs.evaluate.recount import count, keep_rows
from fimdist.jobs.evaluate.row_counts import Recounting
from fimdist.runtime.run import Run
from fimdist.sources.transactions import Transactions
from fimdist.store.contents import Contents
from fimdist.store.parts import PartReader, write_part
from fimdist.store.summary import Summary


def evaluate(
    result: Contents, reader: PartReader, transactions: Transactions, run: Run
) -> Contents:
    prepare_counter(run)
    labels = result.catalog.labels
    recounting = Recounting.of(result.extras, transactions.has_value)
    encoded = encode(transactions, run, values=recounting.values, spelled_like=labels)
    item_counts = count_known_items(labels, encoded, run)
    histogram = find_histogram(encoded.label_counts, run, "count 2")
    given = collect_result(result, reader, recounting, run)
    counted = count(given, encoded, item_counts, run)
    catalog = with_names(result.catalog, encoded, run.storage)
    encoded.delete(run.storage)

    totals, before = encoded.totals, result.summary
    about: dict[str, Any] = (
        Summary._field_defaults | {"cut_points": before.cut_points} | encoded.about
    )
    summary = before._replace(
        transactions=totals.transactions,
        distinct_items=histogram.total(),
        largest_item_count=max(histogram, default=0),
        dropped_items=totals.dropped,
        repeated_items=totals.repeated,
        **about,
    )
    catalog = catalog._replace(
        item_counts=item_counts, transactions=totals.transactions, counted_within=()
    )
    step = {
        "step": "evaluate",
        "transactions_before": before.transactions,
        "file_names_before": before.file_names,
        "prepared_before": dict(before.prepared),
    }
    evaluated = result._replace(
        summary=summary, catalog=catalog, history=(*result.history, step), extras=recounting.extras
    )
    written = keep_rows(given, [counted], partial(write_part, evaluated.form()), run)
    return evaluated._replace(parts=[part for part in written if part])
