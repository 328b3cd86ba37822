"""Finds what separates the cells of a text file, from a sample of its lines."""

import csv
import re
from collections import Counter

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.formats.text.lines import CHUNK_BYTES
from fimdist.sources.hints import Hints
from fimdist.sources.infer.readings import Doubt
from fimdist.sources.infer.sample import row_with_names
from fimdist.sources.infer.signs import joiner, start_with_codes

INTEGERS = re.compile(r'[0-9\s,;|"]*')

_SEPARATORS = ",;\t|"
_BY_SUFFIX = {".csv": ",", ".basket": ",", ".tsv": "\t", ".tab": "\t"}
# The separator is on so many times as many lines as another. Names often hold spaces.
_CLEAR_LEAD, _CLEAR_LEAD_OF_SPACES = 3, 9
_QUOTED = re.compile(r'"(?<![^\s,;|\ufeff]")[^"]*+(?:""[^"]*+)*+"')
_DECIMAL_IN_NAME = re.compile(r"[^\W\d] \d+,\d")  # as in cola 0,5l
# Lines that would split without a fault, but not into their items.
_FOREIGN = {
    r"\[.*\]|\{.*\}|\('.*',?\)": "has brackets around its lines; remove them, or save JSON Lines",
    r"\d+(::[^:]+)+": 'has "::" between its cells; pass sep=":", and count the empty columns too',
    r"[\d ]+:[\d.]+:[\d. ]+": "has SPMF's utilities; remove each line's end, from its first colon",
    r"[\d <>-]+ -1 -2|[\d ]+ -1": "has SPMF's sequences or end marks; remove each -1 and -2",
}
_GLUED_ID = re.compile(r"[A-Za-z#]*\d+(: | (?=[^\W\d]))[^:]*")  # as in T1: tea, jam


def find_separator(file: File, sample: list[str], hints: Hints, usual: str, known: set[str]) -> str:
    """`usual` is the separator of the input's largest file, and `known` are cells of that."""
    text = "".join(sample)
    lines = [x.strip(" ") for x in re.split(r"[\r\n]", _QUOTED.sub("q", text)) if x.strip()]
    if cause := _foreign([line.strip() for line in lines if line[0] not in "#%@"], text):
        raise InputError(f"{file.name} {cause}. To read it as it stands, pass sep=...")
    spread = Counter({sep: sum(sep in line for line in lines) for sep in _SEPARATORS + " "})
    present = [sep for sep, times in spread.most_common() if times and sep != " "]
    if len(present) > 1 or hints.item_sep in present:
        splits = {sep: [row for row in parse(sample, sep).values() if row[1:]] for sep in present}
        named = [sep for sep in present if row_with_names(splits[sep], hints.names) is not None]
        is_quoted = any(str(hints.item_sep) in cell for cell in _QUOTED.findall(text))
        present = named or [sep for sep in present if sep != hints.item_sep or is_quoted]
    if spread[" "] and (usual == " " or INTEGERS.fullmatch(text)) and present in ([], ["\t"]):
        return " "
    if usual and usual not in present and not (hints.names or joiner(lines, False, known)):
        return usual
    expected = usual or _BY_SUFFIX.get(file.suffix, "")
    if not present:
        return usual or _late_separator(file, text, hints, expected, spaced=bool(spread[" "]))
    most, has_commas = spread[present[0]], "," in _DECIMAL_IN_NAME.sub("", text)
    for passes in (  # Each test keeps the separators that pass it, if any does.
        lambda sep: lines[0].count(sep) + 1 == len(hints.column_names),
        lambda sep: sep == expected == "\t" or sep == usual,
        lambda sep: sep != "," or has_commas,
        lambda sep: len({line.count(sep) for line in lines}) == 1,
        lambda sep: spread[sep] * _CLEAR_LEAD > most,
    ):
        present = list(filter(passes, present)) or present
    if not expected and spread[present[0]] * _CLEAR_LEAD_OF_SPACES < spread[" "]:
        present.append(" ")
    if present == [","] and not (usual or hints.columns or has_commas):
        present.insert(0, ";")
    if len(present) > 1:
        raise Doubt("several characters may separate its cells", [{"sep": sep} for sep in present])
    return present[0]


def parse(lines: list[str], sep: str) -> dict[int, list[str]]:
    """The rows that are not blank, by their first line. Faults are left for the tokenizer."""
    lines = [line.replace("\0", " ").lstrip("\ufeff") for line in lines]
    if sep == " ":
        lines = [line.replace("\t", " ").strip(" \r\n") + "\n" for line in lines]
    reader, rows, line = csv.reader(lines, delimiter=sep, skipinitialspace=True), {}, 0
    try:
        for cells in reader:
            rows[line], line = list(map(str.strip, cells)), reader.line_num
    except csv.Error:  # A cell is longer than the csv module takes.
        rows[line] = lines[line].strip().split(sep)
    return {line: cells for line, cells in rows.items() if any(cells)}


def _foreign(lines: list[str], text: str) -> str | None:
    """`lines` have a q for each quoted cell of the text."""
    if len(lines) > 2 and all(map(_GLUED_ID.fullmatch, lines)) and set(text) & set(_SEPARATORS):
        return "has an id and an item in one cell; put the separator between them"
    if set(lines) == {"q"} and start_with_codes([x.split(",") for x in text.split('"')[3::2]]):
        return "has each row in one quoted cell; remove those quotes"
    forms = (form for form in _FOREIGN if lines and all(re.fullmatch(form, x) for x in lines))
    return _FOREIGN.get(next(forms, ""))


def _late_separator(file: File, text: str, hints: Hints, expected: str, spaced: bool) -> str:
    """The sample's lines hold one cell each, or words with spaces between them."""
    if hints.item_sep:
        return "\t"
    with file.open(len(text.encode()), hints.encoding) as stream:
        while (expected or not spaced) and (block := stream.read(CHUNK_BYTES)):
            later = _QUOTED.sub("q", block.decode(errors="ignore"))
            if any(sep in later for sep in _SEPARATORS):
                return max(_SEPARATORS, key=later.count)
            spaced |= " " in later and not expected
    if spaced and expected:
        raise Doubt("it has spaces but no other separator", [{"sep": expected}, {"sep": " "}])
    return expected or " "
