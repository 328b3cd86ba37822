"""The example of El-Hajj and Zaïane (2003): Table 1, and the trees of Figures 3 to 5."""

import numpy as np
import pytest

from fimdist.core.jit.compiler import kernel
from fimdist.engines.cofi import cofi_tree, prefix_tree
from fimdist.engines.cofi.engine import Cofi
from fimdist.engines.cofi.prefix_tree import NODE, Nodes
from fimdist.engines.database.loading import Loader
from fimdist.engines.database.rows import HEADER
from fimdist.engines.search.frames import write_task
from fimdist.engines.search.state import ALL, TARGETS, Goal, Search
from fimdist.engines.search.workspace import Workspace
from fimdist.engines.task import Node, SearchTask
from tests.engines.harness import ALGORITHMS, encode, mine
from tests.engines.watching import names, watching

TABLE_1 = (
    "AGDCB BCHED BDEAM CEFAN ABNOP ACQRG ACHIG LEFKB AFMNO "
    "CFPGR ADBHI DEBKL MDCGO CFPQJ BDEFI JEBAD AKEFC CDLBA"
)
BASKETS = [[ord(letter) for letter in basket] for basket in TABLE_1.split()]


def fp_tree_chain(letter):
    """The search with the FP-tree, and for each node of the item: its path and its support."""
    labels, counts, blocks = encode(BASKETS, [1] * len(BASKETS), 6)
    task, n = SearchTask.whole(Node.root(counts, (), len(BASKETS))), len(labels)
    search = Workspace(1 << 20, n).new_search(Goal(ALL, 5), n)
    write_task(search, task)
    Cofi(search, 0, n).load(Loader(search, task, lambda: blocks, n))
    cells, slot = search.cells, labels.index(ord(letter))
    end = cells[search.frames[0]["fp_tree"]["chain_ends"] + slot]
    return search, [
        ("".join(chr(labels[item]) for item in cells[row + HEADER :][:above]), support)
        for row, above, support in cells[search.columns["at"][slot] : end].reshape(-1, 3).tolist()
    ]


def test_the_fp_tree():
    assert sorted(fp_tree_chain("E")[1]) == [("ABD", 2), ("AC", 2), ("B", 1), ("BCD", 1), ("BD", 2)]


@kernel
def _mine_cofi_tree(search: Search, arena: Nodes, end: int, support: int) -> tuple[int, int]:
    tree = prefix_tree.new_tree(search, arena, end, end, True)
    prefix_tree.make_root(tree, 0, end, support)
    n_nodes = cofi_tree.build(tree)
    cofi_tree.participate(tree, n_nodes)
    return len(arena) - len(tree.nodes), n_nodes


def mined_cofi_tree(letter):
    """{path from the root: (support, participation)}, for the items that are frequent with it."""
    search, chain = fp_tree_chain(letter)
    local = [item for item in "ABCD" if sum(n for path, n in chain if item in path) >= 5]
    paths = [([local.index(item) for item in path if item in local], n) for path, n in chain]
    rows = np.concatenate([[len(path), n, *path] for path, n in paths if path])
    search.cells[: len(rows)], arena = rows, search.cells.view(NODE)
    support = sum(ord(letter) in basket for basket in BASKETS)
    start, n_nodes = _mine_cofi_tree(search, arena, len(rows), support)
    nodes, spelled = arena[start:][:n_nodes], [letter]
    for node in nodes[1:]:
        spelled.append(spelled[node["parent"]] + local[node["slot"]])
    return dict(zip(spelled, nodes[["support", "participation"]].tolist(), strict=True))


def test_the_e_cofi_tree():
    assert mined_cofi_tree("E") == {"E": (8, 6), "ED": (5, 5), "EDB": (5, 5), "EB": (1, 1)}


def test_the_d_cofi_tree():
    assert mined_cofi_tree("D") == {"D": (9, 8), "DB": (8, 8), "DBA": (5, 5)}


def test_small_cofi_trees_are_mined_by_the_candidate_list():
    with watching() as seen:
        found = mine(BASKETS, Goal(ALL, 5), algorithm="cofi").itemsets
    assert found[frozenset(b"EDB")] == 5
    assert not names(seen, 1)


@pytest.mark.parametrize("algorithm", ALGORITHMS)
@pytest.mark.parametrize(("min_count", "sizes"), [(4, [20, 17, 8]), (5, [16, 13, 5])])
def test_table_1(algorithm, min_count, sizes):
    goals = [Goal(target, min_count) for target in TARGETS.values()]
    assert [len(mine(BASKETS, goal, algorithm=algorithm).itemsets) for goal in goals] == sizes
