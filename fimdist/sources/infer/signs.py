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
_WIDEST = 10_000  # cells of a row are enough to judge by; a million would pass the least budget
_LISTED = ";|,+\uff0c\u3001\uff1b"  # between the items of a list, in Chinese and Japanese too
# The share of the later parts of cells that must also start a cell. Names hold the second kind too.
_JOINERS = dict.fromkeys(_LISTED, 0.2) | dict.fromkeys(["/", ":", "&", " - ", " "], 0.6)
is_flag = re.compile(r"(?i)[01]([.,]0)?|true|false|\?").fullmatch
_is_missing = re.compile(r"(?i)#?n/a|na|<na>|nan|null|none|nil|\\n|[?.-]").fullmatch
_is_usual_name = re.compile(
    r"(?i)t?id|(item|product|article|sku|good|purchase|basket|transaction|order)s?"
    r"(.?(id|item|list|name|set|bought|purchased)s?)?"
).fullmatch
# A number, an id, a date or a time.
_is_code = re.compile(r"(?=.*\d)[\w#@.,/:+-]+( [\d:.+-]+( ?[AP]M)?)?").fullmatch
_is_integer = re.compile(r"\d{1,15}(\.0)?").fullmatch


def filled(row: Iterable[str]) -> list[str]:
    return list(filter(None, row))


def are_usual_names(row: list[str]) -> bool:
    return all(map(_is_usual_name, filled(row)))


def are_even(rows: SampleRows) -> bool:
    return len(set(map(len, rows))) == 1 and len(rows[0]) > 1


def are_padded(rows: SampleRows) -> bool:
    """Whether the rows differ in length once the empty cells at their ends are cut."""
    packed = [len(cells) for row in rows if (cells := filled(row)) == row[: len(cells)]]
    return len(set(packed)) > 1 and len(packed) > _MOSTLY * len(rows)


def is_header(names: list[str], data: SampleRows) -> bool:
    """Whether a row is certainly names: numbered, or words above a column of codes or flags."""
    data = [row for row in data if row != names]
    even = [row for row in data if len(row) == len(names)]
    if len(even) <= _MOSTLY * len(data) or len(filled(names)) < 2 or _has_repeat(names):
        return is_numbered(names, data)
    below = {n: set(cells) - {"", n} for n, *cells in zip(names[:_WIDEST], *even, strict=False)}
    words = {name for name in filled(below) if not (is_flag(name) or name.isdecimal())}
    # Numbers may name one-hot columns, whose rows repeat their flags as no basket would.
    named = {n for n in filled(below) if not is_flag(n)} if any(map(_has_repeat, even)) else words
    flags = any(below[n] and all(map(is_flag, below[n])) for n in named)
    codes = any(below[n] and all(map(_is_code, below[n])) and not _is_code(n) for n in words)
    is_named = (flags or (codes and len(even) > 1)) and words.isdisjoint(chain(*below.values()))
    return is_named or is_numbered(names, data)


def is_numbered(names: list[str], data: SampleRows) -> bool:
    """Item 1, Item 2, ... or pandas' 0, 1, ... above cells that are not written so."""
    words = filled(names)
    if len(words) < 2 or not (first := re.fullmatch(r"(\D*)([01])", words[0])):
        return False
    cells = set(chain(*(row[not names[0] :] for row in data if row != names))) - {""}
    is_series = words == [f"{first[1]}{int(first[2]) + at}" for at in range(len(words))]
    return is_series and bool(cells) and all(c.rstrip("0123456789.") != first[1] for c in cells)


def may_be_header(rows: SampleRows, spaced: bool) -> bool:
    """Whether no cell of the first row is seen again, and it is unlike the other rows."""
    first, *below = (filled(re.split(rf"\s*[{_LISTED}]\s*", ",".join(r[:_WIDEST]))) for r in rows)
    times = Counter(chain(*below))
    if not times.keys().isdisjoint(first):
        return False
    if len(rows) > 2 and _forms(first).isdisjoint(map(_form, times)):
        return True
    is_one_item = len(first) < 2 and len("".join(first).split()) < 3  # A title has more words.
    if is_one_item or any(cell[0].isdecimal() for cell in first):
        return False
    unshared = [all(times[c] == 1 for c in row) for row in below if len(row) >= min(len(first), 2)]
    stands_out = len(rows) >= _FEW and sum(unshared) <= _SELDOM * len(unshared)
    return stands_out or (not spaced and are_even(list(map(filled, rows))))


def may_be_catalogue(rows: SampleRows, spaced: bool) -> bool:
    """Whether the first row numbers the columns, or lists all items as no other row does."""
    first, below = filled(rows[0]), rows[1:]
    if len(rows) < 3 or (spaced and first[0].isdecimal() and min(len(rows), len(first)) < _MANY):
        return False
    if not {"", *first}.issuperset(chain(*below)):
        return are_even(rows) and first == list(map(str, range(len(first))))
    in_place = all(cell in ("", n) for row in below for n, cell in zip(rows[0], row, strict=False))
    has_gaps = not all(all(row[: len(filled(row))]) for row in below)
    longest = max(len(filled(row)) for row in below) + (len(rows) < _MANY)
    return (in_place and has_gaps) or (min(len(first), len(rows)) >= _FEW and len(first) > longest)


def start_with_codes(rows: SampleRows) -> bool:
    """Whether the first column holds numbers, codes or dates, written unlike the other cells."""
    firsts, rest = [row[0] for row in rows], filled(chain(*(row[1:_WIDEST] for row in rows)))
    forms, are_codes = _forms(firsts), len(set(firsts)) > 1 and all(map(_is_code, firsts))
    return are_codes and _mostly(_form(cell) not in forms for cell in rest[:_COMPARED])


def start_with_ids(rows: SampleRows, sure: bool = False) -> bool:
    """`sure` keeps to the signs that sorted baskets show in no column: codes, and counting."""
    firsts, rest = [row[0] for row in rows], filled(chain(*(row[1:_WIDEST] for row in rows)))
    if sure:
        is_counter = len(rows) >= _MANY and _steps(firsts) == {1}
        return is_counter or (len(rows) >= _FEW and start_with_codes(rows))
    distinct, times, some = set(firsts), Counter(rest), rest[: len(rows)]
    if len(rows) < _FEW or len(distinct) < 2 or not rest:
        return start_with_codes(rows)
    counts = rises(firsts) or firsts == [str(len(filled(row)) - 1) for row in rows]
    are_long = all(map(_is_code, firsts)) and min(map(len, firsts)) > max(map(len, rest))
    never_repeats = len(distinct) == len(rows) and (are_long or len(some) - len({*some}) >= _MANY)
    # The chance that so many items would each be found nowhere else.
    chance = (list(times.values()).count(1) / len(rest)) ** len(distinct)
    apart = len(distinct) >= max(_FEW, len(rows) / _FEW) and distinct.isdisjoint(times)
    return counts or never_repeats or (apart and chance < _SELDOM**2) or start_with_codes(rows)


def leading_ids(rows: SampleRows) -> int:
    """How many of the first three columns give no items: a shop may stand before an order's id."""
    count = 0
    for at in range(3):
        if start_with_ids([row[at:] or [""] for row in rows], sure=at > count):
            count = at + 1
    return count


def end_with_ids(rows: SampleRows) -> bool:
    return start_with_ids([filled(row)[::-1] or [""] for row in rows], sure=True)


def holds_items(rows: SampleRows, column: int) -> bool:
    """Whether the rows differ in length, and a column's cells are found in the others too."""
    cells = set(filled(chain(*(row[column : column + 1] for row in rows))))
    others = chain(*(row[:column] + row[column + 1 :] for row in rows))
    is_ragged = not _mostly(len(row) == len(rows[0]) for row in rows) or are_padded(rows)
    return is_ragged and not cells.isdisjoint(others) and column >= leading_ids(rows)


def rises(cells: list[str]) -> bool:
    """Whether the numbers go up or down in equal steps, or are many and all rise."""
    steps = _steps(cells) if len(cells) >= _FEW else {0}
    return 0 not in steps and (len(steps) == 1 or (len(cells) >= _MANY and min(steps) > 0))


def runs(cells: list[str]) -> int:
    """How many values there are, if equal ones stand together as the keys of order lines do."""
    return len(set(cells)) * (1 < len(set(cells)) == len(list(groupby(cells))) < len(cells))


def are_table(rows: SampleRows, spaced: bool) -> bool:
    """Whether even rows repeat values, or have a column that keeps its values to itself."""
    if not are_even(rows) or len(set(map(tuple, rows))) < 2 + spaced:
        return False
    if not _mostly(not _has_repeat(row) for row in rows):
        return True
    columns = [filled(column) for column in zip(*rows, strict=True) if any(column)]
    if len(columns) < 2 or are_padded([row[not rows[0][0] :] for row in rows]):
        return False
    places, sizes = Counter(chain(*map(set, columns))), [len(set(own)) for own in columns]
    shared = [sum(places[cell] > 1 for cell in own) / len(own) for own in columns]
    apart = [size > 1 and share <= _SELDOM for size, share in zip(sizes, shared, strict=True)]
    keys, are_numbers = runs(columns[0]), all(map(str.isdecimal, places))
    if not spaced:
        return are_numbers or keys > 2 or any(apart)
    # Between spaces, rows are usually baskets, so it takes more to doubt them.
    is_keyed = keys > 2 or (apart[0] and (keys > 0 or (len(columns) == 2 and are_numbers)))
    if are_numbers and all(sorted(filled(row), key=int) == row for row in rows):  # as in FIMI's
        return is_keyed and len(columns) < _FEW
    are_ratings = len(columns) == 3 and len(rows) >= _FEW and max(sizes) > 2 * min(sizes)
    recur = len(places) < _MOSTLY * len(rows) * len(columns)
    tells = any(apart) and recur and (len(columns) == 2 or len(rows) >= _MANY)
    return is_keyed or tells or (are_numbers and (len(columns) == 2 or are_ratings))


def joiner(cells: list[str], one_a_basket: bool, known: Iterable[str] = ()) -> str | None:
    """What stands between the items in cells such as `milk;tea`, but not in `tea, green`."""
    cells, text = filled(cells), "".join(cells)
    for mark, needed in ((mark, share) for mark, share in _JOINERS.items() if mark in text):
        lists = [[part.strip(" []{}'\"") for part in cell.split(mark)] for cell in cells]
        starts = {*known, *(parts[0] for parts in lists)}
        later = [part for parts in lists for part in parts[1:] if part]
        moves = sum(part in starts for part in later) > needed * len(later)
        are_many = bool(later) and not _mostly(len(parts) == 1 for parts in lists)
        are_lists = mark in ";|" or (mark in _LISTED and max(map(len, lists)) > _FEW)
        if moves and (mark in ";|" or (mark == "," and are_many)):
            return mark
        if one_a_basket and are_many and (moves or are_lists):
            return mark
    return None


def padding(rows: SampleRows, numbers: bool = True) -> str | None:
    """The mark, such as R's NA, that fills up the short ones of even rows."""
    for mark in sorted({row[-1] for row in rows}) if are_even(rows) else ():
        if _is_missing(mark) or (numbers and re.fullmatch("0|-1|-9+", mark)):
            repeats = any(row.count(mark) > 1 for row in rows)
            trails = all(mark not in row[: len(row) - row.count(mark)] for row in rows)
            if (repeats or trails) if _is_missing(mark) else (repeats and trails):
                return mark
    return None


def unpadded(rows: SampleRows) -> SampleRows:
    mark = padding(rows)
    return [["" if cell == mark else cell for cell in row] for row in rows] if mark else rows


def _mostly(tests: Iterable[bool]) -> bool:
    passed = list(tests)
    return sum(passed) > _MOSTLY * len(passed)


def _steps(cells: list[str]) -> set[float]:
    numbers = map(float, cells) if all(map(_is_integer, cells)) else (0, 0)
    return {after - before for before, after in pairwise(numbers)}


def _has_repeat(row: list[str]) -> bool:
    return len(set(cells := filled(row))) < len(cells)


def _forms(cells: list[str]) -> set[str]:
    return set(map(_form, cells[:_COMPARED]))


def _form(cell: str) -> str:
    """How a cell is written: `INV-07` as A-9, and both `tea` and `whole milk` as a."""
    words = re.sub(r"[^\W\d_]+( [^\W\d_]+)?", lambda word: "aA"[word[0][0].isupper()], cell)
    return re.sub(r"\d+(\.0$)?", "9", words)
