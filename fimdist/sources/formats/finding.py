"""Finds the files that paths, folders, globs and URLs name."""

import fnmatch
import os
import re
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from pyarrow.fs import FileInfo, FileSelector, FileType

from fimdist.errors import InputError
from fimdist.runtime.locations import Location, locate, redact
from fimdist.sources.formats import lakehouse
from fimdist.sources.formats.file import File, unreadable

_WILDCARD = re.compile(r"[*?[]")
# Markers and checksums of Spark and Dask, hidden files, and Excel's lock files.
_HIDDEN_PREFIXES = ("_", ".", "~$")
# Hadoop's markers for folders on an object store, and what Windows leaves in a folder.
_LITTER = re.compile(r".*_\$folder\$|thumbs\.db|desktop\.ini", re.IGNORECASE)
_HIVE_FOLDER = re.compile(r"\w+=")  # as in _date=1, which is not hidden
_ENCRYPTED = 1  # a bit in the flags of a zip archive's member
_MEMBERS_SHOWN = 10
_MAX_MEMBERS = 500  # Opening each reads the whole of the archive's directory.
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
        if lakehouse.is_delta_table(location):
            return lakehouse.delta_files(location, shown)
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


def members_of(archive: File) -> list[File]:
    """The one file in a zip archive, or those that the name or glob after its # matches."""
    with archive.reading(), archive.open_raw() as raw, zipfile.ZipFile(raw) as opened:
        listed = [m for m in opened.infolist() if not m.is_dir()]
    listed = [m for m in listed if not any(map(_is_ignored, m.filename.split("/")))]
    pattern = archive.sheet or "*"
    name = archive.name.removesuffix(f"#{pattern}")
    chosen = [m for m in listed if m.filename == pattern]
    chosen = chosen or [m for m in listed if fnmatch.fnmatchcase(m.filename, pattern)]
    if not listed:
        raise InputError(f"{name} holds no files")
    if not chosen or (len(chosen) > 1 and archive.sheet is None):
        largest = sorted(listed, key=lambda member: -member.file_size)[:_MEMBERS_SHOWN]
        raise InputError(
            f"{name} holds {', '.join(repr(m.filename) for m in largest)}; say which to read, "
            f"as in '{name}#{largest[0].filename}', or with a glob after the #"
        )
    if len(chosen) > _MAX_MEMBERS:
        raise InputError(f"at most {_MAX_MEMBERS} files are read from {name}; unpack it first")
    if any(member.flag_bits & _ENCRYPTED for member in chosen):
        raise InputError(f"{name} needs a password; unpack it first")
    return [
        replace(
            archive,
            name=f"{name}#{member.filename}",
            size=member.file_size,
            constants=archive.constants | _hive_columns(member.filename),
            sheet=None,
            member=member.filename,
        )
        for member in sorted(chosen, key=lambda member: member.filename)
    ]


def _entries(folder: Location) -> list[FileInfo]:
    """Arrow's listing leaves out broken links, so they are added, as not found."""
    path = folder.path or "/"
    entries = folder.filesystem.get_file_info(FileSelector(path, allow_not_found=True))
    if folder.is_local and folder.exists():
        missing = set(os.listdir(path)) - {entry.base_name for entry in entries}  # noqa: PTH208
        links = (f"{folder.path}/{name}" for name in missing)
        entries += [FileInfo(link, FileType.NotFound) for link in links if Path(link).is_symlink()]
    return entries


def _walk(folder: Location) -> Iterator[FileInfo]:
    return _match(folder, ["*"])


def _match(folder: Location, patterns: list[str]) -> Iterator[FileInfo]:
    """The files that a glob's segments match, and those in the folders that they match."""
    pattern, *rest = patterns
    if pattern == "**" and rest:
        yield from _match(folder, rest)
        rest = patterns
    for entry in _entries(folder):
        if not fnmatch.fnmatchcase(entry.base_name, pattern):
            continue
        if _is_ignored(entry.base_name) and not pattern.startswith(_HIDDEN_PREFIXES):
            continue
        if entry.type == FileType.NotFound:
            raise InputError(f"{entry.path} is a broken link; repair it, or remove it")
        if entry.type == FileType.Directory:
            inner = folder.at(entry.path)
            yield from _match(inner, rest) if rest else _walk(inner)
        elif entry.type == FileType.File and not rest:
            yield entry


def _is_ignored(name: str) -> bool:
    is_hidden = name.startswith(_HIDDEN_PREFIXES) and not _HIVE_FOLDER.match(name)
    return is_hidden or bool(_LITTER.fullmatch(name))


def _below(root: Location, found: Iterable[FileInfo]) -> list[File]:
    files = []
    for path, info in sorted({info.path: info for info in found}.items()):
        constants = _hive_columns(path.removeprefix(root.path))
        files.append(replace(File.at(root, info, str(root.at(path))), constants=constants))
    return files


def _hive_columns(path: str) -> dict[str, str]:
    folders = path.split("/")[:-1]
    pairs = (map(unquote, folder.split("=", 1)) for folder in folders if "=" in folder)
    return {key: "" if value == _HIVE_NULL else value for key, value in pairs}


def _of_one_kind(files: list[File], folder: str) -> list[File]:
    """A README or a script beside the data must not be mined."""
    suffixes = sorted({file.suffix for file in files if not file.suffix[1:].isdecimal()})
    if len(suffixes) > 1:
        lakehouse.refuse_table_files(files)
        kinds = ", ".join(suffix or "no suffix" for suffix in suffixes)
        raise InputError(
            f"{folder} holds several kinds of file ({kinds}); "
            f"choose with a glob, such as '{folder.rstrip('/')}/*{suffixes[-1]}'"
        )
    return files
