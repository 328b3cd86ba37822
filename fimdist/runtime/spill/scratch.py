"""Private temporary folders. One that a killed process leaves is removed by a later run."""

import os
import platform
import re
import tempfile
import time
import weakref
from contextlib import suppress
from pathlib import Path
from typing import IO

from fimdist.runtime.locations import Location, locate, unique_token, writing
from fimdist.runtime.locks import delete_unless_in_use, mark_in_use

_NAME = re.compile(r"\.?fimdist-[0-9a-f]{12}")
# Holds the name of the owner's machine. The owner keeps it open.
_OWNER = "fimdist-scratch.lock"
# A network file system may not show another machine's locks, so its folders must also lie unused.
_UNUSED_SECONDS = 24 * 3600


class ScratchFolder:
    """Makes `folder`, which goes with this object, or when `remove` is called."""

    def __init__(self, folder: Location) -> None:
        self.folder = folder
        folder.make_folder(private=True)
        owner = None
        if folder.is_local:
            with writing(folder):
                owner = Path(folder.path, _OWNER).open("w+b", buffering=0)  # noqa: SIM115
                mark_in_use(owner)
                owner.write(_machine())
        self.remove = weakref.finalize(self, _remove, folder, owner, os.getpid())


def scratch_root() -> Location:
    """The system's folder for large temporary files. On many systems /tmp is held in memory."""
    if "TMPDIR" not in os.environ and os.name == "posix" and os.access("/var/tmp", os.W_OK):
        return locate("/var/tmp")
    return locate(tempfile.gettempdir())


def scratch_file(suffix: str = "") -> Location:
    """The place for a private temporary file, which lasts as long as the returned object."""
    remove_abandoned(root := scratch_root())
    scratch = ScratchFolder(root / f"fimdist-{unique_token()}")
    file = scratch.folder / f"copy{suffix}"
    weakref.finalize(file, lambda: scratch.remove())
    return file


def remove_abandoned(root: Location) -> None:
    """Remove the scratch folders in `root` whose processes have ended."""
    names = []
    with suppress(OSError):
        names = os.listdir(root.path) if root.is_local else []  # noqa: PTH208
    for name in filter(_NAME.fullmatch, names):
        with suppress(OSError):  # It is another user's, or holds work to resume.
            folder = Path(root.path, name)
            if _is_lock_reliable(folder) and delete_unless_in_use(folder / _OWNER):
                (root / name).delete_folder()


def _is_lock_reliable(folder: Path) -> bool:
    is_from_here = (folder / _OWNER).read_bytes() == _machine()
    return is_from_here or folder.stat().st_mtime < time.time() - _UNUSED_SECONDS


def _machine() -> bytes:
    return f"{platform.node()}\n".encode()


def _remove(folder: Location, owner: IO[bytes] | None, process: int) -> None:
    if os.getpid() != process:  # A forked child inherits finalizers, but not the folder.
        return
    if owner:
        owner.close()
    with suppress(OSError):
        folder.delete_folder()
