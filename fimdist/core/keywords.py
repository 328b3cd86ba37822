"""Checks the keywords of public calls, so that a wrong one is an error that names the call."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import fields
from typing import Any, TypeVar, cast

from fimdist.core.nearest import did_you_mean
from fimdist.errors import OptionError
from fimdist.options import Resources

Public = TypeVar("Public", bound=Callable)


class UnknownOption(OptionError, TypeError):
    """A keyword that a call does not take. Python itself raises TypeError for that."""


def checks_keywords(public: Public) -> Public:
    """Decorates a function, or a class for the sake of its public methods.

    A parameter `**how` stands for the fields of `Resources`. Any other `**` takes every keyword.
    """
    if not inspect.isclass(public):
        return cast(Public, _checked(public))
    for name, method in vars(public).items():
        if inspect.isfunction(method) and not name.startswith("_"):
            setattr(public, name, _checked(method))
    return public


def takes_fields_of(*classes: Any) -> Callable[[Public], Public]:
    """As `checks_keywords`, for a function whose `**how` stands for these dataclasses too."""
    return lambda function: cast(Any, _checked(function, classes))


def fields_in(given: Mapping[str, Any], *classes: Any) -> dict[str, Any]:
    """Those of a call's arguments that are fields of these dataclasses."""
    return {f.name: given[f.name] for each in classes for f in fields(each) if f.name in given}


def _checked(function: Callable, classes: tuple = ()) -> Callable:
    parameters = inspect.signature(function).parameters.values()
    if any(p.kind is p.VAR_KEYWORD and p.name != "how" for p in parameters):
        return function
    known = {p.name for p in parameters} - {"self"}
    if "how" in known:
        known.remove("how")
        known |= {f.name for each in (Resources, *classes) for f in fields(each) if f.init}

    @functools.wraps(function)
    def call(*args: Any, **options: Any) -> Any:
        if unknown := sorted(options.keys() - known):
            owner = f"{type(args[0]).__name__}." if "." in function.__qualname__ else ""
            hint = _hint(unknown[0], known - {"whole_process"})
            raise UnknownOption(f"{owner}{function.__name__}() has no option {unknown[0]!r}{hint}")
        return function(*args, **options)

    return call


def _hint(name: str, known: set[str]) -> str:
    """An option that belongs to another call is more likely misplaced than misspelt."""
    import fimdist

    for other in (fimdist.read, fimdist.mine):
        if name in inspect.signature(other).parameters:
            return f"; it is an option of {other.__name__}()"
    return did_you_mean(name, known) or f"; it takes {', '.join(sorted(known)) or 'none'}"
