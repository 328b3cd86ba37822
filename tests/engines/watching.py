"""Sees which techniques a search uses, by pausing it after each node and reading its frames."""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from fimdist.engines import miner
from fimdist.engines.database.loading import Loader
from fimdist.engines.engine import engine_for
from fimdist.engines.search import state

REPRESENTATIONS = {
    state.ARRAYS: "arrays",
    state.ROW_QUEUES: "row queues",
    state.AFOPT_TREE: "AFOPT-tree",
    state.FP_TREE: "FP-tree",
    state.BUCKETS: "buckets",
    state.BITMAPS: "bitmaps",
}
CHECKS = {state.BY_ELIMINATED: "eliminated items", state.BY_STORE: "store", state.BY_MERGE: "merge"}


@contextmanager
def watching(most_nodes=4000):
    """Gives a set of (depth, technique), which fills as searches run within the block."""
    seen, steps = set(), iter(range(most_nodes))

    def watched_engine(algorithm):
        class Watched(engine_for(algorithm)):
            def resume(self, search, work_limit):
                progress = search.progress[0]
                for _ in steps:
                    depth, work = int(progress["depth"]), int(progress["work"])
                    before = search.frames[depth].copy()
                    status = super().resume(search, min(work + 1, work_limit))
                    _note(seen, search, depth, before)
                    if status != state.PAUSED or progress["work"] == work:
                        return status
                return super().resume(search, work_limit)

        return Watched

    def load_bitmaps(*args, load=Loader.load_bitmaps):
        if fits := load(*args):
            seen.add((0, "streamed bitmaps"))
        return fits

    with (
        patch.object(miner, "engine_for", watched_engine),
        patch.object(Loader, "load_bitmaps", load_bitmaps),
    ):
        yield seen


def names(seen, depth=None):
    return {name for at, name in seen if depth in (None, at)}


def _rows_of_branch(search, frame):
    column = search.columns[frame["columns"] + frame["next"]]["at"]
    prefix, item = (
        search.words[at:][: frame["bitmaps"]["size"]] for at in (frame["prefix"], column)
    )
    return np.bitwise_count((prefix & item).view(np.uint64)).sum()


def _note(seen, search, depth, before):
    """What the frame has used to open a branch."""
    frame, parent = search.frames[depth], search.frames[max(0, depth - 1)]
    if frame["representation"] == state.LEAVES:
        return
    used = [REPRESENTATIONS.get(frame["representation"]), CHECKS.get(frame["check"])]
    if frame["representation"] == state.ROW_QUEUES and frame["row_queues"]["per_cell"] == 2:
        used.append("narrow rows")
    if frame["pairs"]:
        used.append("pair table" if before["pairs"] else "pairs in blocks")
    if search.goal.target == state.ALL and before["next"] - frame["next"] > 1:
        used.append("breadth first")
    tail = search.columns[frame["columns"] :][: frame["n_tail"]]["count"]
    assert depth == 0 or (np.diff(tail) <= 0).all(), "the tail is out of order"
    if frame["n_items"] > frame["n_tail"]:
        used.append("eliminated columns")
    are_bitmaps = frame["representation"] == parent["representation"] == state.BITMAPS
    if are_bitmaps and frame["bitmaps"] != parent["bitmaps"]:
        has_merged = 64 * frame["bitmaps"]["size"] < _rows_of_branch(search, parent)
        used.append("reduction" if has_merged else "compaction")
    seen.update((depth, name) for name in used if name)
