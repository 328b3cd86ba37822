"""An exact frequent-itemset miner for data larger than memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fimdist.errors import (
    AmbiguousInput,
    FimdistError,
    FimdistWarning,
    InputError,
    OptionError,
    RunError,
)

if TYPE_CHECKING:
    from fimdist.api import compare, count, forecast, mine, mine_rules
    from fimdist.results.comparison import Comparison
    from fimdist.results.groups import Groups
    from fimdist.results.itemsets import Itemsets
    from fimdist.results.load import load
    from fimdist.results.rules import Rules
    from fimdist.sources.read import read
    from fimdist.sources.transactions import Transactions

__version__ = "0.1.0"
__all__ = [
    "AmbiguousInput",
    "Comparison",
    "FimdistError",
    "FimdistWarning",
    "Groups",
    "InputError",
    "Itemsets",
    "OptionError",
    "Rules",
    "RunError",
    "Transactions",
    "compare",
    "count",
    "forecast",
    "load",
    "mine",
    "mine_rules",
    "read",
]

# These load on first use, so that `fimdist --help` does not wait for Numba and pyarrow.
_MODULES = {
    "Comparison": "results.comparison",
    "Groups": "results.groups",
    "Itemsets": "results.itemsets",
    "Rules": "results.rules",
    "Transactions": "sources.transactions",
    "compare": "api",
    "count": "api",
    "forecast": "api",
    "load": "results.load",
    "mine": "api",
    "mine_rules": "api",
    "read": "sources.read",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fimdist' has no attribute {name!r}")
    return getattr(import_module(f"fimdist.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
