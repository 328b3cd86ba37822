"""One file of the input: what it is, and its bytes as a stream."""

import os
import re
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
from pyarrow.fs import FileInfo

from fimdist.core.arrow import from_strings
from fimdist.errors import InputError
from fimdist.runtime.locations import Location, redact, writing

_COMPRESSIONS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
}
_MAGIC_BYTES = 16  # the longest signature, bzip2's, has 10
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|zst|zstd)$")
_USUAL_COMPRESSION_RATIO = 4
# Each read of an object store is a request.
_REMOTE_BUFFER_BYTES = 4 << 20
_COPY_BYTES = 1 << 20


@dataclass(frozen=True)
class File:
    location: Location
    name: str  # as messages show it
    size: int
    modified: int | None
    constants: dict[str, str] = field(default_factory=dict)  # Hive's key=value folders
    sheet: str | None = None  # of a workbook

    @classmethod
    def at(cls, place: Location, info: FileInfo, name: str) -> "File":
        """The file that `info` describes, on the file system of `place`."""
        return cls(place.at(info.path), name, info.size, info.mtime_ns)

    @cached_property
    def magic(self) -> bytes:
        """The first bytes, as stored."""
        with self.reading(), self.open_raw() as raw:
            return raw.read(_MAGIC_BYTES)

    @property
    def compression(self) -> str | None:
        return next((name for name, sign in _COMPRESSIONS.items() if sign.match(self.magic)), None)

    @property
    def suffix(self) -> str:
        return PurePosixPath(_COMPRESSED_SUFFIX.sub("", self.location.name.lower())).suffix

    @property
    def text_bytes(self) -> int:
        """About how large it is once decompressed."""
        return self.size * (_USUAL_COMPRESSION_RATIO if self.compression else 1)

    def constant(self, name: str, rows: int) -> pa.Array:
        """The column that a Hive folder gives."""
        return pa.repeat(from_strings([self.constants[name]])[0], rows)

    def open_raw(self) -> pa.NativeFile:
        return self.location.filesystem.open_input_file(self.location.path)

    @contextmanager
    def open(self, start: int = 0, encoding: str | None = None) -> Iterator[pa.NativeFile]:
        """The text as UTF-8, from byte `start` of that on."""
        with self.reading(), self.open_raw() as raw:
            if not self.compression and not encoding:
                raw.seek(min(start, raw.size()))
                start = 0
            buffer_size = None if self.location.is_local else _REMOTE_BUFFER_BYTES
            stream = pa.input_stream(raw, self.compression, buffer_size)
            if encoding:
                stream = pa.transcoding_input_stream(stream, encoding, "utf-8")
            stream.read(start)
            try:
                yield stream
            except UnicodeError as error:
                raise InputError(f"{self.name} is not {encoding} text ({error})") from None

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Name the file in the errors of the libraries that read it."""
        try:
            yield
        except (OSError, pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
            raise unreadable(self.name, error) from None

    def check_unchanged(self) -> None:
        now = self.location.info()
        if (now.size, now.mtime_ns) != (self.size, self.modified):
            raise InputError(f"{self.name} changed while it was being read; run again")


def copy_to_file(chunks: Iterable[bytes], name: str, suffix: str = "") -> File:
    """A temporary file of the chunks, which lasts as long as the `File`."""
    descriptor, path = tempfile.mkstemp(prefix="fimdist-", suffix=suffix)
    location = Location(Path(path).as_posix())
    weakref.finalize(location, Path(path).unlink, missing_ok=True)
    with writing(location), os.fdopen(descriptor, "wb") as copy:
        copy.writelines(chunks)
    return replace(File.at(location, location.info(), name), location=location)


def chunks_of(stream: Any) -> Iterator[bytes]:
    """What a file object holds, whether it gives bytes or text."""
    while chunk := stream.read(_COPY_BYTES):
        yield chunk.encode() if isinstance(chunk, str) else chunk


def unreadable(name: str, error: Exception) -> InputError:
    number = getattr(error, "errno", None)
    cause = os.strerror(number) if number else redact(str(error)).strip()
    return InputError(f"cannot read {name}: {cause}")
