"""Suggestions for a name that may be misspelt."""

import difflib
import re
from collections.abc import Iterable
from typing import Any

_SUGGESTIONS = 3
# difflib compares some 100,000 names a second, so only the start of a long name is compared.
_COMPARED_CHARACTERS = 60


def nearest(name: Any, names: Iterable[Any]) -> list[str]:
    """Up to three of `names` that `name` may stand for, the likeliest first.

    Those are its parts, if it is a list such as "a,b"; names that are spelt much like it, in any
    letter case; and names that contain it.
    """
    spellings: dict[str, list[str]] = {}
    for known in dict.fromkeys(map(str, names)):
        spellings.setdefault(_folded(known), []).append(known)
    wanted = _folded(str(name))
    listed = [part for part in map(_folded, re.split("[,;]", wanted)) if part in spellings]
    found = listed or [
        *difflib.get_close_matches(wanted, spellings, _SUGGESTIONS, cutoff=0.7),
        *sorted((known for known in spellings if wanted and wanted in known), key=len),
    ]
    return [known for folded in dict.fromkeys(found) for known in spellings[folded]][:_SUGGESTIONS]


def did_you_mean(name: Any, names: Iterable[Any]) -> str:
    """The end of a message, such as "; did you mean 'milk' or 'silk'?", or else nothing."""
    found = nearest(name, names)
    return f"; did you mean {' or '.join(map(repr, found))}?" if found else ""


def _folded(name: str) -> str:
    return " ".join(name.casefold().split())[:_COMPARED_CHARACTERS]
