"""The header of an ARFF file: a name and a type for each attribute."""

import re
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from fimdist.errors import InputError
from fimdist.sources.formats.text.head import Head
from fimdist.sources.formats.text.lines import CHUNK_BYTES, Extent, decode

QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_VALUE = re.compile(rf"{QUOTED}|[^\s,{{}}][^,{{}}]*")
_ATTRIBUTE = re.compile(rf"@attribute\s+({QUOTED}|[^\s{{]+)\s*(\{{.*\}}|\w+)", re.IGNORECASE)
_RELATION = re.compile(r"(\s*+%.*+)*+\s*@relation\s.*(\s*+%.*+)*+\s*@attribute\s", re.IGNORECASE)
_ESCAPES = {"n": "\n", "r": "\r", "t": "\t"}
_NUMERIC = ("numeric", "integer", "real")
_FLAG_VALUES = [
    ("1", "0"),
    ("1.0", "0.0"),
    ("t", "f"),
    ("true", "false"),
    ("y", "n"),
    ("yes", "no"),
]


class Attribute(NamedTuple):
    name: str
    kind: str  # "nominal", "numeric", or "text" for strings and dates
    values: tuple[str, ...] = ()  # those that a nominal attribute declares

    @property
    def default(self) -> str:
        """What a sparse row means by leaving it out."""
        return self.values[0] if self.values else "0" if self.kind == "numeric" else ""

    @property
    def is_flag(self) -> bool:
        values = {value.lower() for value in self.values}
        return any(values in ({yes}, {yes, no}) for yes, no in _FLAG_VALUES)


def is_arff(head: Head) -> bool:
    return head.file.suffix == ".arff" or bool(_RELATION.match("\n".join(head.lines)))


def read_header(whole: Extent) -> tuple[list[Attribute], Extent]:
    """The attributes, and the rows below the line @data."""
    attributes: list[Attribute] = []
    with whole.lines(CHUNK_BYTES) as lines:
        while text := bytes(lines.peek()):
            position = lines.position
            for raw in text.splitlines(keepends=True):
                line = decode(raw, whole, position).strip()
                if attributes and line.lower().startswith("@data"):
                    return attributes, Extent.whole(whole.file, whole.encoding, position + len(raw))
                if line and not line.lower().startswith(("%", "@relation")):
                    attributes.append(_attribute(line, partial(whole.locate, position)))
                position += len(raw)
            lines.advance(len(text))
    raise InputError(f"{whole.file.name} has no line @data, so it is not a whole ARFF file")


def _attribute(line: str, locate: Callable[[], str]) -> Attribute:
    found = _ATTRIBUTE.match(line)
    if not found or found[2].lower() == "relational":
        raise InputError(
            f"{locate()}: expected @data, or @attribute with a name and a nominal, numeric, "
            f"string or date type, not {line[:60]!r}"
        )
    name, kind = unquoted(found[1]), found[2]
    if kind.startswith("{"):
        return Attribute(name, "nominal", tuple(filter(None, map(unquoted, _VALUE.findall(kind)))))
    return Attribute(name, "numeric" if kind.lower() in _NUMERIC else "text")


def unquoted(cell: str) -> str:
    """Empty for the ? of a missing value."""
    cell = cell.strip()
    if not re.fullmatch(QUOTED, cell):
        return "" if cell == "?" else cell
    return re.sub(r"\\(.)", lambda found: _ESCAPES.get(found[1], found[1]), cell[1:-1]).strip()
