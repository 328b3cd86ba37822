"""Suites for what a result says of other data: counts, matches and recommendations."""

import shutil
import statistics
from collections.abc import Callable, Iterator
from functools import partial

import pyarrow.compute as pc

import fimdist
from benchmarks.bench import FIMDIST, Bench, Case, cases, flags
from benchmarks.peers import counting as peers
from benchmarks.processes import BUDGET, LARGE
from benchmarks.tables import Ratio, Row, beside
from benchmarks.timing import Stopwatch

IN_MEMORY = cases(
    "mushroom 2438, chess 2557, BMS-WebView-1 60, retail 88, T10I4D100K 100, T12D500K 500"
)
# Each gives about a million rules: from sparse baskets, and from dense ones.
MILLION_RULES = {Case("T10I4D100K", 8): 0.5, Case("connect", 57000): 0.95}
BASKETS, SINGLE_BASKETS = 100_000, 300


def recount(bench: Bench) -> Iterator[Row]:
    """`fimdist evaluate` on the data that was mined, against `fimdist mine`, both in 512MB"""
    stored = bench.scratch / "mined"
    for case in bench.select(LARGE):
        mined = bench.mine(case, **BUDGET)
        answer = bench.check(case)
        shutil.move(bench.out(), stored)
        options = flags(workers=bench.workers, out=bench.out(), **BUDGET)
        run = bench.process([*FIMDIST, "evaluate", stored, bench.data.text(case.dataset), *options])
        bench.agree(case, answer, bench.check(case))
        shutil.rmtree(stored)
        yield {
            "case": case,
            "itemsets": answer.itemsets,
            "mine, s": mined.seconds,
            "evaluate, s": run.seconds,
            "its peak, MB": run.peak_megabytes,
            "speed-up": Ratio(mined.seconds / run.seconds),
        }


def evaluate(bench: Bench) -> Iterator[Row]:
    """`evaluate(...).to_arrow()`, against a sparse product and, if `Rscript` is found, arules"""

    def total(itemsets: fimdist.Itemsets, baskets, **how) -> int:
        return pc.sum(itemsets.evaluate(baskets, **how).to_arrow()["count"]).as_py()

    rivals = [peers.scipy_counts, *([peers.arules_support] if shutil.which("Rscript") else [])]
    return _beside_peers(bench, total, rivals)


def transform(bench: Bench) -> Iterator[Row]:
    """`transform(...)`, against a sparse product"""

    def total(itemsets: fimdist.Itemsets, baskets, **how) -> int:
        return itemsets.transform(baskets, **how).nnz

    return _beside_peers(bench, total, [peers.scipy_matrix])


def recommend(bench: Bench) -> Iterator[Row]:
    """Recommendations from about a million stored rules. Each basket lacks its last three items"""
    for case in bench.select(MILLION_RULES):
        whole = bench.data.baskets(case.dataset)
        stored = bench.scratch / f"rules of {case}"
        itemsets = fimdist.mine(whole, min_count=case.min_count)
        rules = itemsets.rules(min_confidence=MILLION_RULES[case], out=stored)
        rows = whole.take([row % len(whole) for row in range(BASKETS)]).to_pylist()
        baskets = [basket[:-3] or basket for basket in rows]

        def many(stored=stored, baskets=baskets) -> int:
            return len(fimdist.load(stored).recommend(baskets, workers=bench.workers))

        seconds, picks = bench.best(many)
        rules.recommend(baskets[:2])  # builds the index
        calls = (partial(rules.recommend, basket) for basket in baskets[:SINGLE_BASKETS])
        times = [1000 * Stopwatch(1).best(call).seconds for call in calls]
        yield {
            "case": case,
            "rules": len(rules),
            "picks": picks,
            f"{BASKETS:,} baskets with the index, s": seconds,
            "one basket, median, ms": statistics.median(times),
            "99th percentile, ms": statistics.quantiles(times, n=100)[-1],
            "score, s": bench.best(partial(rules.score, baskets, workers=bench.workers)).seconds,
        }


def _beside_peers(bench: Bench, total: Callable, rivals: list[Callable]) -> Iterator[Row]:
    """Itemsets are counted on the baskets that they were mined from, so the total is known."""
    stored = bench.scratch / "itemsets.parquet"
    for case in bench.select(IN_MEMORY):
        baskets, text = bench.data.baskets(case.dataset), bench.data.text(case.dataset)
        itemsets = fimdist.mine(baskets, min_count=case.min_count)
        itemsets.write(stored, overwrite=True)
        seconds, ours = bench.best(partial(total, itemsets, baskets, workers=bench.workers))
        runs = [bench.peer(f"{p.__name__} {case}", partial(p, text, stored)) for p in rivals]
        right = pc.sum(itemsets.to_arrow()["count"]).as_py()
        bench.agree(case, right, ours, *(run.answer for run in runs if not run.stopped))
        row = {"case": case, "itemsets": len(itemsets), "matches": right, "fimdist, s": seconds}
        for peer, run in zip(rivals, runs, strict=True):
            name = peer.__name__.split("_")[0]
            row[f"{name}, s"], row[f"over {name}"] = beside(seconds, run.seconds, run.stopped)
        yield row
