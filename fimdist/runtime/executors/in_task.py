"""The back end for a small job that runs whole inside one task of a larger run."""

from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from fimdist.runtime.memory.budget import Budget
from fimdist.runtime.progress import Progress
from fimdist.runtime.run import Run
from fimdist.runtime.spill.storage import Storage
from fimdist.runtime.tasks import Backend, OnEnd, Outcome, Task

_HELD_SHARE = 1 / 4  # of the job's memory, for its spill


class InTask(Backend):
    """Calls each task in turn. The task around them sees to cancelling, retries and memory."""

    local = True

    def __init__(self, budget: Budget) -> None:
        self.budget = budget

    def execute(self, stage: str, tasks: Sequence[Task], on_end: OnEnd, grows: bool) -> None:
        waiting = deque(tasks)
        while waiting:
            name, function, args = waiting.popleft()
            waiting.extendleft(reversed(on_end(name, Outcome(function(*args), 0.0, 0, {}))))


@contextmanager
def run_in_task(outer: Storage, memory: int, kind: type[Run] = Run) -> Iterator[Run]:
    """A run with no journal. All that it spills ends with the `with`."""
    held = int(memory * _HELD_SHARE)
    storage = outer.inner(held)
    try:
        yield kind(InTask(Budget(1, memory - held, held)), storage, None, Progress())
    finally:
        storage.discard()
