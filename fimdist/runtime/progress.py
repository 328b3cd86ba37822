"""Progress on standard error: bars on a terminal, and a few plain lines in a log."""

import sys
import time
from typing import Any

# A log gets a line when a stage has taken this long, and then one each time this much has passed.
_NOTABLE_SECONDS = 1.0
_LOG_INTERVAL_SECONDS = 30.0


class Progress:
    """Shows nothing. A stage calls `update` as it starts and as tasks end, and then `finish`."""

    def update(self, stage: str, done: int, total: int) -> None:
        pass

    def finish(self, stage: str, tasks: int, seconds: float) -> None:
        pass

    def say(self, line: str) -> None:
        pass

    def close(self) -> None:
        pass


class LogLines(Progress):
    """A stage that comes round several times in a row gets one line for them all."""

    def __init__(self) -> None:
        self._last = time.monotonic()
        self._stage, self._tasks, self._seconds = "", 0, 0.0

    def update(self, stage: str, done: int, total: int) -> None:
        if stage != self._stage:
            self.close()
            self._stage = stage
        if done and time.monotonic() - self._last >= _LOG_INTERVAL_SECONDS:
            self.say(f"{stage}: {self._tasks + done:,} of {self._tasks + total:,} tasks")

    def finish(self, stage: str, tasks: int, seconds: float) -> None:
        self._tasks, self._seconds = self._tasks + tasks, self._seconds + seconds

    def close(self) -> None:
        if self._seconds >= _NOTABLE_SECONDS:
            tasks = f"{self._tasks:,} of {self._tasks:,} tasks"
            self.say(f"{self._stage}: {tasks} in {self._seconds:.1f} s")
        self._tasks, self._seconds = 0, 0.0

    def say(self, line: str) -> None:
        print(line, file=sys.stderr, flush=True)
        self._last = time.monotonic()


class Bars(Progress):
    """A bar for each stage, cleared when the run ends."""

    def __init__(self) -> None:
        from rich import progress
        from rich.console import Console

        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._ids: dict[str, Any] = {}
        self._bars.start()

    def update(self, stage: str, done: int, total: int) -> None:
        if stage not in self._ids:
            self._ids[stage] = self._bars.add_task(stage)
        self._bars.update(self._ids[stage], completed=done, total=total)
        if done < total:  # A stage that comes round again restarts its clock.
            self._bars.tasks[self._ids[stage]].finished_time = None

    def say(self, line: str) -> None:
        self._bars.console.out(line, highlight=False)

    def close(self) -> None:
        self._bars.stop()


def open_progress(wanted: bool) -> Progress:
    if not wanted:
        return Progress()
    return Bars() if sys.stderr.isatty() else LogLines()
