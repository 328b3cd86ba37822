"""The journal of a durable run: what each finished task returned, in the order they ended.

An entry is a file of its own, since object stores cannot append. Each one's checksum covers all
before it, and only the unbroken chain from the first entry counts. So what is resumed is always
a state that one run has been in, whatever has been lost, torn or written over.
"""

import zlib
from typing import Any

import msgpack

from fimdist.runtime.locations import Location, for_each
from fimdist.runtime.records import pack, unpack

Key = tuple[str, str]

_CRC_BYTES = 4


class Journal:
    """`part_checksums` has an entry for each part that a recorded task wrote."""

    def __init__(self, folder: Location, run: bytes) -> None:
        self._folder = folder
        self._found: dict[Key, bytes] = {}
        self.part_checksums: dict[str, str] = {}
        folder.make_folder(private=True)
        files = [folder / name for name in folder.names() if name.isdigit()]
        self._length, self._crc = 0, zlib.crc32(run)
        for entry in for_each(Location.read_bytes, files):
            body = entry[_CRC_BYTES:]
            crc = zlib.crc32(body, self._crc)
            if not body or crc != int.from_bytes(entry[:_CRC_BYTES]):
                break
            key, value, part_checksums = msgpack.unpackb(body, use_list=False)
            self._found[key] = value
            self.part_checksums |= part_checksums
            self._length, self._crc = self._length + 1, crc
        for file in reversed(files[self._length :]):
            file.delete_file()

    def __contains__(self, key: Key) -> bool:
        """Whether an earlier run recorded a value for `key` that has not been taken yet."""
        return key in self._found

    def take(self, key: Key) -> Any:
        return unpack(self._found.pop(key))

    def record(self, key: Key, value: Any, part_checksums: dict[str, str]) -> None:
        body = msgpack.packb([key, pack(value), part_checksums])
        crc = zlib.crc32(body, self._crc)
        (self._folder / f"{self._length:09d}").write_bytes(crc.to_bytes(_CRC_BYTES) + body)
        self._length, self._crc = self._length + 1, crc
