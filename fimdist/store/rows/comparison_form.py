"""The columns of a comparison: each count and measure of a row twice, and then `p`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from fimdist.core.coded import BATCH_CODES, Rows, from_block
from fimdist.store.rows.forms import Form, LazyBatch


def side_by_side(before: Rows, after: Rows, p: np.ndarray) -> Rows:
    """A comparison's coded rows: those of before, with all numbers of after as further extras."""
    counts: list[np.ndarray] = [column for column in after if isinstance(column, np.ndarray)]
    return before._replace(extras=(*before.extras, *counts, *after.extras, p))


class ComparisonForm(Form[Rows]):
    batch_codes = BATCH_CODES // 8  # a row has twice the numbers of a rule

    def __init__(self, before: Form[Rows], after: Form[Rows]) -> None:
        """The two forms differ only in their catalogs' counts."""
        self._before: Form[Rows] = before
        self._after: Form[Rows] = after
        self.coded, self.lists = before.coded, before.lists
        counts: list[str] = [
            name for name in before.stored if name not in (*self.lists, *before.extras)
        ]
        self.stored = (*self.lists, *(f"{name}_before" for name in counts))
        extras = {f"{name}_before": kind for name, kind in before.extras.items()}
        for name, kind in (dict.fromkeys(counts, "int64") | after.extras).items():
            extras[f"{name}_after"] = kind
        super().__init__(before.catalog, extras | {"p": "float64"})

    def columns(self, rows: Rows) -> dict[str, Any]:
        rows = rows._replace(extras=self._extras(rows))
        return dict(zip(self.lists, rows, strict=False)) | self.measures(rows)

    def measures(self, rows: Rows) -> dict[str, np.ndarray]:
        own = len(self._before.extras)
        lists: tuple = rows[: len(self.lists)]
        later: tuple = rows.extras[own:-1]
        counts: int = len(later) - own
        before = self._before.columns(rows._replace(extras=rows.extras[:own]))
        after = self._after.columns(self.coded._make([*lists, *later[:counts], later[counts:]]))
        sides = {"before": before, "after": after}
        return {
            f"{name}_{side}": columns[name]
            for name in list(before)[len(lists) :]
            for side, columns in sides.items()
        } | {"p": rows.extras[-1]}

    def lazy_batches(self, block: Sequence[np.ndarray]) -> Iterator[LazyBatch[Rows]]:
        yield partial(from_block, self.coded, block)
