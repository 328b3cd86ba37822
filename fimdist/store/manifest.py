"""The manifest that makes a folder of Parquet parts a finished result."""

import zlib
from typing import Any

from fimdist.errors import InputError
from fimdist.runtime.locations import Location
from fimdist.runtime.records import pack, unpack

MANIFEST = "_manifest.msgpack"
FORMAT_VERSION = 2
CHECKSUM_BYTES = 4
# What the commit adds to the fields that describe the result.
COMMIT_FIELDS = ("identity", "parts", "part_checksums", "format_version", "checksum")

Manifest = dict[str, Any]


class DamagedManifest(InputError):
    """A manifest that is not as it was written."""

    @classmethod
    def of(cls, folder: Location) -> "DamagedManifest":
        return cls(
            f"{folder / MANIFEST} is damaged; restore it, or redo the result with overwrite=True"
        )


def encode_manifest(fields: Manifest) -> bytes:
    """A msgpack map whose last value, and so the file's end, is the CRC-32 of all before it."""
    blank = pack(fields | {"format_version": FORMAT_VERSION, "checksum": bytes(CHECKSUM_BYTES)})
    return blank[:-CHECKSUM_BYTES] + _checksum(blank)


def decode_manifest(data: bytes, folder: Location) -> Manifest:
    """The fields that were committed, with `format_version`, `identity` and `parts`.

    `parts` maps each part's name to its size, in the order of the result's rows. For
    version 1, `checksum` is just the file's last bytes, which tell it from its successor.
    """
    try:
        manifest = unpack(data)
        version = manifest["format_version"]
        is_checked = "checksum" in manifest or version == FORMAT_VERSION  # Version 1 has none.
        is_intact = not is_checked or data[-CHECKSUM_BYTES:] == _checksum(data)
        is_newer = version > FORMAT_VERSION
    except (ValueError, TypeError, KeyError, OSError):
        raise DamagedManifest.of(folder) from None
    if is_intact and is_newer:
        raise InputError(f"{folder} has format version {version}; upgrade fimdist to read it")
    if not (is_intact and all(isinstance(manifest.get(k), dict) for k in ("identity", "parts"))):
        raise DamagedManifest.of(folder)
    return manifest | {"checksum": data[-CHECKSUM_BYTES:]}


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(memoryview(data)[:-CHECKSUM_BYTES]).to_bytes(CHECKSUM_BYTES)
