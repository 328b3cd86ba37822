"""The default back end: Dask's local schedulers, on threads of this process."""

import threading
from collections import deque
from collections.abc import Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from typing import Any

import dask
import dask.threaded
from dask.task_spec import DataNode

from fimdist.runtime.memory import reuse
from fimdist.runtime.memory.budget import Budget
from fimdist.runtime.tasks import Backend, OnEnd, Outcome, Setting, Task, build_graph

# How long a stopped stage waits for its tasks. One that is compiling cannot notice sooner.
_STOP_SECONDS = 1.0
# On Windows, Ctrl-C is noticed only between waits.
_WAIT_SECONDS = 0.2


class Threads(Backend):
    """Passes `cache` and `chunksize` to Dask, or they would come from the user's configuration."""

    local = True

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self._pool = ThreadPoolExecutor(budget.workers, thread_name_prefix="fimdist")

    def execute(self, stage: str, tasks: Sequence[Task], on_end: OnEnd, grows: bool) -> None:
        stopped = threading.Event()
        setting = Setting(lambda: stopped.is_set, self.budget.is_tight, local=True)
        try:
            (self._run_each if grows else self._run_graph)(stage, tasks, on_end, setting)
        except BaseException:
            stopped.set()
            self._replace_pool()
            raise

    def close(self) -> None:
        self._pool.shutdown(wait=False)
        reuse.release()

    def _run_graph(
        self, stage: str, tasks: Sequence[Task], on_end: OnEnd, setting: Setting
    ) -> None:
        """One graph, so that what several tasks take from a Dask collection is computed once."""
        graph, keys = build_graph(stage, tasks, setting, _as_it_is)
        ours = set(keys)

        def posttask(key: Any, outcome: Outcome, *_: Any) -> None:
            if key in ours:
                on_end(key[-1], outcome)

        callbacks = [(None, None, None, posttask, None)]
        dask.threaded.get(graph, keys, cache={}, chunksize=1, pool=self._pool, callbacks=callbacks)

    def _run_each(self, stage: str, tasks: Sequence[Task], on_end: OnEnd, setting: Setting) -> None:
        """A graph for each task, since a running graph takes no more. Followers start next."""
        waiting = deque(tasks)
        running: dict[Future[Outcome], Task] = {}
        while waiting or running:
            while waiting and len(running) < self.budget.workers:
                task = waiting.popleft()
                graph, [key] = build_graph(stage, [task], setting, _as_it_is)
                future = self._pool.submit(
                    dask.get, graph, key, cache={}, chunksize=1, callbacks=[]
                )
                running[future] = task
            for future in wait(running, _WAIT_SECONDS, FIRST_COMPLETED).done:
                waiting.extendleft(reversed(on_end(running.pop(future).name, future.result())))

    def _replace_pool(self) -> None:
        waiter = threading.Thread(target=self._pool.shutdown, daemon=True)
        self._pool = ThreadPoolExecutor(self.budget.workers, thread_name_prefix="fimdist")
        waiter.start()
        waiter.join(_STOP_SECONDS)


def _as_it_is(value: Any) -> DataNode:
    return DataNode(None, value)
