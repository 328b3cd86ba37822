"""The errors that fimdist raises. Each says what is wrong and how to fix it."""

import json
from collections.abc import Callable, Sequence
from typing import Any

_ITEMS_SHOWN, _LETTERS_SHOWN = 10, 60


class FimdistError(Exception):
    """The base of all of fimdist's own errors."""


class OptionError(FimdistError, ValueError):
    """A wrong call: an option is missing, out of range or at odds with another."""


class InputError(FimdistError, ValueError):
    """Input that is missing, malformed, ambiguous or past a stated limit."""


class AmbiguousInput(InputError):
    """Input that can be read in several ways.

    Each of `readings` is the options to add to `read`, and the first transaction that they give.
    """

    def __init__(self, doubt: str, readings: list[tuple[dict[str, Any], list[str]]]) -> None:
        super().__init__(doubt, readings)
        self.doubt, self.readings = doubt, readings

    def __str__(self) -> str:
        return self.doubt + self.offers(_as_keywords)

    def offers(self, spell: Callable[[dict[str, Any]], str]) -> str:
        """What follows the doubt, with the options as `spell` writes them."""
        lines = [
            f"\n  {spell(options)}\n      first transaction: {show_items(first)}"
            for options, first in self.readings
        ]
        return f". Add the options that read it rightly:{''.join(lines)}" if lines else ""


class RunError(FimdistError, RuntimeError):
    """A failure while running, such as a full disk or too many itemsets."""


class TooLarge(RunError):
    """A result past `max_itemsets` or the disk. Its run keeps no work to resume."""


class MissingExtra(OptionError, ImportError):
    """A call that needs a package which is not installed."""


class FimdistWarning(UserWarning):
    """A remark on the input or the call, such as an item that may be misspelt."""


def _as_keywords(options: dict[str, Any]) -> str:
    def literal(value: Any) -> str:
        return str(value) if isinstance(value, int) else json.dumps(value, ensure_ascii=False)

    return ", ".join(f"{name}={literal(value)}" for name, value in options.items())


def show_items(items: Sequence[Any]) -> str:
    """A transaction for a message. Quotes show where each item ends."""
    shown = [
        repr(item if len(str(item)) <= _LETTERS_SHOWN else f"{item[:_LETTERS_SHOWN]}...")
        for item in items[:_ITEMS_SHOWN]
    ]
    more = len(items) - len(shown)
    return (", ".join(shown) or "no items") + (f" and {more:,} more" if more else "")
