"""A synthetic job with tasks in every stage, to run as a real process and to disturb."""

import json
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fimdist
from benchmarks.digest import Answer, digest

ORDERS, FILES, MIN_COUNT = 60_000, 4, 12


class Shop(NamedTuple):
    """Shuffled order lines in several files, and their maximal itemsets, which need a merge."""

    folder: Path
    answer: Answer

    @classmethod
    def create(cls, folder):
        rng = np.random.default_rng(7)
        baskets = (300 * rng.random((ORDERS, 14)) ** 2).astype(np.int64)
        lines = pa.table({"order": np.arange(baskets.size) // 14, "sku": baskets.ravel()})
        for number, rows in enumerate(np.array_split(rng.permutation(len(lines)), FILES)):
            pq.write_table(lines.take(rows), folder / f"{number}.parquet")
        maximal = fimdist.mine(baskets.tolist(), min_count=MIN_COUNT, target="maximal")
        return cls(folder, digest(maximal.batches()))

    def mine(self, target="maximal", **options):
        lines = fimdist.read(self.folder, transaction="order", item="sku")
        return fimdist.mine(lines, min_count=MIN_COUNT, target=target, **options)

    def arguments(self, out, *flags):
        columns = ["--transaction=order", "--item=sku"]
        query = [f"--min-count={MIN_COUNT}", "--target=maximal"]
        return ["mine", str(self.folder), *columns, *query, f"--out={out}", "--json", *flags]

    def start(self, out, *flags, **options):
        command = [sys.executable, "-m", "fimdist", *self.arguments(out, *flags)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(command, **pipes, **options)

    def finish(self, out, *flags):
        """Run the command to its end, check the result, and return the JSON record."""
        process = self.start(out, *flags)
        printed, errors = process.communicate()
        assert process.returncode == 0, errors
        assert digest(out) == self.answer
        assert not staging(out).exists()
        return json.loads(printed)


def staging(out):
    return out.with_name(f".{out.name}.fimdist")


def journal_entries(out):
    try:
        return sorted((staging(out) / "journal").iterdir())
    except FileNotFoundError:
        return []
