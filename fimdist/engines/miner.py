"""Mining one task within a memory budget. What does not fit, or takes too long, is handed back to
the driver as further tasks.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fimdist.core.coded import Lists
from fimdist.core.jit.arrays import Int64s
from fimdist.core.jit.compiler import kernel
from fimdist.engines.database.loading import ROWS_SHARE, Blocks, Loader, may_lack_short_rows
from fimdist.engines.engine import Engine, engine_for
from fimdist.engines.families import Families
from fimdist.engines.search import frames, state
from fimdist.engines.search.horizontal import has_only_leaves
from fimdist.engines.search.node import report
from fimdist.engines.search.state import Goal, Search
from fimdist.engines.search.workspace import ENGINE_SHARE, Workspace
from fimdist.engines.tally import TooManyToCount, members_by_length
from fimdist.engines.task import Node, SearchTask

_WORK_PER_CALL = 200_000_000  # under a tenth of a second, so that an interrupt is seen soon
# After handing branches back, a task goes on for this share of its allowance: what it keeps lies
# deeper, and is small.
_GRACE = 1 / 8


class Setup(NamedTuple):
    """What all the tasks of a job have in common."""

    goal: Goal
    algorithm: str
    all_items: int
    longest: int  # no itemset has more items
    memory: int
    work: int  # the allowance of one task, in the search's own count, so a retry splits alike
    bitmaps_first: bool = False  # rather than only where a task's rows do not fit
    top_k: bool = False


class Found(NamedTuple):
    families: Families
    pivots: range


class Miner:
    """Mines a task. `goal` may be tightened between batches; `work_per_call` sets their pace."""

    def __init__(self, setup: Setup, blocks: Blocks, workspace: Workspace) -> None:
        self.goal = setup.goal
        self.handed_back: list[SearchTask] = []
        self.work = 0
        self.work_per_call = _WORK_PER_CALL
        self._setup, self._blocks, self._workspace = setup, blocks, workspace
        self._earlier = np.zeros((1, 1), np.int64)
        self._search: Search | None = None
        self._allowance = setup.work

    def by_length(self) -> Counter[int]:
        """How many itemsets, or candidates, of each length it has found so far."""
        return members_by_length(self.goal, self._scaled(self._tally()))

    def nodes(self) -> tuple[int, float]:
        """How many nodes it has reported, and how many it would have with a `chance` of 1."""
        return int(self._tally().sum()), float(self._scaled(self._tally()).sum())

    def _tally(self) -> Int64s:
        """[e, c] is the number of families with e perfect extensions and c other items."""
        if self._search is None:
            return self._earlier
        tally = self._search.out.tally.reshape(-1, state.DEEPEST)
        used = np.flatnonzero(tally.any(axis=1)).max(initial=0) + 1
        n_head = int(self._search.frames[0]["n_head"])
        total = np.zeros((max(used, len(self._earlier)), n_head + state.DEEPEST), np.int64)
        total[:used, n_head:] = tally[:used]
        total[: len(self._earlier), : self._earlier.shape[1]] += self._earlier
        return total

    def _scaled(self, tally: Int64s) -> np.ndarray:
        if self.goal.chance == 1:
            return tally
        draws = np.arange(-2, tally.shape[1] - 2).clip(0, 300)  # more would underflow
        return tally / self.goal.chance**draws

    def mine(self, task: SearchTask | None) -> Iterator[Found]:
        """Batches of families, maybe empty, at least every tenth of a second of search."""
        planes = None  # of the task's rows, once a pass has counted them
        if task and may_lack_short_rows(self.goal, task.node):
            task = task._replace(node=self._recount(task.node))
        while task:
            engine = self._begin(task)
            search = engine.search
            if task.start == task.stop:
                _report(search, 0)
                yield _drain(search, task.node)._replace(pivots=range(0))
                return
            loader = Loader(search, task, self._blocks, self._setup.all_items)
            single = task.stop - task.start == 1
            if self._load(engine, task, loader, planes):
                yield from self._run(engine, task)
                if not (single and self.handed_back and self.handed_back[0].node is task.node):
                    return
                self.handed_back.clear()
            elif not single:
                # The plan has sized a root's tasks to fit, so half of one most likely does.
                most_cells = np.inf if task.node.is_root else len(search.cells) * ROWS_SHARE
                self.handed_back += task.shrink(most_cells)
                return
            # One branch that does not fit joins the head, and its own branches become the task.
            frames.write_task(search, task)
            below = loader.open_branch(planes := np.zeros(state.PLANES, np.int64))
            yield _drain(search, task.node)
            task = SearchTask.whole(frames.read_node(search, 1, task.node)) if below else None
            del engine, search, loader

    def _recount(self, node: Node) -> Node:
        whole = SearchTask.whole(node)
        search = self._begin(whole).search
        return Loader(search, whole, self._blocks, self._setup.all_items).recounted()

    def _begin(self, task: SearchTask) -> Engine:
        setup, node = self._setup, task.node
        depth = len(node.head) - node.n_given
        # Half of a head's subsets are at least half as long, and each is a node to visit.
        is_endless = depth >= max(state.DEEPEST - 1, 2 * self.goal.min_length)
        if is_endless and self.goal.target == state.ALL and not setup.top_k:
            raise TooManyToCount(
                f"there are more than 2**{state.DEEPEST - 2} frequent itemsets; "
                'raise the threshold, set max_length, or use target="maximal"'
            )
        self._earlier, self._search = self._tally(), None
        n_items = frames.visible_items(self.goal, task)
        # Eliminated items make a branch's rows longer than the estimate.
        largest = task.largest_branch() if node.is_root and node.sharded else np.inf
        self._search = search = self._workspace.new_search(self.goal, n_items, largest)
        frames.write_task(search, task)
        return engine_for(setup.algorithm)(
            search, int(setup.memory * ENGINE_SHARE), setup.all_items
        )

    def _load(
        self, engine: Engine, task: SearchTask, loader: Loader, planes: Int64s | None
    ) -> bool:
        """Give frame 0 its database, if that fits."""
        search, node, frame = engine.search, task.node, engine.search.frames[0]
        if has_only_leaves(self.goal, len(node.head), frame["n_items"]):
            return True
        streams = engine.uses_bitmaps and (
            self._setup.bitmaps_first or loader.must_stream_bitmaps()
        )
        if streams and loader.load_bitmaps(planes):
            return True
        if task.stop - task.start == 1 and node.counts[task.start] > len(search.gathered.weights):
            return False
        frame["representation"] = state.UNLOADED
        engine.load(loader)
        if frame["representation"] != state.UNLOADED:
            return True
        frames.write_task(search, task)
        return engine.uses_bitmaps and loader.load_bitmaps(planes)

    def _run(self, engine: Engine, task: SearchTask) -> Iterator[Found]:
        search, progress, status = engine.search, engine.search.progress[0], state.RUNNING
        while status != state.DONE:
            progress["work"] = 0
            limit = min(self.work_per_call, max(1, self._allowance - self.work))
            self.work_per_call = min(3 * self.work_per_call, _WORK_PER_CALL)
            status = engine.resume(search._replace(goal=self.goal), limit)
            self.work += int(progress["work"])
            self._hand_back(search, task.node, status)
            yield _drain(search, task.node)

    def _hand_back(self, search: Search, origin: Node, status: int) -> None:
        """Make tasks of the branches that did not fit, or that the allowance does not cover."""
        depth = int(search.progress[0]["depth"])
        stack = search.frames[: depth + 1]
        is_stored = stack["check"] == state.BY_STORE
        if status == state.PAUSED and self.work >= self._allowance:
            self._allowance = self.work + int(self._setup.work * _GRACE)
            depth = int(np.argmax(stack["next"] > stack["stop"]))
            if is_stored[depth]:  # another task could not see the store
                return
        elif status in (state.PAUSED, state.DONE):
            return
        levels = range(depth, depth + 1)
        if status == state.BRANCH_TOO_LARGE:
            node, branch = frames.read_node(search, depth, origin), int(stack[depth]["next"])
            self.handed_back.append(SearchTask(node, branch, branch + 1))
            levels = range(0)
        if is_stored[depth]:
            # The store will lack what the branches given away find, so all later ones go too.
            levels = range(int(np.argmax(is_stored)), depth + 1)
        for level in levels:
            rest = frames.take_rest(search, level, origin)
            if rest.start < rest.stop:
                self.handed_back += rest.split() if status == state.PAUSED else [rest]


@kernel
def _report(search: Search, depth: int) -> None:
    report(search, depth)


def _drain(search: Search, origin: Node) -> Found:
    """Empty the output."""
    out, n = search.out, int(search.progress[0]["families"])
    search.progress[0]["families"] = 0
    items = Lists._make(array.copy() for array in out.items.filled(n))
    return Found(Families(items, out.optional[:n].copy(), out.counts[:n].copy()), origin.pivots)
