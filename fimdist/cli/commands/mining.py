"""The commands that search transactions for itemsets."""

from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.arguments import SOURCES, destination, how_to_run, read_sources
from fimdist.cli.flags import DISPLAY, HOW, INPUT, JSON, MINE, OUT, QUERY, SHAPE
from fimdist.options import Query, Resources


@click.command()
@SOURCES
@MINE
@INPUT
@HOW
@OUT
@DISPLAY
def mine(**flags: Any) -> None:
    """Find the frequent itemsets.

    A SOURCE is a file, a folder, a glob, a URL, or - for standard input.
    """
    query, resources, saving = (
        Query(**MINE.given(flags)),
        Resources(**how_to_run(flags)),
        destination(flags),
    )
    from fimdist.api import run_mine

    display.result(run_mine(read_sources(flags), query, resources, **saving), flags)


@click.command()
@SOURCES
@QUERY
@INPUT
@HOW
@JSON
def count(**flags: Any) -> None:
    """Count the frequent itemsets by length, and store none."""
    query, resources = Query(**QUERY.given(flags)), Resources(**how_to_run(flags))
    from fimdist.api import run_count

    display.counts(*run_count(read_sources(flags), query, resources), flags)


@click.command()
@SOURCES
@SHAPE
@INPUT
@HOW
@JSON
def forecast(**flags: Any) -> None:
    """Estimate what each threshold would find and cost."""
    ladder = fimdist.forecast(read_sources(flags), **SHAPE.given(flags), **how_to_run(flags))
    display.forecast(ladder, flags["json"])


@click.command()
def warmup() -> None:
    """Compile everything now, so that no later run waits."""
    from fimdist.jobs.warmup import warm_up

    display.say(f"{warm_up()} kernels are ready.")
