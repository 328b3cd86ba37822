"""Finds the files that paths, folders, globs and URLs name."""

import fnmatch
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from urllib.parse import unquote

from pyarrow.fs import FileInfo, FileSelector, FileType

from fimdist.errors import InputError
from fimdist.runtime.locations import Location, locate, redact
from fimdist.sources.formats.file import File, unreadable

_WILDCARD = re.compile(r"[*?[]")
# Markers and checksums of Spark and Dask, hidden files, and Excel's lock files.
_IGNORED = ("_", ".", "~$")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"


def find_files(path: str | os.PathLike[str]) -> list[File]:
    """The files at a path, in a folder or matching a glob, sorted by name."""
    location, shown = locate(path), redact(os.fspath(path))
    try:
        files = _find(location, shown)
    except OSError as error:
        raise unreadable(shown[:200], error) from None
    if not files:
        found = "holds no files" if location.exists() else "does not exist"
        raise InputError(
            f"no file matches {shown}" if _WILDCARD.search(shown) else f"{shown} {found}"
        )
    return files


def _find(location: Location, shown: str) -> list[File]:
    info = location.info() if location.is_local or not _WILDCARD.search(location.path) else None
    if info and info.type == FileType.File:
        return [File.at(location, info, shown)]
    if info and info.type == FileType.Directory:
        return _of_one_kind(_below(location, _walk(location)), shown)
    book, _, sheet = location.path.rpartition("#")
    if book and (info := location.at(book).info()).type == FileType.File:
        return [replace(File.at(location, info, shown), sheet=sheet)]
    if not _WILDCARD.search(location.path):
        return []
    root = location.parent
    while _WILDCARD.search(root.path) and not (root.is_local and root.exists()):
        root = root.parent
    return _below(root, _match(root, location.path[len(root.path) + 1 :].split("/")))


def _entries(folder: Location) -> list[FileInfo]:
    return folder.filesystem.get_file_info(FileSelector(folder.path or "/", allow_not_found=True))


def _walk(folder: Location) -> Iterator[FileInfo]:
    for entry in _entries(folder):
        if entry.type == FileType.Directory and not _is_ignored(entry):
            yield from _walk(folder.at(entry.path))
        elif entry.type == FileType.File and not _is_ignored(entry):
            yield entry


def _match(folder: Location, patterns: list[str]) -> Iterator[FileInfo]:
    """The files that a glob's segments match, and those in the folders that they match."""
    pattern, *rest = patterns
    if pattern == "**" and rest:
        yield from _match(folder, rest)
        rest = patterns
    for entry in _entries(folder):
        if not fnmatch.fnmatchcase(entry.base_name, pattern):
            continue
        if _is_ignored(entry) and not pattern.startswith(_IGNORED):
            continue
        if entry.type == FileType.Directory:
            inner = folder.at(entry.path)
            yield from _match(inner, rest) if rest else _walk(inner)
        elif entry.type == FileType.File and not rest:
            yield entry


def _is_ignored(entry: FileInfo) -> bool:
    return entry.base_name.startswith(_IGNORED) and "=" not in entry.base_name


def _below(root: Location, found: Iterable[FileInfo]) -> list[File]:
    files = []
    for path, info in sorted({info.path: info for info in found}.items()):
        folders = path.removeprefix(root.path).split("/")[:-1]
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
        constants = {key: "" if value == _HIVE_NULL else value for key, value in pairs}
        files.append(replace(File.at(root, info, str(root.at(path))), constants=constants))
    return files


def _of_one_kind(files: list[File], folder: str) -> list[File]:
    """A README or a script beside the data must not be mined."""
    suffixes = sorted({file.suffix for file in files if not file.suffix[1:].isdecimal()})
    if len(suffixes) > 1:
        kinds = ", ".join(suffix or "no suffix" for suffix in suffixes)
        raise InputError(
            f"{folder} holds several kinds of file ({kinds}); "
            f"choose with a glob, such as '{folder.rstrip('/')}/*{suffixes[-1]}'"
        )
    return files
