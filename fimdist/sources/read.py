"""`read`: from whatever holds transactions to `Transactions`."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from fimdist.core.keywords import checks_keywords
from fimdist.errors import InputError, OptionError
from fimdist.sources.formats.opening import Files
from fimdist.sources.hints import Column, Hints, as_columns
from fimdist.sources.prepare.row_options import checked_bins, checked_condition, checked_names
from fimdist.sources.source import Source
from fimdist.sources.transactions import Transactions


@checks_keywords
def read(
    source: Any,
    *,
    layout: str | None = None,
    transaction: Column | Sequence[Column] | None = None,
    item: Column | None = None,
    weight: Column | None = None,
    sep: str | None = None,
    header: bool | None = None,
    encoding: str | None = None,
    item_sep: str | None = None,
    normalize: bool = False,
    names: Sequence[str] | None = None,
    where: str | None = None,
    ignore: Column | Sequence[Column] | None = None,
    bins: Mapping[Any, int | Sequence[float]] | None = None,
    item_name: Column | None = None,
    value: Column | None = None,
    group_by: Column | Sequence[Column] | None = None,
) -> Transactions:
    """Say where transactions are and how to read them. What is not said is inferred.

    Args:
        source: A file, folder, glob or URL, or a list of them; "-" for standard input; an open
            file; lists or an iterator of baskets; a pandas, Polars, Arrow or Dask table, or any
            Arrow stream; a Dask Bag; a NumPy or SciPy matrix.
        layout: "baskets" (a transaction a row), "long" (order lines), "onehot" (a column per
            item) or "table" (each filled cell gives the item `column=value`).
        transaction: The column, or columns, that identify a transaction. With `item`, this implies
            order lines; in the other layouts it names a column of ids to leave out.
        item: The column of items.
        weight: A column of whole numbers: how many times each transaction counts.
        sep: What separates the cells of a text file: a character, "tab" or "space".
        header: Whether a text file starts with column names. Without, columns go by position
            from 1.
        encoding: That of a text file, if it is not UTF-8.
        item_sep: What separates several items in one cell, such as ";". Each row is then a
            transaction, unless `transaction` is named too. "none" says that cells are single items.
        normalize: Merge labels that differ only in letter case, runs of spaces or Unicode form,
            under their most frequent spelling.
        names: Column names for a file with no header. It implies `header=False`.
        where: An SQL condition on the columns, such as "Quantity > 0". Other rows are left out.
        ignore: Columns that give no items.
        bins: For numeric columns of a table, how many ranges of equal count to make, or the cut
            points: `{"age": 4, "hours": [20, 40]}`.
        item_name: In order lines, a column of names for the `item` codes.
        value: In order lines, a column or an SQL expression: what a line is worth.
        group_by: One column or several. Each group is then mined on its own, into `Groups`.

    Raises:
        InputError: The input is missing. Faults in its rows are raised when it is mined.
    """
    keys = as_columns(transaction)
    hints = Hints(
        *(layout, keys, item, weight, sep, header, encoding, item_sep),
        column_names=checked_names(names),
        where=checked_condition(where),
        ignore=as_columns(ignore),
        bins=checked_bins(bins),
        item_name=item_name,
        value=value,
        normalize=normalize,
        group_by=as_columns(group_by),
    ).checked()
    if isinstance(source, Transactions):
        if hints != Hints():
            raise OptionError("Transactions already say how they are read; give no more options")
        return source
    return Transactions(_open(source, hints), hints)


def _open(source: Any, hints: Hints) -> Source:
    if isinstance(source, str | os.PathLike) or hasattr(type(source), "readline"):
        return Files([source], hints)
    if isinstance(source, list | tuple) and source and all(map(_is_path, source)):
        try:
            return Files(source, hints)
        except InputError as error:
            if len(source) == 1 or any(set(os.fspath(path)) & set("./") for path in source):
                raise
            raise InputError(
                f"{error}. A list of strings names files; a basket is a list of items, "
                'as in [["bread", "milk"], ["tea"]]'
            ) from None
    from fimdist.sources.memory.objects import open_object

    return open_object(source, hints)


def _is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)
