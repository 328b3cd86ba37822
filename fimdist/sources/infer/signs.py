"""The signs that rows of cells are not plain baskets. docs/input.md states them for users."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import chain, groupby, pairwise

SampleRows = list[list[str]]  # trimmed cells

_FEW = 4  # fewer rows show no pattern
_MANY = 8  # so many repeats, or rising numbers, are no accident
_MOSTLY, _SELDOM = 0.8, 0.05
_COMPARED = 200  # cells, for how they are written
# The share of the later parts of cells that must also start a cell. Names hold the second kind too.
_JOINERS = dict.fromkeys(";|,", 0.2) | dict.fromkeys(["+", "/", ":", "&", " - ", " "], 0.6)
_FLAGS = {"0", "1", "0.0", "1.0", "0,0", "1,0", "true", "false", "?"}
_MISSING = {"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "nil", "\\n", "?", "-", "."}
_USUAL_NAME = (
    r"(?i)t?id|(item|product|article|sku|good|purchase|basket|transaction|order)s?"
    r"(.?(id|item|list|name|set|bought|purchased)s?)?"
)
# A number, an id, a date or a time.
_is_code = re.compile(r"(?=.*\d)[\w#.,/:+-]+( [\d:.+-]+( ?[AP]M)?)?").fullmatch
_is_integer = re.compile(r"\d{1,19}").fullmatch


def filled(row: list[str]) -> list[str]:
    return list(filter(None, row))


def is_flag(cell: str) -> bool:
    return cell.lower() in _FLAGS


def are_usual_names(row: list[str]) -> bool:
    return all(re.fullmatch(_USUAL_NAME, cell) for cell in filled(row))


def are_even(rows: SampleRows) -> bool:
    return len(set(map(len, rows))) == 1 and len(rows[0]) > 1


def are_padded(rows: SampleRows) -> bool:
    """Whether the rows differ in length once the empty cells at their ends are cut."""
    lengths = {len(filled(row)) for row in rows if _is_packed(row)}
    return len(lengths) > 1 and _mostly(map(_is_packed, rows))


def is_header(names: list[str], data: SampleRows) -> bool:
    """Whether a row is certainly names: numbered, or words above a column of codes or flags."""
    even = [row for row in data if len(row) == len(names) and row != names]
    if is_numbered(names, data):
        return True
    if len(even) <= _MOSTLY * (len(data) - data.count(names)) or _has_repeat(names):
        return False
    columns = [(name, set(cells) - {"", name}) for name, *cells in zip(names, *even, strict=True)]
    words = {name for name in filled(names) if not is_flag(name)}
    if len(filled(names)) < 2 or any(words & cells for _, cells in columns):
        return False
    # Numbers may name one-hot columns, whose rows repeat their flags as no basket would.
    words = words if any(map(_has_repeat, even)) else {w for w in words if not w.isdecimal()}
    return any(
        all(map(is_flag, cells))
        or (len(even) > 1 and not _is_code(name) and all(map(_is_code, cells)))
        for name, cells in columns
        if name in words and cells
    )


def is_numbered(names: list[str], data: SampleRows) -> bool:
    """Item 1, Item 2, ... or pandas' 0, 1, ... above cells that are not written so."""
    words = filled(names)
    if len(words) < 2 or not data or not (first := re.fullmatch(r"(\D*)([01])", words[0])):
        return False
    cells = set(chain(*(row[not names[0] :] for row in data if row != names))) - {""}
    is_series = words == [f"{first[1]}{int(first[2]) + at}" for at in range(len(words))]
    return is_series and bool(cells) and all(c.rstrip("0123456789.") != first[1] for c in cells)


def may_be_header(rows: SampleRows, spaced: bool) -> bool:
    """Whether no cell of the first row is seen again, and it is unlike the other rows."""
    if not set(filled(rows[0])).isdisjoint(chain(*rows[1:])):
        return False
    first, *below = (filled(re.split(r"\s*[,;|]\s*", ",".join(row))) for row in rows)
    times = Counter(chain(*below))
    if not times.keys().isdisjoint(first):  # as a part of a joined cell
        return False
    if are_usual_names(first) or (len(rows) > 2 and _forms(first).isdisjoint(map(_form, times))):
        return True
    if len(first) < 2 or any(cell[0].isdecimal() for cell in first):
        return False
    unshared = [all(times[cell] == 1 for cell in row) for row in below if len(row) > 1]
    stands_out = len(rows) >= _FEW and sum(unshared) <= _SELDOM * len(unshared)
    return stands_out or (not spaced and are_even(list(map(filled, rows))))


def may_be_catalogue(rows: SampleRows, spaced: bool) -> bool:
    """Whether the first row numbers the columns, or lists all items as no other row does."""
    first, below = filled(rows[0]), rows[1:]
    if len(rows) < 3 or (spaced and first[0].isdecimal() and min(len(rows), len(first)) < _MANY):
        return False
    if are_even(rows) and first == list(map(str, range(len(first)))):
        return True
    if not {"", *first}.issuperset(chain(*below)):
        return False
    pairs = {pair for row in below for pair in zip(rows[0], row, strict=False) if pair[1]}
    has_columns = all(name == cell for name, cell in pairs) and not all(map(_is_packed, below))
    longest = max(len(filled(row)) for row in below) + (len(rows) < _MANY)
    stands_out = min(len(first), len(rows)) >= _FEW and len(first) > longest
    return has_columns or stands_out


def start_with_codes(rows: SampleRows) -> bool:
    """Whether the first column holds numbers, codes or dates, written unlike the other cells."""
    firsts, rest = _first_and_rest(rows)
    if len(set(firsts)) < 2 or not all(map(_is_code, firsts)):
        return False
    forms = _forms(firsts)
    return _mostly(_form(cell) not in forms for cell in rest[:_COMPARED])


def start_with_ids(rows: SampleRows) -> bool:
    """Whether the first column has codes, counts, or fails to recur as the other cells do."""
    firsts, rest = _first_and_rest(rows)
    distinct, times, some = set(firsts), Counter(rest), rest[: len(rows)]
    if len(rows) < _FEW or len(distinct) < 2 or not rest:
        return start_with_codes(rows)
    counts = rises(firsts) or firsts == [str(len(filled(row)) - 1) for row in rows]
    never_repeats = len(distinct) == len(rows) and len(some) - len(set(some)) >= _MANY
    # The chance that so many items would each be found nowhere else.
    chance = (list(times.values()).count(1) / len(rest)) ** len(distinct)
    apart = len(distinct) >= max(_FEW, len(rows) / _FEW) and distinct.isdisjoint(times)
    return counts or never_repeats or (apart and chance < _SELDOM**2) or start_with_codes(rows)


def leading_ids(rows: SampleRows) -> int:
    """How many of the first three columns give no items: a shop may stand before an order's id."""
    count = 0
    for at in range(3):
        rest = [row[at:] or [""] for row in rows]
        if start_with_ids(rest) if at == count else start_with_sure_ids(rest):
            count = at + 1
    return count


def end_with_ids(rows: SampleRows) -> bool:
    return start_with_sure_ids([filled(row)[::-1] or [""] for row in rows])


def start_with_sure_ids(rows: SampleRows) -> bool:
    """The two signs of ids that sorted baskets do not show in any place: codes, and counting."""
    firsts = [row[0] for row in rows]
    counts = len(rows) >= _MANY and rises(firsts) and int(firsts[-1]) - int(firsts[0]) < len(rows)
    return counts or (len(rows) >= _FEW and start_with_codes(rows))


def holds_items(rows: SampleRows, column: int) -> bool:
    """Whether the rows differ in length, and a column's cells are found in the others too."""
    cells = {cell for row in rows for cell in row[column : column + 1] if cell}
    others = (cell for row in rows for at, cell in enumerate(row) if at != column)
    is_ragged = not _mostly(len(row) == len(rows[0]) for row in rows) or are_padded(rows)
    return is_ragged and not cells.isdisjoint(others) and column >= leading_ids(rows)


def rises(cells: list[str]) -> bool:
    """Whether the numbers count up by one, or are many and all rise."""
    if len(cells) < _FEW or not all(map(_is_integer, cells)):
        return False
    steps = {int(after) - int(before) for before, after in pairwise(cells)}
    return steps == {1} or (len(cells) >= _MANY and min(steps) > 0)


def runs(cells: list[str]) -> int:
    """How many values there are, if equal ones stand together as the keys of order lines do."""
    return len(set(cells)) * (1 < len(set(cells)) == len(list(groupby(cells))) < len(cells))


def are_table(rows: SampleRows, spaced: bool) -> bool:
    """Whether even rows repeat values, or have a column that keeps its values to itself."""
    if not are_even(rows) or len(set(map(tuple, rows))) < 2 + spaced:
        return False
    if not _mostly(not _has_repeat(row) for row in rows):
        return True
    columns = [filled(list(column)) for column in zip(*rows, strict=True) if any(column)]
    if len(columns) < 2 or are_padded([row[not rows[0][0] :] for row in rows]):
        return False
    places, is_narrow = Counter(chain(*map(set, columns))), len(columns) < _FEW
    apart = [
        len(set(column)) > 1 and sum(places[cell] > 1 for cell in column) <= _SELDOM * len(column)
        for column in columns
    ]
    recur = len(places) < _MOSTLY * len(rows) * len(columns)
    # Between spaces, rows of three or more are usually baskets, so it takes more to doubt them.
    is_usual, keys = spaced and len(columns) > 2, runs(columns[0])
    if is_usual and not (keys and apart[0]) and not (recur and len(rows) >= _MANY):
        apart = [False] * len(columns)
    if all(map(_is_integer, places)):
        if spaced and all(sorted(filled(row), key=int) == row for row in rows):  # as in FIMI's
            return is_narrow and (apart[0] or keys > 2)
        sizes = [len(set(column)) for column in columns]  # uneven in user, item, rating
        if not is_usual or (is_narrow and max(sizes) > 2 * min(sizes) and len(rows) >= _FEW):
            return True
    return keys > 2 or (any(apart) and (recur or not spaced))


def joiner(cells: list[str], one_a_basket: bool, known: Iterable[str] = ()) -> str | None:
    """What stands between the items in cells such as `milk;tea`, but not in `tea, green`."""
    cells, text = filled(cells), "".join(cells)
    for mark, needed in ((mark, share) for mark, share in _JOINERS.items() if mark in text):
        lists = [[part.strip(" []{}'\"") for part in cell.split(mark)] for cell in cells]
        starts = {*known, *(parts[0] for parts in lists)}
        later = [part for parts in lists for part in parts[1:] if part]
        moves = sum(part in starts for part in later) > needed * len(later)
        are_many = bool(later) and not _mostly(len(parts) == 1 for parts in lists)
        if mark in ";|" and (moves or (are_many and one_a_basket)):
            return mark
        if moves and are_many and (one_a_basket or mark == ","):
            return mark
    return None


def padding(rows: SampleRows, numbers: bool) -> str | None:
    """The mark, such as R's NA, that fills up the short ones of even rows."""
    for mark in sorted({row[-1] for row in rows}) if are_even(rows) else ():
        if mark.lower() in _MISSING or (numbers and re.fullmatch("0|-1|-9+", mark)):
            repeats = any(row.count(mark) > 1 for row in rows)
            trails = all(mark not in row[: len(row) - row.count(mark)] for row in rows)
            if (repeats or trails) if mark.lower() in _MISSING else (repeats and trails):
                return mark
    return None


def unpadded(rows: SampleRows) -> SampleRows:
    mark = padding(rows, numbers=True)
    return [["" if cell == mark else cell for cell in row] for row in rows] if mark else rows


def _mostly(tests: Iterable[bool]) -> bool:
    passed = list(tests)
    return sum(passed) > _MOSTLY * len(passed)


def _first_and_rest(rows: SampleRows) -> tuple[list[str], list[str]]:
    return [row[0] for row in rows], [cell for row in rows for cell in row[1:] if cell]


def _has_repeat(row: list[str]) -> bool:
    return len(set(cells := filled(row))) < len(cells)


def _is_packed(row: list[str]) -> bool:
    return all(row[: len(filled(row))])


def _forms(cells: list[str]) -> set[str]:
    return set(map(_form, cells[:_COMPARED]))


def _form(cell: str) -> str:
    """How a cell is written: `INV-07` as A-9, and both `tea` and `whole milk` as a."""
    words = re.sub(r"[^\W\d_]+( [^\W\d_]+)?", lambda word: "aA"[word[0][0].isupper()], cell)
    return re.sub(r"\d+(\.0$)?", "9", words)
