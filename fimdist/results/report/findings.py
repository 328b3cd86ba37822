"""Which rows are worth telling first, and the sentences that tell them."""

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import to_numpy
from fimdist.results.report.best_rows import lists_of

FINDINGS = 6
# A share of fewer transactions than this is uncertain by over a third of itself.
_FEW_TRANSACTIONS = 30
_SIGNIFICANCE = 0.05
# A row's score is multiplied by this for each of its items that an earlier finding has or implies.
_REPEAT_PENALTY = 0.4


def scores(table: pa.RecordBatch) -> np.ndarray:
    """How much each row stands out.

    For a rule that is (observed - expected)**2 / observed: unlike lift it grows with the evidence,
    and unlike the count it is 0 for items that are merely common. It is negative below a lift of 1.
    """
    if "p" in table.column_names:
        return -np.log(np.fmax(np.nan_to_num(to_numpy(table["p"]), nan=1), np.finfo(float).tiny))
    counts = to_numpy(table["count"])
    if "lift" not in table.column_names:
        return counts
    lifts = np.where(counts > 0, to_numpy(table["lift"]), 1)
    return counts * (1 - 1 / lifts) * np.abs(1 - 1 / lifts)


def choose(table: pa.RecordBatch) -> list[int]:
    """Rows of high score, in each of which at least half of the items are new."""
    if not len(table):
        return []
    sides = [(np.cumsum(lengths) - lengths, lengths, codes) for lengths, codes in lists_of(table)]
    rows_with = np.bincount(np.concatenate([codes for *_, codes in sides]))
    varying = rows_with < len(table)  # An item that was asked for is in all rows.

    def in_each_row(items: np.ndarray) -> np.ndarray:
        found = (
            np.add.reduceat(items[codes], starts, dtype=np.int32) for starts, _, codes in sides
        )
        return np.sum(list(found), axis=0)

    def items_of(rows: np.ndarray) -> np.ndarray:
        items = np.zeros(len(varying), bool)
        for _, lengths, codes in sides:
            items[codes[np.repeat(rows, lengths)]] = True
        return items & varying

    told, implied = np.zeros((2, len(varying)), bool)
    sizes, weights = in_each_row(varying), _weights(table)
    chosen: list[int] = []
    penalized = weights
    while len(chosen) < FINDINGS and penalized.any():
        chosen.append(best := int(penalized.argmax()))
        told |= items_of(np.arange(len(table)) == best)
        repeats = in_each_row(told)
        # Strong rows that share an item with it name the rest of the same set of products.
        implied |= items_of((repeats > 0) & (weights >= weights[best] / 2))
        penalized = weights * (2 * repeats <= sizes)
        penalized *= _REPEAT_PENALTY ** (repeats + in_each_row(implied))
        penalized[chosen] = 0
    return chosen


def _weights(table: pa.RecordBatch) -> np.ndarray:
    weights = np.fmax(to_numpy(table["score"]), 0)
    if "lift" in table.column_names:
        weights *= np.fmin(to_numpy(table["count"]) / _FEW_TRANSACTIONS, 1) ** 2
        # Of a rule and its reverse, which score the same, tell the more confident.
        return weights * (1 + 1e-9 * np.nan_to_num(to_numpy(table["confidence"])))
    if "p" not in table.column_names:
        of_several = weights * (np.diff(to_numpy(table["items"].offsets)) > 1)
        return of_several if of_several.any() else weights
    return weights


def sentences(names: list[str]) -> list[str]:
    """A headline for a row with these columns, and its details. {column} stands for a value."""
    if "p" in names:
        headline = "The share of transactions with " + (
            "{antecedent} that also hold {consequent} went from {confidence_before} to "
            "{confidence_after}"
            if "antecedent" in names
            else "{items} went from {support_before} to {support_after}"
        )
        details = (
            "Their number went from {count_before} to {count_after}. "
            "The probability that chance alone gives such a change (the p-value) is {p}."
        )
    elif "antecedent" in names:
        headline = "{confidence} of the transactions with {antecedent} also hold {consequent}"
        details = (
            "That share (the confidence) is {count} of {antecedent_count} transactions, "
            "and {lift} the rate among all transactions (the lift)."
        )
    else:
        headline = "{support} of the transactions hold {items}"
        details = "That share (the support) is {count} of them."
    if "group" in names:
        headline = "In the group {group}, " + headline
        details = details.replace("among all transactions", "in the whole group")
    if "value" in names:
        details += " There, these items were worth {value}."
    return [headline, details]


def caution(row: dict, n_rows: int) -> str:
    if "p" in row:
        doubtful = row["p"] * n_rows > _SIGNIFICANCE
        return f"Among {n_rows:,} comparisons, this may be chance." if doubtful else ""
    return "It rests on few transactions." if row["count"] < _FEW_TRANSACTIONS else ""
