"""The commands that show a stored result."""

from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.arguments import RESULT, destination, how_to_run, workbook_order
from fimdist.cli.flags import DISPLAY, FILTER, HOW, OUT


@click.command()
@RESULT
@FILTER
@click.option(
    "--by", metavar="COLUMN", help="Rank the rows shown, or a workbook's, by this column."
)
@HOW
@OUT
@DISPLAY
def show(result: str, **flags: Any) -> None:
    """Show a stored result or some of its rows, or copy them to another format."""
    saving, by, table = destination(flags), workbook_order(flags), fimdist.load(result)
    if conditions := FILTER.given(flags):
        table = table.filter(**conditions, **how_to_run(flags))
    if flags["out"]:
        table.write(**saving, by=by)
    display.result(table, flags)


@click.command()
@RESULT
@click.option("--out", metavar="FILE", required=True, help="The HTML file to write.")
def report(result: str, out: str) -> None:
    """Write a stored result as one HTML page with charts."""
    fimdist.load(result).report(out)
    display.say(f"Wrote {out}.")
