"""What a term gives for some rows, and how operands of different types meet."""

from collections.abc import Callable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, to_mask, to_numpy
from fimdist.core.labels.encoding import is_text, plain
from fimdist.sources.prepare.conversion import BOOLEAN, DATE, NUMBER, TEXT, converted, kind_of


class Fault(NamedTuple):
    """Cells that could not be converted. They are an error only where they decide the outcome."""

    rows: np.ndarray
    cells: pa.Array
    expected: str


class Operand(NamedTuple):
    """With a dictionary, a function of one column is computed once for each distinct cell."""

    cells: pa.Array  # null in the rows of the faults
    is_constant: bool = False  # one cell stands for all rows
    faults: tuple[Fault, ...] = ()

    @property
    def type(self) -> pa.DataType:
        return self.cells.type.value_type if self.is_coded else self.cells.type

    @property
    def is_coded(self) -> bool:
        return pa.types.is_dictionary(self.cells.type)

    @property
    def datum(self) -> pa.Array | pa.Scalar:
        if self.is_constant:
            return self.cells[0]
        if self.is_coded and self.type == pa.bool_():
            return _decoded_truths(self.cells)
        return plain(self.cells)

    def faults_in(self, rows: np.ndarray) -> tuple[Fault, ...]:
        faults = (fault._replace(rows=fault.rows & rows) for fault in self.faults)
        return tuple(fault for fault in faults if fault.rows.any())

    def each(self, function: Callable[[pa.Array], pa.Array]) -> "Operand":
        """`function` must leave a null as it is."""
        if not self.is_coded:
            return self._replace(cells=function(self.cells))
        return self._replace(cells=recoded(self.cells, function(self.cells.dictionary)))

    def to(self, kind: str) -> "Operand":
        if kind != TEXT and is_text(self.type) and not self.is_constant and not self.is_coded:
            return self._replace(cells=self.cells.dictionary_encode()).to(kind)
        return self.checked(lambda cells: converted(cells, kind), kind)

    def checked(self, convert: Callable[[pa.Array], pa.Array], expected: str) -> "Operand":
        """A cell that `convert` makes null is a fault."""
        result = self.each(convert)
        before, after = (o.cells.dictionary if o.is_coded else o.cells for o in (self, result))
        if after.null_count == before.null_count:
            return result
        if self.is_constant:
            raise ValueError(f"{self.cells[0].as_py()!r} is not {expected}")
        rows = is_null(result.cells) & ~is_null(self.cells)
        fault = Operand(self.cells, faults=(Fault(rows, self.cells, expected),)).faults_in(rows)
        return result._replace(faults=self.faults + fault)


def recoded(coded: pa.DictionaryArray, dictionary: pa.Array) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(coded.indices, dictionary, safe=False)


def _decoded_truths(coded: pa.DictionaryArray) -> pa.Array:
    """Arrow decodes them a bit at a time, which takes five times as long."""
    truths = coded.dictionary
    if coded.indices.null_count or truths.null_count:
        return plain(coded)
    return from_numpy(to_mask(truths).take(to_numpy(coded.indices)))


def is_null(cells: pa.Array) -> np.ndarray:
    return to_mask(plain(cells).is_null())


def combine(function: Callable, *operands: Operand, keeps_nulls: bool = True) -> Operand:
    """`function` takes an array or a scalar for each. `keeps_nulls` says that a null gives null."""
    faults = tuple(fault for operand in operands for fault in operand.faults)
    varying = [operand for operand in operands if not operand.is_constant]
    if not varying:
        return Operand(function(*(operand.cells for operand in operands)), is_constant=True)
    if len(varying) == 1 and keeps_nulls:
        result = varying[0].each(
            lambda cells: function(*(o.datum if o.is_constant else cells for o in operands))
        )
        return result._replace(faults=faults)
    return Operand(function(*(operand.datum for operand in operands)), faults=faults)


def alike(*operands: Operand) -> list[Operand]:
    """The operands as one kind. Text gives way to any other, and a date to none."""
    kinds = {kind_of(operand.type) for operand in operands}
    kind = next(kind for kind in (DATE, NUMBER, BOOLEAN, TEXT) if kind in kinds)
    same = [operand.to(kind) for operand in operands]
    if kind != NUMBER or len(types := {operand.type for operand in same}) == 1:
        return same
    # A constant takes the column's type: 4.99 must equal the 4.99 of a float32 column.
    stored = {operand.type for operand in same if not operand.is_constant}
    if len(stored) == 1:
        with suppress(pa.ArrowInvalid):
            return [operand.each(lambda cells: cells.cast(*stored)) for operand in same]
    widest = pa.int64() if all(map(pa.types.is_signed_integer, types)) else pa.float64()
    return [operand.each(lambda cells: cells.cast(widest, safe=False)) for operand in same]
