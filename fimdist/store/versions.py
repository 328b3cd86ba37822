"""Reading a result while an overwrite puts a new version in its place.

    results/january/                  the current version
    results/.january.fimdist/old/     the version before it, for a moment during the commit
    results/.january.fimdist-replaced/TIME-TOKEN/
                                      earlier versions that somebody may still be reading

A reader pins a version by a shared lock on its manifest, and a replaced version goes with its last
pin. Where there are no such locks, as on an object store, it is kept for some hours.
"""

import os
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, TypeVar

from fimdist.errors import InputError
from fimdist.runtime.locations import Location, cause_of, unique_token
from fimdist.runtime.locks import delete_unless_in_use, mark_in_use
from fimdist.runtime.replacing import when_not_busy
from fimdist.store.manifest import CHECKSUM_BYTES, MANIFEST, Manifest, decode_manifest

T = TypeVar("T")

# Longer than any one call reads a result, and gone by the next run of a nightly job.
KEEP_SECONDS = 6 * 3600


def staging_of(folder: Location) -> Location:
    """The hidden folder in which the next version is made."""
    return folder.parent / f".{folder.name}.fimdist"


def old_version_of(folder: Location) -> Location:
    return staging_of(folder) / "old"


def place_for_replaced(folder: Location) -> Location:
    return _replaced(folder) / f"{int(time.time())}-{unique_token()}"


def can_pin(folder: Location) -> bool:
    """Windows cannot rename a folder in which a file is open."""
    return folder.is_local and os.name == "posix"


class Pin:
    """Keeps the version that `folder` holds now readable, until it is released or dropped.

    Raises OSError if there is no version.
    """

    def __init__(self, folder: Location) -> None:
        self._folder = folder
        self._file = when_not_busy(lambda: _open_current_manifest(folder))
        self.release = weakref.finalize(self, _release, self._file, folder)

    def checksum(self) -> bytes:
        """The manifest's, which tells this version from any other."""
        self._file.seek(-CHECKSUM_BYTES, os.SEEK_END)
        return self._file.read(CHECKSUM_BYTES)

    def manifest(self) -> Manifest:
        self._file.seek(0)
        return decode_manifest(self._file.read(), self._folder)


def pin_result(folder: Location) -> tuple[Pin, Manifest]:
    """The current version, or an error that says why there is none."""
    try:
        with suppress(OSError, InputError):  # An object store's file can change as it is read.
            return (pin := Pin(folder)), pin.manifest()
        return (pin := Pin(folder)), pin.manifest()
    except FileNotFoundError:
        cause = f"it has no {MANIFEST}" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder} is not a finished fimdist result: {cause}") from None
    except OSError as error:
        raise InputError(f"cannot read the result {folder}: {cause_of(error)}") from None


def read_part(folder: Location, name: str, read: Callable[[Location], T]) -> T:
    """`read(file)` for a part of any version that is still kept. No two parts share a name."""
    return when_not_busy(lambda: _read_where_it_lies(folder, name, read))


def _read_where_it_lies(folder: Location, name: str, read: Callable[[Location], T]) -> T:
    try:
        return read(folder / name)
    except OSError:
        if folder.is_local or not (folder / name).exists():
            # The places are tried in the order in which a part moves through them.
            with suppress(FileNotFoundError, PermissionError):
                return read(old_version_of(folder) / name)
            for version in _replaced(folder).names():
                with suppress(FileNotFoundError):
                    return read(_replaced(folder) / version / name)
        raise


def remove_replaced(folder: Location) -> None:
    """Remove the replaced versions that nobody reads, as far as this user may."""
    replaced = _replaced(folder)
    with suppress(OSError):
        for name in (names := replaced.names()):
            if _is_unused(replaced / name):
                (replaced / name).delete_folder()
        if replaced.is_local:
            Path(replaced.path).rmdir()
        elif names and not replaced.sizes():
            replaced.delete_folder()


def _replaced(folder: Location) -> Location:
    return folder.parent / f".{folder.name}.fimdist-replaced"


def _is_unused(version: Location) -> bool:
    if can_pin(version):
        try:
            return delete_unless_in_use(Path(version.path, MANIFEST))
        except FileNotFoundError:
            return True
        except OSError:
            pass  # This file system has no locks.
    replaced_at = version.name.partition("-")[0]
    return replaced_at.isdecimal() and int(replaced_at) < time.time() - KEEP_SECONDS


def _open_current_manifest(folder: Location) -> IO[bytes]:
    if not folder.is_local:
        return folder.filesystem.open_input_file((folder / MANIFEST).path)
    # Between the two renames of a commit there is no `folder`, and the old version is current.
    for place in (folder, old_version_of(folder), folder):
        with suppress(FileNotFoundError):
            file = open((place / MANIFEST).path, "rb", buffering=0)  # noqa: PTH123, SIM115
            mark_in_use(file)
            if os.fstat(file.fileno()).st_nlink:  # Or it was deleted before the lock was taken.
                return file
            file.close()
    raise FileNotFoundError(folder / MANIFEST)


def _release(file: IO[bytes], folder: Location) -> None:
    file.close()
    if can_pin(folder) and os.path.isdir(_replaced(folder).path):  # noqa: PTH112
        remove_replaced(folder)
