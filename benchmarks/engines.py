"""Suites that look inside the engines: each representation, check and algorithm on its own."""

from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import fimdist
from benchmarks.bench import Bench, Case, cases
from benchmarks.calls import COFI
from benchmarks.tables import Ratio, Row
from fimdist.engines.search import state
from fimdist.engines.search.workspace import Workspace
from fimdist.jobs.mine import driver

MIXED = cases(
    "chess 1280, connect 33000, mushroom 407, retail 5, T10I4D100K 10, "
    "survey 20000, survey 2000, 14-items 100"
)
CHECKED = [
    case
    for target in ("closed", "maximal")
    for case in cases("chess 1280, connect 13512, mushroom 8, retail 5, T10I4D100K 10", target)
]
REPRESENTATIONS = {
    "adaptive": state.ADAPTIVE,
    "arrays": state.ARRAYS,
    "tree": state.TREE,
    "buckets": state.BUCKETS,
    "bitmaps": state.BITMAPS,
}
NODE_BYTES = 16


def representations(bench: Bench) -> Iterator[Row]:
    """Seconds to count with each representation forced wherever it fits, and with COFI"""
    for case in bench.select(MIXED):
        runs = {name: {"representation": kind} for name, kind in REPRESENTATIONS.items()}
        yield _timed(bench, case, runs | {"COFI": {"algorithm": "cofi"}})


def checks(bench: Bench) -> Iterator[Row]:
    """Seconds to count with witnesses, with the paper's stored sets, and with COFI"""
    for case in bench.select(CHECKED):
        runs = {"witnesses": {}, "stored": {"always_store": True}, "COFI": {"algorithm": "cofi"}}
        yield _timed(bench, case, runs)


def cofi_trees(bench: Bench) -> Iterator[Row]:
    """The largest FP-tree that a task built, and the largest COFI-tree"""
    for case in bench.select(COFI):
        fp_tree, cofi_tree = _largest_trees(bench, case)
        yield {
            "case": case,
            "FP-tree, KB": fp_tree * NODE_BYTES // 1000,
            "COFI-tree, KB": cofi_tree * NODE_BYTES // 1000,
            "ratio": Ratio(fp_tree / cofi_tree),
        }


def _timed(bench: Bench, case: Case, runs: dict[str, dict]) -> Row:
    timed = {name: bench.best(_counter(bench, case, **forced)) for name, forced in runs.items()}
    bench.check_number(case, *(sum(run.value.values()) for run in timed.values()))
    return {"case": case} | {name: run.seconds for name, run in timed.items()}


def _counter(bench: Bench, case: Case, algorithm: str = "afopt", **forced):
    goal_of = driver.goal_of
    forcing = patch.object(driver, "goal_of", lambda *given: goal_of(*given)._replace(**forced))
    options = {"min_count": case.min_count, "target": case.target, "workers": bench.workers}
    baskets = bench.data.baskets(case.dataset)
    return partial(forcing(fimdist.count), baskets, algorithm=algorithm, **options)


def _largest_trees(bench: Bench, case: Case) -> tuple[int, int]:
    new_search, progress = Workspace.new_search, []

    def watched(*given) -> state.Search:
        search = new_search(*given)
        progress.append(search.progress[0])
        return search

    with patch.object(Workspace, "new_search", watched):
        _counter(bench, case, "cofi")()
    fp_tree, cofi_tree = (
        max(int(p[name]) for p in progress) for name in ("fp_nodes", "cofi_nodes")
    )
    return fp_tree, cofi_tree
