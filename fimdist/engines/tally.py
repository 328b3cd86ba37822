"""How many itemsets of each length a number of families hold."""

from collections import Counter

import numpy as np

from fimdist.core.jit.arrays import ConstInt32s, ConstUInt32s, Int64s, unsigned
from fimdist.core.jit.compiler import kernel
from fimdist.engines.families import Families, count_members
from fimdist.engines.search.state import ALL, Goal
from fimdist.errors import RunError

# A count with more bits than this is of no use, and takes long to work out.
_MOST_EXTENSIONS = 1000


class TooManyToCount(RunError):
    """The itemsets are more than can even be counted."""


def tally(goal: Goal, families: Families) -> Counter[int]:
    if not len(families.counts):
        return Counter()
    cores = families.items.lengths() - families.optional.view(np.int32)
    least = int(cores.min())
    table = np.zeros((int(families.optional.max()) + 1, int(cores.max()) - least + 1), np.int64)
    _count_shapes(cores - least, families.optional, table.shape[1], table.ravel())
    return members_by_length(goal, table, least)


@kernel
def _count_shapes(cores: ConstInt32s, optional: ConstUInt32s, width: int, table: Int64s) -> None:
    for family, core in enumerate(cores):
        table[unsigned(optional[family] * width + core)] += 1


def distinct_values(values: np.ndarray) -> tuple[Int64s, Int64s]:
    """As `np.unique` with its inverse, but with no sort where the numbers are small."""
    if values.max(initial=0) > 4 * len(values):
        return np.unique(values, return_inverse=True)
    present = np.bincount(values) > 0
    return np.flatnonzero(present), (np.cumsum(present) - 1)[values]


def shapes_of(families: Families) -> tuple[list[tuple[int, int]], Int64s]:
    """The distinct pairs of fixed and optional length, and which of them each family has."""
    cores = families.items.lengths() - families.optional
    width = int(families.optional.max(initial=0)) + 1
    shapes, where = distinct_values(cores * width + families.optional)
    return [divmod(shape, width) for shape in shapes.tolist()], where


def members(goal: Goal, families: Families, most: int) -> Int64s:
    """How many itemsets of a wanted length each family has, up to `most`."""

    def of_shape(core: int, optional: int) -> int:
        total = 0
        for _, n in count_members(core, optional, goal.min_length, goal.max_length):
            if (total := total + n) >= most:
                return most
        return total

    shapes, where = shapes_of(families)
    return np.array([of_shape(*shape) for shape in shapes], np.int64)[where]


def members_by_length(goal: Goal, families: np.ndarray, least_core: int = 0) -> Counter[int]:
    """families[e, c] is the number with e perfect extensions and least_core + c other items."""
    families = families[:, : np.flatnonzero(families.any(axis=0)).max(initial=0) + 1]
    if goal.target == ALL:
        members = _with_any_extensions(families, max(0, goal.max_length - least_core))
    else:
        members = np.zeros(sum(families.shape), families.dtype)
        for core, column in enumerate(families.T):
            members[core : core + len(column)] += column
    lengths = enumerate(members.tolist(), least_core)
    return Counter({k: n for k, n in lengths if n and goal.min_length <= k <= goal.max_length})


def _with_any_extensions(families: np.ndarray, most_taken: int) -> np.ndarray:
    """Horner's rule, in Python's integers: each extension multiplies the lengths by 1 + x."""
    taken = min(len(families) - 1, most_taken)
    if taken > _MOST_EXTENSIONS:
        raise TooManyToCount(
            f"there are more than 2**{_MOST_EXTENSIONS} frequent itemsets, because "
            f'{len(families):,} items occur together; set max_length, or use target="closed"'
        )
    members = np.zeros(families.shape[1] + taken, object)
    for row in families[::-1]:
        members[1:] = members[1:] + members[:-1]
        members[: len(row)] += row.astype(object)
    return members
