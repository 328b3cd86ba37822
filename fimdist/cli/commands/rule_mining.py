"""The command that finds association rules."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import click

import fimdist
from fimdist.cli import display
from fimdist.cli.arguments import SOURCES, how_to_run, made_at_out, read_sources, workbook_order
from fimdist.cli.flags import DISPLAY, HOW, INPUT, MINE_RULES, OUT, RULES
from fimdist.errors import OptionError

if TYPE_CHECKING:
    import pyarrow as pa

# Shown only if asked for, so that a line fits a terminal. Files have every column.
_MINOR_COLUMNS = ("antecedent_count", "consequent_count", "conviction", "productive_p")


@click.command()
@SOURCES
@RULES
@MINE_RULES
@INPUT
@HOW
@OUT
@DISPLAY
def rules(**flags: Any) -> None:
    """Find association rules in data, or in stored itemsets.

    A SOURCE is a file, a folder, a glob, a URL, or - for standard input; or the folder that
    `fimdist mine` wrote. From data, with no threshold and no --top-k, it finds the 100 significant
    rules of highest leverage.
    """
    by = None if flags["top_k"] else workbook_order(flags)
    if _is_result(flags["sources"]):
        find = _stored_itemsets(flags).rules
    else:
        find = partial(fimdist.mine_rules, read_sources(flags), **MINE_RULES.given(flags))
    found = made_at_out(partial(find, **RULES.given(flags), **how_to_run(flags)), flags, by)
    display.result(found, flags, lambda rows: _readable(rows, flags["measures"]))
    if not flags["json"]:
        _explain(found, flags)


def _is_result(sources: tuple[str, ...]) -> bool:
    from fimdist.runtime.locations import locate
    from fimdist.store.manifest import MANIFEST

    is_url = sources[0].startswith(("http://", "https://"))
    return len(sources) == 1 and not is_url and (locate(sources[0]) / MANIFEST).exists()


def _stored_itemsets(flags: dict[str, Any]) -> Any:
    (result,) = flags["sources"]
    if misplaced := [*MINE_RULES.given(flags), *INPUT.given(flags)]:
        raise OptionError(
            f"--{misplaced[0].replace('_', '-')} applies to data, and {result} is a result; "
            "name the data as the source, or narrow the rules afterwards with `fimdist show`"
        )
    itemsets = fimdist.load(result)
    if not hasattr(itemsets, "rules") or "antecedent" in itemsets.schema.names:
        held = "a comparison" if isinstance(itemsets, fimdist.Comparison) else "rules"
        raise OptionError(
            f"{result} holds {held}; give data, or a folder that `fimdist mine` wrote"
        )
    return itemsets


def _readable(rows: pa.Table, asked: tuple[str, ...]) -> pa.Table:
    """The main columns, with shares as percentages."""
    import pyarrow as pa

    from fimdist.core.arrow import from_strings
    from fimdist.results.about.glossary import columns_of, format_number

    rows = rows.drop_columns(
        [n for n in rows.column_names if n in _MINOR_COLUMNS and n not in asked]
    )
    for column in columns_of(rows.column_names):
        at, values = rows.column_names.index(column.name), rows[column.name]
        if column.style != "number" and pa.types.is_floating(values.type):
            cells = [format_number(value, column.style) for value in values.to_pylist()]
            width = max(map(len, [column.name, *cells]))
            padded = from_strings([cell.rjust(width) for cell in cells])
            rows = rows.set_column(at, column.name.rjust(width), padded)
    return rows


def _explain(found: Any, flags: dict[str, Any]) -> None:
    if found.by_length and not flags["out"]:
        display.say(
            "Of the transactions with the antecedent, the share `confidence` hold the consequent "
            "too: `lift` times as many as by chance.\n"
            "`leverage` is the part of the support that chance does not explain."
        )
    if found.by_length and not (flags["min_confidence"] or found.options.get("by")):
        display.say("The least confidence is 80% by default; --min-confidence changes that.")
    is_complete = "min_leverage" not in found.options
    if not found.by_length and found.options.get("significance") and is_complete:
        display.say(
            "None of the wanted rules is stronger than chance could make it. To see the strongest "
            "all the same, give --top-k 20 and no --significance."
        )
