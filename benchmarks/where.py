"""The suite that times `where`."""

from collections.abc import Iterator
from functools import partial

from benchmarks import jobs
from benchmarks.bench import Bench, Case
from benchmarks.forms import ORDER_LINES, WHERE
from benchmarks.tables import Ratio, Row, beside

# T10I4D10M has 100 million order lines.
CASES = [
    (case, form)
    for case in (Case("shop-10x", 1000), Case("T10I4D10M", 10_000))
    for form in ("sales.parquet", "sales.csv")
]


def where(bench: Bench) -> Iterator[Row]:
    """Order lines in 512MB with `where`: against the plain run, and Polars with the best miner"""
    for case, form in CASES:
        if not bench.select([name := f"{case}, {form}"]):
            continue
        source, out = bench.data.form(case.dataset, form), bench.out("result.parquet")
        mine = partial(bench.mine, case, source, memory="512MB", out=out, **ORDER_LINES)
        plain, filtered = mine(), mine(where=WHERE)
        job = jobs.mine(jobs.Files(source, {}, out, bench.scratch), case.min_count)
        ours = job.answer(out)
        runs = {
            peer: bench.peer(f"{peer} where {name}", call, partial(job.answer, out))
            for peer, call in job.peers.items()
        }
        bench.agree(name, ours, *(run.answer for run in runs.values() if not run.stopped))
        peer, fastest = min(runs.items(), key=lambda pair: pair[1].process_seconds)
        theirs, speed_up = beside(filtered.seconds, fastest.process_seconds, fastest.stopped)
        yield {
            "case": name,
            "plain, s": plain.seconds,
            "where, s": filtered.seconds,
            "peak, MB": filtered.peak_megabytes,
            "slow-down": Ratio(filtered.seconds / plain.seconds),
            "peer": peer,
            "its process, s": theirs,
            "speed-up": speed_up,
        }
