"""Tasks, and the one thing that a back end does: run these, and call me as each ends."""

import time
from collections.abc import Callable, Iterable, Sequence
from contextvars import copy_context
from functools import partial
from typing import Any, NamedTuple, Protocol

from dask import task_spec
from dask.delayed import Delayed

from fimdist.runtime.budget import Budget, release_freed_memory, tune_malloc
from fimdist.runtime.cancel import check_cancelled, is_cancelled
from fimdist.runtime.files import Location
from fimdist.runtime.spill import file_sizes
from fimdist.runtime.storage import Storage

# A task that ends sooner has freed too little to pay for returning it.
_WORTH_RELEASING_SECONDS = 0.01

Key = tuple[str, str, str]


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


OnEnd = Callable[[str, Outcome], Sequence[Task]]
"""Called on the driver with a task's name and outcome; returns more tasks for the stage."""


class Backend(Protocol):
    budget: Budget

    def execute(self, stage: str, tasks: Sequence[Task], on_end: OnEnd) -> None: ...

    def require_shared(self, storage: Storage) -> None:
        """Raise an error unless every worker can use the storage."""

    def require_visible(self, files: Iterable[Location]) -> None:
        """Raise an error unless every worker sees these files."""

    def close(self) -> None: ...


class Setting(NamedTuple):
    """What a back end puts around each task, where it runs."""

    enter: Callable[[], Callable[[], bool]]
    """Called as the task starts; returns the test for whether it has been cancelled."""
    tight: bool


def build_graph(label: str, tasks: Sequence[Task], setting: Setting) -> tuple[dict, list[Key]]:
    """A Dask graph of the tasks and the Delayeds that they take, and each task's key.

    The dashboard groups keys by `label`. Dask starts independent tasks in descending order of
    their keys, hence the countdown.
    """
    graph: dict[Any, Any] = {}
    inputs = {}
    keys = []
    for position, task in enumerate(tasks):
        key = (label, f"{len(tasks) - position:07d}", task.name)
        lazy = {i: arg for i, arg in enumerate(task.args) if isinstance(arg, Delayed)}
        inputs.update({id(arg.dask): arg.dask for arg in lazy.values()})
        # Inside a partial, Dask does not search the arguments for keys.
        plain = [None if i in lazy else arg for i, arg in enumerate(task.args)]
        call = partial(_attempt, setting, task.function, plain, list(lazy))
        graph[key] = task_spec.Task(key, call, *(task_spec.TaskRef(a.key) for a in lazy.values()))
        keys.append(key)
    for layer in inputs.values():
        graph.update(layer)
    return graph, keys


def _attempt(
    setting: Setting, function: Callable, args: list, positions: list[int], *computed: Any
) -> Outcome:
    filled = dict(enumerate(args)) | dict(zip(positions, computed, strict=True))
    spilled: list[int] = []
    context = copy_context()
    context.run(is_cancelled.set, setting.enter())
    context.run(file_sizes.set, spilled)
    context.run(check_cancelled)
    tune_malloc(setting.tight)
    started = time.perf_counter()
    result = context.run(function, *filled.values())
    seconds = time.perf_counter() - started
    if setting.tight and seconds > _WORTH_RELEASING_SECONDS:
        release_freed_memory()
    return Outcome(result, seconds, sum(spilled))
