"""The benchmarks' data: public FIMI files, and synthetic files that are written on first use."""

import gzip
import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.forms import read_baskets, write_form

CHUNK_ROWS = 200_000

QUEST = {
    "T12D500K": "--transactions 500000 --length 12 --items 10000 --patterns 10000",
    "T40I10D1M": "--transactions 1000000 --length 40 --pattern-length 10",
    "T10I4D10M": "--transactions 10000000",
    "T10I4D100M": "--transactions 100000000",
    "Z20D5M": "--transactions 5000000 --length 20 --items 200000 --patterns 100000 --skew 1.0",
    # Other seeds and shapes, to show whether speed carries over to data that nothing was tuned on.
    "few-items": "--transactions 300000 --length 12 --items 150 --seed 11",
    "many-items": "--transactions 500000 --length 15 --items 200000 --patterns 50000 --seed 12",
    "short": "--transactions 2000000 --length 3 --pattern-length 2 --items 5000 --seed 13",
    "long": "--transactions 20000 --length 150 --pattern-length 8 --items 3000 --seed 14",
    "skewed": "--transactions 400000 --length 10 --items 30000 --skew 1.2 --seed 15",
    "deep": "--transactions 100000 --length 25 --pattern-length 12 --patterns 300 --seed 16",
    "clicks": "--transactions 200000 --length 5 --spread 1.3 --items 20000 --skew 1.0 --seed 17",
}
# More of those, each at some number of transactions and at ten times that.
GROWING = {
    "shop": (100_000, "--length 9 --items 8000 --patterns 4000 --skew 0.8 --seed 21"),
    "corner-shop": (3_000, "--length 8 --items 600 --patterns 400 --seed 22"),
    "150-items": (30_000, "--length 11 --items 150 --seed 23"),
    "200K-items": (30_000, "--length 14 --items 200000 --patterns 60000 --seed 24"),
    "baskets-of-3": (200_000, "--length 3 --pattern-length 2 --items 4000 --seed 25"),
    "baskets-of-150": (2_000, "--length 150 --pattern-length 7 --items 4000 --seed 26"),
    "long-patterns": (10_000, "--length 20 --pattern-length 10 --patterns 400 --seed 27"),
}
QUEST |= {
    f"{shape}-{times}x": f"--transactions {times * transactions} {arguments}"
    for shape, (transactions, arguments) in GROWING.items()
    for times in (1, 10)
}


class Datasets(NamedTuple):
    public: Path
    generated: Path

    def text(self, name: str) -> Path:
        """The dataset as plain FIMI text."""
        if name in QUEST:
            write = partial(_write_quest, QUEST[name])
        elif name in SHAPES:
            write = partial(_write_shape, *SHAPES[name])
        else:
            write = partial(_unpack, self.public / "fimi" / f"{name}.dat.gz")
        return self._cached(f"{name}.dat", write)

    def form(self, name: str, form: str) -> Path:
        """The dataset as "dat", which is its text, or in a form that `write_form` knows."""
        return self._cached(f"{name}.{form}", partial(write_form, form, self.text(name)))

    def baskets(self, name: str) -> pa.Array:
        """The dataset in memory, as lists of integers."""
        return read_baskets(self.text(name))

    def _cached(self, file_name: str, write: Callable[[Path], None]) -> Path:
        path = self.generated / file_name
        if not path.exists():
            print(f"writing {path}", file=sys.stderr)
            self.generated.mkdir(parents=True, exist_ok=True)
            partial_file = path.with_name(f"partial.{file_name}")
            write(partial_file)
            partial_file.rename(path)
        return path


def _unpack(archive: Path, out: Path) -> None:
    with gzip.open(archive) as packed, out.open("wb") as text:
        shutil.copyfileobj(packed, text)


def _write_quest(arguments: str, out: Path) -> None:
    script = Path(__file__).with_name("quest.py")
    subprocess.run([sys.executable, script, out, *arguments.split()], check=True)


def _write_shape(rows: int, draw: Callable[[np.random.Generator, int], np.ndarray], out: Path):
    rng = np.random.default_rng(1)
    with out.open("wb") as text:
        for start in range(0, rows, CHUNK_ROWS):
            chunk = pl.DataFrame(draw(rng, start)[: rows - start])
            chunk.write_csv(text, include_header=False, separator=" ")


def _skewed_items(rng: np.random.Generator, length: int) -> np.ndarray:
    return 1 + (2000 * rng.random((CHUNK_ROWS, length)) ** 2).astype(np.int64)


def _with_one_common_item(rng: np.random.Generator, start: int) -> np.ndarray:
    rows = _skewed_items(rng, 12)
    rows[rng.random(CHUNK_ROWS) < 0.99, 0] = 0
    return rows


def _dense(rng: np.random.Generator, start: int) -> np.ndarray:
    """Forty attributes of two values each, as in a categorical table."""
    odds = np.linspace(0.05, 0.5, 40)
    return 2 * np.arange(40) + (rng.random((CHUNK_ROWS, 40)) < odds)


def _survey(rng: np.random.Generator, start: int) -> np.ndarray:
    """Sixteen answers of five values each, from twelve kinds of people: many rows are equal."""
    tastes = np.random.default_rng(0).dirichlet([0.15] * 5, (12, 16)).cumsum(axis=-1)
    drawn = rng.random((CHUNK_ROWS, 16, 1)) > tastes[rng.integers(0, 12, CHUNK_ROWS)]
    return 5 * np.arange(16) + drawn.sum(axis=-1).clip(max=4)


def _correlated(rng: np.random.Generator, start: int) -> np.ndarray:
    """34 attributes, as in a register of accidents: each has one usual value and a tail of rarer
    ones, and in a third of the rows is as usual or as rare as the attribute that it follows.
    """
    usual = 1 - np.linspace(0.002, 0.75, 34) ** 1.2
    quantiles = rng.random((CHUNK_ROWS, 34))
    for column in range(1, 34):
        follows = rng.random(CHUNK_ROWS) < 1 / 3
        quantiles[follows, column] = quantiles[follows, column * 2 // 3]
    rarity = np.ceil(np.log((1 - quantiles) / (1 - usual)) / np.log(0.55)).clip(0, 8)
    return 9 * np.arange(34) + rarity.astype(np.int64)


def _of_14_items(rng: np.random.Generator, start: int) -> np.ndarray:
    return rng.integers(0, 14, (CHUNK_ROWS, 9))


def _with_unique_labels(rng: np.random.Generator, start: int) -> np.ndarray:
    unique = 10_000 + 4 * start + np.arange(4 * CHUNK_ROWS).reshape(-1, 4)
    return np.hstack([_skewed_items(rng, 6), unique])


# Shapes that Quest cannot make: the number of rows, and how to draw a chunk of them.
SHAPES = {
    "one-common-item": (40_000_000, _with_one_common_item),
    "dense": (16_000_000, _dense),
    "20M-labels": (5_000_000, _with_unique_labels),
    "survey": (2_000_000, _survey),
    "correlated": (10_000, _correlated),
    "correlated-300K": (300_000, _correlated),
    "14-items": (2_000_000, _of_14_items),
}
