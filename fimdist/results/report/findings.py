"""Which rows are worth telling first, and the sentences that tell them."""

import numpy as np
import pyarrow as pa

from fimdist.results.report.best_rows import Cells, numbers

FINDINGS = 6
# A share of fewer transactions than this is uncertain by over a third of itself.
_FEW_TRANSACTIONS = 30
_SIGNIFICANCE = 0.05
# A row's score is multiplied by this for each of its items that an earlier finding has or implies.
_REPEAT_PENALTY = 0.4


def scores(table: pa.Table) -> np.ndarray:
    """How much each row stands out.

    For a rule that is (observed - expected)**2 / observed: unlike lift it grows with the evidence,
    and unlike the count it is 0 for items that are merely common. It is negative below a lift of 1.
    """
    if "p" in table.column_names:
        return -np.log(np.fmax(np.nan_to_num(numbers(table, "p"), nan=1), np.finfo(float).tiny))
    counts = numbers(table, "count")
    if "lift" not in table.column_names:
        return counts
    lifts = np.where(counts > 0, numbers(table, "lift"), 1)
    return counts * (1 - 1 / lifts) * np.abs(1 - 1 / lifts)


def choose(table: pa.Table) -> list[int]:
    """Rows of high score, in each of which at least half of the items are new."""
    if not len(table):
        return []
    rows, codes, _ = Cells.of(table)
    weights = np.fmax(numbers(table, "score"), 0)
    if "items" in table.column_names and "p" not in table.column_names:
        several = np.diff(table["items"].combine_chunks().offsets) > 1
        weights = weights * several if (weights * several).any() else weights
    if "lift" in table.column_names:  # Of a rule and its reverse, tell the more confident.
        weights = weights * (1 + 1e-9 * np.nan_to_num(numbers(table, "confidence")))
        weights *= np.fmin(numbers(table, "count") / _FEW_TRANSACTIONS, 1) ** 2
    varying = (np.bincount(codes) < len(table))[codes]  # An item that was asked for is in all rows.
    rows, codes = rows[varying], codes[varying]

    def in_each_row(marked: np.ndarray) -> np.ndarray:
        return np.bincount(rows[marked[codes]], minlength=len(table))

    told, implied = np.zeros((2, codes.max(initial=0) + 1), bool)
    lengths = np.bincount(rows, minlength=len(table))
    chosen: list[int] = []
    penalized = weights
    while len(chosen) < FINDINGS and penalized.any():
        chosen.append(best := int(penalized.argmax()))
        told[codes[rows == best]] = True
        repeats = in_each_row(told)
        # Strong rows that share an item with it name the rest of the same set of products.
        implied[codes[((repeats > 0) & (weights >= weights[best] / 2))[rows]]] = True
        penalized = weights * (2 * repeats <= lengths)
        penalized *= _REPEAT_PENALTY ** (repeats + in_each_row(implied))
        penalized[chosen] = 0
    return chosen


def sentences(names: list[str]) -> list[str]:
    """Two sentences that tell a row with these columns. Each {column} stands for its value."""
    if "p" in names:
        first = (
            "Of the transactions with {antecedent}, {confidence_before} also held {consequent} "
            "before, and {confidence_after} after."
            if "antecedent" in names
            else "{items}: in {support_before} of the transactions before, and in {support_after} "
            "after."
        )
        second = (
            "That is {count_before} transactions before, and {count_after} after. "
            "Chance alone gives such a change with a probability of {p} (the p-value)."
        )
    elif "antecedent" in names:
        first = "Of the transactions with {antecedent}, {confidence} also hold {consequent}."
        second = (
            "That share (the confidence) is {count} of {antecedent_count} transactions, "
            "and {lift} the rate among all transactions (the lift)."
        )
    else:
        first = "{items}: in {count} transactions."
        second = "That is {support} of all transactions (the support)."
    if "group" in names:
        first, second = f"{{group}} {first}", second.replace("all trans", "all this group's trans")
    if "value" in names:
        second += " In them, these items were worth {value}."
    return [first, second]


def caution(row: dict, n_rows: int) -> str:
    if "p" in row:
        doubtful = row["p"] * n_rows > _SIGNIFICANCE
        return f"Among {n_rows:,} comparisons, this may be chance." if doubtful else ""
    return "It rests on few transactions." if row["count"] < _FEW_TRANSACTIONS else ""
