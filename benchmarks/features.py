"""The suite that times every feature, on a small input and on one of ten times its size."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from distributed import Client

from benchmarks import jobs
from benchmarks.bench import FIMDIST, Bench, flags, loopback_cluster
from benchmarks.forms import read_options
from benchmarks.jobs import Files, Job
from benchmarks.peers import PeerRun
from benchmarks.tables import Ratio, Row, beside
from benchmarks.timing import Stopwatch
from fimdist.jobs.warmup import warm_up

# These keep the suite under ten minutes on two cores.
REPEATS = 2
LONG_SECONDS = 1
PEER_LIMIT = 12
FINALISTS = 2  # Every peer runs the small input, and the fastest of them run the large one.
GROWTH = {"API, s": "time growth", "peak, MB": "peak growth"}


class Feature(NamedTuple):
    name: str
    shape: str
    counts: tuple[int, int]  # the threshold, or k, at each size
    job: Callable[[Files, int], Job] = jobs.mine
    form: str = "dat"
    out: str = "result"

    def __str__(self) -> str:
        return self.name


SHOP = ("shop", (100, 1000))
FEW_ITEMS = ("150-items", (30, 300))
MANY_ITEMS = ("200K-items", (4, 40))
DEEP = ("long-patterns", (110, 300))
RULES = ("long-patterns", (150, 1100))
# rusket's bitmap search can win where there are few items, and fills the memory elsewhere.
DENSE = partial(jobs.mine, rivals=["Eclat"])
FEATURES = [
    Feature("FIMI text", *MANY_ITEMS),
    Feature("gzip", *SHOP, form="dat.gz"),
    Feature("bzip2", *SHOP, form="dat.bz2"),
    Feature("zstd", *SHOP, form="dat.zst"),
    Feature("xz", *SHOP, form="dat.xz"),
    Feature("zip", *SHOP, form="dat.zip"),
    Feature("CSV baskets, long labels", *MANY_ITEMS, form="long-names.csv"),
    Feature("JSON Lines", *SHOP, form="lists.jsonl"),
    Feature("JSON document", *SHOP, form="lists.json"),
    Feature("Parquet lists", "baskets-of-3", (5, 50), form="lists.parquet"),
    Feature("Arrow lists", *SHOP, form="lists.arrow"),
    Feature("CSV order lines", *SHOP, form="lines.csv"),
    Feature("Parquet order lines, long labels", *SHOP, form="long-lines.parquet"),
    Feature("Delta order lines", *SHOP, form="lines.delta"),
    Feature("workbook order lines", "corner-shop", (5, 50), form="lines.xlsx"),
    Feature("CSV one-hot", *FEW_ITEMS, DENSE, "onehot.csv"),
    Feature("ARFF one-hot", *FEW_ITEMS, DENSE, "onehot.arff"),
    Feature("CSV table", *FEW_ITEMS, DENSE, "table.csv"),
    Feature("all", "baskets-of-150", (50, 500)),
    Feature("closed", *FEW_ITEMS, partial(jobs.mine, target="closed")),
    Feature("maximal", *DEEP, partial(jobs.mine, target="maximal")),
    Feature("COFI", "baskets-of-3", (3, 30), partial(jobs.mine, algorithm="cofi")),
    Feature("to a folder, long labels", *DEEP, form="long-names.csv"),
    *(Feature(f"to .{to}", *DEEP, out=f"result.{to}") for to in ("parquet", "csv", "jsonl", "txt")),
    Feature("top-k", "200K-items", (10_000, 100_000), jobs.top_k),
    Feature("rules", *RULES, jobs.rules),
    Feature("recommend for one", *RULES, partial(jobs.recommend, one_basket=True), out="x.parquet"),
    Feature("recommend for each", "long-patterns", (170, 1700), jobs.recommend, out="x.parquet"),
    Feature("forecast", "baskets-of-3", (2, 2), jobs.forecast, out="x.json"),
    Feature("report", *RULES, jobs.report, out="x.html"),
]


def features(bench: Bench) -> Iterator[Row]:
    """Every feature from file to file: the warm API, a cluster, the command, and the best peer"""
    stopwatch = Stopwatch(min(bench.stopwatch.repeats, REPEATS), LONG_SECONDS)
    bench = replace(bench, stopwatch=stopwatch, peer_limit=min(bench.peer_limit, PEER_LIMIT))
    with loopback_cluster() as cluster, Client(cluster, set_as_default=False) as client:
        client.run(warm_up)
        for feature in bench.select(FEATURES):
            yield from _at_both_sizes(bench, client, feature)


def _at_both_sizes(bench: Bench, client: Client, feature: Feature) -> Iterator[Row]:
    small: Row = {}
    finalists: list[str] = []
    for size, count in zip(("1x", "10x"), feature.counts, strict=True):
        dataset = f"{feature.shape}-{size}"
        case = f"{feature}: {dataset} {count}"
        source, out = bench.data.form(dataset, feature.form), bench.out(feature.out)
        job = feature.job(Files(source, read_options(feature.form), out, bench.scratch), count)
        ours, answers = _run_ours(bench, client, job, out)
        theirs = _race(bench, case, job, out, finalists or list(job.peers))
        bench.agree(case, *answers, *(run.answer for run in theirs.values() if not run.stopped))
        row = {"case": case, "found": answers[0][0], **ours, **_beside_fastest(ours, theirs)}
        for column, growth in GROWTH.items():
            row[growth] = Ratio(row[column] / small[column]) if small else ""
        yield row
        small, finalists = row, list(theirs)[:FINALISTS]


def _run_ours(bench: Bench, client: Client, job: Job, out: Path) -> tuple[Row, list]:
    """Our cells, and the answer of each way to run the job."""
    threads = {"workers": bench.workers} if job.runs_tasks else {}
    places = {"API, s": threads} | ({"cluster, s": {"client": client}} if job.runs_tasks else {})
    cells, answers = {"API, s": "", "cluster, s": ""}, []
    for column, how in places.items():
        cells[column] = bench.best(partial(job.call, **how)).seconds
        answers.append(job.answer(out))
    run = bench.process(*([*FIMDIST, *words, *flags(**threads)] for words in job.commands))
    if not out.exists():  # The command printed its result.
        out.write_text(run.output)
    answers.append(job.answer(out))
    return cells | {"CLI, s": run.seconds, "peak, MB": run.peak_megabytes}, answers


def _race(bench: Bench, case: str, job: Job, out: Path, names: list[str]) -> dict[str, PeerRun]:
    """The peers' runs, fastest first. One is stopped when an earlier one would have exited."""
    runs = {}
    for name in names:
        runs[name] = bench.peer(f"{name} {case}", job.peers[name], partial(job.answer, out))
        bench = replace(bench, peer_limit=min(bench.peer_limit, runs[name].process_seconds))
    return dict(sorted(runs.items(), key=lambda pair: (pair[1].stopped, pair[1].seconds)))


def _beside_fastest(ours: Row, theirs: dict[str, PeerRun]) -> Row:
    """The API beside the fastest call, and the command beside the fastest process."""
    columns = ("peer", "its call, s", "API speed-up", "peer process, s", "CLI speed-up")
    if not theirs:
        return dict.fromkeys(columns, "")
    name, fastest = next(iter(theirs.items()))
    whole = min(run.process_seconds for run in theirs.values() if run.stopped == fastest.stopped)
    call = beside(ours["API, s"], fastest.seconds, fastest.stopped)
    process = beside(ours["CLI, s"], whole, fastest.stopped)
    return dict(zip(columns, (name, *call, *process), strict=True))
