"""The text formats: CSV, JSON Lines and FIMI output."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from numbers import Number
from typing import Any, NamedTuple

import numpy as np
import orjson
import pyarrow as pa

from fimdist.core.arrow import from_strings
from fimdist.core.coded import CodedItemsets, Rows, as_rules, take
from fimdist.results.export.text_kernels import Spelling, Tails, join_cells, lines, share_tails
from fimdist.store.rows.forms import Form
from fimdist.store.rows.spelling import Words

# What could drive a terminal, end a line or reorder it, and JSON leaves as it is: the later
# controls, and marks of text direction.
_UNSAFE = "\x7f-\x9f\u2028-\u202e\u2066-\u2069"
_NEEDS_ESCAPE = re.compile(f"[{_UNSAFE}]")
_NEEDS_QUOTES = re.compile(rf'[\x00-\x1f\s"(){_UNSAFE}]')
_FORMULA = re.compile(r"^(?![+-]?[\d.]+\Z)(?=\s*[=+@-]|[\t\r])")
_REMEMBERED_LABELS = 1 << 16
# orjson would write infinity as null too, so a number that no column holds stands in for it.
_FOR_INFINITY = np.finfo(float).max


class TextFormat(NamedTuple):
    header: str
    line: str  # with a %s for each of `columns`; the lists come first
    columns: list[str]
    label: Callable[[Any], str]  # its text in a list, with the separator that follows it
    infinity: bytes = b"inf"
    null: bytes = b"null"  # for a ratio over zero
    opening: str = ""  # stands before `line`, and may hold any text

    def writer(self, form: Form[Rows]) -> Callable[[Rows], pa.Buffer]:
        """A function that gives the lines of a batch."""
        literals, lists = self.line.split("%s"), len(form.lists)
        literals[0] = self.opening + literals[0]
        labels = _words(map(self.label, form.catalog.labels.to_pylist()))
        spelling, tail = Spelling(labels, _words(literals[:lists])), _words(literals[lists:])

        def write(rows: Rows) -> pa.Buffer:
            rules = as_rules(rows) if isinstance(rows, CodedItemsets) else rows
            makers, of_row = share_tails(rules)
            numbers = form.columns(take(rows, makers))
            cells = [self._cells(numbers[name]) for name in self.columns[lists:]]
            return lines(spelling, rules, Tails(join_cells(cells, tail, len(makers)), of_row))

        return write

    def _cells(self, numbers: np.ndarray) -> bytes:
        """Each number and a comma. orjson keeps the point of 1.0, and writes NaN as null."""
        if has_infinity := (infinite := np.isinf(numbers)).any():
            numbers = np.where(infinite, _FOR_INFINITY, numbers)
        text = _dumps(numbers) + b","
        if has_infinity:
            text = text.replace(_dumps(np.array([_FOR_INFINITY])), self.infinity)
        return text.replace(b"null", self.null) if np.isnan(numbers).any() else text


def csv(form: Form) -> TextFormat:
    """A list is a JSON array, so that it reads back whole and no label starts a formula."""
    names = form.schema().names
    line = ",".join('"[%s]"' if name in form.lists else "%s" for name in names) + "\n"
    return TextFormat(",".join(names) + "\n", line, names, _in_csv, null=b"")


def json_lines(form: Form) -> TextFormat:
    names = form.schema().names
    members = ",".join(f'"{name}":' + ("[%s]" if name in form.lists else "%s") for name in names)
    return TextFormat("", "{" + members + "}\n", names, _in_json, infinity=b"null")


def fimi(form: Form) -> TextFormat:
    """`3 7 12 (250)` for an itemset, and `3 7 => 12 (count, confidence, lift)` for a rule."""
    shown = ("count", "confidence", "lift")  # A comparison has each of them twice.
    numbers = [name for name in form.schema().names if name.split("_")[0] in shown]
    line = f"{' => '.join('%s' for _ in form.lists)} ({', '.join('%s' for _ in numbers)})\n"
    return TextFormat("", line, [*form.lists, *numbers], _in_fimi, null=b"nan")


TEXT_FORMATS = {".csv": csv, ".jsonl": json_lines, ".txt": fimi}


def grouped(
    suffix: str, form: Form, names: Sequence[str]
) -> tuple[str, Callable[[tuple], TextFormat]]:
    """The header of a file with these columns first, and what gives the format for one key."""
    text = TEXT_FORMATS[suffix](form)
    text = text._replace(label=lru_cache(_REMEMBERED_LABELS)(text.label))

    def for_key(key: tuple) -> TextFormat:
        if suffix == ".csv":
            return text._replace(opening=_csv_cells(key))
        if suffix == ".txt":
            return text._replace(opening="".join(map(_in_fimi, key)) + "| ")
        members = (f"{_json(name)}:{_json(value)}," for name, value in zip(names, key, strict=True))
        return text._replace(opening="{" + "".join(members), line=text.line[1:])

    return text.header and _csv_cells(names) + text.header, for_key


def _csv_cells(values: Iterable) -> str:
    """Each with a comma. Text that a spreadsheet would run as a formula gets a leading `'`."""

    def cell(value: Any) -> str:
        if value is None or isinstance(value, Number):
            return "" if value is None else _json(value).strip('"')
        text = _FORMULA.sub("'", str(value))
        return text if re.fullmatch(r"[\w.-]+", text) else '"' + text.replace('"', '""') + '"'

    return "".join(f"{cell(value)}," for value in values)


def _dumps(numbers: np.ndarray) -> bytes:
    return orjson.dumps(numbers, option=orjson.OPT_SERIALIZE_NUMPY)[1:-1]


def _in_csv(label: Any) -> str:
    return _in_json(label).replace('"', '""')


def _in_json(label: Any) -> str:
    return _json(label) + ","


def _in_fimi(label: Any) -> str:
    """A label as it is, or in JSON's quotes where it could be misread or could drive a terminal."""
    text = str(label)
    return (_json(text) if text in ("", "=>") or _NEEDS_QUOTES.search(text) else text) + " "


def _json(label: Any) -> str:
    text = orjson.dumps(label, str, orjson.OPT_PASSTHROUGH_DATETIME).decode()
    return _NEEDS_ESCAPE.sub(lambda letter: f"\\u{ord(letter[0]):04x}", text)


def _words(texts: Iterable[str]) -> Words:
    return Words.of(from_strings(list(texts)))
