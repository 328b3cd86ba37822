"""The manifest that makes a folder of Parquet parts a finished result."""

import os
import zlib
from typing import Any

from fimdist.errors import InputError
from fimdist.runtime.locations import Location, cause_of, locate
from fimdist.runtime.records import pack, unpack

MANIFEST = "_manifest.msgpack"
FORMAT_VERSION = 2

Manifest = dict[str, Any]

_CRC_BYTES = 4


class DamagedManifest(InputError):
    """A manifest that is not as it was written."""

    @classmethod
    def of(cls, folder: Location) -> "DamagedManifest":
        return cls(
            f"{folder / MANIFEST} is damaged; restore it, or redo the result with overwrite=True"
        )


def encode_manifest(fields: Manifest) -> bytes:
    """A msgpack map whose last value, and so the file's end, is the CRC-32 of all before it."""
    blank = pack(fields | {"format_version": FORMAT_VERSION, "checksum": bytes(_CRC_BYTES)})
    return blank[:-_CRC_BYTES] + _checksum(blank)


def decode_manifest(data: bytes, folder: Location) -> Manifest:
    """The fields that were committed, with `format_version`, `identity` and `parts`.

    `parts` maps each part's name to its size, in the order of the result's rows.
    """
    try:
        manifest = unpack(data)
        version = manifest["format_version"]
        is_checked = "checksum" in manifest or version == FORMAT_VERSION  # Version 1 has none.
        is_intact = not is_checked or data[-_CRC_BYTES:] == _checksum(data)
        is_newer = version > FORMAT_VERSION
    except (ValueError, TypeError, KeyError, OSError):
        raise DamagedManifest.of(folder) from None
    if is_intact and is_newer:
        raise InputError(f"{folder} has format version {version}; upgrade fimdist to read it")
    if not (is_intact and all(isinstance(manifest.get(k), dict) for k in ("identity", "parts"))):
        raise DamagedManifest.of(folder)
    return manifest


def read_manifest(path: str | os.PathLike[str] | Location) -> Manifest:
    folder = locate(path)
    try:
        return decode_manifest((folder / MANIFEST).read_bytes(), folder)
    except FileNotFoundError:
        cause = f"it has no {MANIFEST}" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder} is not a finished fimdist result: {cause}") from None
    except OSError as error:
        raise InputError(f"cannot read the result {folder}: {cause_of(error)}") from None


def damaged_part(folder: Location, manifest: Manifest) -> str | None:
    """The name of a part that is missing or has changed its size, if there is one."""
    sizes = folder.sizes()
    return next((name for name, size in manifest["parts"].items() if sizes.get(name) != size), None)


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(memoryview(data)[:-_CRC_BYTES]).to_bytes(_CRC_BYTES)
