"""Results in any format, ours or a peer's, as tables of `items` and `count` to digest."""

from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq


def read_itemsets(out: Path) -> pa.Table:
    """The text formats are read as if no label held a space, a comma, a bracket or a quote."""
    if out.suffix == ".txt":
        words = pl.col("line").str.split(" ").list
        items, count = words.head(words.len() - 1), words.last().str.strip_chars("()").cast(int)
        return pl.read_lines(out).select(items=items, count=count).to_arrow()
    if out.suffix == ".csv":
        items = pl.col("items").str.replace_many(list('[]" '), [""] * 4).str.split(",")
        return pl.read_csv(out).with_columns(items).to_arrow()
    if out.suffix == ".jsonl":
        return pl.read_ndjson(out).to_arrow()
    return pq.read_table(out)


def read_rules(out: Path) -> pa.Table:
    """Rules with one item on the right, which is marked and joins the others."""
    head = pl.format("=> {}", pl.col("consequent").list.first())
    items = pl.concat_list(pl.col("antecedent").cast(pl.List(pl.String)), head)
    return pl.DataFrame(pq.read_table(out)).select("count", items=items).to_arrow()
