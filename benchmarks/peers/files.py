"""How a peer reads and writes files: with Polars, the fastest ordinary way that we know."""

import bz2
import lzma
import zipfile
from collections.abc import Sequence
from itertools import chain, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.forms import CONDITION


def _read_arff(source: Path) -> pl.DataFrame:
    """A dense one of flags, as the CSV below its header."""
    with source.open() as text:
        header = list(takewhile(lambda line: line != "@data\n", text))
    names = [line.split("'")[1] for line in header[1:]]
    return pl.read_csv(source, has_header=False, skip_lines=len(header) + 1, new_columns=names)


# Polars itself decompresses gzip and zstd.
DECOMPRESSORS = {
    ".bz2": lambda source: bz2.decompress(source.read_bytes()),
    ".xz": lambda source: lzma.decompress(source.read_bytes()),
    ".zip": lambda source: zipfile.ZipFile(source).read("baskets.dat"),
}
SCANNERS = {".parquet": pl.scan_parquet, ".csv": pl.scan_csv}
READERS = {
    ".parquet": pl.read_parquet,
    ".arrow": pl.read_ipc,
    ".csv": pl.read_csv,
    ".jsonl": pl.read_ndjson,
    ".json": pl.read_json,
    ".arff": _read_arff,
    ".delta": pl.read_delta,
    ".xlsx": pl.read_excel,
}


class Lists(NamedTuple):
    """List r is items[offsets[r]:offsets[r + 1]]. An item is an index into any `labels`."""

    offsets: np.ndarray
    items: np.ndarray
    labels: pl.Series | None = None

    @classmethod
    def of_lengths(cls, lengths: np.ndarray, items: np.ndarray, labels=None) -> "Lists":
        return cls(np.concatenate([[0], np.cumsum(lengths, dtype=np.int64)]), items, labels)

    @classmethod
    def of_tuples(cls, tuples: Sequence[tuple], labels: pl.Series | None) -> "Lists":
        lengths = np.fromiter(map(len, tuples), np.int64, len(tuples))
        return cls.of_lengths(lengths, np.fromiter(chain.from_iterable(tuples), np.int32), labels)

    @classmethod
    def of_series(cls, lists: pl.Series) -> "Lists":
        items, labels = lists.explode(empty_as_null=False), None
        if not items.dtype.is_integer():
            items = items.cast(pl.Categorical)
            labels = items.unique().sort()
            items = items.cast(pl.Enum(labels.cast(pl.String))).to_physical()
        return cls.of_lengths(lists.list.len().to_numpy(), items.to_numpy(), labels)

    def series(self) -> pl.Series:
        """The lists, of their labels."""
        items = pl.Series(self.items) if self.labels is None else self.labels.gather(self.items)
        offsets = pl.Series(self.offsets, dtype=pl.Int64).to_arrow()
        return pl.Series(pa.LargeListArray.from_arrays(offsets, items.to_arrow()))


def read(source: Path) -> Lists:
    """The baskets in a dataset's file, whose name gives the form: see `benchmarks.forms`."""
    layout = source.suffixes[0]
    if layout in (".dat", ".long-names"):
        text = DECOMPRESSORS.get(source.suffix, Path)(source)
        words = pl.read_lines(text).to_series().str.split(" " if layout == ".dat" else ",")
        return Lists.of_series(words.cast(pl.List(pl.Int32)) if layout == ".dat" else words)
    if layout == ".sales":
        frame = SCANNERS[source.suffix](source).filter(CONDITION).select("order", "item").collect()
    else:
        frame = READERS[source.suffix](source)
    if layout == ".onehot":
        cells = frame.cast(pl.Boolean).to_numpy(order="c")
        items = np.flatnonzero(cells) % frame.width
        return Lists.of_lengths(cells.sum(axis=1), items, pl.Series(frame.columns))
    if layout == ".table":
        cells = pl.concat_list(f"{name}=" + pl.col(name) for name in frame.columns)
        return Lists.of_series(frame.select(cells.list.drop_nulls()).to_series())
    if layout == ".lists":
        return Lists.of_series(frame["items"])
    frame = frame.cast({pl.String: pl.Categorical})
    return Lists.of_series(frame.group_by("order").agg("item")["item"])


def write_itemsets(items: Lists, counts: np.ndarray, transactions: int, out: Path) -> None:
    """In the format that fimdist would give `out`; one Parquet file stands for a folder."""
    frame = pl.DataFrame({"items": items.series(), "count": counts}).lazy()
    frame = frame.with_columns(support=pl.col("count") / transactions)
    words = pl.col("items").cast(pl.List(pl.String)).list
    if out.suffix == ".txt":
        lines = frame.select(pl.format("{} ({})", words.join(" "), "count"))
        lines.sink_csv(out, include_header=False)
    elif out.suffix == ".csv":
        frame.with_columns(items=pl.format("[{}]", words.join(","))).sink_csv(out)
    elif out.suffix == ".jsonl":
        frame.sink_ndjson(out)
    else:
        frame.sink_parquet(out, compression="snappy")
