"""Each kind of job as fimdist's API, its command line and its peers do it, from file to file."""

import json
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow.parquet as pq

import fimdist
from benchmarks.answers import read_itemsets, read_rules
from benchmarks.bench import RULES_CONFIDENCE, flags
from benchmarks.digest import digest
from benchmarks.peers import Peer, from_files

# rusket has no miner of maximal itemsets.
MINERS = from_files.pyfim(from_files.pyfim_itemsets)
MINERS_BY_TARGET = {
    "all": from_files.rusket("FPGrowth") | MINERS,
    "closed": MINERS | from_files.rusket("LCM"),
    "maximal": MINERS,
}
LAST_FORECAST_COUNT = 2


class Files(NamedTuple):
    source: Path
    read_options: dict[str, str]
    out: Path  # in a folder that is emptied before each run
    scratch: Path


class Job(NamedTuple):
    call: Callable[..., Any]  # takes `workers` or `client`
    commands: list[list]
    peers: dict[str, Peer]
    answer: Callable[[Path], list]  # of the file that any of those wrote: how many, and a digest
    runs_tasks: bool = True  # or else it takes no workers and no cluster


def mine(files: Files, min_count: int, *, target="all", algorithm="afopt", rivals=()) -> Job:
    peers = from_files.rusket(*rivals) | MINERS_BY_TARGET[target]
    job = _mine(files, min_count=min_count, target=target, algorithm=algorithm)
    return job._replace(peers=_given(peers, files, min_count, target))


def top_k(files: Files, k: int) -> Job:
    return _mine(files, top_k=k)


def rules(files: Files, min_count: int) -> Job:
    """From the baskets, as pyfim does it."""

    def call(**how) -> None:
        itemsets = fimdist.mine(files.source, min_count=min_count, **how)
        itemsets.rules(min_confidence=RULES_CONFIDENCE, out=files.out, **how)

    between = files.out.with_name("itemsets")
    commands = [
        ["mine", files.source, "--min-count", min_count, "--out", between],
        ["rules", between, "--min-confidence", RULES_CONFIDENCE, "--out", files.out],
    ]
    peers = _given(from_files.pyfim(from_files.pyfim_rules), files, min_count, RULES_CONFIDENCE)
    return Job(call, commands, peers, lambda out: [*digest(read_rules(out))])


def recommend(files: Files, min_count: int, *, one_basket=False) -> Job:
    """From stored rules. Ties are broken differently, so only the numbers of picks are compared."""
    stored = _stored_rules(files, min_count)
    with files.source.open() as lines:
        basket = max((next(lines).split() for _ in range(10)), key=len)

    def call(**how) -> None:
        baskets = basket if one_basket else fimdist.read(files.source)
        pq.write_table(fimdist.load(stored).recommend(baskets, by="lift", **how), files.out)

    given = basket if one_basket else ["--baskets", files.source]
    command = ["recommend", stored, *given, "--by", "lift", "--out", files.out]
    carts = basket if one_basket else files.source
    peer = partial(from_files.rusket_recommendations, stored, files.out, carts)
    return Job(call, [command], {"rusket": peer}, lambda out: [pq.read_metadata(out).num_rows])


def forecast(files: Files, _: int) -> Job:
    """The frequent items at the last threshold are compared; the suite `forecast` does the rest."""

    def call(**how) -> None:
        ladder = fimdist.forecast(files.source, **how)
        files.out.write_text(json.dumps({"thresholds": ladder.to_pylist()}))

    def answer(out: Path) -> list:
        return [json.loads(out.read_text())["thresholds"][-1]["items"]]

    peers = _given(from_files.pyfim(from_files.pyfim_spectrum), files, LAST_FORECAST_COUNT)
    return Job(call, [["forecast", files.source, "--json"]], peers, answer)


def report(files: Files, min_count: int) -> Job:
    stored = _stored_rules(files, min_count)
    return Job(
        lambda: fimdist.load(stored).report(files.out),
        [["report", stored, "--out", files.out]],
        peers={},
        answer=lambda out: [len(fimdist.load(stored)), out.stat().st_size],
        runs_tasks=False,
    )


def _mine(files: Files, **query) -> Job:
    def call(**how) -> None:
        fimdist.mine(
            fimdist.read(files.source, **files.read_options), out=files.out, **query, **how
        )

    command = ["mine", files.source, *flags(**files.read_options, **query, out=files.out)]
    return Job(call, [command], {}, lambda out: [*digest(read_itemsets(out))])


def _given(peers: dict[str, Callable], files: Files, *query) -> dict[str, Peer]:
    return {name: partial(peer, files.source, files.out, *query) for name, peer in peers.items()}


def _stored_rules(files: Files, min_count: int) -> Path:
    stored = files.scratch / f"rules of {files.source.stem} at {min_count}"
    if not stored.exists():
        fimdist.mine(files.source, min_count=min_count).rules(out=stored)
    return stored
