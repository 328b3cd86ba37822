"""The commands that show a stored result."""

from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.arguments import RESULT, destination
from fimdist.cli.flags import DISPLAY, WHERE


@click.command()
@RESULT
@WHERE
@DISPLAY
def show(result: str, **flags: Any) -> None:
    """Show a stored result, or copy it to another format."""
    where, table = destination(flags), fimdist.load(result)
    if flags["out"]:
        table.write(**where)
    display.result(table, flags)


@click.command()
@RESULT
@click.option("--out", metavar="FILE", required=True, help="The HTML file to write.")
def report(result: str, out: str) -> None:
    """Write a stored result as one HTML page with charts."""
    fimdist.load(result).report(out)
    display.say(f"Wrote {out}.")
