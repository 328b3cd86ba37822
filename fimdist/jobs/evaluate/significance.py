"""Fisher's exact test of many tables at once."""

import numpy as np
from numpy.typing import ArrayLike

from fimdist.core.jit.arrays import ConstFloat64s, Float64s
from fimdist.core.jit.compiler import kernel
from fimdist.rules.fisher import log_fisher_p, log_two_sided_p


def fisher_p(xy: np.ndarray, x: ArrayLike, y: np.ndarray, n: ArrayLike, sides: int) -> Float64s:
    """Of n transactions, x are of one kind, y of another and xy of both. A number serves all."""
    tables = np.stack(np.broadcast_arrays(xy, x, y, n), axis=1).astype(float)
    logs = np.empty(len(tables))
    _test_tables(tables.ravel(), sides == 2, logs)
    return np.exp(logs)


@kernel
def _test_tables(tables: ConstFloat64s, two_sided: bool, out: Float64s) -> None:
    for at in range(len(out)):
        xy, x, y, n = tables[4 * at], tables[4 * at + 1], tables[4 * at + 2], tables[4 * at + 3]
        out[at] = log_two_sided_p(xy, x, y, n) if two_sided else log_fisher_p(xy, x, y, n)
