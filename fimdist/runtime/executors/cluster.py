"""The back end for a `distributed` cluster."""

import pickle
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from dask import task_spec
from distributed import Client, Future, KilledWorker, as_completed, get_worker, worker_client
from distributed.client import ClosedClientError, FutureCancelledError
from distributed.comm import CommClosedError
from distributed.protocol.pickle import dumps

from fimdist.errors import OptionError, RunError
from fimdist.runtime.executors.checks import (
    Expectation,
    check_once,
    check_scheduler,
    check_workers,
    versions,
)
from fimdist.runtime.locations import Location, unique_token
from fimdist.runtime.memory.budget import LEAST_TASK_BYTES, Budget, worker_task_bytes
from fimdist.runtime.progress import Progress
from fimdist.runtime.spill.storage import Storage
from fimdist.runtime.tasks import OnEnd, Outcome, Setting, Task, build_graph

# A partitioned table may have thousands of folders, all on one mount.
_FOLDERS_CHECKED = 16
# How often a task looks whether its stage has stopped. On an object store that is a request.
_LOOK_SECONDS = 1.0


class Cluster:
    """Dask cannot stop a running task. So tasks watch a marker file in the work folder, which the
    driver deletes when their stage fails. The same file proves that a worker shares the folder.
    """

    local = False

    def __init__(self, client: Client, progress: Progress) -> None:
        if not isinstance(client, Client):
            raise OptionError(f"client must be a distributed.Client, not a {type(client).__name__}")
        self._client = client
        self._expected = Expectation(versions())
        self._folders: list[Location] = []
        while not (workers := client.scheduler_info(n_workers=-1)["workers"]):
            progress.say("waiting for the cluster's first worker")
            client.submit(int, pure=False).result()  # An adaptive cluster grows only for work.
        self.budget = _budget(workers)
        self._exits = ExitStack()
        with suppress(ValueError):  # The driver is no Dask task.
            # A task that waits for others must give up its thread, which they may need.
            self._exits.enter_context(worker_client())

    def require_shared(self, storage: Storage) -> None:
        storage.make_folder()
        self._folders = [folder for folder in (storage.folder, storage.parts) if folder]
        self._place_markers()
        check_workers(self._client, self._expected)
        check_scheduler(self._client)

    def require_visible(self, files: Iterable[Location]) -> None:
        one_a_folder = list({file.parent: file for file in files}.values())
        sample = one_a_folder[:: len(one_a_folder) // _FOLDERS_CHECKED + 1]
        self._expected = self._expected._replace(inputs=tuple(sample))
        check_workers(self._client, self._expected)

    def execute(self, stage: str, tasks: Sequence[Task], on_end: OnEnd, grows: bool) -> None:
        self._place_markers()
        # Dask gives up on every task that was near a dying worker, so each gets a turn alone.
        suspects = self._run(stage, tasks, on_end)
        while suspects:
            suspect = suspects.pop()
            suspects += self._run(stage, [suspect], on_end)
            if suspect.name in (task.name for task in suspects):
                raise RunError(
                    f"workers keep dying in task {suspect.name} of stage {stage}; "
                    "see their logs, and give them more memory or fewer threads"
                )
        threads = self._client.scheduler_info(n_workers=0)["total_threads"]
        self.budget = self.budget._replace(workers=max(threads, 1))

    def close(self) -> None:
        self._exits.close()

    def _place_markers(self) -> None:
        if not self._expected.markers:
            self._expected = self._expected._replace(markers=tuple(map(_mark, self._folders)))

    def _stop_tasks(self) -> None:
        with suppress(OSError):  # Then they run to their end.
            self._expected.markers[0].delete_file()
        self._expected = self._expected._replace(markers=())

    def _run(self, stage: str, tasks: Sequence[Task], on_end: OnEnd) -> list[Task]:
        """Run the tasks and their followers. Returns those that Dask blames for dead workers."""
        label = f"{stage}-{unique_token()}"
        setting = Setting(partial(_enter, self._expected), self.budget.is_tight)
        running: dict[Future, Task] = {}
        ended = as_completed(loop=self._client.loop)

        def submit(tasks: Sequence[Task]) -> None:
            if tasks:
                graph, keys = build_graph(label, tasks, setting, _pickled)
                futures = self._client.get(graph, keys, sync=False)
                running.update(zip(futures, tasks, strict=True))
                ended.update(futures)

        suspects = []
        try:
            submit(tasks)
            for batch in ended.batches():
                for future, fetched in zip(batch, self._fetch(batch), strict=True):
                    task = running[future]
                    try:
                        outcome = fetched or future.result()  # which raises the task's error
                    except KilledWorker:
                        suspects.append(task)
                    else:
                        submit(on_end(task.name, outcome))
                    # A result that stayed on its worker would be computed again if that died.
                    del running[future]
                    future.release()
        except (FutureCancelledError, CommClosedError, ClosedClientError):
            raise RunError(
                f"the cluster went away during stage {stage}; "
                "run the same command again when the scheduler is up"
            ) from None
        finally:
            for future in running:
                future.release()
            if running:
                self._stop_tasks()
        return suspects

    def _fetch(self, futures: list[Future]) -> list[Outcome | None]:
        """The outcomes in one round trip, with None for each task that failed."""
        finished = {at: future for at, future in enumerate(futures) if future.status == "finished"}
        try:
            outcomes = self._client.gather(finished, errors="skip") if finished else {}
        except OSError as error:  # Dask's time-out for a connection has no class of its own.
            raise CommClosedError from error
        return [outcomes.get(at) for at in range(len(futures))]


def _budget(workers: dict[str, dict]) -> Budget:
    """The budget that fits the smallest worker."""
    task_bytes = {
        address: worker_task_bytes(worker["memory_limit"], worker["nthreads"])
        for address, worker in workers.items()
    }
    smallest = min(task_bytes, key=task_bytes.__getitem__)
    if task_bytes[smallest] < LEAST_TASK_BYTES:
        raise OptionError(
            f"worker {smallest} has too little memory for its threads; "
            "give each worker 500 MB and 110 MB a thread, or more"
        )
    return Budget(sum(worker["nthreads"] for worker in workers.values()), task_bytes[smallest], 0)


def _pickled(value: Any) -> task_spec.Task:
    """The scheduler unpickles a graph. This way it loads neither our data nor Numba to do so."""
    return task_spec.Task(None, partial(pickle.loads, dumps(value)))


def _mark(folder: Location) -> Location:
    """A new file, which only a worker that truly shares `folder` can see."""
    marker = folder / f"marker-{unique_token()}"  # It goes when the folder does.
    marker.write_bytes(b"")
    return marker


def _enter(expected: Expectation) -> Callable[[], bool]:
    """Check a worker that joined late. Returns the test for whether the task's stage stopped."""
    check_once(get_worker().address, expected)
    next_look = time.monotonic() + _LOOK_SECONDS

    def has_stopped() -> bool:
        nonlocal next_look
        if time.monotonic() >= next_look:
            if not expected.markers[0].exists():
                return True
            next_look = time.monotonic() + _LOOK_SECONDS
        return False

    return has_stopped
