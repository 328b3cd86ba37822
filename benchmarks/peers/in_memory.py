"""Peers that mine baskets in memory. Each prepares its input, and its call counts the itemsets."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.forms import read_baskets
from benchmarks.peers import PYFIM_OPTIONS, PYFIM_TARGETS, Call, support


def load(peer: Callable[..., Call], text: Path, min_count: int, target: str) -> Call:
    return peer(read_baskets(text), min_count, target)


def _pyfim(algorithm: str, baskets: pa.Array, min_count: int, target: str) -> Call:
    import fim

    # Without an empty transaction, pyfim leaves out the items that are in every row.
    rows = [*baskets.to_pylist(), []]
    mine, options = getattr(fim, algorithm), PYFIM_OPTIONS[algorithm]

    def call() -> int:
        spectrum = mine(rows, target=PYFIM_TARGETS[target], supp=-min_count, report="#", **options)
        return int(sum(dict(spectrum).values()))

    return call


def pyfim_eclat(baskets: pa.Array, min_count: int, target: str) -> Call:
    return _pyfim("eclat", baskets, min_count, target)


def pyfim_fpgrowth(baskets: pa.Array, min_count: int, target: str) -> Call:
    return _pyfim("fpgrowth", baskets, min_count, target)


def rusket(baskets: pa.Array, min_count: int, target: str) -> Call:
    from rusket import fpgrowth

    matrix = one_hot(baskets)
    return lambda: len(fpgrowth(matrix, min_support=support(min_count, len(baskets))))


def mlxtend(baskets: pa.Array, min_count: int, target: str) -> Call:
    import pandas as pd
    from mlxtend.frequent_patterns import fpgrowth

    frame = pd.DataFrame(one_hot(baskets).toarray())
    return lambda: len(fpgrowth(frame, min_support=support(min_count, len(baskets))))


def spark(baskets: pa.Array, min_count: int, target: str) -> Call:
    from pyspark.ml.fpm import FPGrowth
    from pyspark.sql import SparkSession

    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    settings = {
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.driver.host": "127.0.0.1",
        "spark.driver.memory": "4g",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
    }
    session = SparkSession.builder.master("local[2]").config(map=settings).getOrCreate()
    frame = session.createDataFrame(pa.table({"items": baskets})).cache()
    frame.count()
    miner = FPGrowth(minSupport=support(min_count, len(baskets)))
    return lambda: miner.fit(frame).freqItemsets.count()


def one_hot(baskets: pa.Array):
    from scipy.sparse import csr_matrix

    items = np.array(baskets.flatten())
    matrix = csr_matrix((np.ones(len(items), bool), items, np.array(baskets.offsets)))
    matrix.sum_duplicates()
    return matrix
