"""The other miners. A peer is a function that imports and prepares, and returns the call to time.

Each runs in a process of its own, since nothing else can stop a call into C or Rust.
"""

import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.timing import Stopwatch

PYFIM_TARGETS = {"all": "s", "closed": "c", "maximal": "m"}
PYFIM_OPTIONS = {"eclat": {}, "fpgrowth": {"algo": "c"}}  # its two fast algorithms

Call = Callable[[], Any]
Peer = Callable[[], Call]


class PeerRun(NamedTuple):
    seconds: float  # of the call alone, or the limit at which it was stopped
    answer: Any
    process_seconds: float = 0  # from start to exit, with one call
    stopped: bool = False


def run_apart(peer: Peer, stopwatch: Stopwatch, limit: float) -> PeerRun:
    """Time a peer in a new process, and stop it if one call takes `limit` seconds."""
    with tempfile.NamedTemporaryFile() as reply:
        request = pickle.dumps((peer, stopwatch, limit, Path(reply.name)))
        start = time.perf_counter()
        done = subprocess.run([sys.executable, "-m", __name__], input=request)
        whole = time.perf_counter() - start
        if done.returncode == -signal.SIGALRM:
            return PeerRun(limit, None, limit, stopped=True)
        done.check_returncode()
        times, answer = pickle.load(reply)
    return PeerRun(min(times), answer, whole - sum(times) + min(times))


def support(min_count: int, transactions: int) -> float:
    """The fraction that rounds up to `min_count`, whatever floating point does to it."""
    return (min_count - 0.5) / transactions
