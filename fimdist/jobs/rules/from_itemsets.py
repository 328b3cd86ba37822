"""The job that derives rules from a result's itemsets."""

from collections.abc import Callable, Iterable
from typing import Any

from fimdist.core.coded import CodedItemsets
from fimdist.jobs.rules.closed import from_closed
from fimdist.jobs.rules.join import StoredItemsets, join
from fimdist.jobs.rules.request import Request, parts_of
from fimdist.rules.selection import Selection
from fimdist.runtime.run import Run
from fimdist.store.contents import Contents
from fimdist.store.parts import WrittenPart

# Within closed itemsets. More would take minutes, and give about a billion rules.
_MOST_ITEMSETS = 10**8


def derive(
    itemsets: Contents,
    read: Callable[[Any], Iterable[CodedItemsets]],
    selection: Selection,
    run: Run,
) -> Contents:
    """`read` gives the rows of one of the parts."""
    distinct_items = itemsets.summary.distinct_items
    request = Request.of(selection, itemsets.catalog, distinct_items, _MOST_ITEMSETS, run)
    stored = StoredItemsets(read, itemsets.parts, itemsets.by_length)
    written = rules_of(request, stored, itemsets.options["target"] == "closed", run)
    parts, by_length = parts_of(request, written, run)
    # The options alone do not show that the rules came after a filter or an evaluation.
    step = {"step": "rules", **selection.as_record()}
    return itemsets._replace(
        history=itemsets.history and (*itemsets.history, step),
        kind="rules",
        options=_joined(itemsets.options, selection.as_record()),
        by_length=by_length,
        parts=parts,
        extras=selection.extras,
    )


def rules_of(
    request: Request, itemsets: StoredItemsets, closed: bool, run: Run
) -> list[WrittenPart]:
    return (from_closed if closed else join)(request, itemsets, run)


def _joined(of_itemsets: dict, of_rules: dict) -> dict:
    """The itemsets' limits stay on record where the rules have an option of the same name."""
    options = of_itemsets | of_rules
    if of_itemsets["top_k"] and of_rules.get("top_k"):
        options["itemsets_top_k"] = of_itemsets["top_k"]
    if of_itemsets["max_length"]:
        options["max_length"] = min(of_itemsets["max_length"], options["max_length"])
    return options
