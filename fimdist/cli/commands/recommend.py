"""The command that recommends items."""

from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.arguments import RESULT, how_to_run
from fimdist.cli.flags import DISPLAY, HOW, INPUT, OVERWRITE
from fimdist.errors import OptionError


@click.command()
@RESULT
@click.argument("items", nargs=-1)
@click.option("-n", "--n", default=5, show_default=True, help="The most items for a basket.")
@click.option("--by", default="confidence", show_default=True, help="Rank by confidence or lift.")
@click.option("--baskets", metavar="SOURCE", help="A file of baskets, in place of ITEMS.")
@INPUT
@HOW
@click.option("--out", metavar="FILE", help="A .parquet file for the recommendations.")
@OVERWRITE
@DISPLAY
def recommend(result: str, items: tuple[str, ...], baskets: str | None, **flags: Any) -> None:
    """Suggest items for a basket, from stored rules."""
    if bool(items) == bool(baskets):
        raise OptionError("give either the items of one basket or a file with --baskets")
    if flags["out"] and not flags["out"].endswith(".parquet"):
        raise OptionError("recommendations are written to a .parquet file, or printed with --json")
    from fimdist.results.export.destination import SingleFile

    file = flags["out"] and SingleFile.at(flags["out"], flags["overwrite"])
    stored = fimdist.load(result)
    if not isinstance(stored, fimdist.Rules):
        raise OptionError(f"{result} holds itemsets; make rules of them with `fimdist rules`")
    wanted = fimdist.read(baskets, **INPUT.given(flags)) if baskets else list(items)
    batches = stored.recommend_batches(wanted, n=flags["n"], by=flags["by"], **how_to_run(flags))
    shown = flags["rows"] if baskets else flags["n"]
    batches = _saved(batches, file) if file else batches
    try:
        display.recommendations(batches, shown, flags)
    except BrokenPipeError:
        if file:  # The reader of --json has left, but the file is still wanted whole.
            deque(batches, maxlen=0)
        raise


def _saved(batches: Iterator[Any], file: Any) -> Iterator[Any]:
    """Pass on one record batch or more, and leave them in a Parquet file."""
    from pyarrow.parquet import ParquetWriter

    first = next(batches)
    with file.open() as stream, ParquetWriter(stream, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
            yield batch
