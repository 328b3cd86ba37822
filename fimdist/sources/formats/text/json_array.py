"""Cuts a JSON document that is one array into its rows, a line each, for Arrow to parse.

A streaming parser would make a Python object of every value, which took six times as long.
"""

import re
from collections.abc import Generator

import numpy as np

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.formats.text.lines import CHUNK_BYTES, MAX_LINE_BYTES, Extent
from fimdist.sources.hints import Hints

_ARRAY_OF_ROWS = re.compile(rb'\s*\[\s*(\{\s*["}]|\[\s*(["\d\]-]|null))')
_JSON_ARRAY = re.compile(rb"\s*\[\s*([\[{]|\]\s*\Z)")
_ESCAPE = re.compile(rb"\\.", re.DOTALL)
_ON_ONE_LINE = bytes.maketrans(b"\r\n", b"  ")
_IS_MARK = bytes(byte in b'"[]{},' for byte in range(256))
_DEPTH_CHANGE = np.array([(byte in b"[{") - (byte in b"]}") for byte in range(256)], np.int8)


def is_json_array(file: File, hints: Hints) -> bool:
    if file.suffix == ".json":
        return bool(_JSON_ARRAY.match(file.first_bytes(hints.encoding)))
    return not hints.sep and bool(_ARRAY_OF_ROWS.match(file.first_bytes(hints.encoding)))


def as_lines(extent: Extent, size: int) -> Generator[tuple[int, bytes]]:
    """Runs of lines from about `size` bytes, each with the number of rows before it."""
    name, done = extent.file.name, 0
    with extent.file.open(encoding=extent.encoding) as stream:
        while stream.read(1) not in (b"[", b""):
            pass
        rest, is_closed = b"", False
        while not is_closed:
            if len(rest) > MAX_LINE_BYTES:
                limit = MAX_LINE_BYTES >> 20
                raise InputError(f"{name}, row {done + 1}: a row may have at most {limit} MiB")
            wanted = max(min(size, CHUNK_BYTES), len(rest))
            if not (block := stream.read(min(wanted, MAX_LINE_BYTES + 1 - len(rest)))):
                raise InputError(f"{name}, row {done + 1}: the JSON array is not closed")
            text = rest + block
            ends, is_closed = _row_ends(text)
            cut = ends[-1] + 1 if len(ends) else 0
            lines, rest = bytearray(text[:cut].translate(_ON_ONE_LINE)), text[cut:]
            np.frombuffer(lines, np.uint8)[ends] = ord("\n")
            if lines.strip():
                yield done, bytes(lines)
                done += len(ends)
        while rest := rest or stream.read(size):
            if rest := rest.strip():
                raise InputError(f"{name} goes on after the end of its JSON array")


def _row_ends(text: bytes) -> tuple[np.ndarray, bool]:
    """The commas between rows, and then the array's closing bracket, if that is there too."""
    plain = _ESCAPE.sub(b"__", text) if b"\\" in text else text
    places = np.flatnonzero(np.frombuffer(plain.translate(_IS_MARK), bool))
    marks = np.frombuffer(plain, np.uint8)[places]
    outside = ~np.logical_xor.accumulate(marks == ord('"'))
    depths = np.cumsum(_DEPTH_CHANGE[marks] * outside, dtype=np.int32)
    ends = places[outside & (marks == ord(",")) & (depths == 0)]
    if not (closed := depths < 0).any():
        return ends, False
    last = places[closed.argmax()]
    return np.append(ends[ends < last], last), True
