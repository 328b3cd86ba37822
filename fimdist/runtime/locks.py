"""Locks on folders and files. None outlives its process for long, even after a kill."""

import os
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, Protocol

from fimdist.errors import RunError
from fimdist.runtime.locations import Location, unique_token, writing

if sys.platform != "win32":
    import fcntl

# A lease is renewed this often, and has lapsed when it has stood still for five times as long.
RENEW_SECONDS = 2.0
_RENEWALS_MISSED = 5


def mark_in_use(file: IO[bytes]) -> None:
    """Keep `delete_unless_in_use` from the file while it is open. Many processes may do this."""
    if sys.platform != "win32":
        with suppress(OSError):  # Where there are no locks, the deletion fails too.
            fcntl.flock(file, fcntl.LOCK_SH)


def delete_unless_in_use(path: Path) -> bool:
    """Whether the file was deleted. Raises OSError on a file system without locks."""
    with suppress(BlockingIOError, PermissionError), ExitStack() as stack:
        if sys.platform != "win32":  # Windows itself refuses to delete an open file.
            mode = "r+b" if os.access(path, os.W_OK) else "rb"  # NFS locks only for a writer.
            fcntl.flock(stack.enter_context(path.open(mode)), fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.unlink()
        return True
    return False


class Lock(Protocol):
    """Lets one run at a time into a folder."""

    def acquire(self) -> bool:
        """Take the lock, or return False if a live run has it."""

    def is_held(self) -> bool:
        """False if another run has taken this one for dead."""

    def release(self) -> None: ...


def lock_for(location: Location) -> Lock:
    return FileLock(location) if location.is_local else Lease(location)


class FileLock:
    """The operating system's lock on a file, which ends with the process."""

    def __init__(self, file: Location) -> None:
        import filelock

        self._file = file
        self._lock = filelock.FileLock(file.path, blocking=False, thread_local=False)

    def acquire(self) -> bool:
        with writing(self._file), suppress(TimeoutError):
            self._lock.acquire()
        return self.is_held()

    def is_held(self) -> bool:
        return self._lock.is_locked

    def release(self) -> None:
        self._lock.release()


class Lease:
    """A lock for object stores, which have none. It needs no clocks to agree.

    Each contender keeps rewriting a file of its own in the folder, and then looks at the others'.
    One that changes belongs to a live run. One that stands still is marked as lapsed, so that its
    run, if it was only suspended, stops when it wakes. Two that start together may both give way.
    """

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._file = folder / unique_token()
        self._released = threading.Event()
        self._renewer = threading.Thread(target=self._keep_renewing, daemon=True)

    def acquire(self) -> bool:
        self._folder.make_folder()
        self._renew()
        self._renewer.start()
        rivals = self._rivals()
        for _ in range(_RENEWALS_MISSED if rivals else 0):
            time.sleep(RENEW_SECONDS)
            if self._rivals().items() - rivals.items():
                self.release()
                return False
        for name in rivals:
            (self._folder / f"{name}.lapsed").write_bytes(b"")
        return self.is_held()

    def is_held(self) -> bool:
        names = self._folder.names()
        return self._file.name in names and f"{self._file.name}.lapsed" not in names

    def release(self) -> None:
        self._released.set()
        self._renewer.join()
        self._file.delete_file()

    def _rivals(self) -> dict[str, bytes]:
        names = self._folder.names()
        rivals = {}
        for name in names:
            if name != self._file.name and "." not in name and f"{name}.lapsed" not in names:
                with suppress(FileNotFoundError):
                    rivals[name] = (self._folder / name).read_bytes()
        return rivals

    def _renew(self) -> None:
        self._file.write_bytes(unique_token().encode())

    def _keep_renewing(self) -> None:
        while not self._released.wait(RENEW_SECONDS):
            with suppress(RunError, OSError):  # The next renewal may get through.
                if not self.is_held():
                    return
                self._renew()
