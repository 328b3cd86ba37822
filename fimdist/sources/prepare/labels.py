"""Renaming, trimming and splitting a batch's items, once for each distinct label."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_strings, to_numpy
from fimdist.core.coded import Lists, runs
from fimdist.core.labels.encoding import encode, is_text, relabel, trimmed
from fimdist.sources.batch import Batch, Partition, check_lengths, from_rows, kept_offsets

# A cell of short items holds about this many more than its reader reckons with.
_ITEMS_PER_CELL = 4
# A list that was saved as text, such as ['tea', 'jam'], and one of its items.
BRACKETED, QUOTED = r"^[\[{]([^\[\]{}]*)[\]}]$", r"""^['"](.*)['"]$"""


def renamed(batch: Batch, labels: pa.Array) -> Batch:
    """The batch with other labels in place of its own. They may repeat, or be empty."""
    if labels is batch.labels or labels == batch.labels:
        return batch
    merged = from_rows(batch.offsets, relabel(batch.items.codes, labels), batch.values)
    dropped = batch.dropped + merged.dropped
    return batch._replace(
        items=merged.items, labels=merged.labels, dropped=dropped, values=merged.values
    )


def cut(batch: Batch, pattern: str | None) -> Batch:
    """The batch less what a regular expression matches in its labels."""
    if pattern is None or not is_text(batch.labels.type):
        return batch
    import pyarrow.compute as pc

    return renamed(batch, pc.replace_substring_regex(batch.labels, pattern, ""))


class SplitCells(NamedTuple):
    """A partition whose cells each hold several items."""

    whole: Partition
    sep: str
    is_table: bool  # `pet=cat;dog` gives `pet=cat` and `pet=dog`

    def batches(self, max_items: int) -> Iterator[Batch]:
        for batch in self.whole.batches(max_items // _ITEMS_PER_CELL + 1):
            if is_text(batch.labels.type) and len(batch.items.codes):
                yield from self._split(batch, max_items)
            else:
                yield batch

    def _split(self, batch: Batch, max_items: int) -> Iterator[Batch]:
        parts, labels = self._parts(batch.labels)
        ends = np.concatenate([[0], np.cumsum(parts.lengths()[batch.items.codes], dtype=np.int64)])
        offsets, dropped = ends[batch.offsets], batch.dropped
        check_lengths(offsets, lambda row: f"cells split at {self.sep!r}")
        for rows in runs(np.diff(offsets) + 1, max_items):
            own = batch.view(rows)
            split, values = parts.take(own.items.codes), own.values
            if values is not None:  # A line's items share its value equally.
                values = np.repeat(values / split.lengths().clip(1), split.lengths())
            items = Lists(split.offsets[own.offsets], split.codes)
            yield own._replace(items=items, labels=labels, dropped=dropped, values=values)
            dropped = 0

    def _parts(self, cells: pa.Array) -> tuple[Lists, pa.Array]:
        """The items of each cell, and the labels that they index."""
        import pyarrow.compute as pc

        if self.is_table:
            names, cells = pc.extract_regex(cells, "(?s)(?P<name>[^=]*=)(?P<cell>.*)").flatten()
        lists = pc.split_pattern(_unwrapped(cells, BRACKETED, "[{"), self.sep)
        items = _unwrapped(trimmed(lists.flatten()), QUOTED, "'\"")
        codes, labels, filled = encode(items)
        if self.is_table:
            columns = names.take(lists.value_parent_indices())
            named = pc.binary_join_element_wise(columns, items, from_strings([""])[0])
            codes, labels, _ = encode(named)
        offsets = to_numpy(lists.offsets)
        if filled is not None:
            offsets, codes = kept_offsets(offsets, filled), codes[filled]
        return Lists(offsets.astype(np.int32), codes), labels


def _unwrapped(texts: pa.Array, pattern: str, openings: str) -> pa.Array:
    """The pattern's group, where it matches. Looking for an opening first is far quicker."""
    import pyarrow.compute as pc

    if not any(pc.any(pc.starts_with(texts, mark)).as_py() for mark in openings):
        return texts
    return pc.replace_substring_regex(texts, pattern, r"\1")
