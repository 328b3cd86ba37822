"""Whether a result still holds all the rows that its options describe."""

from itertools import dropwhile

from fimdist.store.contents import Contents


def is_evaluated(contents: Contents) -> bool:
    """Whether its counts come from other data than its rows were chosen on."""
    return any(step["step"] == "evaluate" for step in contents.history)


def filtered_out(contents: Contents) -> str | None:
    """Why the result may lack rows that mining with its options would give; None if it cannot."""
    for step in contents.history:
        if option := step.get("unlike_mining"):
            return f"a filter with {option} has taken rows out"
    return None


def subsets_lacking_since_evaluation(contents: Contents) -> str | None:
    """Why an evaluated itemset's subsets may lack their new counts; None if all have them."""
    if is_evaluated(contents) and contents.options["target"] == "closed":
        return "closed itemsets do not show those on other data"
    later = dropwhile(lambda step: step["step"] != "evaluate", contents.history)
    options = (option for step in later for option in ("include", "min_length") if option in step)
    return next((f"a filter with {option} has taken some out" for option in options), None)


def unlike_mining(contents: Contents) -> str | None:
    """Why an itemset that is not in the result may still be frequent; None if it cannot be."""
    if is_evaluated(contents):
        return "these rows were chosen on other data than their counts come from"
    return filtered_out(contents)
