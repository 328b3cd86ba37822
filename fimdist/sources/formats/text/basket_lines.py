"""Pieces of delimited text with a basket on each line, as in FIMI's files."""

from collections.abc import Iterator

import numpy as np

from fimdist.core.arrow import from_strings
from fimdist.core.labels.encoding import Encoded, trimmed
from fimdist.core.labels.interner import Interner
from fimdist.sources.batch import Batch, check_lengths, from_rows, joined, kept_offsets, weigh
from fimdist.sources.formats.text.cells import Rows
from fimdist.sources.formats.text.delimited import DelimitedPiece
from fimdist.sources.formats.text.lines import CHUNK_BYTES
from fimdist.sources.prepare.labels import cut, renamed
from fimdist.sources.prepare.quantities import to_weights

# Of the 40 bytes of memory an item, the labels may take these, and twice that as they grow.
_LABEL_BYTES_PER_ITEM = 10
# With a separator after each, a chunk of text holds at most half as many items as bytes.
_LEAST_BYTES_PER_ITEM = 2
_LEAST_CHUNKS_PER_BATCH = 8


class BasketsPiece(DelimitedPiece):
    def batches(self, max_items: int) -> Iterator[Batch]:
        """Labels keep their numbers from batch to batch, for as long as they fit."""
        interner, parts, held, is_ascii = Interner(), [], 0, True
        chunk_items = max_items // _LEAST_CHUNKS_PER_BATCH + 1
        chunk_bytes = min(CHUNK_BYTES, chunk_items * _LEAST_BYTES_PER_ITEM)
        for rows in self._rows(chunk_bytes, padded=True):
            parts.append(self._baskets(rows, interner))
            held += len(parts[-1].items.codes) + len(parts[-1].weights)
            is_ascii &= rows.ascii
            crowded = interner.nbytes > _LABEL_BYTES_PER_ITEM * max_items
            if crowded or held + chunk_items >= max_items:
                yield self._labelled(joined(parts, interner.strings()), is_ascii)
                interner, parts, held = Interner() if crowded else interner, [], 0
        if parts:
            yield self._labelled(joined(parts, interner.strings()), is_ascii)

    def _baskets(self, rows: Rows, interner: Interner) -> Batch:
        """The rows as transactions, with their labels left in the interner."""
        cells, offsets, weight = rows.cells, rows.offsets.copy(), self.layout.weight
        if others := self.layout.keys + self.layout.weights:
            kept = np.ones(len(cells.starts), bool)
            for column in others:
                kept[(offsets[:-1] + column)[np.diff(offsets) > column]] = False
            cells, offsets = cells.select(kept), kept_offsets(offsets, kept)
        check_lengths(offsets, rows.locate)
        has_gaps = self.dialect.sep != " " and (cells.starts == cells.ends).any()
        filled = cells.starts != cells.ends if has_gaps else None
        batch = from_rows(offsets, Encoded(interner.add(cells), None, filled))
        if weight is None:
            return batch
        rows.require_column(weight)
        return weigh(batch, to_weights(rows.column(weight), rows.locate))

    def _labelled(self, batch: Batch, is_ascii: bool) -> Batch:
        """Apply what is done once a label: trimming Unicode's spaces, SPMF's names, and `cut`."""
        labels = batch.labels if is_ascii else trimmed(batch.labels)
        if names := self.dialect.item_names:
            labels = from_strings([names.get(label, label) for label in labels.to_pylist()])
        return cut(renamed(batch, labels), self.layout.cut)
