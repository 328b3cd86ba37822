"""What the suites share: cases, the timing of calls, peers and processes, and the checks."""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from distributed import LocalCluster

from benchmarks.datasets import Datasets
from benchmarks.digest import Answer, digest, expected
from benchmarks.peers import Peer, PeerRun, in_memory, run_apart
from benchmarks.tables import Row, beside
from benchmarks.timing import Stopwatch, Timed

GNU_TIME = "/usr/bin/time"
FIMDIST = ("-m", "fimdist")
# No ratio of two counts comes near it, so rounding cannot cost a peer a rule.
RULES_CONFIDENCE = 0.8000001


class Case(NamedTuple):
    dataset: str
    min_count: int
    target: str = "all"

    def __str__(self) -> str:
        return f"{self.dataset} {self.min_count} {self.target}"


def cases(listing: str, target: str = "all") -> list[Case]:
    """The cases in a listing such as "chess 640, retail 5"."""
    return [Case(name, int(count), target) for name, count in map(str.split, listing.split(","))]


def flags(**options: Any) -> list:
    """Options of the Python API as words of the command line."""
    return [w for name, value in options.items() for w in (f"--{name.replace('_', '-')}", value)]


def loopback_cluster(workers: int = 2, **options: Any) -> LocalCluster:
    loopback = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        protocol="tcp",
        **loopback | options,
    )


class Process(NamedTuple):
    seconds: float
    peak_megabytes: int
    output: str


@dataclass
class Bench:
    data: Datasets
    scratch: Path
    stopwatch: Stopwatch
    only: str
    workers: int
    peer_limit: float
    peer_times: Path
    wrong: list[str] = field(default_factory=list)

    def select(self, candidates: Iterable) -> list:
        return [case for case in candidates if re.search(self.only, str(case))]

    def best(self, call: Callable[[], Any]) -> Timed:
        """The best time of several calls, each of which finds no output from the last."""
        return self.stopwatch.best(call, before=self._clear_output)

    def peer(self, key: str, peer: Peer, answer: Callable[[], Any] | None = None) -> PeerRun:
        """A peer's run, from the file of peer times if it is there.

        `answer` reads what the peer wrote, where its call returns nothing.
        """
        runs = json.loads(self.peer_times.read_text()) if self.peer_times.exists() else {}
        run = PeerRun(*runs[key]) if key in runs else None
        if run is None or (run.stopped and run.seconds < self.peer_limit):
            self._clear_output()
            run = run_apart(peer, self.stopwatch, self.peer_limit)
            if answer and not run.stopped:
                run = run._replace(answer=answer())
            self.peer_times.write_text(json.dumps(runs | {key: run}, indent=1))
        return run

    def compare(self, case: Case, seconds: float, itemsets: int, peers: Iterable[Callable]) -> Row:
        """A row with our time, each peer's on baskets in memory, and the least speed-up."""
        row = {"case": case, "itemsets": itemsets, "fimdist, s": seconds}
        job, runs = (self.data.text(case.dataset), case.min_count, case.target), []
        for peer in peers:
            run = self.peer(f"{peer.__name__} {case}", partial(in_memory.load, peer, *job))
            row[f"{peer.__name__.replace('_', ' ')}, s"], _ = beside(
                seconds, run.seconds, run.stopped
            )
            runs.append(run)
        self.check_number(case, itemsets, *(run.answer for run in runs if not run.stopped))
        fastest = min(runs, key=lambda run: run.seconds)
        return row | {"speed-up": beside(seconds, fastest.seconds, fastest.stopped)[1]}

    def process(self, *commands: Iterable, **environment: str) -> Process:
        """The best time and the highest peak resident size of Python processes, run in turn.

        GNU time starts them, because a child of this large process would inherit its peak.
        """
        peaks = self.scratch / "peaks"
        peaks.write_text("")
        python = [GNU_TIME, "-f", "%M", "-a", "-o", peaks, sys.executable]

        def run(command: Iterable) -> str:
            words = [str(word) for word in (*python, *command)]
            done = subprocess.run(
                words, env=os.environ | environment, capture_output=True, text=True
            )
            if done.returncode:
                raise RuntimeError(f"{' '.join(words)} failed: {done.stderr}")
            return done.stdout

        seconds, output = self.best(lambda: "".join(map(run, commands)))
        peak_kibibytes = max(map(int, peaks.read_text().split()))
        return Process(seconds, round(peak_kibibytes * 1024 / 1e6), output)

    def mine(self, case: Case, source: Path | None = None, **options: Any) -> Process:
        """The whole `fimdist mine` process, with its result left in `self.out()`."""
        source = source or self.data.text(case.dataset)
        options = {"workers": self.workers, "out": self.out()} | options
        words = flags(min_count=case.min_count, target=case.target, **options)
        return self.process([*FIMDIST, "mine", source, *words, "--json"])

    def out(self, name: str = "result") -> Path:
        return self.scratch / "out" / name

    def _clear_output(self) -> None:
        shutil.rmtree(self.scratch / "out", ignore_errors=True)
        (self.scratch / "out").mkdir()

    def right_answer(self, case: Case) -> Answer | None:
        return expected(self.data.public).get(case)

    def check(self, case: Case, result: Any = None) -> Answer:
        """Check a result, by default the last one written, against its digest if one is known."""
        answer = digest(self.out() if result is None else result)
        self.agree(case, answer, self.right_answer(case) or answer)
        return answer

    def check_number(self, case: Case, ours: int, *theirs: int) -> None:
        right = self.right_answer(case)
        self.agree(case, ours, *theirs, right.itemsets if right else ours)

    def agree(self, case: Any, *answers: Any) -> None:
        if any(answer != answers[0] for answer in answers):
            self.wrong.append(f"{case}: answers differ: {answers}")
            print(f"WRONG {self.wrong[-1]}", file=sys.stderr)
