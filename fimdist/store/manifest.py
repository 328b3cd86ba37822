"""The manifest that makes a folder of Parquet parts a finished result."""

import os
from typing import Any

from fimdist.errors import InputError
from fimdist.runtime.locations import Location, cause_of, locate
from fimdist.runtime.records import unpack

MANIFEST = "_manifest.msgpack"
FORMAT_VERSION = 1


def read_manifest(path: str | os.PathLike[str] | Location) -> dict[str, Any]:
    """The contents that were committed, with `format_version`, `identity` and `parts`.

    `parts` maps each part's file name to its size, in the order of the result's rows.
    """
    folder = locate(path)
    try:
        manifest = unpack((folder / MANIFEST).read_bytes())
        version = manifest["format_version"]
    except FileNotFoundError:
        cause = f"it has no {MANIFEST}" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder} is not a finished fimdist result: {cause}") from None
    except OSError as error:
        raise InputError(f"cannot read the result {folder}: {cause_of(error)}") from None
    except (ValueError, TypeError, KeyError):
        raise InputError(f"{folder / MANIFEST} is damaged; delete the result and redo it") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}; upgrade fimdist to read it")
    return manifest


def damaged_part(folder: Location, manifest: dict[str, Any]) -> str | None:
    """The name of a part that is missing or has changed its size, if there is one."""
    sizes = folder.sizes()
    return next((name for name, size in manifest["parts"].items() if sizes.get(name) != size), None)
