"""Paths and URLs as places on a `pyarrow.fs` file system, named without their credentials."""

import errno
import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote, urlsplit

from fimdist.errors import OptionError, RunError

if TYPE_CHECKING:
    from pyarrow.fs import FileInfo, FileSystem

T = TypeVar("T")

# An object store takes as long to answer this many requests at once as one.
_PARALLEL_REQUESTS = 16
# pyarrow copies and moves with S3's CopyObject, which refuses more. Larger files pass through us.
_LARGEST_COPY_BYTES = 5 << 30
_COPY_CHUNK_BYTES = 8 << 20

# pyarrow's own file systems. Any other scheme goes through fsspec.
_ARROW_SCHEMES = {"s3", "gs", "gcs", "abfs", "abfss", "hdfs", "viewfs"}
_URL = re.compile(r"[a-zA-Z][\w+.-]+://")
_USER = re.compile(r"(?<=://)(?:[^/\s]*|[^/\s]*:[^@\s]*)@")
_QUERY = re.compile(r"(://[^\s?]*)\?[^\s'\"]*=[^\s'\"]*")


@dataclass(frozen=True)
class Location:
    """A file or folder. It pickles small, and its `str` is safe to show and to store."""

    path: str
    """The path within `filesystem`; absolute where that is the local one."""
    url: str = field(default="", repr=False)
    """The URL that `filesystem` is made from, credentials included; empty for local files."""

    @property
    def filesystem(self) -> "FileSystem":
        return _connect(self.url)[0]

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

    def __truediv__(self, name: str) -> "Location":
        return self.at(f"{self.path}/{name}")

    def __str__(self) -> str:
        if self.is_local or _URL.match(self.path):
            return redact(self.path)
        return f"{self.url.partition('://')[0]}://{self.path}"

    def info(self) -> "FileInfo":
        return self.filesystem.get_file_info(self.path)

    def exists(self) -> bool:
        return self.info().type.name != "NotFound"

    def sizes(self) -> dict[str, int | None]:
        """By name, what lies directly in this folder; nothing if the folder is missing."""
        from pyarrow.fs import FileSelector

        entries = self.filesystem.get_file_info(FileSelector(self.path, allow_not_found=True))
        return {entry.base_name: entry.size for entry in entries}

    def names(self) -> list[str]:
        return sorted(self.sizes())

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
            self.filesystem.move(self.path, target.path)
        else:
            self.copy_to(target)
            self.delete_file()

    def make_folder(self) -> None:
        with writing(self):
            self.filesystem.create_dir(self.path)

    def delete_file(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)

    def delete_folder(self) -> None:
        if self.exists():
            self.filesystem.delete_dir(self.path)


def locate(where: "str | os.PathLike[str] | Location") -> Location:
    """The place that a path or URL names. It need not exist."""
    if isinstance(where, Location):
        return where
    text = os.fspath(where).removeprefix("file://")
    if not _URL.match(text):
        return Location(Path(text).expanduser().absolute().as_posix())
    try:
        return Location(_connect(text)[1].rstrip("/"), text)
    except (ValueError, OSError, ImportError) as error:
        raise OptionError(redact(f"cannot open {text} ({error})")) from None


def for_each(request: Callable[[Location], T], files: Iterable[Location]) -> list[T]:
    """`request(file)` for each file, many at a time on an object store."""
    files = list(files)
    if all(file.is_local for file in files):
        return [request(file) for file in files]
    with ThreadPoolExecutor(_PARALLEL_REQUESTS) as pool:
        return list(pool.map(request, files))


def unique_token() -> str:
    """Twelve hex digits, for a name that no other attempt or run will choose."""
    return os.urandom(6).hex()


def redact(text: str) -> str:
    """`text` without the user, password and query of any URL in it."""
    return _QUERY.sub(r"\1", _USER.sub("", text))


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


@cache
def _connect(url: str) -> tuple["FileSystem", str]:
    from pyarrow import fs

    if not url:
        return fs.LocalFileSystem(), ""
    if urlsplit(url).scheme in _ARROW_SCHEMES:
        filesystem, path = fs.FileSystem.from_uri(quote(url, safe="%/:?&=@+*"))
        if filesystem.type_name == "s3":
            # Background uploads queue in memory without limit, and no URL turns them off.
            rebuild, (options,) = filesystem.__reduce__()
            filesystem = rebuild(options | {"background_writes": False})
        return filesystem, path
    import fsspec

    filesystem, path = fsspec.url_to_fs(url)
    return fs.PyFileSystem(fs.FSSpecHandler(filesystem)), path
