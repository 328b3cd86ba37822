"""A run: stages of tasks on one back end, within one budget, journalled if there is an `out`."""

import copy
import logging
import re
import sys
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from fimdist.options import Resources
from fimdist.runtime.executors.threads import Threads
from fimdist.runtime.locations import Location
from fimdist.runtime.memory.budget import local_budget
from fimdist.runtime.parallelism import Parallelism
from fimdist.runtime.progress import Progress, open_progress
from fimdist.runtime.spill.checksums import part_checksums
from fimdist.runtime.spill.spill_files import file_sizes
from fimdist.runtime.spill.storage import Storage
from fimdist.runtime.tasks import Backend, Outcome, Task

if TYPE_CHECKING:
    from fimdist.runtime.journal import Journal

__all__ = ["Run", "RunReport", "Task", "open_run"]

T = TypeVar("T")
Follow = Callable[[str, Any], Iterable[Task]]

log = logging.getLogger("fimdist.tasks")


class Resumable(Protocol):
    """Where a run keeps its work, so that a later run can go on from there."""

    spill: Location
    parts: Location
    resumed: bool

    def begin(self, work_dir: str | None) -> AbstractContextManager["Journal"]: ...


class RunReport(NamedTuple):
    seconds: dict[str, float]
    """Per stage."""
    bytes_spilled: int
    tasks: int
    tasks_resumed: int
    """How many of `tasks` an earlier run had finished."""


class Run:
    """Each task may use `task_bytes`. If the run is `local`, tasks share this process."""

    def __init__(
        self, backend: Backend, storage: Storage, journal: "Journal | None", progress: Progress
    ) -> None:
        self.task_bytes = backend.budget.task_bytes
        self.local = backend.local
        self.storage = storage
        self._backend = backend
        self._journal = journal
        self._progress = progress
        self._seconds: dict[str, float] = {}
        self._spilled: list[int] = []
        self._tasks: Counter[str] = Counter()
        self._scope = ""

    @property
    def workers(self) -> int:
        """How many tasks run at once. On a cluster it may change from one stage to the next."""
        return self._backend.budget.workers

    @property
    def parallelism(self) -> Parallelism:
        return Parallelism(self.workers, self.local)

    def scoped(self, name: str) -> "Run":
        """This run with a part of the journal to itself, so that one job can run in it again."""
        run = copy.copy(self)
        run._scope = f"{self._scope}{name}/"
        return run

    def stage(
        self, name: str, tasks: Iterable[Task], follow: Follow | None = None
    ) -> dict[str, Any]:
        """Run the tasks that are not journalled, starting them in order.

        `follow(name, result)` is called on the driver for each task, resumed ones too, and gives
        more tasks for this stage. Returns the results by name: first those of `tasks`, in their
        order, and then those of the followers, sorted. Each stage of a run has its own name;
        "mine 2" and "mine 3" are shown and timed as "mine".
        """
        started = time.perf_counter()
        title = re.sub(r" \d.*", "", name)
        key, given = self._scope + name, list(tasks)
        results: dict[str, Any] = {}
        admitted: set[str] = set()

        def accept(task: str, result: Any) -> Iterable[Task]:
            results[task] = result
            return follow(task, result) if follow else ()

        def admit(new: Iterable[Task]) -> list[Task]:
            """Those of the new tasks, and of the resumed ones' followers, that have to run."""
            queue, unfinished = deque(new), []
            while queue:
                task = queue.popleft()
                assert task.name not in admitted, f"two tasks of {name} are named {task.name}"
                admitted.add(task.name)
                if self._journal and (key, task.name) in self._journal:
                    self._tasks["resumed"] += 1
                    queue.extend(accept(task.name, self._journal.take((key, task.name))))
                else:
                    unfinished.append(task)
            self._progress.update(title, len(results), len(admitted))
            return unfinished

        def on_end(task: str, outcome: Outcome) -> list[Task]:
            if self._journal:
                self._journal.record((key, task), outcome.result, outcome.part_checksums)
            part_checksums.get({}).update(outcome.part_checksums)
            self._spilled.append(outcome.bytes_spilled)
            log.debug("%s: %s took %.3f s", name, task, outcome.seconds)
            return admit(accept(task, outcome.result))

        if unfinished := admit(given):
            self._backend.execute(title, unfinished, on_end, grows=follow is not None)
        seconds = time.perf_counter() - started
        self._progress.finish(title, len(results), seconds)
        self._seconds[title] = self._seconds.get(title, 0.0) + seconds
        self._tasks["all"] += len(results)
        return {task.name: results.pop(task.name) for task in given} | dict(sorted(results.items()))

    def remember(self, name: str, compute: Callable[[], T]) -> T:
        """The value that an earlier attempt computed, or else a new one, journalled.

        Whatever depends on the workers or the budget goes through this, since those may change.
        """
        key = ("", self._scope + name)
        if self._journal and key in self._journal:
            return self._journal.take(key)
        value = compute()
        if self._journal:
            self._journal.record(key, value, {})
        return value

    def require_visible(self, files: Iterable[Location]) -> None:
        """Raise an error that names any worker which cannot see these input files."""
        self._backend.require_visible(files)

    def report(self) -> RunReport:
        tasks = self._tasks
        return RunReport(dict(self._seconds), sum(self._spilled), tasks["all"], tasks["resumed"])


@contextmanager
def open_run(resources: Resources, *, out: Resumable | None = None) -> Iterator[Run]:
    """A run on the given or active Dask client, or else on threads of this process."""
    with ExitStack() as stack:
        progress = stack.enter_context(closing(open_progress(resources.progress)))
        backend = stack.enter_context(closing(_backend(resources, progress)))
        if out is None:
            journal = None
            storage = Storage.temporary(resources.work_dir, backend.budget.shared_bytes)
        else:
            journal = stack.enter_context(out.begin(resources.work_dir))
            storage = Storage(out.spill, backend.budget.shared_bytes, out.parts)
            stack.callback(part_checksums.reset, part_checksums.set(journal.part_checksums))
            if out.resumed:
                progress.say("resuming an unfinished run")
        run = Run(backend, storage, journal, progress)
        stack.callback(file_sizes.reset, file_sizes.set(run._spilled))
        try:
            backend.require_shared(storage)
            yield run
        except BaseException:
            if out is None:
                storage.discard()
            raise


def _backend(resources: Resources, progress: Progress) -> Backend:
    if client := resources.client or _active_client():
        from fimdist.runtime.executors.cluster import Cluster

        return Cluster(client, progress)
    return Threads(local_budget(resources))


def _active_client() -> Any:
    """None within a Dask task, where any earlier task's `get_client` leaves a client active."""
    if (distributed := sys.modules.get("distributed")) is None:
        return None
    with suppress(ValueError):
        distributed.get_worker()
        return None
    with suppress(ValueError):
        return distributed.Client.current()
    return None
