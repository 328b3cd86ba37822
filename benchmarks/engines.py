"""Suites that look inside the engines: each representation and each algorithm on its own."""

from collections.abc import Iterator
from functools import partial
from typing import get_args
from unittest.mock import patch

import fimdist
from benchmarks.bench import Bench, Case, cases
from benchmarks.tables import Ratio, Row
from fimdist.engines.search import state
from fimdist.engines.search.workspace import Workspace
from fimdist.options import Algorithm

MIXED = cases(
    "chess 1280, connect 33000, mushroom 407, retail 5, T10I4D100K 10, "
    "survey 20000, survey 2000, 14-items 100"
)
CHECKED = [
    case
    for target in ("closed", "maximal")
    for case in cases("chess 1280, connect 13512, mushroom 8, retail 5, T10I4D100K 10", target)
]
LARGE = cases("T10I4D10M 1000, T40I10D1M 2000, Z20D5M 500")
REPRESENTATIONS = {
    "adaptive": state.ADAPTIVE,
    "arrays": state.ARRAYS,
    "buckets": state.BUCKETS,
    "bitmaps": state.BITMAPS,
}


def representations(bench: Bench) -> Iterator[Row]:
    """Seconds to count with each representation forced wherever it fits"""
    for case in bench.select(MIXED):
        runs = {
            name: _forcing(kind)(_counter(bench, case)) for name, kind in REPRESENTATIONS.items()
        }
        yield _timed(bench, case, runs)


def algorithms(bench: Bench) -> Iterator[Row]:
    """Seconds to count with each algorithm"""
    for case in bench.select(MIXED + CHECKED):
        runs = {name: _counter(bench, case, algorithm=name) for name in get_args(Algorithm)}
        yield _timed(bench, case, runs)


def cofi_large(bench: Bench) -> Iterator[Row]:
    """COFI beside AFOPT on the large files: the whole `fimdist mine` process"""
    for case in bench.select(LARGE):
        for memory in (None, "512MB"):
            budget, seconds = {"memory": memory} if memory else {}, {}
            for algorithm in ("afopt", "cofi"):
                seconds[f"{algorithm}, s"] = bench.mine(case, algorithm=algorithm, **budget).seconds
                bench.check(case)
            cost = Ratio(seconds["cofi, s"] / seconds["afopt, s"])
            yield {"case": case, "memory": memory or "no budget", **seconds, "cost": cost}


def _timed(bench: Bench, case: Case, runs: dict) -> Row:
    timed = {name: bench.best(run) for name, run in runs.items()}
    bench.check_number(case, *(sum(run.value.values()) for run in timed.values()))
    return {"case": case} | {name: run.seconds for name, run in timed.items()}


def _counter(bench: Bench, case: Case, **options):
    options |= {"min_count": case.min_count, "target": case.target, "workers": bench.workers}
    return partial(fimdist.count, bench.data.baskets(case.dataset), **options)


def _forcing(representation: int):
    def new_search(*given, original=Workspace.new_search) -> state.Search:
        return original(*given)._replace(forced=representation)

    return patch.object(Workspace, "new_search", new_search)
