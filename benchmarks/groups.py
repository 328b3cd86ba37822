"""The suites that time `group_by`. Each row of a synthetic dataset is given a group at random."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

import fimdist
from benchmarks.bench import FIMDIST, Bench, flags
from benchmarks.forms import read_baskets
from benchmarks.peers import Call, support
from benchmarks.peers.in_memory import one_hot
from benchmarks.tables import Ratio, Row, beside


class Grouped(NamedTuple):
    dataset: str
    groups: int
    min_support: float
    largest: float = 0  # the share of the rows that one more group holds

    def __str__(self) -> str:
        large = f" and one of {self.largest:.0%}" if self.largest else ""
        return f"{self.dataset} in {self.groups:,} groups{large}, {self.min_support:.2%}"

    def stores(self, rows: int) -> np.ndarray:
        places = np.random.default_rng(0).permutation(rows)
        return np.where(places < self.largest * rows, -1, places % self.groups)


FILES = [
    Grouped("shop-10x", 1000, 0.005),
    Grouped("shop-10x", 5000, 0.015),
    Grouped("shop-10x", 100, 0.005, largest=0.9),
    Grouped("T10I4D10M", 1000, 0.002),
]
FRAMES = [Grouped("150-items-10x", 100, 0.01), Grouped("150-items-10x", 1000, 0.02)]


def groups_files(bench: Bench) -> Iterator[Row]:
    """`group_by`, whole process: against the ungrouped run that finds no more itemsets"""
    for case in bench.select(FILES):
        baskets, source = bench.data.baskets(case.dataset), bench.scratch / "stores.parquet"
        table = pa.table({"store": case.stores(len(baskets)), "items": baskets})
        pq.write_table(table, source, row_group_size=100_000)
        mine = [*FIMDIST, "mine", source, *flags(workers=bench.workers)]
        grouped = [*mine, *flags(group_by="store", min_support=case.min_support)]
        folder = bench.process([*grouped, "--out", bench.out()])
        itemsets = sum(fimdist.load(bench.out()).by_length.values())
        file = bench.process([*grouped, "--out", bench.out("result.parquet")])
        bench.agree(case, itemsets, pq.read_metadata(bench.out("result.parquet")).num_rows)
        min_count = _count_for(fimdist.read(source, ignore="store"), itemsets, len(table))
        plain = [*mine, *flags(ignore="store", min_count=min_count)]
        plain_folder = bench.process([*plain, "--out", bench.out()])
        plain_file = bench.process([*plain, "--out", bench.out("result.parquet")])
        yield {
            "case": case,
            "itemsets": itemsets,
            "to a file, s": file.seconds,
            "ungrouped, s": plain_file.seconds,
            "slow-down": Ratio(file.seconds / plain_file.seconds),
            "to a folder, s": folder.seconds,
            "ungrouped folder, s": plain_folder.seconds,
            "folder's slow-down": Ratio(folder.seconds / plain_folder.seconds),
        }


def _count_for(source: fimdist.Transactions, itemsets: int, min_count: int) -> int:
    """The least count, to within a twentieth, that gives at most so many itemsets."""
    for step in (0.25, 0.7, 0.95):
        while (lower := int(min_count * step)) and (
            sum(fimdist.count(source, min_count=lower).values()) <= itemsets
        ):
            min_count = lower
    return min_count


def groups_frames(bench: Bench) -> Iterator[Row]:
    """`group_by` on a one-hot frame in hand, against rusket's `mine_grouped`"""
    for case in bench.select(FRAMES):
        text = bench.data.text(case.dataset)
        frame, share = _frame(text, case)

        def mine(frame: pd.DataFrame = frame, share: float = share) -> int:
            source = fimdist.read(frame, layout="onehot", group_by="store")
            return len(fimdist.mine(source, min_support=share, workers=bench.workers).to_arrow())

        seconds, itemsets = bench.best(mine)
        run = bench.peer(f"rusket {case}", partial(_rusket, text, case))
        bench.agree(case, itemsets, *([] if run.stopped else [run.answer]))
        theirs, speed_up = beside(seconds, run.seconds, run.stopped)
        yield {
            "case": case,
            "itemsets": itemsets,
            "fimdist, s": seconds,
            "rusket, s": theirs,
            "speed-up": speed_up,
        }


def _frame(text: Path, case: Grouped) -> tuple[pd.DataFrame, float]:
    """The groups are of equal size, so one share rounds alike for all of them."""
    frame = pd.DataFrame(one_hot(read_baskets(text)).toarray().astype(bool)).rename(columns=str)
    rows = len(frame) // case.groups
    return frame.assign(store=case.stores(len(frame))), support(
        round(case.min_support * rows), rows
    )


def _rusket(text: Path, case: Grouped) -> Call:
    from rusket import Eclat

    frame, share = _frame(text, case)
    return lambda: len(Eclat(frame, min_support=share).mine_grouped("store"))
