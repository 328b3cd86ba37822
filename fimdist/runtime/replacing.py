"""Putting a local file or folder in another's place: safe from a power cut, and no more open."""

import os
import shutil
import stat
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")

# How long Windows may refuse a rename because a reader or a virus scanner has a file open.
_BUSY_SECONDS = 10.0
# A file system commits those that wait together. More threads were slower.
_FLUSHES_AT_ONCE = 16


def flush_file(path: Path) -> None:
    """Without this, a power cut could keep a file's new name and lose its bytes."""
    descriptor = os.open(path, os.O_WRONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def flush_files(paths: list[Path]) -> None:
    """A thread takes many files, since handing it one costs more than flushing a small one."""
    shares = [paths[first::_FLUSHES_AT_ONCE] for first in range(min(len(paths), _FLUSHES_AT_ONCE))]
    with ThreadPoolExecutor(_FLUSHES_AT_ONCE) as pool:
        list(pool.map(lambda share: list(map(flush_file, share)), shares))


def flush_folder(path: Path) -> None:
    """Make the names in a folder last. Windows and some network file systems have no such call."""
    with suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def copy_access(old: Path, new: Path) -> None:
    """Give `new` the owner, group, mode and access list of `old`, as far as this user may."""
    if sys.platform == "win32":  # There a file takes its access list from its folder.
        return
    was = old.stat()
    for owner, group in ((-1, was.st_gid), (was.st_uid, -1)):
        with suppress(OSError):
            os.chown(new, owner, group)
    with suppress(OSError):  # Some file systems have no modes.
        shutil.copystat(old, new)
        os.utime(new)
        if new.stat().st_gid != was.st_gid:
            new.chmod(was.st_mode & ~stat.S_IRWXG)


def rename(source: Path, target: Path) -> None:
    when_not_busy(partial(source.replace, target))


def when_not_busy(call: Callable[[], T]) -> T:
    """`call()`, again for as long as Windows refuses it because another process is at the file."""
    deadline = time.monotonic() + (_BUSY_SECONDS if sys.platform == "win32" else 0)
    while time.monotonic() < deadline:
        with suppress(PermissionError):
            return call()
        time.sleep(0.002)
    return call()
