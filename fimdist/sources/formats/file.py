"""One file of the input: what it is, and its bytes as a stream."""

import codecs
import hashlib
import lzma
import os
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow.fs import FileInfo

from fimdist.core.arrow import from_numpy, from_strings
from fimdist.errors import InputError
from fimdist.runtime.locations import Location, redact, writing
from fimdist.runtime.spill.scratch import scratch_file

_COMPRESSIONS = {
    "gzip": re.compile(rb"\x1f\x8b"),
    "bz2": re.compile(rb"BZh[1-9](1AY&SY|\x17rE8P)"),
    "zstd": re.compile(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18"),
    "xz": re.compile(rb"\xfd7zXZ\0"),
}
# Enough for any signature, for the header of xz's first block, and for the brackets of JSON.
_MAGIC_BYTES = 256
_COMPRESSED_SUFFIX = re.compile(r"\.(gz|gzip|bz2|zst|zstd|xz)$")
_USUAL_COMPRESSION_RATIO = 4
# Each read of an object store is a request.
_REMOTE_BUFFER_BYTES = 4 << 20
_COPY_BYTES = 1 << 20
# `xz -9` takes 65 MiB to decompress. Only a dictionary size that was set by hand takes more.
_MAX_XZ_BYTES = 80 << 20
_READ_ERRORS = (
    *(OSError, EOFError, NotImplementedError, pa.ArrowInvalid),
    *(lzma.LZMAError, zipfile.BadZipFile, zlib.error),
)


@dataclass(frozen=True)
class File:
    location: Location
    name: str  # as messages show it
    size: int
    modified: int | None
    constants: dict[str, str] = field(default_factory=dict)  # Hive's key=value folders
    sheet: str | None = None  # of a workbook
    member: str | None = None  # of a zip archive; `size` is then that of the member
    in_snapshot: bool = False  # a Delta table's log lists it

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
        signs = (name for name, sign in _COMPRESSIONS.items() if sign.match(self.magic))
        return next(signs, "zip" if self.member else None)

    @property
    def suffix(self) -> str:
        name = self.member or self.location.name
        return PurePosixPath(_COMPRESSED_SUFFIX.sub("", name.lower())).suffix

    @property
    def text_bytes(self) -> int:
        """About how large it is once decompressed."""
        return self.size * (_USUAL_COMPRESSION_RATIO if self.compression in _COMPRESSIONS else 1)

    @property
    def version(self) -> int | bytes:
        """Changes with the content: its time, or where there is none, a hash of its bytes."""
        if self.modified is not None:
            return self.modified
        with self.reading(), self.open_raw() as raw:
            return hashlib.file_digest(raw, "sha256").digest()

    def constant(self, name: str, rows: int) -> pa.Array:
        """The column that a Hive folder gives."""
        codes, cell = from_numpy(np.zeros(rows, np.int32)), from_strings([self.constants[name]])
        return pa.DictionaryArray.from_arrays(codes, cell, safe=False)

    @contextmanager
    def open_raw(self) -> Iterator[pa.NativeFile]:
        with self.location.filesystem.open_input_file(self.location.path) as raw:
            if self.member is None:
                yield raw
            else:
                with zipfile.ZipFile(raw) as archive, archive.open(self.member) as member:
                    yield pa.PythonFile(member, "r")

    @contextmanager
    def open(self, start: int = 0, encoding: str | None = None) -> Iterator[pa.NativeFile]:
        """The text as UTF-8, from byte `start` of that on."""
        with self.reading(), self.open_raw() as raw:
            if not self.compression and not encoding:
                raw.seek(min(start, raw.size()))
                start = 0
            buffer_size = None if self.location.is_local else _REMOTE_BUFFER_BYTES
            stream = self._decompressed(pa.input_stream(raw, None, buffer_size))
            if encoding:
                stream = pa.transcoding_input_stream(stream, encoding, "utf-8")
            stream.read(start)
            try:
                yield stream
            except UnicodeError as error:
                raise InputError(f"{self.name} is not {encoding} text ({error})") from None

    def _decompressed(self, stream: pa.NativeFile) -> pa.NativeFile:
        if self.compression == "xz":
            lzma.LZMADecompressor(memlimit=_MAX_XZ_BYTES).decompress(self.magic, max_length=1)
            return pa.PythonFile(lzma.LZMAFile(stream), "r")
        return stream if self.compression == "zip" else pa.input_stream(stream, self.compression)

    def first_bytes(self, encoding: str | None) -> bytes:
        """The start of the text, as UTF-8 without a byte-order mark."""
        if not (self.compression or encoding):
            return self.magic.removeprefix(codecs.BOM_UTF8)
        with self.open(encoding=encoding) as stream:
            return stream.read(_MAGIC_BYTES).removeprefix(codecs.BOM_UTF8)

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Name the file in the errors of the libraries that read it."""
        try:
            yield
        except _READ_ERRORS as error:
            raise unreadable(self.name, error) from None

    def check_unchanged(self) -> None:
        now = self.location.info()
        if now.mtime_ns != self.modified or (now.size != self.size and not self.member):
            raise InputError(f"{self.name} changed while it was being read; run again")


def copy_to_file(chunks: Iterable[bytes], name: str, suffix: str = "") -> File:
    """A temporary file of the chunks, which lasts as long as the `File`."""
    location = scratch_file(suffix)
    with writing(location), Path(location.path).open("wb") as copy:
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
