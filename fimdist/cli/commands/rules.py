"""The command that finds association rules."""

from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.arguments import RESULT, destination, how_to_run
from fimdist.cli.flags import DISPLAY, HOW, RULES, WHERE
from fimdist.errors import OptionError


@click.command()
@RESULT
@RULES
@HOW
@WHERE
@DISPLAY
def rules(result: str, **flags: Any) -> None:
    """Derive association rules from stored itemsets."""
    where, itemsets = destination(flags), fimdist.load(result)
    if not isinstance(itemsets, fimdist.Itemsets):
        raise OptionError(f"{result} holds rules; give the folder that `fimdist mine` wrote")
    display.result(itemsets.rules(**RULES.given(flags), **how_to_run(flags), **where), flags)
