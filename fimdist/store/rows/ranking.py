"""The best rows of a table, in a total order, without sorting the table."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from fimdist.core.coded import Lists, Rows, concatenate, take

Scores = Callable[[Rows], Iterable[np.ndarray]]
"""Gives the columns to rank by, largest first and NaN last.

Ties go to shorter lists, then to smaller labels.
"""


def leading(rows: Rows, scores: Scores[Rows], n: int) -> Rows:
    """The best `n` rows, in no order. A further key is looked at only while there are ties."""
    tied = np.arange(len(rows.counts))
    if len(tied) <= n:
        return rows
    ahead: list[np.ndarray] = []
    for key in _keys(rows, scores):
        values = key[tied]
        last = np.partition(values, n - 1)[n - 1]
        ahead.append(tied[values < last])
        tied, n = tied[values == last], n - len(ahead[-1])
        if len(tied) == n:
            break
    return take(rows, np.concatenate([*ahead, tied[:n]]))


def best(batches: Iterable[Rows], scores: Scores[Rows], n: int) -> Rows:
    """The best `n` rows of at least one batch, best first."""
    held: list[Rows] = []
    count = 0
    for rows in batches:
        held.append(rows)
        count += len(rows.counts)
        if count > 2 * n:
            held, count = [leading(concatenate(held), scores, n)], n
    rows = leading(concatenate(held), scores, n)
    return take(rows, np.lexsort(list(_keys(rows, scores))[::-1]))


def _keys(rows: Rows, scores: Scores[Rows]) -> Iterator[np.ndarray]:
    for score in scores(rows):
        yield np.where(np.isnan(score), np.inf, -score) if score.dtype.kind == "f" else -score
    for column in rows:
        if isinstance(column, Lists):
            yield (lengths := column.lengths())
            for at in range(lengths.max(initial=0)):
                # Past its end a list gives its last code, which cannot reorder equal lengths.
                yield column.codes[column.offsets[:-1] + np.minimum(at, lengths - 1)]
