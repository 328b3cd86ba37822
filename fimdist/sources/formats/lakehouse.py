"""Folders in which a log or a manifest says which Parquet files count, and what they mean.

A Delta table is read at its current snapshot. The others are refused: their folders also hold
files that were replaced or deleted, or that are no transactions.
"""

import json
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import pyarrow as pa
from pyarrow.fs import FileSelector

from fimdist.core.extras import import_extra
from fimdist.errors import InputError
from fimdist.runtime.locations import Location, for_each, locate, redact
from fimdist.sources.formats.file import File

_DELTA_LOG = "_delta_log"
_EXPORT = "export its current rows to Parquet, or in Python pass"
# By what lies in the top folder: what it is, and what to do instead.
_MARKERS = {
    _DELTA_LOG: (
        "a Delta table",
        "name that folder itself, so that only its current files are read, and choose rows "
        "with where=...",
    ),
    ".hoodie": ("a Hudi table", f"{_EXPORT} the Arrow data that a Hudi reader gives"),
    "metadata": ("an Iceberg table", f"{_EXPORT} table.scan().to_arrow_batch_reader()"),
    "_manifest.msgpack": (
        "a fimdist result, which holds no transactions",
        "look at it with `fimdist show` or fimdist.load, or mine the data that it came from",
    ),
}
_ICEBERG_METADATA = re.compile(r"(v\d+|\d+-[\da-f-]+)(\.gz)?\.metadata\.json(\.gz)?")
# With these, a data file still means what it says. Two of them are checked for use as well.
_READER_FEATURES = {
    *("columnMapping", "deletionVectors", "timestampNtz", "typeWidening"),
    *("v2Checkpoint", "vacuumProtocolCheck", "variantType"),
}
_VERSION_DIGITS = 20


def refuse_table_files(files: Iterable[File]) -> None:
    """Raise an error if a path, a glob or a folder has reached into a table or a result."""
    parents = {f.location.parent for f in files if f.suffix == ".parquet" and not f.in_snapshot}
    folders = sorted({above for parent in parents for above in _upwards(parent)}, key=str)
    for folder, marker in zip(folders, for_each(_marker_in, folders), strict=True):
        if marker:
            kind, advice = _MARKERS[marker]
            raise InputError(f"{folder} is {kind}; {advice}")


def _upwards(folder: Location) -> Iterable[Location]:
    while folder.path:
        yield folder
        folder = folder.parent


def _marker_in(folder: Location) -> str | None:
    for marker in _MARKERS:
        with suppress(OSError):  # Credentials may not reach above the data.
            found = folder / marker
            if found.exists() and (
                marker != "metadata" or any(map(_ICEBERG_METADATA.fullmatch, found.names()))
            ):
                return marker
    return None


def is_delta_table(folder: Location) -> bool:
    return (folder / _DELTA_LOG).exists()


def delta_files(root: Location, shown: str) -> list[File]:
    """The files of the current snapshot. Their partition values become columns of text."""
    deltalake = import_extra("deltalake", "delta", "reading a Delta table")
    with tempfile.TemporaryDirectory(prefix="fimdist-") as scratch:
        try:
            table = deltalake.DeltaTable(root.path if root.is_local else _copy_log(root, scratch))
            _refuse_features(table, shown)
            added = pa.table(table.get_add_actions(flatten=True))
        except deltalake.exceptions.DeltaError as error:
            raise InputError(f"cannot read the Delta table {shown}: {redact(str(error))}") from None
        # A file that is older than a column lacks it, and all its cells there are null.
        nulls = {field.name: "" for field in table.schema().fields}
        keys = table.metadata().partition_columns
    if not len(added):
        raise InputError(f"{shown} is empty: it holds no transactions")
    paths = map(unquote, added["path"].to_pylist())
    places = [locate(path) if re.match(r"\w+:/", path) else root / path for path in paths]
    values = {key: added[f"partition.{key}"].cast(pa.string()).to_pylist() for key in keys}
    files = []
    for at, (place, info) in enumerate(zip(places, for_each(Location.info, places), strict=True)):
        if not info.is_file:
            raise InputError(f"the Delta table {shown} lists {place}, which does not exist")
        constants = nulls | {key: cells[at] or "" for key, cells in values.items()}
        file = File.at(place, info, str(place))
        files.append(replace(file, constants=constants, in_snapshot=True))
    return sorted(files, key=lambda file: file.name)


def _copy_log(root: Location, scratch: str) -> str:
    """From its last checkpoint on. `deltalake` would not use the credentials of our URL."""
    log = root / _DELTA_LOG
    last = log / "_last_checkpoint"
    first = str(json.loads(last.read_bytes())["version"] if last.exists() else 0)

    def copy(file: Location) -> None:
        target = Path(scratch, PurePosixPath(file.path).relative_to(root.path))
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(file.read_bytes())

    entries = log.filesystem.get_file_info(FileSelector(log.path, recursive=True))
    files = (log.at(entry.path) for entry in entries if entry.is_file)
    oldest = first.zfill(_VERSION_DIGITS)
    for_each(copy, (file for file in files if file.parent != log or file.name >= oldest))
    return scratch


def _refuse_features(table: Any, shown: str) -> None:
    features = set(table.protocol().reader_features or ())
    if unknown := features - _READER_FEATURES:
        obstacle = f"uses {', '.join(sorted(unknown))}"
    elif table.metadata().configuration.get("delta.columnMapping.mode", "none") != "none":
        obstacle = "uses column mapping"
    elif "deletionVectors" in features and any(b.num_rows for b in table.deletion_vectors()):
        obstacle = "has deletion vectors (REORG TABLE ... APPLY (PURGE) removes them)"
    else:
        return
    raise InputError(
        f"the Delta table {shown} {obstacle}, so its files cannot be read as they stand; "
        f"{_EXPORT} polars.scan_delta(...)"
    )
