"""What a result was mined from, and everything that narrowed it, as sentences."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import Any, NamedTuple

from fimdist.core.wording import counted
from fimdist.options import as_threshold, least_count
from fimdist.results.about.glossary import columns_of, percent
from fimdist.store.contents import Contents
from fimdist.store.coverage import is_evaluated
from fimdist.store.summary import Summary


class Statement(NamedTuple):
    """A sentence with a {} for each value. Values may be users' text; a list holds labels."""

    template: str
    values: tuple[str | list[str], ...] = ()

    def __str__(self) -> str:
        texts = (v if isinstance(v, str) else ", ".join(f"“{x}”" for x in v) for v in self.values)
        return self.template.format(*texts)


_SENTENCES = {
    "where": "Only rows where {}.",
    "ignore": "These columns were left out: {}.",
    "bins": "Numbers were cut into ranges: {}.",
    "normalize": "Spellings that differ only in case, spaces or Unicode form count as one item.",
    "value": "An order line is worth {}.",
    "group_by": "Transactions were grouped by {}. What follows applies to each group on its own.",
    "exclude": "These items were left out: {}.",
    "include": "Only combinations that hold all of: {}.",
    "min_support": "Only combinations in at least {} of the transactions.",
    "min_count": "Only combinations in at least {} of the transactions.",
    "itemsets_top_k": "Only the {} most common combinations.",
    "top_k": "Only the {} most common combinations.",
    "closed": "No combination that is part of a larger one which is just as common (closed).",
    "maximal": "No combination that is part of a larger one which is common enough (maximal).",
    "min_length": "Only combinations of {} or more items.",
    "max_length": "Only combinations of no more items than {}.",
    "min_confidence": "Only rules with a confidence of at least {} (how often a rule comes true).",
    "min_lift": "Only rules with a lift of at least {} (how many times as often as by chance).",
    "max_consequent": "The most items on a rule's Then side: {}.",
    "antecedent": "Only rules whose If side holds one of: {}.",
    "antecedent_from": "Only rules whose If side holds nothing but: {}.",
    "consequent": "Only rules whose Then side holds one of: {}.",
    "drop_redundant": "No rule for which a shorter If side gives as much confidence.",
    "min_improvement": "Only rules that beat each shorter If side's confidence by {} or more.",
    "min_leverage": "Rules with a leverage under {} were too many to search, and were left out.",
    "significance": "Only rules in which every If item matters beyond chance (risk of error: {}).",
}
_STEPS = {"filter": "Filtered afterwards", "rules": "Rules derived from those"}
_TOO_STRICT = "Nothing meets all the conditions that are listed here. Looser ones may find some."
_SHARES = ("min_support", "min_confidence", "min_improvement", "min_leverage", "significance")
_DEFAULTS = {"target": "all", "min_count": 1, "min_length": 1, "min_confidence": "0"}
# These do not change which rows there are.
_NO_CONDITION = ("step", "algorithm", "measures", "item_name", "by", "unlike_mining")


def origin(contents: Contents) -> Statement:
    """The data that the counts are from."""
    if contents.after is None:
        return _data(contents.summary)
    before, after = _data(contents.summary), _data(contents.after)
    template = f"{before.template} (before), against {after.template} (after)"
    return Statement(template, before.values + after.values)


def _data(summary: Summary) -> Statement:
    text, names = _in_files(summary.transactions, summary.file_names)
    if more := summary.files - len(names):
        text += f" and {counted(more, 'more file')}"
    return Statement(text, names)


def _in_files(transactions: int, names: list[str]) -> Statement:
    files = f" in {', '.join(['{}'] * len(names))}" if names else ""
    return Statement(counted(transactions, "transaction") + files, tuple(names))


def conditions(contents: Contents, group_by: Sequence[str] = ()) -> list[Statement]:
    """How the data was read, each option that decided the rows, and then each later step."""
    # Where a share stands for several counts, none is given.
    one_size = not (group_by or contents.after)
    transactions, reading = contents.summary.transactions, _of_reading(contents)
    later: list[Statement] = []
    of_steps: list[Statement] = []
    for step in reversed(contents.history):
        if step["step"] == "evaluate":
            transactions = step["transactions_before"]
            text, names = _in_files(transactions, step["file_names_before"])
            recount = Statement(f"That was on {text}. All was then counted on new data.", names)
            later[:0] = [recount, *_prefixed("In the new data", reading)]
            reading = _of_options(step.get("prepared_before", {}))
        else:
            of_steps += (stated := _of_options(step, contents.kind, transactions * one_size))
            later[:0] = _prefixed(_STEPS[step["step"]], stated)
    if contents.after:
        later[:0] = [Statement("What met these conditions before or after was counted in both.")]
    options = {**contents.options, "group_by": ", ".join(group_by)}
    mining = _of_options(options, contents.kind, transactions * one_size)
    # Deriving rules, or a filter that equals mining again, has also changed the options.
    return reading + [statement for statement in mining if statement not in of_steps] + later


def _of_reading(contents: Contents) -> list[Statement]:
    def stated(summary: Summary) -> list[Statement]:
        cuts = {
            name: ", ".join(map("{:.15g}".format, at)) for name, at in summary.cut_points.items()
        }
        return _of_options({**summary.prepared, "bins": cuts})

    before, after = stated(contents.summary), stated(contents.after or contents.summary)
    return [
        *(statement for statement in before if statement in after),
        *_prefixed("Before", (statement for statement in before if statement not in after)),
        *_prefixed("After", (statement for statement in after if statement not in before)),
    ]


def _prefixed(prefix: str, statements: Iterable[Statement]) -> list[Statement]:
    return [
        Statement(f"{prefix}: {text[0].lower()}{text[1:]}", given) for text, given in statements
    ]


def why_empty(contents: Contents) -> str:
    summary = contents.summary
    if not summary.transactions:
        return "There were no transactions to mine."
    if contents.history and contents.history[-1]["step"] == "filter":
        return "Nothing is left under the filters that are listed here."
    if contents.after or is_evaluated(contents):  # The summary is not of the data that was mined.
        return _TOO_STRICT
    if contents.options.get("include"):
        return "Too few transactions hold all the items that were asked for."
    if summary.largest_item_count < summary.min_count:
        return (
            f"No item is common enough: the most common is in {summary.largest_item_count:,} of "
            f"the transactions, and {summary.min_count:,} were asked for."
        )
    if contents.kind == "rules" and max(summary.by_length, default=2) < 2:
        return "No two items occur together often enough. A lower threshold may find some."
    return _TOO_STRICT


def _of_options(
    options: Mapping[str, Any], kind: str = "", transactions: int = 0
) -> list[Statement]:
    """An option with no sentence of its own is still stated, by its name."""
    order = {name: place for place, name in enumerate(_SENTENCES)}
    statements = []
    for name in sorted(options, key=lambda name: order.get(name, len(order))):
        value = options[name]
        if name in _NO_CONDITION or not _is_set(name, value):
            continue
        template = _SENTENCES.get(name, f"{name}: {{}}.")
        if name == "top_k" and options.get("by"):
            (by,), rules = columns_of([options["by"]]), "rule" if value == 1 else "{} rules"
            template = f"Only the {rules} of highest {by.title.lower()} ({by.meaning})."
        elif name.endswith("top_k") and value == 1:
            template = "Only the most common combination."
        elif name == "target":
            if kind == "rules":  # Closed itemsets give the same rules as all do.
                continue
            template = _SENTENCES[value]
        elif name == "max_consequent" and value == 1:
            template = "Each rule has one item on its Then side."
        elif name == "min_support" and transactions:
            least = least_count(as_threshold(name, value), None, transactions)
            template = f"{template[:-1]}, which is {least:,} of them."
        elif name == "min_count" and transactions:
            template = f"{template[:-1]}, which is {percent(value / transactions)}."
        statements.append(Statement(template, (_text(name, value),) if "{}" in template else ()))
    return statements


def _is_set(name: str, value: Any) -> bool:
    if name == "min_improvement":  # Even 0 leaves rules out.
        return value is not None
    return bool(value) and value != _DEFAULTS.get(name)


def _text(name: str, value: Any) -> str | list[str]:
    if name == "ignore":
        return ", ".join(value)
    if isinstance(value, list | tuple):
        return list(map(str, value))
    if isinstance(value, dict):
        return "; ".join(f"{key} at {each}" for key, each in value.items())
    if name in _SHARES:
        text = str(value)
        return text if text.endswith("%") else f"{float(Fraction(text) * 100):g}%"
    if name == "min_lift":
        return f"{float(Fraction(value)):g}"
    return f"{value:,}" if isinstance(value, int) else str(value)
