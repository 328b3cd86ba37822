"""Files as a source: each is opened by the reader of its format."""

import os
import re
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from fimdist.errors import InputError
from fimdist.runtime.locations import Location
from fimdist.sources.formats import workbook
from fimdist.sources.formats.arff.header import is_arff
from fimdist.sources.formats.download import download, is_web_file
from fimdist.sources.formats.file import File, chunks_of, copy_to_file
from fimdist.sources.formats.finding import find_files, members_of
from fimdist.sources.formats.ipc import open_ipc
from fimdist.sources.formats.lakehouse import refuse_table_files
from fimdist.sources.formats.text.basket_lines import BasketsPiece
from fimdist.sources.formats.text.delimited import DelimitedPiece
from fimdist.sources.formats.text.head import Head, read_head
from fimdist.sources.formats.text.json_array import is_json_array
from fimdist.sources.formats.text.jsonl import is_jsonl, open_json_array, open_jsonl
from fimdist.sources.hints import Hints
from fimdist.sources.infer.sniffer import sniff
from fimdist.sources.piece import Piece
from fimdist.sources.source import Source

_OTHER_ARCHIVE = re.compile(rb"PK\x03\x04|7z\xbc\xaf|Rar!\x1a|\x04\x22\x4d\x18")
_TAR_SUFFIXES = (".tar", ".tgz")
_PARQUET, _IPC = b"PAR1\x15", b"ARROW1\0"
_OTHER_ARROW = (b"\xff\xff\xff\xff", b"FEA1\0")
# Opening a file on an object store is mostly waiting.
_OPENING_THREADS = 16


class Files(Source):
    """Paths, folders, globs and URLs. Streams, standard input and web files are copied to disk."""

    _was_identified = _was_read = False  # since the last download

    def __init__(self, paths: Sequence[Any], hints: Hints) -> None:
        self._paths, self._hints = paths, hints
        self._copies = {at: _copy(path) for at, path in enumerate(paths) if _is_stream(path)}
        self._download()
        self._files = self._find()
        first = self._files[0].name
        self.name = first if len(self._files) == 1 else f"{first} and {len(self._files) - 1} more"
        self.portable = not self._copies and not any(map(_is_converted, self._files))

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
        open_like = partial(_open_like, hints=self._hints, like=like)
        others = [self._files[at] for at in waiting]
        threads = 1 if self._files[0].location.is_local else _OPENING_THREADS
        with ThreadPoolExecutor(threads) as pool:
            opened |= zip(waiting, pool.map(open_like, others), strict=True)
        return [piece for _, piece in sorted(opened.items()) if piece]

    def refresh(self) -> None:
        if self._was_read:
            self._download()
        self._look_again()
        self._was_read = True

    def locations(self) -> list[Location]:
        return [file.location for file in self._files] if self.portable else []

    def file_names(self) -> list[str]:
        return [file.name for file in self._files]

    def check_unchanged(self) -> None:
        copies = {copy.location for copy in self._copies.values()}
        for file in self._files:
            if file.location not in copies:
                file.check_unchanged()

    def identity(self) -> object:
        if self._was_read or self._was_identified:
            self._download()
        self._look_again()
        self._was_identified = True
        urls = {self._copies[at].location: self._copies[at].name for at in self._on_the_web}
        return [
            (
                urls.get(f.location, str(f.location)),
                f.member or f.sheet,
                f.size,
                f.version,
                f.constants,
            )
            for f in self._files
        ]

    @property
    def _on_the_web(self) -> list[int]:
        return [at for at, path in enumerate(self._paths) if is_web_file(path)]

    def _download(self) -> None:
        """Once for each run, which asks for the identity of the files and then reads them."""
        self._copies |= {at: download(self._paths[at]) for at in self._on_the_web}
        self._was_identified = self._was_read = False

    def _look_again(self) -> None:
        if (files := self._find()) != self._files:
            self._files = files
            super().refresh()

    def _find(self) -> list[File]:
        """A file that is named twice is read once."""
        files = {}
        for at, path in enumerate(self._paths):
            found = [self._copies[at]] if at in self._copies else find_files(path)
            for stored in found:
                is_zip = stored.suffix == ".zip" or (at in self._copies and _is_archive(stored))
                for file in members_of(stored) if is_zip else [stored]:
                    files[os.path.normpath(str(file.location)), file.member, file.sheet] = file
        refuse_table_files(files.values())
        kept = self._folder_filter(list(files.values()))
        self.files_skipped = len(files) - len(kept)
        return kept

    @cached_property
    def _folder_filter(self) -> Callable[[list[File]], list[File]]:
        if self._hints.where is None:
            return list
        from fimdist.sources.formats.skipping import FolderFilter

        return FolderFilter(self._hints.where, partial(_open, hints=self._hints))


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


def _is_columnar(file: File) -> bool:
    return file.suffix == ".parquet" or file.magic.startswith((_PARQUET, _IPC))


def _is_converted(file: File) -> bool:
    """Whether it is read from a temporary file, which only this machine has."""
    return _is_workbook(file) or (bool(file.member) and _is_columnar(file))


def _is_archive(file: File) -> bool:
    return file.magic.startswith(b"PK\x03\x04") and not _is_workbook(file)


def _open_like(file: File, hints: Hints, like: Piece) -> Piece | None:
    """Thousands of files may have the same thousands of columns, which are then held once."""
    if (piece := _open(file, hints, like)) is None:
        return None
    shared = (name for name, own in vars(piece).items() if vars(like).get(name, ...) == own)
    return replace(piece, **{name: vars(like)[name] for name in shared})


def _open(file: File, hints: Hints, like: Piece | None = None) -> Piece | None:
    """None for a file without rows. `like` is another file of the same input."""
    stated = hints
    if like:
        hints = hints._replace(layout=like.layout.kind, item_sep=hints.item_sep or "")
    if _is_workbook(file):
        return _open_sheet(file, hints._replace(sep=",", encoding=None), like)
    if file.sheet is not None:
        raise InputError(f"{file.name} does not exist")
    if _is_columnar(file):
        if file.member:  # Reading it jumps about, which would decompress it again and again.
            with file.reading(), file.open_raw() as raw:
                file = replace(copy_to_file(chunks_of(raw), file.name), constants=file.constants)
        if file.magic.startswith(_IPC):
            return open_ipc(file, hints)
        from fimdist.sources.formats.parquet import open_parquet

        return open_parquet(file, hints)
    if file.magic.startswith(_OTHER_ARROW):
        raise InputError(f"{file.name} is an Arrow stream or Feather 1; save it as Parquet")
    if _OTHER_ARCHIVE.match(file.magic) or file.suffix in _TAR_SUFFIXES:
        raise InputError(
            f"{file.name} is an archive; unpack it, or use .zip, gzip, bzip2, xz or zstd"
        )
    if is_json_array(file, hints):
        return open_json_array(file, hints)
    head = read_head(file, hints.encoding)
    if is_arff(head):
        from fimdist.sources.formats.arff.reader import open_arff

        return open_arff(head, stated)
    return _open_text(head, hints, like)


def _open_sheet(file: File, hints: Hints, like: Piece | None) -> Piece | None:
    sheet = workbook.read_sheet(file)
    piece = _open_text(read_head(sheet.csv, None), hints, like)
    sheet.refuse_formulas(piece.layout if piece else None)
    return piece


def _open_text(head: Head, hints: Hints, like: Piece | None) -> Piece | None:
    if is_jsonl(head):
        return open_jsonl(head, hints)
    dialect = sniff(head, hints, like.dialect if isinstance(like, DelimitedPiece) else None)
    if dialect is None:
        return None
    return (DelimitedPiece if dialect.layout.items else BasketsPiece).of(dialect)
