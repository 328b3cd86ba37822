"""What `Itemsets` and `Rules` can say of other transactions."""

import math
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import pyarrow as pa

from fimdist.core.coded import Rows
from fimdist.core.extras import import_extra
from fimdist.core.keywords import checks_keywords
from fimdist.errors import OptionError
from fimdist.results.export.batch_file import table_or_file
from fimdist.results.table import Table
from fimdist.runtime.memory.budget import available_bytes
from fimdist.runtime.run import open_run

if TYPE_CHECKING:
    from fimdist.jobs.evaluate.matches import Matches
    from fimdist.sources.transactions import Transactions

# The most memory that a match takes, in the spill that is held and in the table or the matrix.
_TABLE_BYTES, _MATRIX_BYTES = 4 + 24, 4 + 12


@checks_keywords
class Evaluable(Table[Rows]):
    """`source` is `Transactions`, or anything that `read` takes. `how` is memory, workers, client,
    work_dir and progress, as for `mine`."""

    def evaluate(
        self,
        source: Any,
        *,
        out: str | os.PathLike | None = None,
        overwrite: bool = False,
        **how: Any,
    ) -> Self:
        """The same rows in the same order, with every count and measure taken from `source`.

        A count may be 0, and a ratio over zero is null. If `source` was read with `value`, a column
        `value` adds up the lines of a row's items, in the transactions that hold all of them.
        """
        from fimdist.jobs.evaluate.evaluation import evaluate

        transactions = self._read(source)

        def identity() -> dict[str, Any]:
            return self._identity() | {"evaluated on": transactions.fingerprint()}

        job = partial(evaluate, self._contents, self._reader, transactions)
        resources = replace(self._resources, **how)
        return self.produce(job, resources, out=out, overwrite=overwrite, identity=identity)

    def matches(
        self,
        source: Any,
        *,
        out: str | os.PathLike | None = None,
        overwrite: bool = False,
        **how: Any,
    ) -> pa.Table | None:
        """A line for each transaction of `source` and each row whose items it holds.

        `transaction` is its key, or else its number from 0. `row` is the row's number from 0, in
        the order of `to_arrow`. With `out`, a .parquet file, the lines go there and are not held.
        """
        most = available_bytes() / _TABLE_BYTES if out is None else math.inf
        transactions = self._read(source)
        return table_or_file(lambda: self._match(transactions, most, how).batches(), out, overwrite)

    def match_batches(self, source: Any, **how: Any) -> Iterator[pa.RecordBatch]:
        """The lines of `matches`, a few megabytes at a time, however many there are."""
        return self._match(self._read(source), math.inf, how).batches()

    def transform(self, source: Any, **how: Any) -> Any:
        """A SciPy CSR matrix of Booleans: whether each transaction holds each row's items."""
        sparse = import_extra("scipy.sparse", "scipy", "transform()")
        transactions = self._read(source)
        if transactions.layout == "long":
            raise OptionError(
                "transform gives a line for each transaction in the input's order, which order "
                "lines lack; matches() names each by its key"
            )
        found = self._match(transactions, available_bytes() / _MATRIX_BYTES, how)
        return found.matrix(sparse, len(self))

    def _read(self, source: Any) -> "Transactions":
        from fimdist.jobs.evaluate.known_items import read_like

        return read_like(source, self.summary)

    def _match(self, transactions: "Transactions", most: float, how: dict[str, Any]) -> "Matches":
        from fimdist.jobs.evaluate.matches import find_matches

        with open_run(replace(self._resources, **how)) as run:
            return find_matches(self._contents, self._reader, transactions, most, run)
