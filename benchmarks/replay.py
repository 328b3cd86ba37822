"""A model of the speed-up on many workers, replayed from task times measured on one core.

    python -m benchmarks.replay T10I4D10M.dat --min-count 1000

For each number of workers the real job is planned for that many, and its tasks are run one at a
time, with spill and result on disk. Their times are then dealt out to the workers in the order
that the scheduler would start them. The model has no network, and a disk that never saturates.
For as many workers as this machine has cores, the job also runs on a real loopback cluster.
"""

import heapq
import os
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

import click
from dask.utils import parse_bytes

import fimdist
from benchmarks.bench import loopback_cluster
from fimdist.jobs.mine import driver
from fimdist.jobs.warmup import warm_up
from fimdist.options import Query
from fimdist.runtime.locations import locate
from fimdist.runtime.memory.budget import PROCESS_BYTES, WORKER_TARGET, Budget
from fimdist.runtime.parallelism import DISPATCH_SECONDS
from fimdist.runtime.progress import Progress
from fimdist.runtime.run import Run
from fimdist.runtime.spill.storage import Storage
from fimdist.runtime.tasks import OnEnd, Outcome, Task

# From submitting an empty task to having its result, on a loopback cluster.
ROUND_TRIP_SECONDS = 0.01


class Replay:
    """A back end that runs each task at once, and keeps the clock of a cluster."""

    local = False

    def __init__(self, budget: Budget) -> None:
        self.budget = budget
        self.tasks = 0
        self.task_seconds = 0.0
        self.clock = 0.0

    def execute(self, stage: str, tasks: Sequence[Task], on_end: OnEnd, grows: bool) -> None:
        free_at = [self.clock] * self.budget.workers
        waiting = [(self.clock, task) for task in tasks]
        ends = []
        for ready, task in waiting:  # Followers join the end of the list.
            started = time.process_time()
            result = task.function(*task.args)
            seconds = time.process_time() - started
            end = max(heapq.heappop(free_at), ready + ROUND_TRIP_SECONDS) + seconds
            heapq.heappush(free_at, end)
            ends.append(end)
            waiting += [(end, new) for new in on_end(task.name, Outcome(result, seconds, 0, {}))]
            self.tasks += 1
            self.task_seconds += seconds
        for end in sorted(ends):
            self.clock = max(self.clock, end) + DISPATCH_SECONDS

    def require_visible(self, files: object) -> None:
        pass


def model(source: Path, query: Query, budget: Budget) -> tuple[Replay, float]:
    """The replayed back end, and the seconds that the driver worked alone."""
    backend = Replay(budget)
    with tempfile.TemporaryDirectory(prefix="fimdist-replay-") as folder:
        storage = Storage(locate(folder), parts=locate(folder))
        started = time.process_time()
        driver.mine(fimdist.read(source), query, Run(backend, storage, None, Progress()))
        return backend, time.process_time() - started - backend.task_seconds


def real(source: Path, options: dict, budget: Budget) -> float:
    limit = int((budget.task_bytes + PROCESS_BYTES) / WORKER_TARGET)
    with (
        loopback_cluster(budget.workers, memory_limit=limit) as cluster,
        cluster.get_client() as client,
        tempfile.TemporaryDirectory(prefix="fimdist-replay-") as folder,
    ):
        client.run(warm_up)
        started = time.perf_counter()
        fimdist.mine(source, **options, client=client, out=Path(folder, "result"))
        return time.perf_counter() - started


@click.command(context_settings={"show_default": True})
@click.argument("source", type=click.Path(exists=True, path_type=Path))
@click.option("--min-count", type=int, required=True)
@click.option("--target", default="all")
@click.option("--task-memory", default="1GB", help="What each worker thread may use.")
@click.option("--workers", "ladder", type=int, multiple=True, default=(2, 8, 64, 256))
def main(source: Path, task_memory: str, ladder: Sequence[int], **options) -> None:
    """Print the modelled time of a job on each number of workers, as a Markdown table."""
    query, task_bytes = Query(**options), parse_bytes(task_memory)
    warm_up()
    click.echo(
        "| Workers | Tasks | Work in all, s | Driver alone, s | Time, s | Speed-up | Real, s |"
    )
    click.echo("|---:|---:|---:|---:|---:|---:|---:|")
    on_one = None
    for workers in (1, *ladder):
        budget = Budget(workers, task_bytes, 0)
        backend, alone = model(source, query, budget)
        check = f"{real(source, options, budget):.1f}" if workers <= os.cpu_count() else ""
        seconds = backend.clock + alone
        on_one = on_one or seconds
        click.echo(
            f"| {workers} | {backend.tasks:,} | {backend.task_seconds:.1f} | {alone:.2f} "
            f"| {seconds:.1f} | {on_one / seconds:.1f} | {check} |"
        )


if __name__ == "__main__":
    main()
