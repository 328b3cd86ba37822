"""The cells of some rows of an ARFF file, as pairs of an attribute and its value."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings, to_mask, to_numpy
from fimdist.core.labels.encoding import encode
from fimdist.core.labels.interner import PADDING, Interner, Spans
from fimdist.errors import InputError
from fimdist.sources.formats.arff.header import Attribute, unquoted
from fimdist.sources.formats.arff.splitting import MALFORMED, SPARSE, Tokens, split
from fimdist.sources.formats.text.lines import Extent, decode


class AttributeValues(NamedTuple):
    """Cell c lies in rows[c], and is the distinct pair codes[c] of `columns` and `values`."""

    rows: np.ndarray
    codes: np.ndarray
    columns: np.ndarray
    values: pa.Array  # empty for a missing value
    is_sparse: np.ndarray  # for each row
    locate: Callable[[int], str]  # names the line of a row

    @property
    def height(self) -> int:
        return len(self.is_sparse)

    def locate_pair(self, code: int) -> str:
        return self.locate(int(self.rows[(self.codes == code).argmax()]))

    def column(self, at: int, default: str) -> pa.Array:
        codes = np.full(self.height, len(self.values), np.int32)
        stated = (self.columns == at)[self.codes]
        codes[self.rows[stated]] = self.codes[stated]
        return pa.concat_arrays([self.values, from_strings([default])]).take(from_numpy(codes))

    def with_defaults(
        self, implied: np.ndarray, defaults: pa.Array, width: int
    ) -> "AttributeValues":
        """With a cell for each `implied` column that a row lacks. Dense rows hold `width` ones."""
        places = np.full(len(defaults), len(implied))
        places[implied] = np.arange(len(implied))
        lacks = np.zeros((self.height, len(implied) + 1), bool)
        lacks[:, :-1] = self.is_sparse[:, None] | (implied >= width)
        if not lacks.any():
            return self
        lacks[self.rows, places[self.columns][self.codes]] = False
        rows, which = np.nonzero(lacks)
        before = np.searchsorted(self.rows, rows)
        return self._replace(
            rows=np.insert(self.rows, before, rows),
            codes=np.insert(self.codes, before, len(self.values) + which),
            columns=np.append(self.columns, implied),
            values=pa.concat_arrays([self.values, defaults.take(from_numpy(implied))]),
        )


class RowParser:
    """Reads rows, and checks them against the attributes. For `absent`, see `split`."""

    def __init__(self, extent: Extent, attributes: list[Attribute], absent: bytes = b"") -> None:
        self._extent, self._attributes = extent, attributes
        self._absent = np.frombuffer(absent.ljust(len(attributes), b"\0"), np.uint8)
        self._is_nominal = np.array([attribute.kind == "nominal" for attribute in attributes])

    def parse(self, text: bytes, position: int) -> AttributeValues:
        """`text` is whole lines."""
        if not text.isascii():
            decode(text, self._extent, position)
        padded, tokens = np.frombuffer(text + bytes(PADDING), np.uint8), Tokens.for_text(len(text))
        height, size = split(padded, len(text), self._absent, tokens)
        widths, width, row_starts = tokens.widths[:height], len(self._attributes), tokens.row_starts

        def locate(row: int) -> str:
            return self._extent.locate(position + int(row_starts[row]))

        if (odd := (widths != width) & (widths != SPARSE)).any():
            raise InputError(f"{locate(int(odd.argmax()))}: {_fault(widths[odd][0], width)}")
        spellings = Interner()
        spelled = spellings.add(Spans(padded, tokens.starts[:size], tokens.ends[:size]))
        texts = from_strings(list(map(unquoted, spellings.strings().to_pylist())))
        codes, pairs, _ = encode(from_numpy(spelled * np.int64(width) + tokens.columns[:size]))
        used = np.bincount(codes, minlength=len(pairs)) > 0
        which, columns = np.divmod(to_numpy(pairs)[used], width)
        codes = (np.cumsum(used, dtype=np.uint32) - 1)[codes]
        rows = np.repeat(np.arange(height), np.diff(tokens.row_ends[:height], prepend=0))
        values = texts.take(from_numpy(which))
        cells = AttributeValues(rows, codes, columns, values, widths == SPARSE, locate)
        self._check_declared(cells)
        return cells

    def _check_declared(self, cells: AttributeValues) -> None:
        import pyarrow.compute as pc

        if not (nominal := self._is_nominal[cells.columns]).any():
            return
        numbers = from_numpy(cells.columns).cast(pa.string())
        pairs = pc.binary_join_element_wise(numbers, cells.values, from_strings([" "])[0])
        if (odd := nominal & ~to_mask(pc.is_in(pairs, self._declared))).any():
            code = int(odd.argmax())
            name, value = self._attributes[cells.columns[code]].name, cells.values[code].as_py()
            where = cells.locate_pair(code)
            raise InputError(f"{where}: the attribute {name!r} declares no value {value[:40]!r}")

    @cached_property
    def _declared(self) -> pa.Array:
        attributes = enumerate(self._attributes)
        return from_strings([f"{at} {v}" for at, own in attributes for v in ("", *own.values)])


def _fault(found: int, width: int) -> str:
    if found == MALFORMED:
        return (
            f"a sparse row is pairs of an attribute's number, from 0 to {width - 1}, and its "
            "value, between { and }"
        )
    return f"the row has {found} values between commas, but there are {width} attributes"
