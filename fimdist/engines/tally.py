"""How many itemsets of each length a number of families hold."""

import math
from collections import Counter

import numpy as np

from fimdist.core.jit.arrays import Int64s, signed
from fimdist.engines.families import Families
from fimdist.engines.search.state import ALL, Goal
from fimdist.errors import RunError

# A count with more bits than this is of no use, and takes long to work out.
_MOST_EXTENSIONS = 1000


class TooManyToCount(RunError):
    """The itemsets are more than can even be counted."""


def tally(goal: Goal, families: Families) -> Counter[int]:
    lengths = families.items.lengths()
    if not len(lengths):
        return Counter()
    cores = lengths - families.optional
    least = int(cores.min())
    width = int(cores.max()) - least + 1
    cells = families.optional * signed(width) + (cores - least)
    table = np.bincount(cells, minlength=(int(families.optional.max()) + 1) * width)
    return members_by_length(goal, table.reshape(-1, width), least)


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
        for size in range(
            max(0, goal.min_length - core), min(optional, goal.max_length - core) + 1
        ):
            if (total := total + math.comb(optional, size)) >= most:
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
