"""Peers that count given itemsets. Each prepares both as sparse matrices before it is timed."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from benchmarks.forms import read_baskets
from benchmarks.peers import Call
from benchmarks.peers.in_memory import one_hot

# The product has an entry for each itemset that shares any item with a basket, so it is made a few
# baskets at a time: this many entries at most.
_PRODUCT_ENTRIES = 1 << 24

# Loads both files, and then answers each line of its input with the sum of the counts.
_ARULES = """
suppressMessages(library(arules))
files <- commandArgs(TRUE)
lists <- function(file) strsplit(readLines(file), " ")
baskets <- transactions(lists(files[1]))
itemsets <- encode(lists(files[2]), itemLabels(baskets))
requests <- file("stdin", "r")
cat("ready\\n")
while (length(readLines(requests, 1))) {
  cat(format(sum(support(itemsets, baskets, type = "absolute") + 0), scientific = FALSE), "\\n")
}
"""


def scipy_counts(text: Path, result: Path) -> Call:
    strips, width = _product(text, result)
    return lambda: int(
        sum(np.bincount(p.indices[whole], minlength=width) for p, whole in strips()).sum()
    )


def scipy_matrix(text: Path, result: Path) -> Call:
    from scipy.sparse import vstack

    strips, _ = _product(text, result)

    def call() -> int:
        parts = []
        for shared, whole in strips():
            shared.data = whole
            shared.eliminate_zeros()
            parts.append(shared.copy())  # which lets the product's memory go
        return vstack(parts).nnz

    return call


def arules_support(text: Path, result: Path) -> Call:
    with tempfile.NamedTemporaryFile("w") as listing:
        itemsets = pq.read_table(result)["items"].to_pylist()
        listing.writelines(" ".join(map(str, items)) + "\n" for items in itemsets)
        listing.flush()
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        session = subprocess.Popen(["Rscript", "-e", _ARULES, text, listing.name], **pipes)
        session.stdout.readline()

    def call() -> int:
        print(file=session.stdin, flush=True)
        return int(session.stdout.readline())

    return call


def _product(text: Path, result: Path) -> tuple:
    """Strips of baskets times itemsets, with a mask of the entries that have all the items."""
    baskets = one_hot(read_baskets(text)).astype(np.int8)
    itemsets = one_hot(pq.read_table(result)["items"].combine_chunks()).astype(np.int8)
    itemsets.resize(itemsets.shape[0], baskets.shape[1])
    lengths, columns = np.diff(itemsets.indptr).astype(np.int8), itemsets.T.tocsr()
    step = max(1, _PRODUCT_ENTRIES // len(lengths))

    def strips() -> Iterator[tuple]:
        for start in range(0, baskets.shape[0], step):
            shared = baskets[start : start + step] @ columns
            yield shared, shared.data == lengths[shared.indices]

    return strips, len(lengths)
