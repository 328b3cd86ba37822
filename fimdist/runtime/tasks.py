"""Tasks, and the interface of a back end: it runs them, and calls back as each one ends."""

import operator
import time
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, Protocol

from dask import task_spec
from dask.delayed import Delayed

from fimdist.runtime.cancel import check_cancelled, is_cancelled
from fimdist.runtime.locations import Location
from fimdist.runtime.memory import reuse
from fimdist.runtime.memory.allocators import release_freed_memory, tuned_malloc
from fimdist.runtime.memory.budget import Budget
from fimdist.runtime.retries import with_retries
from fimdist.runtime.spill.checksums import part_checksums
from fimdist.runtime.spill.spill_files import file_sizes
from fimdist.runtime.spill.storage import Storage

# A task that ends sooner has freed too little to pay for returning it.
WORTH_RELEASING_SECONDS = 0.01

GraphKey = tuple[str, str, str]
GraphNode = task_spec.Task | task_spec.DataNode


class Task(NamedTuple):
    """The call `function(*args)`. An argument that is a Dask Delayed is computed first.

    The name is unique in its stage and the same in a resumed run. A task may run twice.
    """

    name: str
    function: Callable[..., Any]
    args: tuple


class Outcome(NamedTuple):
    result: Any
    seconds: float
    bytes_spilled: int
    part_checksums: dict[str, str]


OnEnd = Callable[[str, Outcome], Sequence[Task]]
"""Called on the driver with a task's name and outcome; returns more tasks, without Delayeds."""


class Backend(Protocol):
    """A back end whose tasks run in this process inherits the checks, which then do nothing."""

    budget: Budget
    local: bool
    """Whether tasks run in this process."""

    def execute(self, stage: str, tasks: Sequence[Task], on_end: OnEnd, grows: bool) -> None:
        """Run the tasks. Only if the stage `grows` may `on_end` give more."""

    def require_shared(self, storage: Storage) -> None:
        """Raise an error unless every worker can use the storage."""
        return

    def require_visible(self, files: Iterable[Location]) -> None:
        """Raise an error unless every worker sees these files."""
        return

    def close(self) -> None:
        return


class Setting(NamedTuple):
    """What a back end puts around each task, where it runs."""

    enter: Callable[[], Callable[[], bool]]
    """Called as the task starts; returns the test for whether it has been cancelled."""
    tight: bool
    local: bool = False


def build_graph(
    label: str, tasks: Sequence[Task], setting: Setting, node_of: Callable[[Any], GraphNode]
) -> tuple[dict, list[GraphKey]]:
    """A Dask graph of the tasks and the Delayeds that they take, and each task's key.

    `node_of(value)` carries a value to where it is used. The dashboard groups keys by `label`.
    Dask starts independent tasks in descending order of their keys, hence the countdown.
    """
    values = {id(value): value for task in tasks for value in (task.function, *task.args)}
    nodes = {
        at: task_spec.TaskRef(value.key) if isinstance(value, Delayed) else node_of(value)
        for at, value in values.items()
    }
    layers = {id(value.dask): value.dask for value in values.values() if isinstance(value, Delayed)}
    graph = {key: node for layer in layers.values() for key, node in layer.items()}
    attempt = node_of(partial(_attempt, setting))
    keys = [(label, f"{len(tasks) - at:07d}", task.name) for at, task in enumerate(tasks)]
    for key, task in zip(keys, tasks, strict=True):
        call = (nodes[id(value)] for value in (task.function, *task.args))
        graph[key] = task_spec.Task(key, operator.call, attempt, *call)
    return graph, keys


def _attempt(setting: Setting, function: Callable, *args: Any) -> Outcome:
    spilled: list[int] = []
    checksums: dict[str, str] = {}
    context = copy_context()
    context.run(is_cancelled.set, setting.enter())
    context.run(file_sizes.set, spilled)
    context.run(part_checksums.set, checksums)
    context.run(check_cancelled)
    reuse.before_task(function)
    started = time.perf_counter()
    with tuned_malloc(setting.tight):
        result = context.run(with_retries, partial(function, *args))
    seconds = time.perf_counter() - started
    if not setting.local:
        reuse.release_later()
    if setting.tight and seconds > WORTH_RELEASING_SECONDS:
        release_freed_memory()
    return Outcome(result, seconds, sum(spilled), checksums)
