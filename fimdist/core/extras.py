"""Packages that only some features need."""

from importlib import import_module
from typing import Any

from fimdist.errors import MissingExtra


def import_extra(module: str, extra: str, feature: str) -> Any:
    """The module, or an error that names the extra which brings it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as missing:
        raise MissingExtra(
            f'{feature} needs the package {missing.name}; install it, or the extra "{extra}"'
        ) from None
