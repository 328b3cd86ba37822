"""Into how many tasks a stage's work is cut."""

import math
from typing import NamedTuple

from fimdist.runtime.records import recorded

# What a task costs a cluster's scheduler and the driver, one after the other. Measured with empty
# tasks on a loopback cluster.
DISPATCH_SECONDS = 0.002
# More tasks even out the load, but each has costs of its own: 3 to 6 measured within a tenth.
_TASKS_PER_WORKER = 4

# Few rows may hide a long search, which only the search itself shows.
LEAST_SEARCH_SECONDS = 2


@recorded
class Parallelism(NamedTuple):
    workers: int
    local: bool

    def tasks(self, seconds: float, per_worker: int = _TASKS_PER_WORKER) -> int:
        """For work that would take one core about so long.

        On a cluster, n tasks take seconds / n + n * DISPATCH_SECONDS at best. That is least at a
        square root, so further workers are left idle where they would only slow the stage.
        """
        even = per_worker * self.workers
        if self.local:
            return even
        return self.in_whole_rounds(
            min(even, math.ceil(math.sqrt(seconds / DISPATCH_SECONDS))) or 1
        )

    def in_whole_rounds(self, tasks: int) -> int:
        """So many equal tasks, less those that would run while most workers wait."""
        return tasks - tasks % self.workers or tasks
