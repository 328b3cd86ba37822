"""Files as a source: each is opened by the reader of its format."""

import os
import re
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from fimdist.errors import InputError
from fimdist.runtime.locations import Location
from fimdist.sources.formats import workbook
from fimdist.sources.formats.file import File, chunks_of, copy_to_file
from fimdist.sources.formats.finding import find_files
from fimdist.sources.formats.ipc import open_ipc
from fimdist.sources.formats.text.basket_lines import BasketsPiece
from fimdist.sources.formats.text.delimited import DelimitedPiece
from fimdist.sources.formats.text.jsonl import is_jsonl, open_jsonl
from fimdist.sources.hints import Hints
from fimdist.sources.infer.head import read_head
from fimdist.sources.infer.sniffer import sniff
from fimdist.sources.piece import Piece
from fimdist.sources.source import Source

_OTHER_ARCHIVE = re.compile(rb"PK\x03\x04|\xfd7zXZ|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18")
_OTHER_ARROW = (b"\xff\xff\xff\xff", b"FEA1\0")
# Opening a file on an object store is mostly waiting.
_OPENING_THREADS = 16


class Files(Source):
    """Paths, folders, globs and URLs. Streams, and "-" for standard input, are copied to disk."""

    def __init__(self, paths: Sequence[Any], hints: Hints) -> None:
        self._paths, self._hints = paths, hints
        self._copies = {at: _copy(path) for at, path in enumerate(paths) if _is_stream(path)}
        self._files = self._find()
        first = self._files[0].name
        self.name = first if len(self._files) == 1 else f"{first} and {len(self._files) - 1} more"
        self.portable = not self._copies and not any(map(_is_workbook, self._files))

    @cached_property
    def pieces(self) -> Sequence[Piece]:
        """The largest file settles the layout, as it has the most to show."""
        opened: dict[int, Piece | None] = {}
        waiting = sorted(range(len(self._files)), key=lambda at: self._files[at].size)
        while waiting and not any(opened.values()):
            opened[waiting[-1]] = _open(self._files[waiting[-1]], self._hints)
            waiting.pop()
        like = next(filter(None, opened.values()), None)
        if like is None:
            raise InputError(f"{self.name} is empty: it holds no transactions")
        open_like = partial(_open, hints=self._hints._replace(layout=like.layout.kind), like=like)
        others = [self._files[at] for at in waiting]
        threads = 1 if self._files[0].location.is_local else _OPENING_THREADS
        with ThreadPoolExecutor(threads) as pool:
            opened |= zip(waiting, pool.map(open_like, others), strict=True)
        return [piece for _, piece in sorted(opened.items()) if piece]

    def refresh(self) -> None:
        if (files := self._find()) != self._files:
            self._files = files
            super().refresh()

    def locations(self) -> list[Location]:
        return [file.location for file in self._files] if self.portable else []

    def check_unchanged(self) -> None:
        for file in self._files:
            file.check_unchanged()

    def identity(self) -> object:
        self.refresh()
        return [(str(f.location), f.sheet, f.size, f.modified, f.constants) for f in self._files]

    def _find(self) -> list[File]:
        """A file that is named twice is read once."""
        files = {}
        for at, path in enumerate(self._paths):
            for file in [self._copies[at]] if at in self._copies else find_files(path):
                files[os.path.normpath(str(file.location)), file.sheet] = file
        return list(files.values())


def _is_stream(path: Any) -> bool:
    if not isinstance(path, str | os.PathLike) or path == "-":
        return True
    return os.path.exists(path) and (Path(path).is_fifo() or Path(path).is_char_device())  # noqa: PTH110


def _copy(stream: Any) -> File:
    if stream == "-":
        return copy_to_file(chunks_of(sys.stdin.buffer), "standard input")
    if isinstance(stream, str | os.PathLike):
        with Path(stream).open("rb") as pipe:
            return copy_to_file(chunks_of(pipe), os.fspath(stream))
    name = str(getattr(stream, "name", "the stream"))
    return copy_to_file(chunks_of(stream), name, Path(name).suffix)


def _is_workbook(file: File) -> bool:
    return file.suffix in workbook.SUFFIXES


def _open(file: File, hints: Hints, like: Piece | None = None) -> Piece | None:
    """None for a file without rows. `like` is another file of the same input."""
    if _is_workbook(file):
        file, hints = workbook.sheet_as_csv(file), hints._replace(sep=",", encoding=None)
    elif file.sheet is not None:
        raise InputError(f"{file.name} does not exist")
    elif file.suffix == ".parquet" or file.magic.startswith(b"PAR1\x15"):
        from fimdist.sources.formats.parquet import open_parquet

        return open_parquet(file, hints)
    elif file.magic.startswith(b"ARROW1\0"):
        return open_ipc(file, hints)
    elif file.magic.startswith(_OTHER_ARROW):
        raise InputError(f"{file.name} is an Arrow stream or Feather 1; save it as Parquet")
    elif _OTHER_ARCHIVE.match(file.magic):
        raise InputError(f"{file.name} is an archive; unpack it, or use gzip, bzip2 or zstd")
    return _open_text(file, hints, like)


def _open_text(file: File, hints: Hints, like: Piece | None) -> Piece | None:
    head = read_head(file, hints.encoding)
    if is_jsonl(head):
        return open_jsonl(head, hints)
    dialect = sniff(head, hints, like.dialect.sep if isinstance(like, DelimitedPiece) else None)
    if dialect is None:
        return None
    return (DelimitedPiece if dialect.layout.items else BasketsPiece).of(dialect)
