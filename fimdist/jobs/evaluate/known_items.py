"""Finds a result's items among the labels of other data, which may have another type.

Text matches a number or a date that is written the same way, so 7 is "7". Where a label is the
same value written in another way, as "007" is, nobody can tell whether it is the same item.
"""

import warnings
from itertools import chain
from os import PathLike
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_mask
from fimdist.core.jit.arrays import Int64s
from fimdist.errors import FimdistWarning, InputError, OptionError
from fimdist.jobs.encode.encoded import EncodedTransactions
from fimdist.jobs.encode.vocabulary import counts_of
from fimdist.runtime.run import Run
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.prepare.conversion import NUMBER_PATTERN
from fimdist.sources.read import read
from fimdist.sources.transactions import Transactions
from fimdist.store.catalog import Catalog, positions
from fimdist.store.summary import Summary

_PLAIN_INTEGER = r"^(0|-?[1-9]\d*)$"


def read_like(source: Any, summary: Summary) -> Transactions:
    """The transactions, with their items binned and spelled as those of a result are."""
    normalize = bool(summary.prepared.get("normalize"))
    if isinstance(source, Transactions):
        if normalize and not source.normalize:
            raise OptionError(
                "the result merged spellings, so other spellings of its items would be missed; "
                "read this data with normalize=True too"
            )
        return source.binned_at(summary.cut_points)
    holds_labels = isinstance(source, list | tuple) and not any(
        isinstance(each, str | PathLike) for each in source[:1]
    )
    bins = None if holds_labels else summary.cut_points or None
    return read(source, bins=bins, normalize=normalize)


def with_names(catalog: Catalog, encoded: EncodedTransactions, storage: Storage) -> Catalog:
    """The items that have no name yet get the one that they have in this data."""
    known, found = catalog.names, encoded.named(catalog, storage).names
    return catalog._replace(names=found if known is None else pc.coalesce(known, found))


def count_known_items(known: pa.Array, encoded: EncodedTransactions, run: Run) -> Int64s:
    """The count of each of a result's labels in the data.

    Raises an error, or warns, where a count of zero may be due to how the data was read.
    """
    counts = counts_of(known, encoded.label_counts, run, "count 6")
    # A resumed run may no longer have the labels.
    run.remember("labels", lambda: _check_labels(known, bool(counts.any()), encoded, run.storage))
    return counts


def _check_labels(
    known: pa.Array, any_found: bool, encoded: EncodedTransactions, storage: Storage
) -> None:
    batches = (labels for labels, _ in storage.read(encoded.label_counts) if len(labels))
    if not len(known) or (first := next(batches, None)) is None:
        return
    if (known.type == pa.string()) != (first.type == pa.string()):
        for labels in chain([first], batches):
            _refuse_other_spellings(known, labels)
    if not any_found:
        cause = (
            f"none of the result's items, such as {known[0].as_py()!r}, is in this data, whose "
            f"items are like {first[0].as_py()!r}"
        )
        if _kind(known) != _kind(first):
            raise InputError(f"{cause}; read it as the result's data was read")
        warnings.warn(f"All counts are 0: {cause}.", FimdistWarning, stacklevel=2)


def _kind(labels: pa.Array) -> str:
    return "integer" if pa.types.is_integer(labels.type) else str(labels.type)


def _refuse_other_spellings(known: pa.Array, labels: pa.Array) -> None:
    text, typed = (known, labels) if known.type == pa.string() else (labels, known)
    others = text.filter(pc.invert(pc.is_in(text, typed.cast(pa.string()))))
    if pa.types.is_integer(typed.type):
        others = others.filter(pc.invert(pc.match_substring_regex(others, _PLAIN_INTEGER)))
        others = others.filter(pc.match_substring_regex(others, NUMBER_PATTERN))
        same = to_mask(pc.is_in(others.cast(pa.float64()), typed.cast(pa.float64(), safe=False)))
    else:
        same = positions(others, typed) >= 0
    if same.any():
        here, there = ("the result", "the data") if text is known else ("the data", "the result")
        raise InputError(
            f"{here} has the text {others.filter(from_numpy(same))[0].as_py()!r}, and {there} has "
            f"that value as {typed.type}, which may or may not be the same item; "
            "give the items one type in both"
        )
