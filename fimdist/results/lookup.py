"""The count of one itemset, from those that a result holds."""

from collections.abc import Callable, Iterable

import numpy as np

from fimdist.core.coded import CodedItemsets
from fimdist.errors import OptionError
from fimdist.store.contents import Contents
from fimdist.store.coverage import unlike_mining

ScanItemsets = Callable[[Callable[[CodedItemsets], tuple[int, int]]], Iterable[tuple[int, int]]]


def count_of(
    labels: tuple, named: np.ndarray, contents: Contents, scan: ScanItemsets
) -> int | None:
    """`named` marks the codes of the labels. None if they are not frequent together."""
    if not labels:
        return contents.summary.transactions

    def search(rows: CodedItemsets) -> tuple[int, int]:
        """The count of the itemset itself, and the largest of its supersets'; -1 for none."""
        supersets = rows.items.count_held(named) == len(labels)
        itself = supersets & (rows.items.lengths() == len(labels))
        return rows.counts[itself].max(initial=-1), rows.counts[supersets].max(initial=-1)

    exact, largest = np.max([(-1, -1), *scan(search)], axis=0).tolist()
    if exact >= 0:
        return exact
    if cause := _left_out(labels, contents, is_frequent=largest >= 0):
        raise OptionError(
            f"this result cannot give the count of {sorted(map(str, labels))}: {cause}; "
            "mine all or closed itemsets, with no other limit than the threshold"
        )
    return largest if largest >= 0 else None


def _left_out(labels: tuple, contents: Contents, is_frequent: bool) -> str | None:
    """Why the row that would give the count may be missing. A subset of a row is frequent."""
    options, names = contents.options, set(map(str, labels))
    is_all, longest = options["target"] == "all", options["max_length"]
    if missing := unlike_mining(contents):
        return missing
    if names & set(options["exclude"]):
        return "exclude has taken one of those items out"
    if not names >= set(options["include"]):
        return "it holds only the itemsets with every item of include"
    if len(names) < options["min_length"]:
        return "min_length has left the short itemsets out"
    if longest and (len(names) > longest or not is_all):
        return "max_length has left the long itemsets out"
    if options["target"] == "maximal" and is_frequent:
        return "they are frequent, but a maximal itemset does not show its subsets' counts"
    return None
