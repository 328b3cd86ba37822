"""Superset pruning by progressive focusing: each node lists the maximal sets that hold its head.

That list, its LMFI, is a run of store.lookup that ends at frame.focus and follows its parent's.
"""

from fimdist.core.jit.arrays import UInt32s
from fimdist.core.jit.compiler import inline, step
from fimdist.engines.closure import found_sets
from fimdist.engines.search.state import Record, Search, Store

_SIGNATURE, _LENGTH, _HEADER = range(3)


@inline
def has_superset(search: Search, depth: int) -> bool:
    """Lemma 4: whether a set found earlier contains the node and all its frequent extensions."""
    store, progress, run = search.store, search.progress[0], search.scratch.run
    parent, node = search.frames[depth - 1], search.frames[depth]
    start = search.frames[depth - 2].focus if depth - 1 > progress.store_depth else 0
    _catch_up(store, progress, parent)
    node.entry, node.focus = parent.entry, parent.focus
    _focus(store, progress, node, start, search.head[node.n_head - 1 : node.n_head])
    wanted = run[: found_sets.spell(search, depth, depth - 1, node.n_tail)]
    signature = found_sets.mark(store, progress, wanted)
    for entry in store.lookup[parent.focus : node.focus]:
        if _contains(store, progress, entry, signature, len(wanted)):
            return True
    return False


@inline
def add(search: Search, depth: int) -> None:
    store, progress = search.store, search.progress[0]
    items = search.scratch.run[: found_sets.spell(search, depth, progress.store_depth, 0)]
    entry = found_sets.append(store, progress, _HEADER, items)
    store.sets[entry + _SIGNATURE] = found_sets.mark(store, progress, items)


@step
def _catch_up(store: Store, progress: Record, frame: Record) -> None:
    """Add to a frame's LMFI the sets that its branches have found since it last looked."""
    while frame.entry < progress.store_end:
        store.lookup[frame.focus] = frame.entry
        frame.focus += 1
        frame.entry += _HEADER + store.sets[frame.entry + _LENGTH]


@step
def _focus(store: Store, progress: Record, node: Record, start: int, item: UInt32s) -> None:
    """Give the node those of its parent's sets that hold the item it branched on."""
    signature = found_sets.mark(store, progress, item)
    for entry in store.lookup[start : node.focus]:
        store.lookup[node.focus] = entry
        node.focus += _contains(store, progress, entry, signature, 1)


@step
def _contains(store: Store, progress: Record, entry: int, signature: int, n: int) -> bool:
    if signature & ~store.sets[entry + _SIGNATURE]:
        return False
    return found_sets.count_marked(store, progress, found_sets.items_of(store, entry, _HEADER)) == n
