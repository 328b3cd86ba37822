"""The commands. Each checks its options before it imports anything that is slow to load."""

import logging
from collections import deque
from collections.abc import Iterator
from itertools import chain
from typing import Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.flags import DISPLAY, HOW, INPUT, JSON, MINE, OVERWRITE, QUERY, RULES, SHAPE, WHERE
from fimdist.errors import OptionError, RunError
from fimdist.options import Query, Resources

SOURCES = click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
RESULT = click.argument("result")


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(fimdist.__version__, prog_name="fimdist")
def program() -> None:
    """Find frequent itemsets and association rules, exactly, in data of any size.

    \b
    fimdist mine baskets.csv --min-support 1% --out itemsets
    fimdist rules itemsets --min-confidence 50% --out rules
    fimdist recommend rules bread butter
    """


@program.command()
@SOURCES
@MINE
@INPUT
@HOW
@WHERE
@DISPLAY
def mine(**flags: Any) -> None:
    """Find the frequent itemsets.

    A SOURCE is a file, a folder, a glob, a URL, or - for standard input.
    """
    query, resources, where = Query(**MINE.given(flags)), Resources(**_how(flags)), _where(flags)
    from fimdist.api import run_mine

    display.result(run_mine(_read(flags), query, resources, **where), flags)


@program.command()
@SOURCES
@QUERY
@INPUT
@HOW
@JSON
def count(**flags: Any) -> None:
    """Count the frequent itemsets by length, and store none."""
    query, resources = Query(**QUERY.given(flags)), Resources(**_how(flags))
    from fimdist.api import run_count

    display.counts(*run_count(_read(flags), query, resources), flags)


@program.command()
@SOURCES
@SHAPE
@INPUT
@HOW
@JSON
def forecast(**flags: Any) -> None:
    """Estimate what each threshold would find and cost."""
    ladder = fimdist.forecast(_read(flags), **SHAPE.given(flags), **_how(flags))
    display.forecast(ladder, flags["json"])


@program.command()
@RESULT
@WHERE
@DISPLAY
def show(result: str, **flags: Any) -> None:
    """Show a stored result, or copy it to another format."""
    where, table = _where(flags), fimdist.load(result)
    if flags["out"]:
        table.write(**where)
    display.result(table, flags)


@program.command()
@RESULT
@RULES
@HOW
@WHERE
@DISPLAY
def rules(result: str, **flags: Any) -> None:
    """Derive association rules from stored itemsets."""
    where, itemsets = _where(flags), fimdist.load(result)
    if not isinstance(itemsets, fimdist.Itemsets):
        raise OptionError(f"{result} holds rules; give the folder that `fimdist mine` wrote")
    display.unknown_items(itemsets, flags["antecedent"] + flags["consequent"])
    display.result(itemsets.rules(**RULES.given(flags), **_how(flags), **where), flags)


@program.command()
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
    from fimdist.results.destination import SingleFile

    file = flags["out"] and SingleFile.at(flags["out"], flags["overwrite"])
    stored = fimdist.load(result)
    if not isinstance(stored, fimdist.Rules):
        raise OptionError(f"{result} holds itemsets; make rules of them with `fimdist rules`")
    display.unknown_items(stored, items)
    wanted = fimdist.read(baskets, **INPUT.given(flags)) if baskets else list(items)
    batches = stored.recommend_batches(wanted, n=flags["n"], by=flags["by"], **_how(flags))
    shown = flags["rows"] if baskets else flags["n"]
    batches = _saved(batches, file) if file else batches
    try:
        display.recommendations(batches, shown, flags)
    except BrokenPipeError:
        if file:  # The reader of --json has left, but the file is still wanted whole.
            deque(batches, maxlen=0)
        raise


@program.command()
@RESULT
@click.option("--out", metavar="FILE", required=True, help="The HTML file to write.")
def report(result: str, out: str) -> None:
    """Write a stored result as one HTML page with charts."""
    fimdist.load(result).report(out)
    display.say(f"Wrote {out}.")


@program.command()
def warmup() -> None:
    """Compile everything now, so that no later run waits."""
    from fimdist.job.warmup import warm_up

    display.say(f"{warm_up()} kernels are ready.")


def _saved(batches: Iterator[Any], file: Any) -> Iterator[Any]:
    """Pass on one record batch or more, and leave them in a Parquet file."""
    from pyarrow.parquet import ParquetWriter

    first = next(batches)
    with file.open() as stream, ParquetWriter(stream, first.schema) as writer:
        for batch in chain([first], batches):
            writer.write_batch(batch)
            yield batch


def _read(flags: dict[str, Any]) -> Any:
    sources = flags["sources"]
    return fimdist.read(sources[0] if len(sources) == 1 else list(sources), **INPUT.given(flags))


def _how(flags: dict[str, Any]) -> dict[str, Any]:
    how = HOW.given(flags) | {"whole_process": True}
    if flags["client"]:
        how["client"] = click.get_current_context().with_resource(_connect(flags["client"]))
    return how


def _connect(address: str) -> Any:
    from distributed import Client

    if not display.debugging():
        # Dask logs tracebacks when its scheduler dies; our own error says what happened.
        for name in ("distributed", "distributed.client"):
            logging.getLogger(name).setLevel(logging.CRITICAL)
    try:
        return Client(address, set_as_default=False)  # Or one that fails to connect stays active.
    except ValueError as error:
        raise OptionError(f"--scheduler takes an address like tcp://HOST:8786: {error}") from None
    except OSError as error:
        raise RunError(
            f"no Dask scheduler answers; start one, or mend the address: {error}"
        ) from None


def _where(flags: dict[str, Any]) -> dict[str, Any]:
    if flags["json"] and flags["out"] == "-":
        raise OptionError("--json and --out - both need standard output; give --out a path")
    return WHERE.given(flags)
