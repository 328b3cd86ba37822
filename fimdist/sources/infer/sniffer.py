"""Works out from its first lines how a text file is written, or says why it cannot."""

import re
from collections import Counter
from itertools import islice, zip_longest
from typing import NamedTuple

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.formats.text.lines import Extent
from fimdist.sources.hints import Hints
from fimdist.sources.infer import foreign, shapes
from fimdist.sources.infer.head import Head
from fimdist.sources.infer.layout import Heading, Layout, choose_layout
from fimdist.sources.infer.separators import INTEGERS, Row, find_separator, parse
from fimdist.sources.infer.shapes import Sample

_SAMPLE_LINES = 1000

_SEP_LINE = re.compile(r'"?sep=(.)"?[,;\t]*[\r\n]*', re.IGNORECASE)
_ITEM_NAME = re.compile(r"@ITEM=(\d+)=(.*\S)")


class Dialect(NamedTuple):
    layout: Layout  # for baskets, no item columns stand for all cells
    sep: str
    header: bool
    width: int  # how many of the layout's columns the file holds; Hive folders give the others
    data: Extent  # the rows below the header
    item_names: dict[str, str]  # from the @ITEM= lines of SPMF
    bytes_per_item: float


def sniff(head: Head, hints: Hints, usual_sep: str | None) -> Dialect | None:
    """None if the file has no rows of data. `usual_sep` is that of the input's other files."""
    file, lines = head.file, head.lines
    skipped, sep = 0, hints.sep
    if lines and (stated := _SEP_LINE.fullmatch(lines[0])) and stated[1].isascii():
        skipped, sep = 1, sep or stated[1]
    may_be_spmf = hints.layout in (None, "baskets") and not hints.names
    comments = _comments(lines[skipped:]) if may_be_spmf else []
    skipped += len(comments)
    sample = lines[skipped : skipped + _SAMPLE_LINES]
    if not "".join(sample).strip():
        return None
    foreign.refuse_binary(file, sample)
    if not sep:
        foreign.refuse_foreign_lines(file, sample)
        sep = find_separator(file, sample, hints, usual_sep)
    rows = parse(sample, sep)
    if not rows:
        return None
    layout, data, header, width = _arrange(file, rows, sep, hints)
    if not data:
        return None
    if hints.item is not None and not hints.sep:
        keys = [tuple(_cell(row, key) for key in layout.keys) or (row.line,) for row in data]
        foreign.refuse_joined_items(file, keys, [_cell(row, layout.items[0]) for row in data])
    extent = head.extent_from(skipped + data[0].line)._replace(quoted_by=sep)
    names = {found[1]: found[2].strip() for found in map(_ITEM_NAME.match, comments) if found}
    items = len(rows) if layout.kind == "long" else sum(len(row.cells) for row in rows)
    return Dialect(layout, sep, header, width, extent, names, len("".join(sample)) / items)


def _cell(row: Row, column: int) -> str:
    return row.cells[column] if column < len(row.cells) else ""


def _comments(lines: list[str]) -> list[str]:
    """SPMF's leading lines: they start with #, % or @, and only integers follow."""
    first = next((at for at, line in enumerate(lines) if line.strip()[:1] not in "#%@"), 0)
    numeric = INTEGERS.fullmatch("".join(lines[first : first + _SAMPLE_LINES]))
    return lines[:first] if numeric else []


def _arrange(
    file: File, rows: list[Row], sep: str, hints: Hints
) -> tuple[Layout, list[Row], bool, int]:
    """The layout, the rows of data, whether a header stands above them, and their width."""
    cells = [row.cells for row in rows]
    top = _header_row(file, cells, sep, hints)
    if top is None:
        if hints.layout != "baskets":
            _refuse_title(file, shapes.stray_title(cells, sep, _is_set_apart(rows)))
        unasked = hints.header is None  # Then only baskets go without a header.
        if hints.layout is None and (unasked or shapes.are_baskets(cells, sep, headerless=True)):
            _refuse_title(file, shapes.unlikely_basket(cells, sep))
            if unasked:
                _refuse_lone_row(file, cells, sep)
            hints = hints._replace(layout="baskets")
        widths = Counter(map(len, cells))
        width = max(widths) if hints.layout == "baskets" else widths.most_common(1)[0][0]
        names = [str(column + 1) for column in range(width)]
        return _layout(file, names, cells, hints, headerless=True), rows, False, width
    names, *data = cells[top:]
    stated_above_baskets = hints.header and shapes.are_ragged(data)
    if hints.layout is None and (stated_above_baskets or shapes.is_numbered_header(cells[top:])):
        hints = hints._replace(layout="baskets")
    return _layout(file, names, data, hints, headerless=False), rows[top + 1 :], True, len(names)


def _header_row(file: File, rows: Sample, sep: str, hints: Hints) -> int | None:
    """As stated, or else as is usual for the layout, unless the rows speak against that."""
    if hints.header is False:
        return None
    if (named := shapes.row_with_names(rows, hints.names)) is not None:
        return named
    top = shapes.title_rows(rows)
    if hints.header:
        return 0 if hints.layout == "baskets" or shapes.are_ragged(rows[top:]) else top
    if hints.names or (hints.layout in (None, "baskets") and shapes.is_numbered_header(rows[top:])):
        return top
    if hints.layout is None:
        return None if shapes.are_baskets(rows, sep) else top
    if hints.layout == "baskets":
        if not shapes.has_header(rows[top:]):
            return None
    elif hints.layout != "long" and not shapes.lacks_header(rows[top:], hints.layout):
        return top
    shown = ", ".join(map(repr, rows[top][:6]))[:200]
    raise InputError(
        f"cannot tell whether the first row of {file.name} ({shown}) names the columns; "
        "pass header=True if it does, or header=False"
    )


def _layout(file: File, names: list[str], rows: Sample, hints: Hints, headerless: bool) -> Layout:
    constants = {key: value for key, value in file.constants.items() if key not in names}

    def sample() -> list[list[str]]:
        columns = islice(zip_longest(names, *rows, fillvalue=""), len(names))
        return [list(column[1:]) for column in columns] + [[v] for v in constants.values()]

    heading = Heading(file.name, [*names, *constants], sample, headerless=headerless)
    layout = choose_layout(heading, hints)
    if layout.kind != "baskets" or hints.item is not None:
        return layout
    if headerless or 0 not in layout.items:
        return layout._replace(items=[])
    if names[0] and shapes.starts_with_ids([names, *rows]):
        raise InputError(
            f"{file.name}: the column {names[0]!r} holds numbers or ids, not items; "
            f'pass transaction="{names[0]}" to leave it out'
        )
    index = [] if names[0] else [0]
    return layout._replace(keys=layout.keys + index, items=[])


def _is_set_apart(rows: list[Row]) -> bool:
    """Whether a blank line follows the first row, but not the second."""
    return len(rows) > 2 and rows[1].line > rows[0].line + 1 and rows[2].line == rows[1].line + 1


def _refuse_title(file: File, title: str | None) -> None:
    """With no header to mark where the data starts, a title could as well be a transaction."""
    if title:
        raise InputError(
            f"{file.name} starts with {title[:60]!r}, which looks like a title or comment; "
            'remove it, or pass layout="baskets" if it is a transaction'
        )


def _refuse_lone_row(file: File, rows: Sample, sep: str) -> None:
    """An export without rows still has its header, which looks just like one basket."""
    if len(rows) == 1 and sep != " " and shapes.may_be_names(rows[0]):
        raise InputError(
            f"{file.name} has only one row, which may be a header with no data below it; "
            'pass layout="baskets" if it is a transaction'
        )
