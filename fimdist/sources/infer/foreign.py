"""Text that would split into cells without a fault, but into cells that are not its items."""

import re

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.infer.shapes import are_joined_lists

# What every line of such a file looks like, and what to do about it.
_FORMS = {
    r"\[.*\]|\{.*\}|\('.*',?\)": "has brackets around its lines; remove them, or save JSON Lines",
    r"\d+(::[^:]+)+": 'has "::" between its cells; pass sep=":", and count the empty columns too',
    r"[\d ]+:[\d.]+:[\d. ]+": "has SPMF's utilities; remove each line's end, from its first colon",
    r"[\d <>-]+ -1 -2": "holds SPMF's sequences; remove the marks -1 and -2",
}
_ARFF = re.compile(r"@relation\s.*^@attribute\s", re.IGNORECASE | re.MULTILINE | re.DOTALL)
_NUL_IN_CELL = re.compile(r"\w\0+\w")  # Around a cell, NULs are padding.
_WAY_OUT = "If the items are meant as they stand, say what separates the cells with sep=..."


def refuse_binary(file: File, sample: list[str]) -> None:
    if _NUL_IN_CELL.search("".join(sample)):
        raise InputError(
            f"{file.name} holds NUL bytes, so it is not UTF-8 text; if it is text, name its "
            'encoding, such as encoding="utf-16-le"'
        )


def refuse_foreign_lines(file: File, sample: list[str]) -> None:
    lines = [line for line in map(str.strip, sample) if line]
    data = [line for line in lines if line[0] not in "#%@"]
    if lines[0][0] in "%@" and _ARFF.search("\n".join(lines)):
        raise InputError(f"{file.name} is in Weka's ARFF format; save it as CSV. {_WAY_OUT}")
    for form, cause in _FORMS.items():
        if data and all(re.fullmatch(form, line) for line in data):
            raise InputError(f"{file.name} {cause}. {_WAY_OUT}")


def refuse_joined_items(file: File, keys: list[tuple], items: list[str]) -> None:
    """A row for each order, with its whole basket in the one cell that should hold an item."""
    if len(set(keys)) == len(keys) and are_joined_lists(items):
        raise InputError(
            f"{file.name} has whole baskets in its column of items, such as "
            f"{max(items, key=len)[:60]!r}; split them into lists or order lines first. {_WAY_OUT}"
        )
