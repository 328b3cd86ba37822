"""The default back end: Dask's threaded scheduler, in this process."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import dask.threaded
from dask.task_spec import DataNode

from fimdist.runtime.locations import Location
from fimdist.runtime.memory import reuse
from fimdist.runtime.memory.budget import Budget
from fimdist.runtime.spill.storage import Storage
from fimdist.runtime.tasks import OnEnd, Outcome, Setting, Task, build_graph

# How long a stopped stage waits for its tasks. One that is compiling cannot notice sooner.
_STOP_SECONDS = 1.0


class Threads:
    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._pool = ThreadPoolExecutor(budget.workers, thread_name_prefix="fimdist")

    def execute(self, stage: str, tasks: Sequence[Task], on_end: OnEnd) -> None:
        stopped = threading.Event()
        setting = Setting(lambda: stopped.is_set, self.budget.is_tight)
        graph, keys = build_graph(stage, tasks, setting, _as_it_is)
        ours = set(keys)

        def posttask(key: Any, outcome: Outcome, graph: dict, state: dict, _: int) -> None:
            if key in ours and (more := on_end(key[-1], outcome)):
                nodes, followers = build_graph(stage, more, setting, _as_it_is)
                ours.update(followers)
                _start_next(nodes, graph, state)

        callbacks = [(None, None, None, posttask, None)]
        try:
            # Left out, `cache` and `chunksize` would come from the user's Dask configuration.
            dask.threaded.get(
                graph, keys, cache={}, chunksize=1, pool=self._pool, callbacks=callbacks
            )
        except BaseException:
            stopped.set()
            self._replace_pool()
            raise

    def require_shared(self, storage: Storage) -> None:
        pass

    def require_visible(self, files: Iterable[Location]) -> None:
        pass

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        reuse.release()

    def _replace_pool(self) -> None:
        waiter = threading.Thread(target=self._pool.shutdown, daemon=True)
        self._pool = ThreadPoolExecutor(self.budget.workers, thread_name_prefix="fimdist")
        waiter.start()
        waiter.join(_STOP_SECONDS)


def _as_it_is(value: Any) -> DataNode:
    return DataNode(None, value)


def _start_next(nodes: dict, graph: dict, state: dict) -> None:
    """Add tasks to a graph that is running, so that no thread idles until the others end.

    `dask.local` describes the state that it hands to callbacks; "ready" is a stack.
    """
    graph.update(nodes)
    for key in reversed(nodes):
        state["dependencies"][key] = state["dependents"][key] = set()
        state["ready"].append(key)
