"""Suites that time calls in a warm process, each side's input already in memory."""

from collections.abc import Iterator
from functools import partial
from itertools import product

import pyarrow as pa

import fimdist
from benchmarks.answers import read_itemsets
from benchmarks.bench import RULES_CONFIDENCE, Bench, Case, cases
from benchmarks.peers import in_memory as peers
from benchmarks.tables import Ratio, Row

PYFIM = (peers.pyfim_fpgrowth, peers.pyfim_eclat)
SPARSE = "retail 5, T10I4D100K 3, T12D500K 5"
SEARCH = {
    "all": f"chess 640, connect 13512, {SPARSE}",
    "closed": f"chess 959, connect 6756, {SPARSE}",
    "maximal": f"chess 640, connect 3378, {SPARSE}",
}
TABLE = cases(f"chess 1280, connect 50668, mushroom 407, BMS-WebView-1 36, {SPARSE}")
COFI = [Case("T10I4D100K", count) for count in (500, 250, 100, 50)] + [
    Case("T12D500K", count) for count in (500, 250, 100, 50, 25, 10, 5, 2)
]
UNSEEN = "few-items 60, many-items 8, short 4, long 300, skewed 100, deep 500"
# Correlated columns, and a click stream with a few very long rows: less kind, as real data is.
REALISTIC = "correlated 1000, correlated-300K 45000, clicks 30"
OUTPUTS = ("result.txt", "result", "result.parquet", "result.csv", "result.jsonl")
TOP_K = [
    (dataset, options)
    for dataset in ("chess", "retail", "T10I4D100K", "T12D500K")
    for options in (
        {"top_k": 1000},
        {"top_k": 100_000},
        {"top_k": 10_000, "min_length": 3},
        {"top_k": 10_000, "target": "closed"},
    )
]
FORECAST = ("chess", "mushroom", "connect", "retail", "BMS-WebView-1", "T10I4D100K", "T12D500K")
# An estimate is checked where counting takes seconds: up to this many itemsets, by target.
FORECAST_CHECKED = {"all": 10**10, "closed": 2 * 10**7, "maximal": 2 * 10**7}


def search_all(bench: Bench) -> Iterator[Row]:
    """Search: `count()` of all frequent itemsets"""
    return _search(bench, cases(SEARCH["all"]))


def search_closed(bench: Bench) -> Iterator[Row]:
    """Search: `count()` of closed itemsets"""
    return _search(bench, cases(SEARCH["closed"], "closed"))


def search_maximal(bench: Bench) -> Iterator[Row]:
    """Search: `count()` of maximal itemsets"""
    return _search(bench, cases(SEARCH["maximal"], "maximal"))


def sparsest(bench: Bench) -> Iterator[Row]:
    """Search at the lowest threshold that means anything"""
    return _search(bench, cases("T10I4D100K 2, T12D500K 2"))


def cofi(bench: Bench) -> Iterator[Row]:
    """Search with `algorithm="cofi"`, on the COFI paper's cases"""
    return _search(bench, COFI, [peers.pyfim_fpgrowth], algorithm="cofi")


def table(bench: Bench) -> Iterator[Row]:
    """Table in hand: `mine(...).to_arrow()`"""
    return _table(bench, TABLE, [peers.rusket])


def familiar(bench: Bench) -> Iterator[Row]:
    """Table in hand, beside mlxtend and Spark"""
    return _table(bench, cases("chess 1918, mushroom 813"), [peers.mlxtend, peers.spark])


def unseen_search(bench: Bench) -> Iterator[Row]:
    """Search on other shapes of data"""
    listing = f"{UNSEEN}, {REALISTIC}"
    return _search(bench, [case for target in SEARCH for case in cases(listing, target)])


def unseen_table(bench: Bench) -> Iterator[Row]:
    """Table in hand, on other shapes of data"""
    return _table(bench, cases(UNSEEN), [peers.rusket])


def output(bench: Bench) -> Iterator[Row]:
    """Output on one core: search and writing together, in a warm process"""
    case = Case("chess", 1280)
    baskets = bench.data.baskets(case.dataset)
    for name in bench.select(OUTPUTS):
        write = partial(fimdist.mine, baskets, min_count=case.min_count, workers=1)
        seconds, itemsets = bench.best(partial(write, out=bench.out(name)))
        bench.check(case, read_itemsets(bench.out(name)))
        yield {
            "out": name,
            "seconds": seconds,
            "million itemsets a second": len(itemsets) / seconds / 1e6,
        }


def rules(bench: Bench) -> Iterator[Row]:
    """Rules at 80% confidence with any consequent, from itemsets in hand"""
    import mlxtend.frequent_patterns
    import rusket

    def derive(itemsets: fimdist.Itemsets) -> int:
        found = itemsets.rules(min_confidence=RULES_CONFIDENCE, max_consequent=None)
        return len(found.to_arrow())

    for case in bench.select(cases("chess 2800, chess 2490")):
        baskets = bench.data.baskets(case.dataset)
        itemsets = fimdist.mine(baskets, min_count=case.min_count)
        ours = bench.best(partial(derive, itemsets))
        row = {"case": case, "rules": ours.value, "fimdist, s": ours.seconds}
        theirs = rusket.fpgrowth(
            peers.one_hot(baskets), peers.support(case.min_count, len(baskets))
        )
        for name, peer, frame in (
            ("mlxtend", mlxtend.frequent_patterns, itemsets.to_mlxtend()),
            ("rusket", rusket, theirs),
        ):
            call = partial(
                peer.association_rules, frame, len(baskets), min_threshold=RULES_CONFIDENCE
            )
            timed = bench.best(call)
            bench.agree(case, ours.value, len(timed.value))
            row |= {
                f"{name}, s": timed.seconds,
                f"over {name}": Ratio(timed.seconds / ours.seconds),
            }
        yield row


def top_k(bench: Bench) -> Iterator[Row]:
    """Top-k against a run at the threshold that it ends on"""
    for dataset, options in bench.select(TOP_K):
        baskets = bench.data.baskets(dataset)
        top = _time(bench, _table_in_hand, baskets, **options)
        counts = sorted(top.value["count"].to_pylist())
        known = options | {"top_k": None, "min_count": counts[0]}
        plain = _time(bench, _table_in_hand, baskets, **known)
        best_counts = sorted(plain.value["count"].to_pylist())[-options["top_k"] :]
        case = ", ".join([dataset, *(f"{name}={value}" for name, value in options.items())])
        bench.agree(case, hash(tuple(counts)), hash(tuple(best_counts)))
        yield {
            "case": case,
            "ends on": counts[0],
            "top-k, s": top.seconds,
            "at that count, s": plain.seconds,
            "cost": Ratio(top.seconds / plain.seconds),
        }


def forecast(bench: Bench) -> Iterator[Row]:
    """Forecast: its estimates against the true number of itemsets"""
    for case in bench.select(" ".join(pair) for pair in product(FORECAST, FORECAST_CHECKED)):
        dataset, target = case.split()
        baskets = bench.data.baskets(dataset)
        seconds, ladder = _time(bench, fimdist.forecast, baskets, target=target)
        errors = []
        for step in ladder.to_pylist():
            if step["kind"] == "estimate" and step["itemsets"] <= FORECAST_CHECKED[target]:
                by_length = fimdist.count(baskets, min_count=step["min_count"], target=target)
                ratio = max(1, step["itemsets"]) / sum(by_length.values())
                errors.append(max(ratio, 1 / ratio))
        yield {
            "case": case,
            "seconds": seconds,
            "thresholds": len(ladder),
            "estimates checked": len(errors),
            "within 2x": sum(error <= 2 for error in errors),
            "worst error": f"{max(errors):.2f}x" if errors else "",
        }


def _search(bench: Bench, listed: list[Case], rivals=PYFIM, **options) -> Iterator[Row]:
    for case in bench.select(listed):
        baskets = bench.data.baskets(case.dataset)
        query = {"min_count": case.min_count, "target": case.target}
        seconds, by_length = _time(bench, fimdist.count, baskets, **query, **options)
        yield bench.compare(case, seconds, sum(by_length.values()), rivals)


def _table(bench: Bench, listed: list[Case], rivals) -> Iterator[Row]:
    for case in bench.select(listed):
        baskets = bench.data.baskets(case.dataset)
        seconds, result = _time(bench, _table_in_hand, baskets, min_count=case.min_count)
        yield bench.compare(case, seconds, bench.check(case, result).itemsets, rivals)


def _time(bench: Bench, function, baskets: pa.Array, **options):
    return bench.best(partial(function, baskets, workers=bench.workers, **options))


def _table_in_hand(baskets: pa.Array, **options) -> pa.Table:
    return fimdist.mine(baskets, **options).to_arrow()
