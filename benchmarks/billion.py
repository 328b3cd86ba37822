"""The suite that mines a billion synthetic baskets. It needs 45 GB of disk."""

import json
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

import fimdist
from benchmarks import quest
from benchmarks.bench import FIMDIST, Bench, Case, flags
from benchmarks.digest import digest
from benchmarks.tables import Row

FILES, ROWS_PER_FILE, ITEMS, MEMORY = 100, 10_000_000, 1000, "4GB"


def billion(bench: Bench) -> Iterator[Row]:
    """A billion baskets like T10I4D10M's, from Parquet in 4GB, and their itemsets counted again"""
    folder = _write_baskets(bench.data.generated / "T10I4D1B")
    case = Case(folder.name, FILES * ROWS_PER_FILE // 10_000)
    with ThreadPoolExecutor(1) as pool:
        most_disk = pool.submit(_most_disk_taken, bench.scratch, done := Event())
        try:
            run = bench.mine(case, folder, memory=MEMORY)
        finally:
            done.set()
    mined = Path(shutil.move(bench.out(), bench.scratch / "mined"))
    options = flags(memory=MEMORY, workers=bench.workers, out=bench.out())
    recount = bench.process([*FIMDIST, "evaluate", mined, folder, *options])
    bench.agree(case, digest(mined), digest(bench.out()))
    yield {
        "case": case,
        "input, MB": sum(file.stat().st_size for file in folder.iterdir()) // 10**6,
        "itemsets": len(fimdist.load(mined)),
        "seconds": run.seconds,
        "peak, MB": run.peak_megabytes,
        "spilled, MB": json.loads(run.output)["bytes_spilled"] // 10**6,
        "most disk, MB": most_disk.result() // 10**6,
        "recount, s": recount.seconds,
    }


def _write_baskets(folder: Path) -> Path:
    """Files of lists, each from a random stream of its own. Those that exist are kept."""
    model = quest.make_patterns(np.random.default_rng(1), 2000, 4, ITEMS, 0)
    schema = pa.schema([("items", pa.list_(pa.field("item", pa.int16(), nullable=False)))])

    def write(number: int) -> None:
        if (file := folder / f"{number:03}.parquet").exists():
            return
        rng, draft = np.random.default_rng([1, number]), folder / f".{number}"
        with pq.ParquetWriter(draft, schema, write_statistics=False) as writer:
            for offsets, items in quest.baskets(rng, model, ROWS_PER_FILE, 10, ITEMS):
                lists = pa.ListArray.from_arrays(offsets, items.astype(np.int16), schema[0].type)
                writer.write_batch(pa.record_batch([lists], schema))
        draft.rename(file)

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        list(pool.map(write, range(FILES)))
    return folder


def _most_disk_taken(folder: Path, done: Event) -> int:
    before = most = shutil.disk_usage(folder).used
    while not done.wait(1):
        most = max(most, shutil.disk_usage(folder).used)
    return most - before
