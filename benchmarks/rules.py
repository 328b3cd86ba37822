"""The suites for rules straight from the data."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import fimdist
from benchmarks.bench import FIMDIST, Bench, Process, flags
from benchmarks.forms import read_baskets
from benchmarks.invoices import write_invoices
from benchmarks.peers import PYFIM_OPTIONS, Call, PeerRun
from benchmarks.tables import Ratio, Row, beside

ARULES = """
suppressMessages(library(arules))
given <- commandArgs(TRUE)
rows <- read.transactions(given[1])
limits <- list(supp = (as.numeric(given[2]) - 0.5) / length(rows), conf = as.numeric(given[3]),
               minlen = 2, maxlen = 99, maxtime = 0)
sides <- if (length(given) > 3) list(rhs = given[4], default = "lhs")
time <- system.time(found <- apriori(rows, limits, sides, list(verbose = FALSE)))
cat(time[["elapsed"]], length(found))
"""


class Wanted(NamedTuple):
    dataset: str
    min_count: int
    min_confidence: float  # no ratio of two counts comes near it, so rounding costs no peer a rule
    consequent: int | None = None

    def __str__(self) -> str:
        side = "" if self.consequent is None else f", to {self.consequent}"
        return f"{self.dataset} {self.min_count}, {self.min_confidence:.0%}{side}"


AT_A_THRESHOLD = [
    Wanted("chess", 1918, 0.9000001),
    Wanted("mushroom", 813, 0.9000001),
    Wanted("connect", 57000, 0.9900001),
    Wanted("retail", 9, 0.5000001),
    Wanted("T10I4D100K", 10, 0.8000001),
    Wanted("BMS-WebView-1", 36, 0.8000001),
    Wanted("chess", 1280, 0.7000001, 74),
    Wanted("mushroom", 407, 0.9000001, 2),
    Wanted("retail", 3, 0.2000001, 110),
    Wanted("T10I4D100K", 3, 0.5000001, 25),
]
SMALL = ("chess", "mushroom", "connect", "retail", "BMS-WebView-1", "T10I4D100K")
# With the threshold of the plain run.
LARGE = {"T40I10D1M": 2000, "T10I4D10M": 1000, "Z20D5M": 500}
RARE_SHARE = 1 / 500  # of the transactions that hold the rare item


def mine_rules(bench: Bench) -> Iterator[Row]:
    """Rules with one item on the right, from baskets in memory to a table in hand"""
    for case in bench.select(AT_A_THRESHOLD):
        baskets, text = bench.data.baskets(case.dataset), bench.data.text(case.dataset)
        options = {name: value for name, value in case._asdict().items() if name != "dataset"}
        ours = bench.best(partial(_count_ours, baskets, workers=bench.workers, **options))
        runs = {
            f"pyfim {name}": bench.peer(f"pyfim {name} {case}", partial(_pyfim, name, text, case))
            for name in PYFIM_OPTIONS
        }
        if shutil.which("Rscript"):
            runs["arules"] = _arules(text, case, bench.peer_limit)
        bench.agree(case, ours.value, *(run.answer for run in runs.values() if not run.stopped))
        row = {"case": case, "rules": ours.value, "fimdist, s": ours.seconds}
        for name, run in runs.items():
            row[f"{name}, s"], _ = beside(ours.seconds, run.seconds, run.stopped)
        fastest = min(runs.values(), key=lambda run: run.seconds)
        yield row | {"speed-up": beside(ours.seconds, fastest.seconds, fastest.stopped)[1]}


def best_rules(bench: Bench) -> Iterator[Row]:
    """The whole process: the 100 significant rules of most leverage, and other short lists"""

    def row(case: str, dataset: str, *words: object, against: tuple = ()) -> Row:
        run = _command(bench, "rules", dataset, *words)
        cells = {"case": case, "rules": json.loads(run.output)["rules"], "seconds": run.seconds}
        cells |= {"peak, MB": run.peak_megabytes, "mining, s": "", "times that": ""}
        if against:
            plain = _command(bench, "mine", dataset, *against).seconds
            cells |= {"mining, s": plain, "times that": Ratio(run.seconds / plain)}
        return cells

    best = flags(top_k=100, significance=0.05)
    for dataset in bench.select(SMALL):
        yield row(f"{dataset}, top 100", dataset, *best)
    for case in bench.select(["chess 1280, 90%, not redundant"]):
        found = row(case, "chess", *flags(min_count=1280, min_confidence=0.9), "--drop-redundant")
        bench.agree(case, found["rules"], 42_900)
        yield found
    for dataset in bench.select(LARGE):
        plain = flags(min_count=LARGE[dataset], out=bench.out())
        yield row(f"{dataset}, top 100", dataset, *best, against=plain)
        # At a support of 1 nothing is frequent, so mining is only the first scan.
        one = flags(consequent=_rare_item(bench, dataset), min_count=500, min_confidence=0.1)
        yield row(f"{dataset}, one rare item", dataset, *one, against=flags(min_support=1))


def invoices(bench: Bench) -> Iterator[Row]:
    """The whole process, on half a million synthetic order lines: `forecast`, and the best rules"""
    write_invoices(source := bench.scratch / "invoices.csv")
    how = flags(transaction="InvoiceNo", item="StockCode", workers=bench.workers)
    forecasts = [f"forecast --target {target}" for target in ("all", "closed", "maximal")]
    for case in bench.select([*forecasts, "rules"]):
        run = bench.process([*FIMDIST, *case.split(), source, *how, "--json"])
        answer = json.loads(run.output)
        rows = answer["rules"] if case == "rules" else len(answer["thresholds"])
        yield {"case": case, "rows": rows, "seconds": run.seconds, "peak, MB": run.peak_megabytes}


def _command(bench: Bench, name: str, dataset: str, *words: object) -> Process:
    source, how = bench.data.text(dataset), flags(workers=bench.workers)
    return bench.process([*FIMDIST, name, source, *words, *how, "--json"])


def _rare_item(bench: Bench, dataset: str) -> object:
    items = fimdist.mine(bench.data.text(dataset), min_support=RARE_SHARE, max_length=1).to_arrow()
    return items.sort_by("count")["items"][0][0].as_py()


def _count_ours(baskets: object, **options: object) -> int:
    return len(fimdist.mine_rules(baskets, **options).to_arrow())


def _pyfim(algorithm: str, text: Path, case: Wanted) -> Call:
    import gc

    import fim

    gc.disable()  # It would scan the millions of tuples again and again.
    # Without an empty transaction, pyfim leaves out the items that are in every row.
    rows = [*read_baskets(text).to_pylist(), []]
    # Mode "o" counts a rule's support as we do, over both of its sides.
    query = {"target": "r", "mode": "o", "zmin": 2, "conf": 100 * case.min_confidence}
    query |= {"supp": -case.min_count, "report": "acl", **PYFIM_OPTIONS[algorithm]}
    if case.consequent is not None:
        query["appear"] = {None: "a", case.consequent: "c"}
    return lambda: len(getattr(fim, algorithm)(rows, **query))


def _arules(text: Path, case: Wanted, limit: float) -> PeerRun:
    """R times its own call. The limit also covers reading the file."""
    words = [text, *(value for value in case[1:] if value is not None)]
    try:
        done = subprocess.run(
            ["Rscript", "-e", ARULES, *map(str, words)],
            capture_output=True,
            text=True,
            check=True,
            timeout=limit,
        )
    except subprocess.TimeoutExpired:
        return PeerRun(limit, None, stopped=True)
    seconds, rules = done.stdout.split()
    return PeerRun(float(seconds), int(rules))
