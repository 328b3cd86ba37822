"""Running a job on each group. A job is a function of one group's input and a run.

A *bundle* is either several small groups that share a task, or one large group.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np

from fimdist.core.coded import runs
from fimdist.core.jit.arrays import Int64s
from fimdist.errors import FimdistError, RunError, TooLarge
from fimdist.runtime.executors.in_task import run_in_task
from fimdist.runtime.parallelism import LEAST_SEARCH_SECONDS
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.storage import Storage
from fimdist.store.contents import Contents
from fimdist.store.grouped_contents import GroupKeys
from fimdist.store.parts import PartReader, write_file

# More tasks even out the load, but each shares fewer searches and takes a block of every batch.
_TASKS_PER_WORKER = 3
# Of a task's memory: the input of its groups. The job on one group gets the rest.
_INPUT_SHARE = 1 / 3
# A job costs some time however small its group is: about as much as so many bytes of input.
_LEAST_GROUP_BYTES = 400_000
_SECONDS_PER_BYTE = 1.5e-8  # A small group's own job takes about 6 ms.
_BYTES_PER_CONTENTS = 4000  # in Python's objects, beside the labels and their counts

GroupJob = Callable[[Any, Run], Contents]
Inputs = Callable[[], Iterable[tuple[int, Any]]]
"""Gives each group of a bundle with its input, or with its `Contents` if those are known."""


@recorded
class Bundles(NamedTuple):
    """Bundle b has the groups from bounds[b] up to bounds[b + 1]."""

    bounds: Int64s
    large: np.ndarray  # whether a bundle is one group that is worth all workers

    def ranges(self) -> list[range]:
        return [range(start, stop) for start, stop in pairwise(self.bounds.tolist())]


def plan_bundles(nbytes: np.ndarray, run: Run) -> Bundles:
    """Adjacent groups share a task, as far as they fit its memory and its share of the work."""
    work = nbytes + _LEAST_GROUP_BYTES
    seconds = max(work.sum() * _SECONDS_PER_BYTE, LEAST_SEARCH_SECONDS)
    share = work.sum() / run.parallelism.tasks(seconds, _TASKS_PER_WORKER)
    loads = np.maximum(nbytes / (run.task_bytes * _INPUT_SHARE), work / share)
    bounds = np.array([0, *(groups.stop for groups in runs(loads, 1))])
    return Bundles(bounds, loads[bounds[:-1]] > 1)


def run_each(
    job: GroupJob,
    keys: GroupKeys,
    bundles: Bundles,
    inputs: Sequence[Inputs],
    run: Run,
    max_rows: int | None = None,
) -> list[Contents]:
    """What `job` gives for each group. There are `inputs` for each bundle."""
    found: list[Any] = [None] * len(keys)
    rows = nbytes = 0
    ranges = bundles.ranges()

    def accept(bundle: str, results: list[Contents]) -> list[Task]:
        nonlocal rows, nbytes
        for group, contents in zip(ranges[int(bundle)], results, strict=True):
            found[group], labels = contents, contents.catalog.labels
            rows += contents.rows()
            nbytes += _BYTES_PER_CONTENTS + labels.nbytes + 12 * len(labels)
        if max_rows and rows > max_rows:
            sizes = [contents.rows() if contents else 0 for contents in found]
            raise TooLarge(
                f"the groups have more than {max_rows:,} rows in all, of which "
                f"{keys.describe(int(np.argmax(sizes)))} has {max(sizes):,}; raise the threshold, "
                "add a min_count for small groups, or raise max_itemsets"
            )
        if nbytes > run.task_bytes * run.workers / 2:
            raise RunError(
                f"the frequent items of {len(keys):,} groups do not fit in memory; raise the "
                "threshold or memory, or group by a coarser column"
            )
        return []

    args = (run.storage, run.task_bytes)
    tasks = [
        Task(f"{b:06}", _run_bundle, (job, groups, keys.slice(groups), inputs[b], *args))
        for b, groups in enumerate(ranges)
        if not bundles.large[b]
    ]
    run.stage("groups", tasks, accept)
    for b in np.flatnonzero(bundles.large).tolist():
        ((group, given),) = inputs[b]()
        with _naming(keys, group):
            contents = run.remember(f"group {group}", partial(job, given, run.scoped(str(group))))
        accept(str(b), [contents])
    return found


def _run_bundle(
    job: GroupJob, groups: range, keys: GroupKeys, inputs: Inputs, storage: Storage, memory: int
) -> list[Contents]:
    """Each group's rows become one part in `storage`, the run's own. `keys` are these groups'."""
    found: dict[int, Contents] = {}

    def keep(group: int, contents: Contents, home: Storage | None) -> None:
        if storage.durable and contents.parts:
            reader: PartReader = PartReader(contents.form(), home)
            rows = chain.from_iterable(map(reader.read, contents.parts))
            contents = contents._replace(parts=[write_file(reader.form, storage, "group", rows)])
        else:
            spilled: list = contents.parts
            for block in home.read(spilled) if home else chain(*spilled):
                writer.add(group, *block)
        found[group] = contents

    with storage.spill("groups") as writer:
        for group, given in inputs():
            if isinstance(given, Contents):
                keep(group, given, None)
                continue
            with _naming(keys, group - groups.start), run_for_group(storage, memory) as run:
                keep(group, job(given, run), run.storage)
    for group, contents in found.items():
        if contents.parts and not storage.durable:
            found[group] = contents._replace(parts=[writer.spill.select(range(group, group + 1))])
    return [found[group] for group in groups]


def run_for_group(
    storage: Storage, task_bytes: int, kind: type[Run] = Run
) -> AbstractContextManager[Run]:
    return run_in_task(storage, int(task_bytes * (1 - _INPUT_SHARE)), kind)


@contextmanager
def _naming(keys: GroupKeys, group: int) -> Iterator[None]:
    try:
        yield
    except FimdistError as error:
        error.args = (f"in the group {keys.describe(group)}, {error}",)
        raise
