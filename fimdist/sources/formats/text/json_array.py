"""Streams a JSON document that is one array of rows, and gives the rows as JSON Lines."""

import codecs
import re
from collections.abc import Generator
from functools import partial

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.formats.text.lines import MAX_LINE_BYTES, Extent
from fimdist.sources.hints import Hints

_ARRAY_OF_ROWS = re.compile(rb'\s*\[\s*(\{\s*["}]|\[\s*(["\d\]-]|null))')
_JSON_ARRAY = re.compile(rb"\s*\[\s*([\[{]|\]\s*\Z)")
# ijson would read half of a surrogate pair as "?".
_LONE_SURROGATE = re.compile(rb"\\u[dD][89abAB]..(?!\\u[dD][c-fC-F]).{4}", re.DOTALL)
_SURROGATE_BYTES = 10
# Rows are Python objects for a moment, which take many times the bytes of their text.
_MAX_BLOCK_BYTES = 1 << 18


def is_json_array(file: File, hints: Hints) -> bool:
    if file.suffix == ".json":
        return bool(_JSON_ARRAY.match(file.first_bytes(hints.encoding)))
    return not hints.sep and bool(_ARRAY_OF_ROWS.match(file.first_bytes(hints.encoding)))


def as_lines(extent: Extent, size: int) -> Generator[tuple[int, bytes]]:
    """Runs of lines from about `size` bytes, each with the number of rows before it."""
    import ijson
    import orjson

    name, size = extent.file.name, min(size, _MAX_BLOCK_BYTES)
    rows = ijson.sendable_list()
    parser = ijson.items_coro(rows, "item")
    as_line = partial(orjson.dumps, default=float)
    done, unparsed, end = 0, 0, b""
    with extent.file.open(encoding=extent.encoding) as stream:
        block = stream.read(max(size, len(codecs.BOM_UTF8) + 1)).removeprefix(codecs.BOM_UTF8)
        try:
            while block:
                if _LONE_SURROGATE.search(seen := end + block):
                    raise ValueError("from there on, a string holds half of a surrogate pair")
                parser.send(block)
                end = seen[-_SURROGATE_BYTES:]
                unparsed = 0 if rows else unparsed + len(block)
                if unparsed > MAX_LINE_BYTES:
                    raise ValueError(f"a row may have at most {MAX_LINE_BYTES >> 20} MiB")
                if rows:
                    yield done, b"\n".join(map(as_line, rows)) + b"\n"
                    done += len(rows)
                    rows.clear()
                block = stream.read(size)
            parser.close()
        except (ijson.JSONError, orjson.JSONEncodeError, ValueError) as error:
            cause = error.args[0].decode("ascii", "ignore") if _is_raw(error) else str(error)
            raise InputError(
                f"{name}, row {done + len(rows) + 1}: cannot read it as one JSON array "
                f"({cause.splitlines()[0]})"
            ) from None


def _is_raw(error: Exception) -> bool:
    """ijson's message is bytes where it quotes bytes that are not UTF-8."""
    return bool(error.args) and isinstance(error.args[0], bytes)
