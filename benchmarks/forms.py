"""The same baskets in other forms. A form is named LAYOUT.FORMAT, as in "lines.parquet"."""

import lzma
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl
import pyarrow as pa

NAME = "product no. {}"
LONG_NAME = "Pantry > Tins and jars > Crème de marrons no. {} (family size)"
TABLE_COLUMNS = 15

# What fimdist must be told of a layout.
ORDER_LINES = {"transaction": "order", "item": "item"}
READ_OPTIONS = dict.fromkeys(["lines", "long-lines", "sales"], ORDER_LINES)
READ_OPTIONS["table"] = {"layout": "table"}
# For the layout "sales": as SQL, and for Polars. It keeps 96% of the lines.
WHERE = "quantity > 0 AND item NOT IN (1, 2)"
CONDITION = (pl.col("quantity") > 0) & ~pl.col("item").is_in([1, 2])

ITEMS = pl.col("items").list


def read_options(form: str) -> dict[str, str]:
    return READ_OPTIONS.get(form.split(".")[0], {})


def write_form(form: str, text: Path, out: Path) -> None:
    layout, file_format = form.split(".")
    if layout == "dat":
        with text.open("rb") as plain, _compressed(out, file_format) as packed:
            shutil.copyfileobj(plain, packed)
    elif layout in NAMES:
        lines = _scan(text).select(_named(NAMES[layout]).list.join(","))
        lines.sink_csv(out, include_header=False, quote_style="never")
    else:
        WRITERS[file_format](LAYOUTS[layout](_scan(text)).collect(), out)


@contextmanager
def _compressed(out: Path, suffix: str) -> Iterator[BinaryIO]:
    if suffix == "zip":
        archive = zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED)
        with archive, archive.open("baskets.dat", "w") as member:
            yield member
    else:
        with lzma.open(out, "w") if suffix == "xz" else pa.output_stream(out, CODECS[suffix]) as to:
            yield to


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


def _sales(baskets: pl.LazyFrame) -> pl.LazyFrame:
    """Order lines with a quantity, which is negative for one line in 25."""
    lines = _order_lines(baskets).collect()
    quantities = np.random.default_rng(1).integers(0, 25, len(lines), np.int32)
    return lines.lazy().with_columns(quantity=np.where(quantities, quantities, -1))


def _write_arff(flags: pl.DataFrame, out: Path) -> None:
    with out.open("wb") as text:
        attributes = "".join(f"@attribute '{name}' {{0,1}}\n" for name in flags.columns)
        text.write(f"@relation synthetic\n{attributes}@data\n".encode())
        text.flush()
        flags.write_csv(text, include_header=False)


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
    "sales": _sales,
    "onehot": _one_hot,
    "table": _table,
}
WRITERS = {
    "parquet": partial(pl.DataFrame.write_parquet, use_pyarrow=True, compression="snappy"),
    "arrow": pl.DataFrame.write_ipc,
    "csv": pl.DataFrame.write_csv,
    "jsonl": pl.DataFrame.write_ndjson,
    "json": pl.DataFrame.write_json,
    "arff": _write_arff,
    "delta": pl.DataFrame.write_delta,
    "xlsx": pl.DataFrame.write_excel,
}
