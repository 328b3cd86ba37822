"""The same baskets in other forms. A form is named LAYOUT.FORMAT, as in "lines.parquet"."""

import shutil
from functools import partial
from pathlib import Path

import polars as pl
import pyarrow as pa

NAME = "product no. {}"
LONG_NAME = "Pantry > Tins and jars > Crème de marrons no. {} (family size)"
TABLE_COLUMNS = 15

# What fimdist must be told of a layout.
ORDER_LINES = {"transaction": "order", "item": "item"}
READ_OPTIONS = {"lines": ORDER_LINES, "long-lines": ORDER_LINES, "table": {"layout": "table"}}

ITEMS = pl.col("items").list


def read_options(form: str) -> dict[str, str]:
    return READ_OPTIONS.get(form.split(".")[0], {})


def write_form(form: str, text: Path, out: Path) -> None:
    layout, file_format = form.split(".")
    if layout == "dat":
        with text.open("rb") as plain, pa.output_stream(out, CODECS[file_format]) as packed:
            shutil.copyfileobj(plain, packed)
    elif layout in NAMES:
        lines = _scan(text).select(_named(NAMES[layout]).list.join(","))
        lines.sink_csv(out, include_header=False, quote_style="never")
    else:
        WRITERS[file_format](LAYOUTS[layout](_scan(text)).collect(), out)


def read_baskets(text: Path) -> pa.Array:
    """FIMI text as lists of integers, read without fimdist so that no side checks itself."""
    return _scan(text).collect()["items"].to_arrow().cast(pa.list_(pa.int32()))


def _scan(text: Path) -> pl.LazyFrame:
    words = pl.col("line").str.strip_chars().str.split(" ")
    return pl.scan_lines(text).select(items=words.cast(pl.List(pl.Int32)))


def _named(name: str) -> pl.Expr:
    return ITEMS.eval(pl.format(name, pl.element()))


def _order_lines(baskets: pl.LazyFrame) -> pl.LazyFrame:
    lines = baskets.with_row_index("order").explode("items").rename({"items": "item"})
    return lines.cast({"order": pl.Int64}).select(pl.all().shuffle(seed=1))


def _one_hot(baskets: pl.LazyFrame) -> pl.LazyFrame:
    items = baskets.explode("items").unique().sort("items").collect()["items"]
    return baskets.select(ITEMS.contains(i).cast(pl.Int8).alias(f"item {i}") for i in items)


def _table(baskets: pl.LazyFrame) -> pl.LazyFrame:
    """Each column has some of the items as its values, and holds at most one of them in a row."""
    columns = {
        f"question {column}": ITEMS.filter(pl.element() % TABLE_COLUMNS == column).list.max()
        for column in range(TABLE_COLUMNS)
    }
    return baskets.select(**columns).select(("answer " + pl.all().cast(pl.String)).name.keep())


CODECS = {"gz": "gzip", "bz2": "bz2", "zst": "zstd"}
NAMES = {"names": NAME, "long-names": LONG_NAME}
LAYOUTS = {
    "lists": lambda baskets: baskets,
    "lines": _order_lines,
    "long-lines": lambda baskets: _order_lines(baskets.select(_named(LONG_NAME))),
    "onehot": _one_hot,
    "table": _table,
}
WRITERS = {
    "parquet": partial(pl.DataFrame.write_parquet, use_pyarrow=True, compression="snappy"),
    "arrow": pl.DataFrame.write_ipc,
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "xlsx": pl.DataFrame.write_excel,
}
