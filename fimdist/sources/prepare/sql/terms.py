"""A parsed expression, as plain values: it pickles, and its `repr` identifies it."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple


class Reference(NamedTuple):
    column: str


class Constant(NamedTuple):
    value: bool | int | float | str | datetime | timedelta | None


class Call(NamedTuple):
    function: str
    arguments: tuple["Reference | Constant | Call", ...]


Term = Reference | Constant | Call


def call(function: str, *arguments: Term) -> Call:
    return Call(function, arguments)


def columns_of(term: Term) -> list[str]:
    if isinstance(term, Call):
        return list(dict.fromkeys(name for part in term.arguments for name in columns_of(part)))
    return [term.column] if isinstance(term, Reference) else []


def renamed(term: Term, rename: Callable[[str], str]) -> Term:
    if isinstance(term, Call):
        return call(term.function, *(renamed(part, rename) for part in term.arguments))
    return Reference(rename(term.column)) if isinstance(term, Reference) else term
