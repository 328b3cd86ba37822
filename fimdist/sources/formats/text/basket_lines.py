"""Pieces of delimited text with a basket on each line, as in FIMI's files."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings
from fimdist.core.labels.encoding import Encoded, trimmed
from fimdist.core.labels.interner import Interner, Spans
from fimdist.sources.batch import Batch, check_lengths, from_rows, joined, kept_offsets, weigh
from fimdist.sources.formats.text.cells import CellRows
from fimdist.sources.formats.text.delimited import DelimitedPiece
from fimdist.sources.formats.text.lines import CHUNK_BYTES
from fimdist.sources.prepare.frame import Frame
from fimdist.sources.prepare.labels import renamed
from fimdist.sources.prepare.quantities import to_weights

# Of the 40 bytes of memory an item, the labels may take these, and twice that as they grow.
_LABEL_BYTES_PER_ITEM = 10
# With a separator after each, a chunk of text holds at most half as many items as bytes.
_LEAST_BYTES_PER_ITEM = 2
_LEAST_CHUNKS_PER_BATCH = 8


class BasketsPiece(DelimitedPiece):
    def batches(self, max_items: int) -> Iterator[Batch]:
        """Labels keep their numbers from batch to batch, for as long as they fit."""
        if self.layout.preparation.consulted:
            yield from super().batches(max_items)
            return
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

    def frames(self, max_items: int) -> Iterator[Frame]:
        """The baskets as a column of lists, for where other columns are read beside them."""
        for rows in self._rows(min(CHUNK_BYTES, max_items), padded=True):
            (cells, offsets), interner = self._item_cells(rows), Interner()
            codes = from_numpy(interner.add(cells))
            labels = self._labels(interner.strings(), rows.ascii)
            items = pa.DictionaryArray.from_arrays(codes, labels, safe=False)
            if self.layout.weight is not None:
                rows.require_column(self.layout.weight)
            yield self._frame_of(
                rows, [], [pa.LargeListArray.from_arrays(from_numpy(offsets), items)]
            )

    def _item_cells(self, rows: CellRows) -> tuple[Spans, np.ndarray]:
        """The cells, and the offsets of the rows among them."""
        cells, offsets = rows.cells, rows.offsets.copy()
        if others := [at for at in self.layout.no_items if at < self.dialect.width]:
            kept = np.ones(len(cells.starts), bool)
            for column in others:
                kept[(offsets[:-1] + column)[np.diff(offsets) > column]] = False
            cells, offsets = cells.select(kept), kept_offsets(offsets, kept)
        return cells, offsets

    def _baskets(self, rows: CellRows, interner: Interner) -> Batch:
        """The rows as transactions, with their labels left in the interner."""
        (cells, offsets), weight = self._item_cells(rows), self.layout.weight
        check_lengths(offsets, rows.locate)
        has_gaps = self.dialect.sep != " " and (cells.starts == cells.ends).any()
        filled = cells.starts != cells.ends if has_gaps else None
        batch = from_rows(offsets, Encoded(interner.add(cells), None, filled))
        if weight is None:
            return batch
        rows.require_column(weight)
        return weigh(batch, to_weights(rows.column(weight), rows.locate))

    def _labelled(self, batch: Batch, is_ascii: bool) -> Batch:
        return renamed(batch, self._labels(batch.labels, is_ascii))

    def _labels(self, cells: pa.Array, is_ascii: bool) -> pa.Array:
        """Apply what is done once a label: trimming Unicode's spaces, SPMF's names, and `cut`."""
        labels = cells if is_ascii else trimmed(cells)
        if names := self.dialect.item_names:
            labels = from_strings([names.get(label, label) for label in labels.to_pylist()])
        if self.layout.cut is None:
            return labels
        import pyarrow.compute as pc

        return pc.replace_substring_regex(labels, self.layout.cut, "")
