"""Peers that do a whole job, from the file that fimdist reads to a file like the one it writes."""

import gc
import json
from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa

from benchmarks.peers import PYFIM_OPTIONS, PYFIM_TARGETS, Call, support
from benchmarks.peers.files import Lists, read, write_itemsets


def _pyfim(algorithm: str, baskets: Lists, min_count: int, **options):
    import fim

    gc.disable()  # It would scan the millions of lists again and again.
    rows = baskets._replace(labels=None).series().to_list()
    return getattr(fim, algorithm)(rows, supp=-min_count, **PYFIM_OPTIONS[algorithm], **options)


def pyfim_itemsets(algorithm: str, source: Path, out: Path, min_count: int, target="all") -> Call:
    def call() -> None:
        baskets = read(source)
        found = _pyfim(algorithm, baskets, min_count, target=PYFIM_TARGETS[target])
        items = Lists.of_tuples([itemset for itemset, _ in found], baskets.labels)
        counts = np.array([count for _, count in found])
        write_itemsets(items, counts, len(baskets.offsets) - 1, out)

    return call


def pyfim_rules(algorithm: str, source: Path, out: Path, min_count: int, confidence: float) -> Call:
    def call() -> None:
        baskets = read(source)
        # Mode "o" counts a rule's support as we do, over both of its sides.
        query = {"target": "r", "mode": "o", "zmin": 2, "conf": 100 * confidence}
        found = _pyfim(algorithm, baskets, min_count, report="acl", **query)
        heads, bodies, *measures = zip(*found, strict=True)
        sides = {
            "antecedent": Lists.of_tuples(bodies, baskets.labels).series(),
            "consequent": Lists(
                np.arange(len(heads) + 1), np.array(heads), baskets.labels
            ).series(),
        }
        columns = sides | dict(zip(("count", "confidence", "lift"), measures, strict=True))
        pl.DataFrame(columns).write_parquet(out, compression="snappy")

    return call


def pyfim_spectrum(algorithm: str, source: Path, out: Path, min_count: int) -> Call:
    """The number of itemsets of each length and count: an exact forecast, down to `min_count`."""

    def call() -> None:
        spectrum = dict(_pyfim(algorithm, read(source), min_count, report="#"))
        items = sum(number for (length, _), number in spectrum.items() if length == 1)
        step = {"min_count": min_count, "items": int(items), "itemsets": sum(spectrum.values())}
        out.write_text(json.dumps({"thresholds": [step]}))

    return call


def rusket_itemsets(algorithm: str, source: Path, out: Path, min_count: int, target="all") -> Call:
    """The algorithm settles the target: LCM's is "closed"."""
    import rusket
    from scipy.sparse import csr_matrix

    import_module("pandas")  # rusket would import it during the call.

    def call() -> None:
        offsets, items, labels = read(source)
        matrix = csr_matrix((np.ones(len(items), bool), items.astype(np.int32), offsets))
        matrix.sort_indices()
        rows = matrix.shape[0]
        miner = getattr(rusket, algorithm)
        found = miner(matrix, min_support=support(min_count, rows), use_colnames=False).mine()
        lists = pa.array(found["itemsets"])
        itemsets = Lists(lists.offsets.to_numpy(), lists.values.to_numpy(), labels)
        write_itemsets(itemsets, np.rint(found["support"].to_numpy() * rows).astype(int), rows, out)

    return call


def rusket_recommendations(rules: Path, out: Path, baskets: Path | list[str]) -> Call:
    import pandas as pd
    from rusket.model import RuleMinerMixin

    class StoredRules(RuleMinerMixin):
        def association_rules(self, **_) -> pd.DataFrame:
            frame = pd.read_parquet(
                rules, columns=["antecedent", "consequent", "lift", "confidence"]
            )
            return frame.rename(columns={"antecedent": "antecedents", "consequent": "consequents"})

    def call() -> None:
        carts = [baskets] if isinstance(baskets, list) else map(str.split, baskets.open())
        picks = map(StoredRules().recommend_for_cart, carts)
        rows = [(basket, item) for basket, items in enumerate(picks) for item in items]
        pl.DataFrame(rows, ["basket", "item"], orient="row").write_parquet(out)

    return call


def pyfim(job) -> dict[str, partial]:
    """A job by each of pyfim's algorithms."""
    return {f"pyfim {algorithm}": partial(job, algorithm) for algorithm in PYFIM_OPTIONS}


def rusket(*algorithms: str) -> dict[str, partial]:
    return {f"rusket {name.lower()}": partial(rusket_itemsets, name) for name in algorithms}
