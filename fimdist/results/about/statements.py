"""What a result was mined from, and everything that narrowed it, as sentences."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import Any, NamedTuple

from fimdist.results.about.columns import columns_of, percent
from fimdist.store.contents import Contents


class Statement(NamedTuple):
    """A sentence with a {} for each value. Values may be users' text; a list holds labels."""

    template: str
    values: tuple[str | list[str], ...] = ()

    def __str__(self) -> str:
        texts = (v if isinstance(v, str) else ", ".join(f"“{x}”" for x in v) for v in self.values)
        return self.template.format(*texts)


_SENTENCES = {
    "where": "Only the input's rows where {} were read.",
    "ignore": "These columns were left out: {}.",
    "bins": "Numbers were put into ranges: {}.",
    "normalize": "Spellings that differ only in case, spaces or Unicode form count as one item.",
    "value": "A line is worth {}.",
    "group_by": "Each group by {} was mined on its own, and its shares are of its own size.",
    "exclude": "Left out: {}.",
    "include": "Only combinations that hold all of: {}.",
    "min_support": "Only combinations in at least {} of the transactions.",
    "min_count": "Only combinations in at least {} of the transactions.",
    "closed": "Closed itemsets only: none to which an item can be added at no loss of count.",
    "maximal": "Maximal itemsets only: none that is part of a larger frequent one.",
    "min_length": "Only combinations of {} or more items.",
    "max_length": "Only combinations of no more items than {}.",
    "min_confidence": "Only rules with a confidence of at least {}.",
    "min_lift": "Only rules with a lift of at least {}.",
    "max_consequent": "The most items on a rule's Then side: {}.",
    "antecedent": "Only rules whose If side holds one of: {}.",
    "antecedent_from": "Only rules whose If side holds nothing but: {}.",
    "consequent": "Only rules whose Then side holds one of: {}.",
    "drop_redundant": "No rule for which a shorter If side gives as much confidence.",
    "min_improvement": "Only rules that beat each shorter If side's confidence by {} or more.",
    "significance": "Only rules in which every If item matters beyond chance (risk of error: {}).",
}
_SHARES = ("min_support", "min_confidence", "min_improvement", "significance")
_DEFAULTS = {"target": "all", "min_length": 1}
# These do not change which rows there are.
_NO_CONDITION = ("step", "algorithm", "measures", "item_name", "by")


def origin(contents: Contents) -> Statement:
    """The data that the counts are from."""
    summary = contents.summary
    return data(summary.transactions, summary.file_names, summary.files)


def data(transactions: int, file_names: list[str], files: int) -> Statement:
    text = counted(transactions, "transaction")
    if not file_names:
        return Statement(text)
    more = files - len(file_names)
    names = ", ".join(["{}"] * len(file_names))
    rest = f" and {counted(more, 'more file')}" if more else ""
    return Statement(f"{text} in {names}{rest}", tuple(file_names))


def conditions(contents: Contents) -> Iterator[Statement]:
    """Each option that decided the rows, and then each later step."""
    yield from _of_options(contents.options, contents.kind)
    for step in contents.history:
        if step["step"] == "evaluate":
            mined = counted(step["transactions_before"], "transaction")
            yield Statement(f"The above held on {mined}. The rows were then counted on other data.")
            continue
        for template, values in _of_options(step, contents.kind):
            template = template.replace("the input's rows", "rows").replace(" were read", "")
            yield Statement(f"Filtered afterwards. {template}", values)


def threshold(contents: Contents) -> Statement:
    summary = contents.summary
    share = percent(summary.min_count / max(summary.transactions, 1))
    return Statement(f"{counted(summary.min_count, 'transaction')}, or {share} of all")


def why_empty(contents: Contents) -> str:
    summary = contents.summary
    if not summary.transactions:
        return "There were no transactions to mine."
    if any(step["step"] == "filter" for step in contents.history):
        return "Nothing is left under the filters that are listed here."
    if contents.options.get("include"):
        return "Too few transactions hold all the items that were asked for."
    if summary.largest_item_count < summary.min_count:
        return (
            f"No item is common enough: the most common is in {summary.largest_item_count:,} of "
            f"the transactions, and {summary.min_count:,} were asked for."
        )
    if contents.kind == "rules" and max(summary.by_length, default=2) < 2:
        return "No two items occur together often enough. A lower threshold may find some."
    return "Nothing meets all the conditions that are listed here. Looser ones may find some."


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def _of_options(options: Mapping[str, Any], kind: str) -> Iterator[Statement]:
    """An option with no sentence of its own is still stated, by its name."""
    order = {name: place for place, name in enumerate(_SENTENCES)}
    for name in sorted(options, key=lambda name: order.get(name, len(order))):
        value = options[name]
        if name in _NO_CONDITION or not value or value == _DEFAULTS.get(name):
            continue
        if name == "top_k":
            (by,) = columns_of([options.get("by") or "count"])
            best = f"rules of highest {by.title.lower()}" if options.get("by") else None
            yield Statement(f"Only the {value:,} {best or 'most frequent combinations'}.")
        elif name == "target":
            if kind != "rules":  # Closed itemsets give the same rules as all do.
                yield Statement(_SENTENCES[value])
        else:
            yield Statement(_SENTENCES.get(name, f"{name}: {{}}."), (_text(name, value),))


def _text(name: str, value: Any) -> str | list[str]:
    if isinstance(value, list | tuple):
        return list(map(str, value))
    if isinstance(value, dict):
        return "; ".join(f"{key} by {each}" for key, each in value.items())
    if name in _SHARES:
        text = str(value)
        return text if text.endswith("%") else f"{float(Fraction(text) * 100):g}%"
    if name == "min_lift":
        return f"{float(Fraction(value)):g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
