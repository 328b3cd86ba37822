"""Paths and URLs as places on a `pyarrow.fs` file system, named without their credentials."""

import errno
import os
import re
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from fimdist.errors import OptionError, RunError
from fimdist.runtime.urls import URL, connect, local_path

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, FileSystem

T = TypeVar("T")

# An object store takes as long to answer this many requests at once as one.
_PARALLEL_REQUESTS = 16
# pyarrow copies and moves with S3's CopyObject, which refuses more. Larger files pass through us.
_LARGEST_COPY_BYTES = 5 << 30
_COPY_CHUNK_BYTES = 8 << 20

# These need no folder to be made, and making one asks for rights to the whole bucket.
_OBJECT_STORES = ("s3", "gcs", "abfs")
# What Windows says of a name that no file can have, such as one with a glob's asterisk.
_ERROR_INVALID_NAME = 123

_USER = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s]*:[^@\s]*)@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*")


def redact(text: str) -> str:
    """`text` without the user, password and query of any URL in it."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


@contextmanager
def redacted_errors() -> Iterator[None]:
    """Azure's errors quote the whole URL of a request, with its token."""
    try:
        yield
    except OSError as error:
        error.args = tuple(redact(arg) if isinstance(arg, str) else arg for arg in error.args)
        raise


@dataclass(frozen=True)
class Location:
    """A file or folder. It pickles small, and its `str` is safe to show and to store."""

    path: str
    """The path within `filesystem`; absolute where that is the local one."""
    url: str = field(default="", repr=False)
    """The URL that `filesystem` is made from, credentials included; empty for local files."""

    @property
    def filesystem(self) -> "FileSystem":
        return connect(self.url)[0]

    @property
    def is_local(self) -> bool:
        return not self.url

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def parent(self) -> "Location":
        return self.at(self.path.rpartition("/")[0])

    def at(self, path: str) -> "Location":
        """Another path on the same file system."""
        return replace(self, path=path)

    def resolved(self) -> "Location":
        """The same place, named without symbolic links."""
        return self.at(Path(self.path).resolve().as_posix()) if self.is_local else self

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path}/{name}")

    def __str__(self) -> str:
        if self.is_local or URL.match(self.path):
            return redact(self.path)
        return f"{self.url.partition('://')[0]}://{self.path}"

    @redacted_errors()
    def info(self) -> "FileInfo":
        from pyarrow.fs import FileInfo, FileType

        try:
            return self.filesystem.get_file_info(self.path)
        except OSError as error:
            if getattr(error, "winerror", None) != _ERROR_INVALID_NAME:
                raise
            return FileInfo(self.path, FileType.NotFound)

    def exists(self) -> bool:
        return self.info().type.name != "NotFound"

    def names(self) -> list[str]:
        """Of what lies directly in this folder; none if the folder is missing."""
        return sorted(entry.base_name for entry in self._entries(recursive=False))

    def sizes(self) -> dict[str, int]:
        """Of the files at any depth in this folder, by their paths within it."""
        files = (entry for entry in self._entries(recursive=True) if entry.is_file)
        return {file.path.removeprefix(f"{self.path}/"): file.size for file in files}

    @redacted_errors()
    def _entries(self, recursive: bool) -> list["FileInfo"]:
        from pyarrow.fs import FileSelector

        selector = FileSelector(self.path, allow_not_found=True, recursive=recursive)
        return self.filesystem.get_file_info(selector)

    @redacted_errors()
    def read_bytes(self) -> bytes:
        with self.filesystem.open_input_stream(self.path, compression=None) as stream:
            return stream.read()

    def write_bytes(self, data: bytes) -> None:
        with writing(self), self.filesystem.open_output_stream(self.path, compression=None) as out:
            out.write(data)

    def copy_to(self, target: "Location") -> None:
        """Copy this file within its file system. A copy that fails is removed."""
        if self.is_local or self.info().size <= _LARGEST_COPY_BYTES:
            self.filesystem.copy_file(self.path, target.path)
            return
        with self.filesystem.open_input_stream(self.path, compression=None) as source:
            try:
                with self.filesystem.open_output_stream(target.path, compression=None) as out:
                    shutil.copyfileobj(source, out, _COPY_CHUNK_BYTES)
            except BaseException:
                target.delete_file()  # Closing the stream has committed what it had.
                raise

    def move_to(self, target: "Location") -> None:
        if self.is_local or self.info().size <= _LARGEST_COPY_BYTES:
            with suppress(NotImplementedError):  # Azure moves only in a hierarchical namespace.
                self.filesystem.move(self.path, target.path)
                return
        self.copy_to(target)
        self.delete_file()

    def make_folder(self, private: bool = False) -> None:
        """A private one is its owner's alone, unless the umask lets the group write too."""
        with writing(self):
            if self.is_local and private and not (folder := Path(self.path)).exists():
                folder.mkdir(0o770, parents=True, exist_ok=True)
                if not (mode := folder.stat().st_mode) & stat.S_IWGRP:
                    with suppress(OSError):  # Some file systems have no modes.
                        folder.chmod(mode & ~stat.S_IRWXG)
            elif self.filesystem.type_name not in _OBJECT_STORES:
                self.filesystem.create_dir(self.path)

    @redacted_errors()
    def delete_file(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)

    @redacted_errors()
    def delete_folder(self) -> None:
        if self.exists():
            self.filesystem.delete_dir(self.path)


def locate(where: "str | os.PathLike[str] | Location") -> Location:
    """The place that a path or URL names. It need not exist."""
    if isinstance(where, Location):
        return where
    text = os.fspath(where)
    if (path := local_path(text)) is not None:
        return Location(Path(path).expanduser().absolute().as_posix())
    try:
        return Location(connect(text)[1].rstrip("/"), text)
    except (ValueError, OSError, ImportError) as error:
        raise OptionError(redact(f"cannot open {text} ({error})")) from None


def for_each(
    request: Callable[[Location], T], files: Iterable[Location], parallel: bool = False
) -> list[T]:
    """`request(file)` for each file: many at a time on an object store, or if `parallel`."""
    files = list(files)
    if len(files) < 2 or (files[0].is_local and not parallel):
        return [request(file) for file in files]
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return list(pool.map(request, files))


def unique_token() -> str:
    """Twelve hex digits, for a name that no other attempt or run will choose."""
    return os.urandom(6).hex()


@contextmanager
def writing(location: Location) -> Iterator[None]:
    """Turn a failure to write at `location` into an error that says what to do."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise RunError(
                f"the disk is full at {location}: free some space and run the same command "
                "again, or put work_dir or out on a larger disk"
            ) from None
        raise RunError(f"cannot write {location}: {cause_of(error)}") from None


def cause_of(error: OSError) -> str:
    return os.strerror(error.errno) if error.errno else redact(str(error))
