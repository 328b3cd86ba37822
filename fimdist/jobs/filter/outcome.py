"""The options and summary of a filtered result, and the filters that its rows cannot answer."""

from fractions import Fraction
from itertools import takewhile

from fimdist.errors import OptionError
from fimdist.jobs.filter.conditions import Conditions
from fimdist.options import as_threshold, least_count
from fimdist.store.contents import Contents
from fimdist.store.coverage import is_evaluated, unlike_mining

_TARGETS = ("all", "closed", "maximal")  # each lies within those before it


def describe(before: Contents, wanted: Conditions) -> Contents:
    """The filtered result's contents, all but its rows. Raises what cannot be derived.

    Where the rows are those that mining again would give, the options become that mining's.
    """
    step = {"step": "filter", **wanted.given()}
    after = before
    if not is_evaluated(before):
        _require_reachable_count(before, wanted)
    _require_reachable_measures(before, wanted)
    if wanted.target:
        _require_supersets(before, wanted)
    if not is_evaluated(before):
        after = _as_if_mined(before, wanted) if before.kind == "itemsets" else before
        after = _with_least_count(after, wanted.least_count(before.summary.transactions))
    if option := _unlike_mining(before, wanted):
        step["unlike_mining"] = option
    return after._replace(history=(*before.history, step))


def _unlike_mining(before: Contents, wanted: Conditions) -> str | None:
    if wanted.where is not None:
        return "where"
    # Mining without an item would make other itemsets closed or maximal.
    return "exclude" if wanted.exclude and before.options.get("target", "all") != "all" else None


def _require_reachable_count(before: Contents, wanted: Conditions) -> None:
    """Refuse a threshold that would keep rows which were never found."""
    options, summary = before.options, before.summary
    least = wanted.least_count(summary.transactions)
    start = summary.min_count
    if options.get("top_k"):  # The k best are the same down to the threshold that was given.
        support = as_threshold("min_support", options["min_support"])
        start = min(start, least_count(support, options["min_count"], summary.transactions))
    if least and least < start:
        raise OptionError(
            f"these {before.kind} start at a count of {start:,}, so those down to "
            f"{least:,} are not among them; mine again with the lower threshold"
        )
    if least > summary.min_count and options.get("target") == "maximal":
        raise OptionError(
            "which itemsets are maximal depends on the threshold, and those of a higher one are "
            'not among these; mine again, or keep the most frequent with where="count >= ..."'
        )


def _require_reachable_measures(before: Contents, wanted: Conditions) -> None:
    """A threshold from before an evaluation says nothing of the new counts."""
    steps = takewhile(lambda step: step["step"] != "evaluate", reversed(before.history))
    applied = [*steps, *([] if is_evaluated(before) else [before.options])]
    for name in ("min_confidence", "min_lift"):
        bound = getattr(wanted, name)
        mined = max((Fraction(step.get(name) or 0) for step in applied), default=0)
        if bound is not None and float(bound) < float(mined):
            raise OptionError(
                f"these rules start at {name}={float(mined):g}, so those down to "
                f"{float(bound):g} are not among them; derive them again with the lower threshold"
            )


def _require_supersets(before: Contents, wanted: Conditions) -> None:
    """A target is judged against all frequent supersets."""
    options, least = before.options, wanted.least_count(before.summary.transactions)
    if wanted.target == options["target"]:
        return
    longest = max(before.by_length, default=0)
    if _TARGETS.index(str(wanted.target)) < _TARGETS.index(options["target"]):
        cause = f'these were mined with target="{options["target"]}"'
    elif missing := unlike_mining(before):
        cause = missing
    elif wanted.exclude and options["target"] != "all":
        cause = "closed itemsets do not show what is left without the items of exclude"
    elif options["top_k"] and least <= before.summary.min_count:
        cause = "top_k may have cut off some that tie; add a min_count above the least count"
    elif options["max_length"] and options["target"] != "all":
        cause = "max_length has left the longer closed ones out"
    elif options["max_length"] == longest <= (wanted.max_length or longest):
        cause = f"max_length has left out those of over {longest} items"
    else:
        return
    raise OptionError(
        f'target="{wanted.target}" needs itemsets that are not among these: {cause}; mine again'
    )


def _as_if_mined(before: Contents, wanted: Conditions) -> Contents:
    options, summary, given = dict(before.options), before.summary, wanted.given()
    least = wanted.least_count(summary.transactions)
    if least > summary.min_count:
        options |= {name: given.get(name) for name in ("min_support", "min_count", "top_k")}
    for name in ("include", "exclude") if options["target"] == "all" else ("include",):
        options[name] = sorted({*options[name], *given.get(name, ())})
    options["min_length"] = max(options["min_length"], wanted.min_length or 1)
    options["max_length"] = min(
        filter(None, [options["max_length"], wanted.max_length]), default=None
    )
    options["target"] = wanted.target or options["target"]
    return before._replace(options=options, summary=summary._replace(target=options["target"]))


def _with_least_count(contents: Contents, least: int) -> Contents:
    if least <= contents.summary.min_count:
        return contents
    frequent = int((contents.catalog.item_counts >= least).sum())
    summary = contents.summary._replace(min_count=least, frequent_items=frequent)
    return contents._replace(summary=summary)
