"""Suites that time whole processes, and take their peak resident size from outside."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

import fimdist
from benchmarks.bench import FIMDIST, Bench, Case, cases, loopback_cluster
from benchmarks.digest import expected as expected_answers
from benchmarks.forms import ORDER_LINES
from benchmarks.peers import in_memory as peers
from benchmarks.tables import Ratio, Row
from benchmarks.timing import Stopwatch

BUDGET = {"memory": "512MB"}
FORMS = {"lists.parquet": {}, "names.csv": {}, "lines.parquet": ORDER_LINES | BUDGET}
ALGORITHMS, MOST_FOR_OTHER_ENGINES = ("afopt", "cofi", "afopt-classic"), 2_000_000
LARGE = cases("T10I4D10M 1000, T40I10D1M 2000, Z20D5M 500")
MEMORY = [
    *cases("T10I4D10M 1000, T10I4D100M 10000, one-common-item 20000, dense 8000000"),
    *cases("20M-labels 1000, chess 959"),
    Case("connect", 6756, "closed"),
]


def large(bench: Bench) -> Iterator[Row]:
    """Large files: the whole `fimdist mine` process against the peers' mining time alone"""
    rivals = [peers.pyfim_eclat, peers.rusket]
    for case in bench.select(LARGE):
        run = bench.mine(case)
        itemsets = bench.check(case).itemsets
        tight = bench.mine(case, **BUDGET)
        bench.check(case)
        row = bench.compare(case, run.seconds, itemsets, rivals)
        yield row | {
            "peak, MB": run.peak_megabytes,
            "in 512MB, s": tight.seconds,
            "its speed-up": bench.compare(case, tight.seconds, itemsets, rivals)["speed-up"],
            "its peak, MB": tight.peak_megabytes,
        }


def workers(bench: Bench) -> Iterator[Row]:
    """Large files on one thread, on two, and on two `distributed` worker processes"""
    for case in bench.select(LARGE):

        def seconds(case=case, **options) -> float:
            run = bench.mine(case, **options)
            bench.check(case)
            return run.seconds

        one, two = seconds(workers=1), seconds(workers=2)
        with loopback_cluster() as cluster:
            spread = seconds(scheduler=cluster.scheduler_address)
        yield {
            "case": case,
            "1 thread, s": one,
            "2 threads, s": two,
            "speed-up": Ratio(one / two),
            "cluster, s": spread,
            "cluster / threads": Ratio(spread / two),
        }


def memory(bench: Bench) -> Iterator[Row]:
    """With `--memory 512MB`, against the same run without a budget"""
    for case in bench.select(MEMORY):
        free = bench.mine(case)
        answer = bench.check(case)
        tight = bench.mine(case, **BUDGET)
        bench.agree(case, answer, bench.check(case))
        yield {
            "case": case,
            "input, MB": bench.data.text(case.dataset).stat().st_size // 10**6,
            "itemsets": answer.itemsets,
            "no budget, s": free.seconds,
            "its peak, MB": free.peak_megabytes,
            "512MB, s": tight.seconds,
            "peak, MB": tight.peak_megabytes,
            "spilled, MB": json.loads(tight.output)["bytes_spilled"] // 10**6,
            "slow-down": Ratio(tight.seconds / free.seconds),
        }


def forms(bench: Bench) -> Iterator[Row]:
    """A large file's baskets in other forms: the whole process, against FIMI text"""
    case = LARGE[0]
    text = bench.mine(case)
    for form in bench.select(FORMS):
        run = bench.mine(case, bench.data.form(case.dataset, form), **FORMS[form])
        bench.check(case, map(_without_names, fimdist.load(bench.out()).batches()))
        yield {
            "case": f"{case}, {form}",
            "text, s": text.seconds,
            "this form, s": run.seconds,
            "peak, MB": run.peak_megabytes,
            "slow-down": Ratio(run.seconds / text.seconds),
        }


def startup(bench: Bench) -> Iterator[Row]:
    """Whole processes on groceries.csv at 0.1%"""
    groceries = bench.data.public / "wild" / "groceries.csv"
    mine = [*FIMDIST, "mine", groceries, "--min-support", 0.001, "--json"]
    script = ["-m", "benchmarks.peers.mlxtend_script", groceries, 0.001]
    runs = {
        "fimdist --help": partial(bench.process, [*FIMDIST, "--help"]),
        "fimdist mine": partial(bench.process, mine),
        "an mlxtend script": partial(bench.process, script),
        "fimdist mine, first run": partial(
            _once(bench).process, mine, NUMBA_CACHE_DIR=str(bench.out("cache"))
        ),
    }
    found = []
    for name in bench.select(runs):
        run = runs[name]()
        if "help" not in name:
            answer = json.loads(run.output)
            found.append(answer if isinstance(answer, int) else answer["itemsets"])
        yield {"process": name, "seconds": run.seconds, "peak, MB": run.peak_megabytes}
    bench.agree("groceries", *found)


def expected(bench: Bench) -> Iterator[Row]:
    """Every known answer, checked by digest"""
    answers = expected_answers(bench.data.public)
    for case in bench.select(Case(*key) for key in answers):
        row = {"case": case, "itemsets": answers[case].itemsets}
        row |= {f"{algorithm}, s": "" for algorithm in ALGORITHMS}
        for algorithm in ALGORITHMS[: None if row["itemsets"] < MOST_FOR_OTHER_ENGINES else 1]:
            row[f"{algorithm}, s"] = _once(bench).mine(case, algorithm=algorithm).seconds
            bench.check(case)
        yield row


def _once(bench: Bench) -> Bench:
    return replace(bench, stopwatch=Stopwatch(repeats=1))


def _without_names(batch: pa.RecordBatch) -> pa.RecordBatch:
    items = batch["items"].cast(pa.list_(pa.string()))
    numbers = pc.replace_substring_regex(items.values, r"\D", "")
    return batch.set_column(0, "items", pa.ListArray.from_arrays(items.offsets, numbers))
