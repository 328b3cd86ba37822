"""Mining a frame's last few branches at once, where all itemsets are wanted and bitmaps are narrow.

Most nodes lie in such small subtrees, where the depth-first search spends its time on jumps that
the CPU mispredicts. Here each item in turn, the rarest first, is tried on every family found so
far, in loops whose course does not depend on the counts. From the frame's first free word on:

    the prefix of each family | the families | their counts | their parents

A family is one word. From its top bit down: its count, its perfect extensions, and the items that
it adds to the frame's head. Each of those two sets has a bit for each slot.
"""

from typing import NamedTuple

from fimdist.core.jit.arrays import Int64s, signed, unsigned
from fimdist.core.jit.compiler import inline, step
from fimdist.core.jit.vectors import WORD_LANES, compress, load, popcount, store
from fimdist.engines.representations import bitmaps
from fimdist.engines.search.node import (
    add_to_tally,
    columns_of,
    has_output_room,
    items_needed,
    report,
)
from fimdist.engines.search.state import ALL, BITMAPS, DEEPEST, Search

_MOST_ITEMS = 12  # two bits for each, and a count, fill a word
_COUNT_SHIFT = 2 * _MOST_ITEMS
_HEAD_MASK, _SLOTS_MASK = (1 << _MOST_ITEMS) - 1, (1 << _COUNT_SHIFT) - 1
# Limits in words: for all prefixes together, and for one. Limits a third as large were as fast.
_MOST_WORDS, _WIDEST = 1 << 14, 8 * WORD_LANES
_FAMILY_WORK = 10  # cycles, beside its words


class _Subtree(NamedTuple):
    words: Int64s
    width: bitmaps.Width
    prefixes: int  # where they start
    families: Int64s
    counts: Int64s  # of each family with the current slot
    parents: Int64s  # the family that each one extends


@inline
def suits(search: Search, depth: int) -> bool:
    """Whether the frame's remaining branches are few, and there is room for all their subsets."""
    frame, goal = search.frames[unsigned(depth)], search.goal
    if (goal.target != ALL) | (frame.representation != BITMAPS) | (frame.next > _MOST_ITEMS):
        return False
    most, size, longest = 1 << frame.next, frame.bitmaps.size, frame.n_head + frame.next
    prunes = (goal.chance < 1) | (items_needed(goal, frame) > 2) | (longest > goal.max_length)
    return (
        (not prunes)
        & (size <= _WIDEST)
        & (most * size <= _MOST_WORDS)
        & (depth + frame.next < DEEPEST)
        & (frame.top // 2 + most * (size + 3) <= len(search.words))
        & has_output_room(search, most, longest + frame.n_optional)
    )


@step
def finish(search: Search, depth: int) -> None:
    """Report all that lies in the frame's remaining branches."""
    frame, words = search.frames[unsigned(depth)], search.words
    size, most, prefixes = frame.bitmaps.size, 1 << frame.next, frame.top // 2
    room = words[prefixes + most * size :]
    subtree = _Subtree(
        words, bitmaps.width_of(frame), prefixes, room, room[most:], room[2 * most :]
    )
    n = 0
    for slot in range(frame.next - 1, -1, -1):
        column, known = search.columns[unsigned(frame.columns + slot)], n
        n = _extend(subtree, known, slot, column.at, search.goal.min_count)
        if slot:  # no later slot will need the last one's prefixes
            _narrow(subtree, range(known, n), column.at)
        if slot >= frame.stop:  # the branch itself
            bitmaps.narrow(words, size, frame.prefix, column.at, prefixes + n * size)
            subtree.families[unsigned(n)] = column.count << _COUNT_SHIFT | 1 << slot
            n += 1
    _report_all(search, depth, subtree.families[:n])
    search.progress[0].work += n * (_FAMILY_WORK + size)
    frame.next = frame.stop


@inline
def _extend(subtree: _Subtree, n: int, slot: int, column: int, min_count: int) -> int:
    """Try a slot on each of n families, and return their new number."""
    words, width, prefixes, families, counts, parents = subtree
    for at in range(unsigned(n)):
        counts[at] = bitmaps.count(words, width, prefixes + signed(at) * width.size, column)
    end = n
    for at in range(unsigned(n)):
        family, count = families[at], counts[at]
        is_perfect = count == family >> _COUNT_SHIFT
        families[at] = family | is_perfect << (_MOST_ITEMS + slot)
        families[unsigned(end)] = count << _COUNT_SHIFT | family & _SLOTS_MASK | 1 << slot
        parents[unsigned(end)] = at
        end += (count >= min_count) & (not is_perfect)
    return end


@inline
def _narrow(subtree: _Subtree, new: range, column: int) -> None:
    """Give the new families their prefixes."""
    prefixes, size = subtree.prefixes, subtree.width.size
    for at in new:
        parent = prefixes + subtree.parents[unsigned(at)] * size
        bitmaps.narrow(subtree.words, size, parent, column, prefixes + at * size)


@inline
def _report_all(search: Search, depth: int, families: Int64s) -> None:
    frame, run = search.frames[unsigned(depth)], search.scratch.run
    n_head, n_optional = frame.n_head, frame.n_optional
    if search.goal.tally_only:
        for family in families:
            added, perfect = _slots_of(family)
            add_to_tally(search, depth + popcount(added), n_optional + popcount(perfect))
        return
    for slot, column in enumerate(columns_of(search, frame)[: frame.next]):
        run[slot] = column.item
    items = load(run, 0)
    for family in families:
        added, perfect = _slots_of(family)
        store(search.head, n_head, compress(items, added))
        store(search.optional, n_optional, compress(items, perfect))
        node = search.frames[unsigned(depth + popcount(added))]
        node.n_head, node.n_optional = n_head + popcount(added), n_optional + popcount(perfect)
        node.count = family >> _COUNT_SHIFT
        report(search, depth + popcount(added))


@inline
def _slots_of(family: int) -> tuple[int, int]:
    """Those that it adds to the head, and its perfect extensions."""
    return family & _HEAD_MASK, family >> _MOST_ITEMS & _HEAD_MASK
