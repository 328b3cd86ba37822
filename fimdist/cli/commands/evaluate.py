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
    if isinstance(stored, fimdist.Groups):
        raise OptionError(f"{result} holds groups; in Python, choose one: load(folder)[key]")
    if isinstance(stored, fimdist.Comparison):
        raise OptionError(f"{result} holds a comparison; give a folder of itemsets or rules")
    if flags["by"] != "value":
        stored.head(0, by=flags["by"])  # A wrong column is refused before the work.
    elif not flags["value"]:
        raise OptionError("--by value needs --value, which says what an order line is worth")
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
