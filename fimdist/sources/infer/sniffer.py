"""Works out from its first lines how a text file is written: its separator, header and layout."""

import re
from collections import Counter
from functools import cache, partial
from itertools import chain, islice, takewhile
from typing import NamedTuple

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.formats.text import orange
from fimdist.sources.formats.text.head import Head
from fimdist.sources.formats.text.lines import Extent
from fimdist.sources.hints import Hints
from fimdist.sources.infer import signs
from fimdist.sources.infer.doubts import resolve_doubts
from fimdist.sources.infer.layout import Layout, choose_layout
from fimdist.sources.infer.readings import Doubt
from fimdist.sources.infer.sample import MAX_TITLE_ROWS, Sample, fold, row_with_names
from fimdist.sources.infer.separators import INTEGERS, find_separator, parse
from fimdist.sources.infer.signs import SampleRows
from fimdist.sources.prepare.row_options import column_names

_SAMPLE_LINES = 1000
_KNOWN_CELLS = 200  # They travel with every task.
_MOST_NAMED = 100_000  # cells of a basket get a column's name, which takes more memory than they
_SEP_LINE = re.compile(r'"?sep=([\t -~])"?[,;\t]*[\r\n]*', re.IGNORECASE)
_SPMF_NAME = re.compile(r"@ITEM=(\d+)=\s*(.*\S)")
_EITHER = [{"header": True}, {"header": False}]


class Dialect(NamedTuple):
    layout: Layout  # for baskets, no item columns stand for all cells
    sep: str
    header: list[str]  # empty if there is none
    header_is_data: bool  # a row like the header is a transaction, not a repeat of it
    width: int  # how many of the layout's columns the file holds; Hive folders give the others
    data: Extent  # the rows below the header
    item_names: dict[str, str]  # from the @ITEM= lines of SPMF
    bytes_per_item: float
    known: set[str]  # its most frequent cells, by which the input's other files are judged


def sniff(head: Head, hints: Hints, like: Dialect | None) -> Dialect | None:
    """None if the file has no rows of data. `like` is that of the input's largest file."""
    hints = hints._replace(folders=tuple(map(str.lower, head.file.constants)))
    found = resolve_doubts(head.file.name, partial(_attempt, head, like), hints)
    return found[2] if found else None


def _attempt(
    head: Head, like: Dialect | None, hints: Hints
) -> tuple[Layout, Sample, Dialect] | None:
    file, stated = head.file, _SEP_LINE.fullmatch("".join(head.lines[:1]))
    is_spmf = hints.layout in (None, "baskets") and not hints.names
    comments = _comments(head.lines[bool(stated) :]) if is_spmf else []
    skipped = bool(stated) + len(comments)
    lines = head.lines[skipped : skipped + _SAMPLE_LINES]
    if orange.has_type_rows(file.suffix, lines):
        lines[1:3], hints = ["\n", "\n"], hints._replace(header=hints.header is not False)
    usual, known = (like.sep, like.known) if like else ("", set())
    sep = hints.sep or (stated[1] if stated else find_separator(file, lines, hints, usual, known))
    cut = orange.QUANTITY if file.suffix == ".basket" else like and like.layout.cut
    parsed = parse(lines, sep)
    # Files that were joined end to end repeat their header, after a byte-order mark.
    rows = [row for at, row in parsed.items() if lines[at][0] != "\ufeff" or row != parsed.get(0)]
    if not (rows := [[re.sub(cut, "", cell) for cell in row] for row in rows] if cut else rows):
        return None
    top = _header_row(file, rows, sep, hints, like, set_apart=list(parsed)[:3] == [0, 2, 3])
    header, below = ([], rows) if top is None else (rows[top], rows[top + 1 :])
    others = [row for row in below if row != header]
    recurs = not set(signs.filled(header)).isdisjoint(chain(*others))
    is_data = recurs or (len(header) == 1 and not signs.are_usual_names(header))
    if not (data := below if is_data else others):
        return None
    sample = _sample(file, header, data, sep, hints, like)
    may_be_baskets = hints.header is hints.item is None and hints.layout in (None, "baskets")
    if may_be_baskets and not (header and signs.is_header(header, data)):
        _refuse_items_as_columns(sample, hints, recurs)
    try:
        layout = choose_layout(sample, hints)
    except Doubt as doubt:
        if top is None and hints.header is None and hints.layout is None:
            _add_header_options(doubt, rows, sample.has_columns)
        raise
    layout = layout._replace(cut=cut or layout.cut)
    seen = Counter(() if like else islice(chain(*data), _MOST_NAMED))
    own = layout._replace(items=[]) if layout.kind == "baskets" and layout.open_ended else layout
    dialect = Dialect(
        like.layout if like and like.layout == own else own,  # Many files then hold only one.
        sep,
        like.header if like and like.header == header else header,
        is_data,
        len(header) or len(sample.names) - len(file.constants),
        head.extent_from(skipped + list(parsed)[len(rows) - len(below)])._replace(quoted_by=sep),
        {found[1]: found[2] for found in map(_SPMF_NAME.match, comments) if found},
        sum(map(len, lines)) / (len(rows) if layout.kind == "long" else sum(map(len, rows))),
        set(dict(seen.most_common(_KNOWN_CELLS))) - {""},
    )
    return layout, sample, dialect


def _comments(lines: list[str]) -> list[str]:
    """SPMF's leading lines: they start with #, % or @, and only integers follow."""
    first = next((at for at, line in enumerate(lines) if line.strip()[:1] not in "#%@"), 0)
    return lines[:first] if INTEGERS.fullmatch("".join(lines[first:][:_SAMPLE_LINES])) else []


def _header_row(
    file: File, rows: SampleRows, sep: str, hints: Hints, like: Dialect | None, set_apart: bool
) -> int | None:
    """As stated, or else as is certain. `set_apart` says that a blank line follows the first."""
    top, may_be_header = _title_rows(rows), partial(signs.may_be_header, spaced=sep == " ")
    shown = f"its first row, {sep.join(signs.filled(rows[0]))[:80]!r},"
    has_columns = hints.layout not in (None, "baskets")
    if hints.header is False:
        if top and has_columns and may_be_header(rows):
            raise InputError(f"{file.name}: {shown} looks like a title; remove it")
        return None
    if (named := row_with_names(rows, hints.names)) is not None:
        return named
    if like and like.header in rows[: top + 1]:
        return rows.index(like.header)
    if signs.is_header(rows[top], rows[top + 1 :]):
        return top
    if hints.header or hints.names:
        is_table = signs.are_even(rows[top:]) and may_be_header(rows[top:])
        titles = takewhile(lambda at: may_be_header(rows[at:]), range(top))
        return top if has_columns or is_table else max(titles, default=0)
    if hints.layout in ("onehot", "table") and _may_name(rows[top:]):
        return top
    is_title = set_apart and top > 0 and " " in rows[0][0] and rows[0][0] not in chain(*rows[1:])
    is_doubtful = has_columns or (signs.are_usual_names(rows[0]) and rows[0] not in rows[1:])
    if not (is_doubtful or hints.layout):
        is_doubtful = is_title or may_be_header(rows) or signs.may_be_catalogue(rows, sep == " ")
    if is_doubtful and like and like.header:  # header=False would misread the other file.
        cause = f"{shown} is not the header of {like.data.file.name}; give all files the same one"
        raise Doubt(cause, [{"header": True}])
    if is_doubtful:
        raise Doubt(f"{shown} may be a header or title", _EITHER)
    return None


def _refuse_items_as_columns(sample: Sample, hints: Hints, header_recurs: bool) -> None:
    """`ignore="tea"` would make a header of the first basket with tea, and drop a column."""
    named = [*hints.ignore, *(hints.where.columns if hints.where else ())]
    for name in (name for name in named if fold(name) not in hints.folders):
        if header_recurs or signs.holds_items(sample.rows(), sample.find(name)):
            raise InputError(
                f"{sample.where}: {name!r} seems to be an item, not a column; leave an item out "
                f"with exclude=... when mining. If not, pass header={not sample.headerless}"
            )


def _add_header_options(doubt: Doubt, rows: SampleRows, has_columns: bool) -> None:
    """The rows were taken to have no header, which a doubt about their layout reopens."""
    is_new = len(rows[0]) > 1 and set(rows[0]).isdisjoint(chain(*rows[1:]))
    if _may_name(rows) if has_columns else is_new:
        doubt.options = _EITHER[:: -1 if re.search(r"\d", rows[0][0]) else 1]
    elif has_columns:
        doubt.options = [option | {"header": False} for option in doubt.options]


def _title_rows(rows: SampleRows) -> int:
    """How many rows of one cell, or comments, stand above the first row of several."""
    heads = enumerate(rows[: MAX_TITLE_ROWS + 1])
    return next((at for at, row in heads if signs.filled(row)[1:] and row[0][:2] != "# "), 0)


def _may_name(rows: SampleRows) -> bool:
    """Whether most cells of the first row are not seen again in their columns."""
    columns = [column for column in zip(*rows, strict=False) if column[0]]
    are_flags = all(map(signs.is_flag, signs.filled(rows[0])))
    return not are_flags and 2 * sum(name in cells for name, *cells in columns) < len(columns)


def _sample(
    file: File, header: list[str], data: SampleRows, sep: str, hints: Hints, like: Dialect | None
) -> Sample:
    widths = Counter(map(len, data))
    longest = min(max(widths), _MOST_NAMED)
    width = longest if hints.layout in (None, "baskets") else widths.most_common(1)[0][0]
    names = header or column_names(hints, width, file.name, padded=len(widths) > 1)
    if hints.column_names and list(map(fold, data[0])) == list(map(fold, names)):
        raise InputError(f"{file.name} starts with a header; omit names=...")
    if like and like.header and header:
        spelled = {fold(name): name for name in like.header}
        is_data = hints.layout == "table" or not like.known.isdisjoint(header)
        if is_data and spelled.keys().isdisjoint(map(fold, header)):
            raise InputError(
                f"{file.name} starts with {', '.join(header)[:80]!r}, and {like.data.file.name} "
                f"with {', '.join(like.header)[:80]!r}; give all the files the same header"
            )
        names = [spelled.get(fold(name), name) for name in names]
        for at in (int(c) - 1 for c in hints.columns if str(c).isdecimal() and c not in names):
            if (own := names[at : at + 1]) != like.header[at : at + 1] and {*own} & {*like.header}:
                raise InputError(
                    f"{file.name} and {like.data.file.name} have their columns in different "
                    "orders; give columns by name, not by position"
                )
    constants = [(key, value) for key, value in file.constants.items() if key not in names]

    @cache
    def column(at: int) -> list[str]:
        if at >= len(names):
            return [constants[at - len(names)][1]] * len(data)
        return [row[at] if at < len(row) else "" for row in data]

    every = names + [key for key, _ in constants]
    return Sample(file.name, every, column, (), data, not header, sep == " ")
