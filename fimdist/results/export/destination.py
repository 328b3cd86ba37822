"""What `out` names, and how a single file comes to be there whole or not at all."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from fimdist.errors import OptionError
from fimdist.runtime.locations import Location, locate, unique_token, writing
from fimdist.runtime.replacing import copy_access, flush_file, flush_folder, rename
from fimdist.runtime.spill.scratch import ScratchFolder, remove_abandoned

# How the columns of our tables begin: results, comparisons, recommendations and matches.
# A result may have group columns first.
_COLUMNS = (
    r"(.*?,)??(items,count,support(,value)?\r?\n|antecedent,consequent,count,antecedent_count,)"
    r"|(items|antecedent,consequent),count_before,count_after,"
    r"|(basket,)?item,antecedent,consequent,|transaction,row\r?\n"
)
# How each format's files begin when we write them. A Parquet file is known by its columns.
_TEXT_BEGINNINGS = {
    ".csv": _COLUMNS.encode(),
    ".html": rb'<!doctype html>\n<html lang="en" data-written-by="fimdist">',
    ".jsonl": rb'\{(.*?,)?"(items|antecedent)":\[.*\],"count(_before)?":\d+,"\w+":',
    ".txt": rb".* \(\d+(, \S+)*\)\r?\n",
}
# These look like a file's name, so that a folder of Parquet parts would be a surprise.
_OTHER_SUFFIXES = {
    *(".json", ".ndjson", ".tsv", ".dat", ".xls", ".ods", ".htm"),
    *(".arrow", ".feather", ".orc", ".pkl", ".gz", ".bz2", ".xz", ".zst", ".zip"),
}
_CHUNK_BYTES = 1 << 20


class SingleFile:
    """A file to write, or standard output. `suffix` gives its format."""

    def __init__(self, location: Location | None, suffix: str, overwrite: bool) -> None:
        self.location, self.suffix, self.overwrite = location, suffix, overwrite

    @classmethod
    def at(cls, out: str | os.PathLike, overwrite: bool) -> "SingleFile | None":
        """None if `out` names a folder. What cannot be written is refused now, before any work."""
        if not isinstance(out, str | os.PathLike):
            raise OptionError(f'out must be a path, a URL or "-", not {type(out).__name__}')
        if (text := os.fspath(out)) == "-":
            return cls(None, ".txt", overwrite)
        location = locate(out)
        suffix = PurePosixPath(location.name).suffix.lower()
        if text.endswith(("/", os.sep)) or location.info().type.name == "Directory":
            return None
        if suffix in _OTHER_SUFFIXES:
            raise OptionError(
                f"cannot write {suffix} files; give out a folder, "
                "or a name that ends in .csv, .html, .jsonl, .parquet, .txt or .xlsx"
            )
        if suffix not in (*_TEXT_BEGINNINGS, ".parquet", ".xlsx"):
            return None
        if _is_filled(location) and not _is_a_result(location, suffix):
            raise OptionError(f"{location} is not a fimdist result, and stays; choose another out")
        return cls(location, suffix, overwrite)

    @contextmanager
    def open(self) -> Iterator[IO[bytes] | Any]:
        """A stream. Writing the same bytes as the file holds needs no `overwrite`."""
        if (target := self.location) is None:
            sys.stdout.flush()
            yield getattr(sys.stdout, "buffer", None) or _Printer()
            sys.stdout.flush()
            return
        with writing(target), _draft_of(target := target.resolved()) as draft:
            with draft.filesystem.open_output_stream(draft.path) as stream:
                yield stream
            if self.overwrite or not _is_filled(target):
                _put_in_place(draft, target)
            elif not _same_bytes(draft, target):
                raise OptionError(
                    f"{target} holds another result; choose another out, or pass overwrite=True"
                )


@contextmanager
def _draft_of(target: Location) -> Iterator[Location]:
    """A place beside `target`. On disk it is private, and the next draft removes a killed one."""
    place = target.parent / f".fimdist-{unique_token()}"
    with ExitStack() as stack:
        if target.is_local:
            remove_abandoned(target.parent)
            stack.callback((scratch := ScratchFolder(place)).remove)
            yield scratch.folder / "draft"
        else:
            stack.callback(place.delete_file)
            yield place


def _put_in_place(draft: Location, target: Location) -> None:
    if not target.is_local:
        draft.move_to(target)
        return
    new, old = Path(draft.path), Path(target.path)
    flush_file(new)
    if old.exists():
        copy_access(old, new)
    rename(new, old)
    flush_folder(old.parent)


class _Printer:
    """Standard output where it takes only text, as in a notebook."""

    def write(self, lines: bytes | pa.Buffer) -> None:
        sys.stdout.write(str(lines, "utf-8"))


def _is_filled(file: Location) -> bool:
    return bool(file.info().size)


def _is_a_result(file: Location, suffix: str) -> bool:
    with writing(file), file.filesystem.open_input_file(file.path) as stream:
        if suffix in _TEXT_BEGINNINGS:
            return bool(re.match(_TEXT_BEGINNINGS[suffix], stream.read(_CHUNK_BYTES)))
        if suffix == ".xlsx":
            from fimdist.results.export.xlsx import is_ours

            return is_ours(stream)
        import pyarrow.parquet as pq

        try:
            return bool(re.match(_COLUMNS, ",".join(pq.read_schema(stream).names) + "\n"))
        except pa.ArrowInvalid:
            return False


def _same_bytes(one: Location, other: Location) -> bool:
    with (
        one.filesystem.open_input_file(one.path) as ours,
        other.filesystem.open_input_file(other.path) as theirs,
    ):
        chunks = range(0, ours.size(), _CHUNK_BYTES)
        return ours.size() == theirs.size() and all(
            ours.read(_CHUNK_BYTES) == theirs.read(_CHUNK_BYTES) for _ in chunks
        )
