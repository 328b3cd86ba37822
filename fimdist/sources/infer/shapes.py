"""What the first rows of a text file say about its shape."""

import re
from collections import Counter
from itertools import chain

from fimdist.sources.infer.layout import fold, is_flag

Sample = list[list[str]]  # rows of trimmed cells

MAX_TITLE_ROWS = 20
# Fewer rows than this show no pattern.
_TELLING_ROWS = 4
# In a table, at least this share of the rows is as wide as the header.
_MOSTLY = 0.8
# A first row is taken for a title if at most this share of the rows is as unlike the others.
_SELDOM = 0.01
_TITLE_WORDS = 3  # a line of fewer is far more often a rare item, such as "ice cream"
_HEADER_WORD = re.compile(r"(item|product|basket|transaction|order)s?([ _]?ids?)?|t?id")
_NUMBERED = re.compile(r"(\D*)([01])")
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_ID = re.compile(r"[#Tt]?\d[\d/.: -]*")
_INSIDE_LIST = re.compile(r"[,;|]")
_has_digit = re.compile(r"\d").search


def title_rows(rows: Sample) -> int:
    """How many rows of one cell, or comments, stand above the first row of several."""
    for at, row in enumerate(rows[: MAX_TITLE_ROWS + 1]):
        if len(_filled(row)) > 1 and not row[0].startswith("# "):
            return at
    return 0


def row_with_names(rows: Sample, names: list[str]) -> int | None:
    """The first row that holds all of the names, if there are any."""
    wanted = set(map(fold, names))
    heads = enumerate(rows[: MAX_TITLE_ROWS + 1] if names else [])
    return next((at for at, row in heads if wanted <= set(map(fold, row))), None)


def stray_title(rows: Sample, sep: str, set_apart: bool) -> str | None:
    """The first row, if it is more like a title or a comment than like the rows below."""
    first = _filled(rows[0])
    if first[0] in chain.from_iterable(rows[2:]) or len(rows) < 2:
        return None
    comment = first[0].startswith(("# ", "```")) or (first[0] == "#" and sep == " ")
    title = set_apart and len(first) == 1 and " " in first[0]
    above_integers = not _has_digit(first[0]) and _are_integers(rows[1:])
    return " ".join(first) if comment or title or above_integers else None


def unlikely_basket(rows: Sample, sep: str) -> str | None:
    """The first row, if it is a phrase that stands out from the baskets below."""
    first = _filled(rows[0])
    if (len(first) > 1 and sep != " ") or _recurs(rows):
        return None
    if len(" ".join(first).split()) < _TITLE_WORDS and not _alone_has_a_capital(rows):
        return None
    return " ".join(first) if _is_wordiest(rows) or _is_rare_stranger(rows) else None


def is_numbered_header(rows: Sample) -> bool:
    """Item 1, Item 2, ... or pandas' 0, 1, ... above baskets of other words."""
    names, data = _filled(rows[0]), [row[not rows[0][0] :] for row in rows[1:]]
    first = _NUMBERED.fullmatch(names[0])
    if not first or len(names) < 2 or not data or len(rows[0]) < max(map(len, rows)):
        return False
    stem, start = first[1], int(first[2])
    if names != [f"{stem}{start + at}" for at in range(len(names))]:
        return False
    cells = set(chain.from_iterable(data)) - {""}
    if all(map(is_flag, cells)) or any(cell.rstrip("0123456789") == stem for cell in cells):
        return False
    return are_ragged(list(map(_filled, data))) or _shares_values(data)


def are_baskets(rows: Sample, sep: str, headerless: bool = False) -> bool:
    """Whether each row can only be a transaction."""
    body = rows[title_rows(rows) :]
    if not headerless and (has_header(rows) or has_header(body)):
        return False
    if _is_matrix(rows) or starts_with_ids(rows):
        return False
    if all(row == rows[0] for row in rows) or all(len(_filled(row)) < 2 for row in rows):
        return True
    if sep == " ":
        return headerless or not _is_named_table(rows)
    if are_ragged(rows):
        # It may yet be a table, under a title or with a few stray separators.
        named = not headerless and not _recurs(body) and len(body) >= _TELLING_ROWS
        return not (named and _is_mostly_even(body))
    if _recurs(rows):
        return _are_padded(rows) or _shares_values(rows)
    # A header would name every column.
    widest = max(len(_filled(row)) for row in rows)
    return len(_filled(body[0])) + (not body[0][0]) < widest and _are_padded(body)


def are_ragged(rows: Sample) -> bool:
    return len(set(map(len, rows))) > 1


def has_header(rows: Sample) -> bool:
    """Whether the first row is plainly made of names."""
    first, *rest = rows
    if _recurs(rows) or any(map(_NUMBER.fullmatch, first)):
        return False
    if all(_HEADER_WORD.fullmatch(fold(cell)) for cell in _filled(first)):
        return True
    if len(first) < 2 or not _is_mostly_even(rows):
        return False
    columns = zip(first, *(row for row in rest if len(row) == len(first)), strict=True)
    for name, *cells in columns:
        filled = _filled(cells)
        numeric = not _has_digit(name) and all(map(_has_digit, filled))
        if len(filled) > 1 and (numeric or all(map(is_flag, filled))):
            return True
    return False


def lacks_header(rows: Sample, layout: str) -> bool:
    """Whether the first row of a one-hot or categorical table is plainly data."""
    if layout == "onehot":
        return all(map(is_flag, _filled(rows[0][1:] or rows[0]))) and len(rows[0]) > 2
    columns = [column for column in zip(*rows, strict=False) if column[0]]
    return 2 * sum(name in cells for name, *cells in columns) >= len(columns)


def starts_with_ids(rows: Sample) -> bool:
    """Numbers, codes or dates in the first column, and words in the others."""
    firsts = [row[0] for row in rows[1:]]
    if len(rows) < _TELLING_ROWS or len(set(firsts)) < 2 or not all(map(_ID.fullmatch, firsts)):
        return False
    others = Counter(filter(None, chain.from_iterable(row[1:] for row in rows[1:])))
    words = sum(times for cell, times in others.items() if not _has_digit(cell))
    return words > _MOSTLY * others.total()


def are_joined_lists(cells: list[str]) -> bool:
    """Whether cells hold lists such as `milk, tea`, and not names such as `tea, green`."""
    lists = [[part.strip(" []{}'\"") for part in _INSIDE_LIST.split(cell)] for cell in cells]
    several = sum(len(parts) > 1 for parts in lists)
    return len(cells) >= _TELLING_ROWS and 2 * several >= len(cells) and _shares_values(lists)


def may_be_names(row: list[str]) -> bool:
    names = _filled(row)
    return len(names) > 1 and not _has_repeat(row) and not any(map(_NUMBER.fullmatch, names))


def _alone_has_a_capital(rows: Sample) -> bool:
    below = chain.from_iterable(rows[1:])
    return _filled(rows[0])[0][0].isupper() and not any(cell[:1].isupper() for cell in below)


def _is_wordiest(rows: Sample) -> bool:
    """Whether the first cell has more words than any item in the baskets below."""
    below = rows[title_rows(rows) or 1 :]
    most = max((cell.count(" ") for cell in set(chain.from_iterable(below))), default=0)
    return len(below) >= _TELLING_ROWS and _filled(rows[0])[0].count(" ") > most


def _is_rare_stranger(rows: Sample) -> bool:
    """Whether the first row has words, and hardly another row shares no item with the rest.

    Of files that do start with a basket, at most the share `_SELDOM` is taken for this.
    """
    if all(map(_has_digit, " ".join(rows[0]).split())):
        return False
    times = Counter(chain.from_iterable(rows))
    strangers = sum(all(times[cell] == 1 for cell in _filled(row)) for row in rows)
    return strangers <= _SELDOM * len(rows)


def _are_integers(rows: Sample) -> bool:
    cells = _filled(list(chain.from_iterable(rows)))
    return len(cells) >= _TELLING_ROWS and all(map(str.isdecimal, cells))


def _filled(row: list[str]) -> list[str]:
    return list(filter(None, row))


def _recurs(rows: Sample) -> bool:
    """Whether a cell of the first row is seen again, as a column's name would not be."""
    return not set(_filled(rows[0])).isdisjoint(chain.from_iterable(rows[1:]))


def _is_mostly_even(rows: Sample) -> bool:
    return sum(len(row) == len(rows[0]) for row in rows) > _MOSTLY * len(rows)


def _is_matrix(rows: Sample) -> bool:
    """Even rows of flags, or of quantities, which show by repeating a 0 as no basket would."""
    if len(rows) < 2 or are_ragged(rows):
        return False
    with_zero = sum("0" in row for row in rows)
    are_flags = all(map(is_flag, filter(None, chain.from_iterable(rows[1:]))))
    if are_flags and len(rows[0]) > 2:
        return True
    needed = 1 if are_flags else len(rows) // 2 + 1
    return with_zero >= needed and sum(map(_has_repeat, rows)) >= needed


def _has_repeat(row: list[str]) -> bool:
    return len(set(cells := _filled(row))) < len(cells)


def _is_named_table(rows: Sample) -> bool:
    """Even rows under words that are never seen again, in columns that share no values."""
    even = len(rows) > _TELLING_ROWS and not are_ragged(rows)
    named = even and not _recurs(rows) and not any(map(_has_digit, rows[0]))
    return named and _recurs(rows[1:]) and not _shares_values(rows[1:])


def _are_padded(rows: Sample) -> bool:
    """Rows of several lengths, with all their empty cells at the end."""
    used = [at for at, column in enumerate(zip(*rows, strict=True)) if any(column)]
    rows = [row[used[0] :] for row in rows]
    lengths = [len(_filled(row)) for row in rows]
    packed = sum(all(row[:length]) for row, length in zip(rows, lengths, strict=True))
    keyed = all(_has_digit(row[0]) for row in rows)
    return packed > _MOSTLY * len(rows) and len(set(lengths)) > 1 + keyed


def _shares_values(rows: Sample) -> bool:
    """Whether words move between columns and never repeat in a row, as those of a table would."""
    if len(rows) - sum(map(_has_repeat, rows)) <= _MOSTLY * len(rows):
        return False
    places = Counter(cell for _, cell in {pair for row in rows for pair in enumerate(row)} if cell)
    moving = sum(times > 1 and not _NUMBER.fullmatch(cell) for cell, times in places.items())
    return moving > (1 - _MOSTLY) * len(places)
