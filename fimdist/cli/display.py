"""What the commands print: results on standard output, and remarks on standard error."""

from __future__ import annotations

import errno
import json
import math
import os
import sys
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import click

import fimdist
from fimdist.cli.flags import in_flags
from fimdist.core.wording import counted, printable
from fimdist.errors import show_items
from fimdist.options import as_threshold, least_count, rounded_down

if TYPE_CHECKING:
    import pyarrow as pa

    from fimdist.runtime.run import RunReport
    from fimdist.store.summary import Summary

MOST_ITEMSETS_SPELLED_OUT = 10**15


def is_closed_pipe(error: Exception) -> bool:
    """Windows reports a write to a pipe that its reader has closed as an invalid argument."""
    if sys.platform == "win32" and isinstance(error, OSError) and not error.filename:
        return error.errno in (errno.EINVAL, errno.EPIPE)
    return isinstance(error, BrokenPipeError)


def debugging() -> bool:
    return bool(os.environ.get("FIMDIST_TRACEBACK"))


def say(message: str) -> None:
    """Print a remark. It may quote the user's data, so control characters are spelled out."""
    click.echo("\n".join(map(printable, message.split("\n"))), err=True)


def result(
    table: Any, flags: dict[str, Any], shown: Callable[[pa.Table], pa.Table] = lambda rows: rows
) -> None:
    """`shown` chooses and formats the columns for a terminal."""
    from fimdist.store.coverage import is_evaluated

    noun = "rule" if "antecedent" in table.schema.names else "itemset"
    after = table.summary_after if isinstance(table, fimdist.Comparison) else None
    group_by, total = getattr(table, "group_by", ()), sum(table.by_length.values())
    if flags["json"]:
        more: dict[str, Any] = {"after": after._asdict()} if after else {}
        if group_by:
            more |= {"group_by": group_by, "groups": _objects(table.overview())}
        return _print_record(noun, table.by_length, table.summary, table.run_report, **more)
    if after:
        _describe(table.summary, None, flags, "Before: ")
        _describe(after, table.run_report, flags, "After: ")
    else:
        mined = not (group_by or is_evaluated(table._contents))
        _describe(table.summary, table.run_report, flags, mined=mined)
    if group_by:
        _describe_groups(table)
    if out := flags["out"]:
        return say(f"{counted(total, noun)} in {'all' if out == '-' else out}.")
    rows = (table._leading if group_by else table.head)(flags["rows"], by=flags.get("by"))
    _print_table(shown(rows), table.names)
    return _print_total(noun, total, len(rows))


def _describe_groups(groups: Any) -> None:
    def span(figures: pa.ChunkedArray) -> str:
        least, most = min(numbers := figures.to_pylist()), max(numbers)
        return f"{least:,} to {most:,}" if least < most else f"{most:,}"

    *_, transactions, counts, _ = groups.overview().columns
    say(
        f"{counted(len(groups), 'group')} by {', '.join(groups.group_by)}, of {span(transactions)} "
        f"transactions, with a least count of {span(counts)}."
    )


def counts(summary: Summary, report: RunReport, flags: dict[str, Any]) -> None:
    if flags["json"]:
        return _print_record("itemset", summary.by_length, summary, report)
    _describe(summary, report, flags, mined=not flags["group_by"])
    lengths = sorted(summary.by_length.items())
    _print_figures([{"length": str(length), "itemsets": f"{n:,}"} for length, n in lengths])
    return click.echo(f"{counted(sum(summary.by_length.values()), 'itemset')} in all.")


def forecast(ladder: pa.Table, as_json: bool) -> None:
    note = in_flags((ladder.schema.metadata or {}).get(b"note", b"").decode())
    if as_json:
        return click.echo(json.dumps({"thresholds": _objects(ladder), "note": note}))
    _print_figures([_readable(step) for step in ladder.to_pylist()])
    return say(note) if note else None


def _readable(step: dict[str, Any]) -> dict[str, str]:
    from dask.utils import format_bytes, format_time

    itemsets = step["itemsets"]
    writable = itemsets < MOST_ITEMSETS_SPELLED_OUT
    return {
        "min support": _shortest_support(step["min_support"], step["min_count"]),
        "min count": f"{step['min_count']:,}",
        "items": f"{step['items']:,}",
        "itemsets": f"{itemsets:,.0f}" if writable else f"{itemsets:.1e}",
        "kind": step["kind"],
        "output": format_bytes(round(step["output_bytes"])) if writable else "-",
        "time": format_time(step["seconds"]) if writable else "-",
    }


def _shortest_support(support: float, count: int) -> str:
    """A percentage that gives this very count when it is typed."""
    transactions = round(count / support)
    texts = (f"{rounded_down(support, digits):%}" for digits in range(1, 18))
    return next(
        text
        for text in texts
        if least_count(as_threshold("min_support", text), None, transactions) == count
    )


def recommendations(
    batches: Iterable[pa.RecordBatch], rows: int, names: dict, flags: dict[str, Any]
) -> None:
    """Holds only the first `rows` rows, however many there are."""
    import pyarrow as pa

    if flags["json"]:
        click.echo('{"recommendations": [', nl=False)
        for n, batch in enumerate(filter(len, batches)):
            objects = json.dumps(_objects(batch), default=str)[1:-1]
            click.echo(f", {objects}" if n else objects, nl=False)
        return click.echo("]}")
    total, leading = 0, []
    for batch in batches:
        if total <= rows:
            leading.append(batch[: rows - total])
        total += len(batch)
    if flags["out"]:
        return say(f"{counted(total, 'recommendation')} in {flags['out']}.")
    if not total:
        return say("No rule applies.")
    _print_table(pa.Table.from_batches(leading), names)
    return _print_total("recommendation", total, rows) if total > rows else None


def _print_table(rows: pa.Table, names: dict | None = None) -> None:
    from fimdist.results.export.preview import as_text

    if len(rows):
        click.echo(as_text(rows, names))


def _print_total(noun: str, total: int, shown: int) -> None:
    rest = f"; {shown:,} shown. Keep them all with --out" if shown < total else ""
    click.echo(f"{counted(total, noun)} in all{rest}.")


def _print_figures(rows: list[dict[str, str]]) -> None:
    lines = [*map(list, rows[:1]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(map(str.rjust, line, widths)))


def _objects(table: pa.Table | pa.RecordBatch) -> list[dict[str, Any]]:
    """JSON has no infinity, so the conviction of a rule that always holds becomes null."""
    return [
        {name: None if value == math.inf else value for name, value in row.items()}
        for row in table.to_pylist()
    ]


def _print_record(
    noun: str, by_length: dict[int, int], summary: Summary, report: RunReport | None, **more: Any
) -> None:
    idle = {"seconds": {}, "bytes_spilled": 0, "tasks": 0, "tasks_resumed": 0}
    found = {f"{noun}s": sum(by_length.values()), "by_length": dict(sorted(by_length.items()))}
    record = summary._asdict() | found | more | (report._asdict() if report else idle)
    click.echo(json.dumps(record, default=str))


def _describe(
    summary: Summary,
    report: RunReport | None,
    flags: dict[str, Any],
    opening: str = "",
    mined: bool = True,
) -> None:
    frequent = f", {summary.frequent_items:,} frequent at a count of {summary.min_count:,}"
    say(
        f"{opening}{counted(summary.transactions, 'transaction')} (layout: {summary.layout}) "
        f"hold{'s' * (summary.transactions == 1)} "
        f"{counted(summary.distinct_items, 'distinct item')}{frequent * mined}."
    )
    if summary.first_transaction is not None:
        say(f"The first transaction, as read: {show_items(summary.first_transaction)}.")
    if "where" in summary.prepared:
        unread = f", and {counted(summary.files_skipped, 'whole file')}" * bool(
            summary.files_skipped
        )
        say(f"--where left out {counted(summary.rows_left_out, 'row')}{unread}.")
    for column, cuts in summary.cut_points.items():
        say(f"{column} is cut at {', '.join(f'{cut:.15g}' for cut in cuts) or 'no point'}.")
    if summary.dropped_items:
        say(f"Dropped {counted(summary.dropped_items, 'null or empty item')}.")
    if summary.repeated_items:
        say(f"Merged {counted(summary.repeated_items, 'repeat')} of an item in its transaction.")
    if report and report.tasks_resumed:
        say(f"Resumed: {report.tasks_resumed:,} of {report.tasks:,} tasks were already done.")
    mines_itemsets = "antecedent" not in flags  # The summary of rules may count no itemsets.
    if flags.get("include") and mines_itemsets and not summary.by_length:
        say("No frequent itemset holds every --include item.")
    elif summary.largest_item_count and not summary.frequent_items:
        say(
            f"Nothing is frequent: the largest item count is {summary.largest_item_count:,}. "
            "Lower the threshold, or see `fimdist forecast`."
        )
