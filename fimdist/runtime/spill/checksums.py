"""Checksums of whole files. Parquet's own cover neither the footer nor the pages' headers."""

import io
from contextvars import ContextVar
from typing import Any

import pyarrow as pa
from xxhash import xxh3_64

from fimdist.runtime.locations import Location

CHUNK_BYTES = 1 << 20

part_checksums: ContextVar[dict[str, str]] = ContextVar("part_checksums")
"""Collects, by file name, the checksums of the parts that the current task or run has written."""


class Checksummed(io.RawIOBase):
    """Passes what is written to it on to `stream`."""

    def __init__(self, stream: pa.NativeFile) -> None:
        self._stream = stream
        self._hash = xxh3_64()

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._hash.update(data)
        return self._stream.write(data)

    def tell(self) -> int:
        return self._stream.tell()

    def checksum(self) -> str:
        return self._hash.hexdigest()


def checksum_of(file: Location) -> str:
    digest = xxh3_64()
    with file.filesystem.open_input_stream(file.path, compression=None) as stream:
        while chunk := stream.read_buffer(CHUNK_BYTES if file.is_local else 8 * CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()
