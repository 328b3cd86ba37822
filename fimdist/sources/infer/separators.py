"""Finds what separates the cells of a text file, from a sample of its lines."""

import csv
import re
from collections import Counter
from typing import NamedTuple

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.formats.text.lines import CHUNK_BYTES
from fimdist.sources.hints import Hints
from fimdist.sources.infer.shapes import row_with_names

INTEGERS = re.compile(r'[0-9\s,;|"]*')

_SEPARATORS = ",;\t|"
_BY_SUFFIX = {".csv": ",", ".tsv": "\t", ".tab": "\t"}
# A separator that is on this many times as many lines as any other is the one.
_CLEAR_LEAD = 3
# Names hold spaces far more often than other separators, so spaces need a longer lead.
_CLEAR_LEAD_OF_SPACES = 9
_QUOTED = re.compile(r'"(?<![^\s,;|]")[^"]*+(?:""[^"]*+)*+"')


class Row(NamedTuple):
    cells: list[str]
    line: int  # where it starts in the sample


def find_separator(file: File, sample: list[str], hints: Hints, usual: str | None) -> str:
    """`usual` is the separator of the input's other files."""
    text = "".join(sample)
    lines = _unquoted(text).replace("\r", "\n").split("\n")
    lines = [line.strip(" ") for line in lines if line.strip()]
    seen = [sep for sep in _SEPARATORS if sep in text]
    spread = Counter({sep: sum(sep in line for line in lines) for sep in seen})
    spaced = sum(" " in line for line in lines)
    present = [sep for sep, times in spread.most_common() if times]
    if spaced and (usual == " " or INTEGERS.fullmatch(text)) and present in ([], ["\t"]):
        return " "
    if not present:
        return usual or _unseen_separator(file, sample, hints, spaced=bool(spaced))
    # Each test keeps the separators that pass it, if any does.
    for passes in (
        lambda sep: (
            row_with_names([row.cells for row in parse(sample, sep)], hints.names) is not None
        ),
        lambda sep: sep == _BY_SUFFIX.get(file.suffix) == "\t",
        lambda sep: len({line.count(sep) for line in lines}) == 1,
        lambda sep: spread[sep] * _CLEAR_LEAD > max(spread.values()),
    ):
        if len(present) > 1:
            present = list(filter(passes, present)) or present
    expected = usual or _BY_SUFFIX.get(file.suffix)
    if expected == " " or (not expected and spread[present[0]] * _CLEAR_LEAD_OF_SPACES < spaced):
        present.append(" ")
    if len(present) > 1:
        options = " or ".join(f'sep="{_spelled(sep)}"' for sep in present)
        raise InputError(f"cannot tell what separates the cells of {file.name}; pass {options}")
    return present[0]


def parse(lines: list[str], sep: str) -> list[Row]:
    """The rows of a sample that are not blank. Faults are left for the tokenizer to name."""
    lines = [line.replace("\0", " ") for line in lines]
    if sep == " ":
        lines = [line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines]
    reader = csv.reader(lines, delimiter=sep, skipinitialspace=True)
    rows, line = [], 0
    try:
        for cells in reader:
            cells = list(map(str.strip, cells))
            if any(cells):
                rows.append(Row(cells, line))
            line = reader.line_num
    except csv.Error:  # A cell is longer than the csv module takes.
        rows = rows or [Row(lines[line].split(sep), line)]
    return rows


def _unseen_separator(file: File, sample: list[str], hints: Hints, spaced: bool) -> str:
    """The sample's lines hold one cell each, or words with spaces between them."""
    expected = _BY_SUFFIX.get(file.suffix)
    if spaced and not expected:
        return " "
    if sum(bool(re.match('".*[,;]', line)) for line in sample) * 2 > len(sample):
        raise InputError(
            f"each line of {file.name} is one quoted cell; remove the quotes around the lines, "
            'or pass sep="," if a line is one item'
        )
    with file.open(len("".join(sample).encode()), hints.encoding) as stream:
        while block := stream.read(CHUNK_BYTES):
            later = _unquoted(block.decode(errors="ignore"))
            if any(sep in later for sep in _SEPARATORS):
                return max(_SEPARATORS, key=later.count)
            if " " in later and not expected:
                return " "
    if spaced:
        raise InputError(
            f'{file.name} has spaces but no other separator; pass sep="space" if they separate '
            f'items, or sep="{_spelled(expected or ",")}" if a line is one item'
        )
    return expected or " "


def _unquoted(text: str) -> str:
    return _QUOTED.sub("q", text)


def _spelled(sep: str) -> str:
    return {" ": "space", "\t": "tab"}.get(sep, sep)
