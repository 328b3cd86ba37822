"""What a run read and found."""

from typing import NamedTuple

from fimdist.runtime.records import recorded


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
