"""The private folder of a run that was given neither `out` nor `work_dir`."""

import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from fimdist.errors import RunError
from fimdist.runtime.locations import Location, locate, writing
from fimdist.runtime.locks import FileLock

_LOCK = "fimdist-scratch.lock"
# A lock file as young as this may be about to be locked.
_GRACE_SECONDS = 60


def scratch_root() -> Location:
    """The system's folder for large temporary files. On many systems /tmp is held in memory."""
    if "TMPDIR" not in os.environ and os.access("/var/tmp", os.W_OK):
        return locate("/var/tmp")
    return locate(tempfile.gettempdir())


def claim_scratch(folder: Location) -> FileLock:
    """Make `folder`, and remove those beside it that killed runs left. Keep the lock."""
    for other in Path(folder.parent.path).glob("fimdist-*"):
        _remove_if_abandoned(locate(other))
    with writing(folder):
        Path(folder.path).mkdir(0o700)
    lock = FileLock(folder / _LOCK)
    lock.acquire()
    return lock


def _remove_if_abandoned(folder: Location) -> None:
    with suppress(OSError, RunError):  # It is another user's, or no scratch folder at all.
        lock = FileLock(folder / _LOCK)
        if (
            Path(folder.path, _LOCK).stat().st_mtime < time.time() - _GRACE_SECONDS
            and lock.acquire()
        ):
            lock.release()
            shutil.rmtree(folder.path)
