"""The commands that count given rows on other data: `evaluate` and `compare`."""

from functools import partial
from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.arguments import (
    RESULT,
    SOURCES,
    destination,
    how_to_run,
    made_at_out,
    read_sources,
    workbook_order,
)
from fimdist.cli.flags import DISPLAY, HOW, INPUT, MINE, OUT, RULES_ONLY
from fimdist.errors import OptionError


@click.command()
@RESULT
@SOURCES
@click.option(
    "--by", metavar="COLUMN", help="Rank the rows shown, or a workbook's, by this column."
)
@INPUT
@HOW
@OUT
@DISPLAY
def evaluate(result: str, **flags: Any) -> None:
    """Count the itemsets or rules of a stored result on other data."""
    by, stored = workbook_order(flags), fimdist.load(result)
    if not isinstance(stored, fimdist.Itemsets | fimdist.Rules):
        held = "a comparison" if isinstance(stored, fimdist.Comparison) else "groups"
        raise OptionError(f"{result} holds {held}; give a folder of one set of itemsets or rules")
    recount = partial(stored.evaluate, read_sources(flags), **how_to_run(flags))
    display.result(made_at_out(recount, flags, by), flags)


@click.command()
@click.argument("before")
@click.argument("after")
@MINE
@RULES_ONLY
@INPUT
@HOW
@OUT
@DISPLAY
def compare(before: str, after: str, **flags: Any) -> None:
    """Show what changed between two sources: itemsets, or with --min-confidence rules.

    Each row that qualifies in either is counted in both, and the change is tested.
    """
    options = MINE.given(flags) | {k: v for k, v in RULES_ONLY.given(flags).items() if v}
    options |= how_to_run(flags) | destination(flags)
    sources = (fimdist.read(source, **INPUT.given(flags)) for source in (before, after))
    display.result(fimdist.compare(*sources, **options), flags | {"by": None})
