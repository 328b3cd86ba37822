"""The back end for a small job that runs whole inside one task of a larger run."""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fimdist.runtime.memory.allocators import release_freed_memory
from fimdist.runtime.memory.budget import Budget
from fimdist.runtime.progress import Progress
from fimdist.runtime.run import Run
from fimdist.runtime.spill.storage import Storage
from fimdist.runtime.tasks import WORTH_RELEASING_SECONDS, Backend, OnEnd, Outcome, Task

_HELD_SHARE = 1 / 4  # of the job's memory, for its spill


class InTask(Backend):
    """Calls each task in turn. The task around them sees to cancelling and retries."""

    local = True

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def execute(self, stage: str, tasks: Sequence[Task], on_end: OnEnd, grows: bool) -> None:
        waiting, started = deque(tasks), time.perf_counter()
        while waiting:
            name, function, args = waiting.popleft()
            waiting.extendleft(reversed(on_end(name, Outcome(function(*args), 0.0, 0, {}))))
        # What a scan has freed would otherwise stay resident beside the next stage's buffers.
        if self.budget.is_tight and time.perf_counter() - started > WORTH_RELEASING_SECONDS:
            release_freed_memory()


@contextmanager
def run_in_task(outer: Storage, memory: int, kind: type[Run] = Run) -> Iterator[Run]:
    """A run with no journal. All that it spills ends with the `with`."""
    held = int(memory * _HELD_SHARE)
    storage = outer.inner(held)
    try:
        yield kind(InTask(Budget(1, memory - held, held)), storage, None, Progress())
    finally:
        storage.discard()
