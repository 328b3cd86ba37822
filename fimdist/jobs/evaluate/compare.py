"""`compare`: the rows that qualify in either of two sets of transactions, counted in both."""

from collections.abc import Iterator
from dataclasses import fields
from functools import partial
from typing import Any, cast

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.coded import CodedRules, Rows
from fimdist.core.jit.arrays import Float64s
from fimdist.core.labels.encoding import common_type
from fimdist.errors import OptionError
from fimdist.jobs.encode.count import encode
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import find_frequent
from fimdist.jobs.evaluate.given import collect, prepare_counter
from fimdist.jobs.evaluate.known_items import count_known_items, with_names
from fimdist.jobs.evaluate.recount import count, keep_rows
from fimdist.jobs.evaluate.row_counts import Recounting
from fimdist.jobs.evaluate.significance import fisher_p
from fimdist.jobs.evaluate.union import distinct_rows, shuffle_rows
from fimdist.jobs.mine.driver import mine_encoded, prepare_engine
from fimdist.options import Query
from fimdist.rules.selection import RuleQuery
from fimdist.runtime.run import Run
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.transactions import Transactions
from fimdist.store.catalog import Catalog
from fimdist.store.contents import Contents
from fimdist.store.parts import WrittenPart, gather_parts, write_counted
from fimdist.store.rows.comparison_form import side_by_side
from fimdist.store.rows.forms import Form

# For these options None means no limit. For all others it means that they were not given.
_NONE = ("max_consequent", "max_itemsets")


def query_of(options: dict[str, Any]) -> Query | RuleQuery:
    """Any option that only rules have asks for rules."""
    of_itemsets = {field.name for field in fields(Query)}
    given = {name: value for name, value in options.items() if value is not None or name in _NONE}
    return Query(**given) if given.keys() <= of_itemsets else RuleQuery.of(**given)


def compare_sources(
    before: Transactions, after: Transactions, query: Query | RuleQuery, run: Run
) -> Contents:
    values, scopes = (
        before.has_value and after.has_value,
        [run.scoped(n) for n in ("1", "2")],
    )
    itemsets = query if isinstance(query, Query) else query.itemsets
    named = itemsets.include + itemsets.exclude
    named += () if isinstance(query, Query) else query.selection.named
    if before.normalize != after.normalize:
        raise OptionError("read both sources with normalize=True, or neither")
    prepare_engine(itemsets.algorithm, run)
    prepare_counter(run)
    sides = [encode(before, scopes[0], named=named, values=values)]
    after = after.binned_at(sides[0].about.get("cut_points", {}))
    spelled = None
    if after.normalize:  # Both sides must spell a name alike.
        spelled = find_frequent(sides[0].label_counts, 1, scopes[0], "spellings 3").labels
    sides.append(encode(after, scopes[1], named=named, values=values, spelled_like=spelled))
    found = [_find(query, *side) for side in zip(sides, scopes, strict=True)]

    labels = _all_labels(*(each.catalog.labels for each in found))
    item_counts = [count_known_items(labels, *side) for side in zip(sides, scopes, strict=True)]
    recounting, buckets = Recounting.of(found[0].extras, values), shuffle_rows(found, labels, run)
    read = partial(distinct_rows, len(labels), run.storage)
    given = collect(buckets, read, labels, recounting, run)
    run.storage.delete(buckets)
    counted = [count(given, *side) for side in zip(sides, item_counts, scopes, strict=True)]

    first, second = (each.summary for each in found)
    catalog = Catalog.of(labels, item_counts[0], first.transactions)
    for encoded, each in zip(sides, found, strict=True):
        catalog = with_names(catalog, encoded, run.storage)
        if not run.storage.durable:  # A resumed run would read them again.
            encoded.delete(run.storage)
            run.storage.delete(cast(list[Spill], each.parts))
    contents = found[0]._replace(
        kind="comparison", catalog=catalog, extras=recounting.extras, after=second
    )
    keep = partial(_write, contents.form(), first.transactions, second.transactions)
    parts, by_length = gather_parts(keep_rows(given, counted, keep, run))
    return contents._replace(by_length=by_length, parts=parts)


def _find(query: Query | RuleQuery, encoded: EncodedTransactions, run: Run) -> Contents:
    if isinstance(query, RuleQuery):
        from fimdist.jobs.rules.from_data import find_rules

        return find_rules(encoded, query, run)
    return Contents.of_mined(mine_encoded(encoded, query, run), query)


def _all_labels(*catalogs: pa.Array) -> pa.Array:
    """Each once and ascending; as text, if one side has text."""
    kinds = [labels.type for labels in catalogs if len(labels)] or [pa.string()]
    kind = pa.string() if pa.string() in kinds else common_type(kinds)
    labels = pc.unique(pa.concat_arrays([labels.cast(kind) for labels in catalogs]))
    return labels.take(pc.array_sort_indices(labels))


def _write(
    form: Form[Rows],
    n_before: int,
    n_after: int,
    storage: Storage,
    name: str,
    batches: Iterator[tuple[Rows, Rows]],
) -> WrittenPart:
    compared = (side_by_side(*pair, _test_change(*pair, n_before, n_after)) for pair in batches)
    return write_counted(form, storage, name, compared)


def _test_change(before: Rows, after: Rows, *trials: np.ndarray | int) -> Float64s:
    """Support is a share of all transactions, and confidence of those with the antecedent."""
    if isinstance(before, CodedRules):
        trials = before.antecedent_counts, after.antecedent_counts
    return fisher_p(before.counts, trials[0], before.counts + after.counts, sum(trials), sides=2)
