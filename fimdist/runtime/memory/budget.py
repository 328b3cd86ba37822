"""How the memory budget is shared among tasks and spill."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import psutil
from dask.system import CPU_COUNT

from fimdist.options import LEAST_MEMORY, Resources

MB = 10**6

# Python with NumPy, pyarrow, Dask and Numba loaded, after it has compiled the small kernels.
PROCESS_BYTES = 270 * MB
# The part of that which a program holds before it calls us: Python and NumPy.
CALLER_BYTES = 25 * MB
# With less than this, a task's batches are so small that fewer workers are faster.
LEAST_TASK_BYTES = 64 * MB
# Tasks are served first up to this size, and spill held in memory after that.
AMPLE_TASK_BYTES = 256 * MB
# A Dask worker starts to spill its own data at this share of its limit, and pauses at 0.8.
WORKER_TARGET = 0.6

# The file with a control group's limit, by controller: cgroup v2 has no name, and v1 has one.
_CGROUP_LIMITS = {"": "memory.max", "memory": "memory.limit_in_bytes"}


class Budget(NamedTuple):
    """`workers` tasks run at once in `task_bytes` each, beside `shared_bytes` of held spill."""

    workers: int
    task_bytes: int
    shared_bytes: int

    @property
    def is_tight(self) -> bool:
        """Whether the memory that allocators keep for reuse could break the budget."""
        return self.task_bytes < 2 * AMPLE_TASK_BYTES


def local_budget(resources: Resources) -> Budget:
    """The budget for threads of this process. It has fewer workers where memory is short."""
    memory = max(min([resources.memory or _machine_bytes() // 2, *_address_room()]), LEAST_MEMORY)
    free = memory - PROCESS_BYTES + (0 if resources.whole_process else CALLER_BYTES)
    least_shared, most_shared = free // 6, free // 3
    workers = min(resources.workers or CPU_COUNT, (free - least_shared) // LEAST_TASK_BYTES)
    shared = max(least_shared, min(most_shared, free - workers * AMPLE_TASK_BYTES))
    return Budget(workers, (free - shared) // workers, shared)


def worker_task_bytes(memory_limit: int, threads: int) -> int:
    """What one task may use on a Dask worker. A limit of 0 is none."""
    limit = memory_limit or _machine_bytes() // 2
    return (int(limit * WORKER_TARGET) - PROCESS_BYTES) // threads


def available_bytes() -> int:
    """The memory that this process could still take, on its machine and in its container."""
    return min(
        psutil.virtual_memory().available, _machine_bytes() - psutil.Process().memory_info().rss
    )


def _address_room() -> Iterator[int]:
    """Half of what `ulimit -v` and `-d` leave. Libraries and threads reserve more than they use."""
    with suppress(ImportError):  # Windows has no such limits.
        import resource

        for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA):
            if (limit := resource.getrlimit(kind)[0]) != resource.RLIM_INFINITY:
                yield (limit - psutil.Process().memory_info().vms) // 2


@cache
def _machine_bytes() -> int:
    """The memory of the machine, or of the container, Slurm job or systemd unit."""
    return min([psutil.virtual_memory().total, *_cgroup_limits(Path("/"))])


def _cgroup_limits(root: Path) -> Iterator[int]:
    """Of this process's control group and those above it. `distributed` reads only the top one."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if name := _CGROUP_LIMITS.get(controller):
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError, ValueError):  # It is not mounted here, or says "max".
                    yield int((root / "sys/fs/cgroup" / controller / folder / name).read_text())
