"""Reads text in whole lines, and cuts a large file into extents at the ends of rows."""

import io
import re
import sys
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import NamedTuple, Self

from fimdist.errors import InputError
from fimdist.runtime.parallel import one_ahead
from fimdist.sources.formats.file import File
from fimdist.sources.piece import Piece

MAX_LINE_BYTES = 16 << 20
# With this limit, a short look ahead shows whether a line end lies between quotes.
MAX_QUOTED_BYTES = 1 << 20
_LOOK_AHEAD_BYTES = MAX_QUOTED_BYTES + (1 << 16)  # after the rest of a usual line
# A chunk and its cells stay in the processor's cache from splitting to interning.
CHUNK_BYTES = 1 << 19

_FIRST_BYTES = 1 << 16
_AHEAD_BYTES = 4 << 20  # so that the thread ahead is still busy while a batch is counted

Read = Callable[[int], bytes]

_LINE_END = re.compile(rb"[\r\n]")
_UNTIL_CLOSING_QUOTE = re.compile(rb'[^"]*+(?:""[^"]*+)*+"')


class Extent(NamedTuple):
    """The rows of a file from one cut to the next. Positions count UTF-8 bytes.

    The cuts are evenly spaced guesses, the first of which is the start of the first row. Both
    neighbours move a cut to the same row start, or drop it where they find none.
    """

    file: File
    encoding: str | None
    cuts: range
    number: int = 0  # of the cut that it starts at
    quoted_by: str | None = None  # the separator, if quoted cells may hold line ends

    def split(self, count: int) -> list["Extent"]:
        if self.file.compression or self.encoding:
            return [self]
        start, stop = self.cuts.start, self.cuts.stop
        cuts = range(start, stop, max(1, -(-(stop - start) // count)))
        return [self._replace(cuts=cuts, number=number) for number in range(max(1, len(cuts)))]

    @classmethod
    def whole(cls, file: File, encoding: str | None, start: int = 0) -> "Extent":
        return cls(file, encoding, range(start, file.size, file.size or 1))

    def locate(self, position: int) -> str:
        """Name the file and line. That takes a pass over the file, so it is for errors."""
        line, last = 1, b""
        with self.file.open(encoding=self.encoding) as stream:
            while position > 0 and (block := stream.read(min(position, CHUNK_BYTES))):
                line += block.count(b"\n") + block.count(b"\r") - (last + block).count(b"\r\n")
                position, last = position - len(block), block[-1:]
        return f"{self.file.name}, line {line}"

    @contextmanager
    def lines(self, chunk_bytes: int) -> Iterator["Lines"]:
        start = self._row_start(self.number) if self.number else self.cuts.start
        if start is None:
            span = range(0)
        else:
            later = map(self._row_start, range(self.number + 1, len(self.cuts)))
            span = range(start, next((cut for cut in later if cut is not None), sys.maxsize))
        with (
            self.file.open(span.start, self.encoding) as stream,
            closing(_ahead(stream.read)) as blocks,
        ):
            read = _reader_of(blocks) if self.file.compression else stream.read
            yield Lines(self, read, span, chunk_bytes)

    def _row_start(self, number: int) -> int | None:
        """The first line start after a cut that cannot lie within a quoted cell."""
        with self.file.open(self.cuts[number]) as stream:
            ahead = stream.read(_LOOK_AHEAD_BYTES)
        at = 0
        while line_end := _LINE_END.search(ahead, at, self.cuts.step):
            start = line_end.end()
            if self.quoted_by is None:
                return self.cuts[number] + start
            # Suppose that it does: then the cell's closing quote follows, and a delimiter.
            quote = ahead.find(b'"', start)
            closing = quote >= 0 and _UNTIL_CLOSING_QUOTE.match(ahead, quote)
            if not closing:
                is_last = len(ahead) < _LOOK_AHEAD_BYTES
                seen_enough = is_last or len(ahead) - start > MAX_QUOTED_BYTES
                return self.cuts[number] + start if seen_enough else None
            at = closing.end()
            if ahead[at : at + 1] not in f"{self.quoted_by} \t\r\n".encode():
                return self.cuts[number] + start
        return None


def _ahead(read: Read) -> Generator[bytes]:
    """One task reads a compressed file, and decompressing takes as long as splitting does.

    So a thread does that ahead, except at the start, which is all that many readers want.
    """
    yield from islice(iter(partial(read, _FIRST_BYTES), b""), _AHEAD_BYTES // _FIRST_BYTES)
    if block := read(_FIRST_BYTES):
        yield block
        yield from one_ahead(iter(partial(read, _AHEAD_BYTES), b""))


def _reader_of(blocks: Iterator[bytes]) -> Read:
    block = io.BytesIO()

    def read(size: int) -> bytes:
        nonlocal block
        return block.read(size) or (block := io.BytesIO(next(blocks, b""))).read(size)

    return read


@dataclass(frozen=True)
class TextPiece(Piece):
    extent: Extent

    def split(self, count: int) -> Sequence[Self]:
        extents = self.extent.split(count)
        return [replace(self, extent=part, size=self.size // len(extents)) for part in extents]


class Lines:
    """A window on a stream, which the reader moves on by as much as it could use."""

    def __init__(self, extent: Extent, read: Read, span: range, size: int) -> None:
        self._extent, self._read_block, self._size = extent, read, size
        self._unread = len(span)
        self._window = b""
        self._stuck = False
        self.position = span.start

    @property
    def at_end(self) -> bool:
        return not self._unread

    def peek(self) -> memoryview:
        """The whole lines in the window: more of them if none were used. Empty at the end."""
        while True:
            if self._stuck or len(self._window) < self._size:
                self._read()
            newline = self._window.rfind(b"\n")
            end = max(newline, self._window.rfind(b"\r", newline + 1)) + 1
            self._stuck = True
            if end or self.at_end:
                return memoryview(self._window)[:end]

    def advance(self, used: int) -> None:
        self._window = self._window[used:]
        self.position += used
        self._stuck = not used

    def _read(self) -> None:
        if len(self._window) > MAX_LINE_BYTES:
            where = self._extent.locate(self.position)
            raise InputError(f"{where}: a line may have at most {MAX_LINE_BYTES >> 20} MiB")
        if self._unread:
            wanted = min(max(self._size, len(self._window)), MAX_LINE_BYTES + 1 - len(self._window))
            block = self._read_block(min(wanted, self._unread))
            self._unread = self._unread - len(block) if block else 0
            self._window += block if self._unread else block + b"\n"


def decode(
    text: bytes | bytearray | memoryview, extent: Extent, position: int, codec: str = "utf-8-sig"
) -> str:
    try:
        return str(text, codec)
    except UnicodeDecodeError as error:
        fault = error.object[error.start :]
        raise InputError(
            f"{extent.locate(position + len(text) - len(fault))}: the byte 0x{fault[0]:02X} is not "
            "UTF-8; name the file's encoding with encoding=..., such as gb18030 (Chinese, GBK), "
            "cp932 (Japanese), cp949 (Korean), cp1251 (Cyrillic), cp1252 (Western European) or "
            "utf-16. A wrong one garbles the items, so check the first transaction in the summary"
        ) from None
