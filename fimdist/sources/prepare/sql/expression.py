"""`Expression`: SQL that the user gave as an option, for any columns of Arrow."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import NamedTuple, TypeAlias

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import to_numpy
from fimdist.core.nearest import did_you_mean
from fimdist.errors import InputError, OptionError
from fimdist.sources.prepare.conversion import BOOLEAN, DATE, NUMBER
from fimdist.sources.prepare.sql.bounds import may_be
from fimdist.sources.prepare.sql.functions import evaluate, is_true
from fimdist.sources.prepare.sql.operands import Operand, is_null
from fimdist.sources.prepare.sql.terms import Term, columns_of, renamed

ArrowColumns: TypeAlias = Mapping[str, pa.Array] | pa.RecordBatch

_COLUMNS_SHOWN = 12
_ADVICE = {
    NUMBER: "compare codes with text in quotes, remove a unit with replace(...), or use "
    "TRY_CAST(... AS DOUBLE) if such cells mean NULL",
    DATE: "for another form than 2024-12-31, write strptime(column, '%d/%m/%Y')",
    BOOLEAN: "compare it with something",
}


class Expression(NamedTuple):
    option: str  # such as "where"
    text: str
    term: Term

    @classmethod
    def parse(cls, option: str, text: str) -> "Expression":
        from fimdist.sources.prepare.sql.parsing import parse

        if not isinstance(text, str):
            raise OptionError(f"{option} must be SQL in a string, not {text!r:.60}")
        try:
            return cls(option, text, parse(text))
        except ValueError as error:
            raise OptionError(f"cannot use {option}={text[:200]!r}: {error}") from None

    @property
    def columns(self) -> list[str]:
        return columns_of(self.term)

    def among(self, names: Sequence[str], table: str) -> "Expression":
        """With its columns spelt as in `names`, those of `table`. Letter case need not agree."""

        def find(column: str) -> str:
            fits = [name for name in names if name == column]
            fits = fits or [n for n in names if n.strip().casefold() == column.casefold()]
            if len(fits) == 1:
                return fits[0]
            listed = ", ".join(map(repr, (fits or names)[:_COLUMNS_SHOWN]))
            raise InputError(
                f"{self.option}: {table} has several columns that fit {column!r}: {listed}"
                if fits
                else f"{self.option}: {table} has no column {column!r}"
                + (
                    did_you_mean(column, names)
                    or f"; it has {listed}. Text goes in 'single quotes'"
                )
            )

        if not self.columns:
            raise OptionError(
                f"{self.option}={self.text[:200]!r} names no column; a name such as 1 or Unit "
                'Price goes in "double quotes"'
            )
        return self._replace(term=renamed(self.term, find))

    def holds(
        self, columns: ArrowColumns, locate: Callable[[int], str] | None = None
    ) -> np.ndarray:
        """For each row, whether the condition is true. `locate` names a row in an error."""
        outcome = self._outcome(columns, BOOLEAN, locate)
        return is_true(outcome, len(outcome.cells))

    def numbers(
        self, columns: ArrowColumns, locate: Callable[[int], str] | None = None
    ) -> np.ndarray:
        """For each row, its number in floating point, or 0 for NULL."""
        cells = self._outcome(columns, NUMBER, locate).datum
        numbers = to_numpy(cells).astype(np.float64)
        numbers[is_null(cells) | np.isnan(numbers)] = 0
        return numbers

    def may_hold(self, extremes: Mapping[str, pa.Array]) -> bool:
        """False if no row can meet the condition, given for some columns the one cell that all
        rows share, or the least and the greatest."""
        with suppress(ValueError, pa.ArrowException):  # Reading the rows will tell what is wrong.
            return may_be(True, self.term, extremes)
        return True

    def _outcome(
        self, columns: ArrowColumns, kind: str, locate: Callable[[int], str] | None
    ) -> Operand:
        with self._explaining():
            outcome = evaluate(self.term, columns).to(kind)
        if outcome.faults:
            fault = min(outcome.faults, key=lambda fault: fault.rows.argmax())
            row = int(fault.rows.argmax())
            cell = fault.cells[row].as_py()
            names = [name for name in self.columns if columns[name][row].as_py() == cell]
            raise InputError(
                f"{locate(row) if locate else f'row {row + 1}'}: {self.option} needs "
                f"{fault.expected}, but {f'the column {names[0]!r} holds' if names else 'got'} "
                f"{cell!r:.60}; {_ADVICE.get(fault.expected, 'check the format')}"
            )
        return outcome

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except (ValueError, pa.ArrowNotImplementedError, pa.ArrowTypeError) as error:
            raise OptionError(f"cannot use {self.option}={self.text[:200]!r}: {error}") from None
