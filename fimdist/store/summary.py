"""What a run read and found."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from fimdist.runtime.records import recorded

NAMED_FILES = 10
FIRST_ITEMS, FIRST_LETTERS = 1000, 200  # at most, of the first transaction and of each of its items


@recorded
class Summary(NamedTuple):
    layout: str
    target: str
    transactions: int
    min_count: int
    distinct_items: int
    frequent_items: int
    largest_item_count: int
    dropped_items: int  # null and empty ones
    repeated_items: int  # further mentions of an item in one transaction
    by_length: dict[int, int]  # the number of itemsets of each length
    files: int  # how many the input has; 0 for data in memory
    file_names: list[str]  # the first few, without their folders
    rows_left_out: int = 0  # by `where`, not counting those of skipped files
    files_skipped: int = 0  # unread, since their Hive folders do not meet `where`
    cut_points: Mapping[str, list[float]] = {}  # of each column with `bins`
    prepared: Mapping[str, Any] = {}  # where, ignore, item_name, value and normalize, if given
    first_transaction: Sequence[str | int] | None = None  # as read; None if it is not known
