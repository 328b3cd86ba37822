"""The commands that recommend items, and score the recommendations."""

import json
from collections import deque
from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.arguments import RESULT, SOURCES, how_to_run, read_sources
from fimdist.cli.flags import DISPLAY, HOW, INPUT, JSON, OVERWRITE, Flags
from fimdist.errors import OptionError

_RANKING = Flags(
    click.option("-n", "--n", default=5, show_default=True, help="The most items for a basket."),
    click.option(
        "--by", default="confidence", show_default=True, help="Rank by confidence or lift."
    ),
)


@click.command()
@RESULT
@click.argument("items", nargs=-1)
@_RANKING
@click.option("--fill", metavar="popular", help="Top a short list up with the most frequent items.")
@click.option(
    "--baskets", metavar="SOURCE", help="A file of baskets or order lines, in place of ITEMS."
)
@INPUT
@HOW
@click.option("--out", metavar="FILE", help="A .parquet file for the recommendations.")
@OVERWRITE
@DISPLAY
def recommend(result: str, items: tuple[str, ...], baskets: str | None, **flags: Any) -> None:
    """Suggest items for a basket, from stored rules."""
    if bool(items) == bool(baskets):
        raise OptionError("give either the items of one basket or a file with --baskets")
    from fimdist.results.export.batch_file import parquet_file, saved

    file = flags["out"] and parquet_file(flags["out"], flags["overwrite"])
    stored, options = _load_rules(result), {name: flags[name] for name in ("n", "by", "fill")}
    wanted = fimdist.read(baskets, **INPUT.given(flags)) if baskets else list(items)
    batches = stored.recommend_batches(wanted, **options, **how_to_run(flags))
    shown = flags["rows"] if baskets else flags["n"]
    batches = saved(batches, file) if file else batches
    try:
        display.recommendations(batches, shown, stored.names, flags)
    except OSError as error:
        # The reader of --json has left, but the file is still wanted whole.
        if file and display.is_closed_pipe(error):
            deque(batches, maxlen=0)
        raise


@click.command()
@RESULT
@SOURCES
@_RANKING
@INPUT
@HOW
@JSON
def score(result: str, **flags: Any) -> None:
    """Test stored rules on other baskets: how often do they recommend a hidden item?

    Each item of each basket of two or more is hidden in turn. The most frequent items are scored
    too, as what the rules have to beat.
    """
    rules, n = _load_rules(result), flags["n"]
    found = rules.score(read_sources(flags), n=n, by=flags["by"], **how_to_run(flags))
    if flags["json"]:
        return click.echo(json.dumps(found))
    if not found["trials"]:
        return display.say("No basket has two items, so there is none to hide.")
    return click.echo(
        f"In {found['trials']:,} trials, the hidden item was among the first {n:,}:\n"
        f"{found['hit_rate']:7.1%}  of the time by the rules\n"
        f"{found['popular_hit_rate']:7.1%}  of the time by the most frequent items"
    )


def _load_rules(result: str) -> "fimdist.Rules":
    stored = fimdist.load(result)
    if isinstance(stored, fimdist.Groups):
        raise OptionError(f"{result} holds groups; in Python, choose one: load(folder)[key]")
    if not isinstance(stored, fimdist.Rules):
        held = "itemsets" if isinstance(stored, fimdist.Itemsets) else "no single set of rules"
        raise OptionError(f"{result} holds {held}; make rules with `fimdist rules`")
    return stored
