"""The example of El-Hajj and Zaïane (2003): Table 1, and the trees of Figures 3 to 5."""

import pytest

from fimdist.engines.cofi import engine
from fimdist.engines.cofi.prefix_tree import END, NODE, PARENT, PARTICIPATION, SLOT, SUPPORT
from fimdist.engines.database.loading import Loader
from fimdist.engines.search.frames import write_task
from fimdist.engines.search.state import ALL, NO_LIMIT, TARGETS, Goal
from fimdist.engines.search.workspace import Workspace
from fimdist.engines.task import Node, Task
from tests.engines.harness import encode, mine

TABLE_1 = (
    "AGDCB BCHED BDEAM CEFAN ABNOP ACQRG ACHIG LEFKB AFMNO "
    "CFPGR ADBHI DEBKL MDCGO CFPQJ BDEFI JEBAD AKEFC CDLBA"
)
BASKETS = [[ord(letter) for letter in basket] for basket in TABLE_1.split()]


def mined_cofi_tree(letter):
    """{path from the root: (support, participation)}, as the engine leaves it in its arena."""
    labels, counts, blocks = encode(BASKETS, [1] * len(BASKETS), 5)
    item = labels.index(ord(letter))
    task = Task(Node.root(counts, (), len(BASKETS)), item, item + 1)
    search = Workspace(1 << 20, len(labels)).new_search(Goal(ALL, 5), len(labels), len(labels))
    write_task(search, task)
    engine.plant(search, Loader(search, task, lambda: blocks, len(labels)).load_rows())
    engine.resume(search, NO_LIMIT)
    start = search.progress[0]["cofi_tree"]
    nodes = search.cells[start:][: search.cells[start + END]].reshape(-1, NODE).tolist()
    names = [chr(labels[i]) for i in search.columns["item"][search.frames[1]["columns"] :][:2]]
    spelled = [letter]
    for node in nodes[1:]:
        spelled.append(spelled[node[PARENT] // NODE] + names[node[SLOT]])
    return {path: (n[SUPPORT], n[PARTICIPATION]) for path, n in zip(spelled, nodes, strict=True)}


def test_the_e_cofi_tree():
    assert mined_cofi_tree("E") == {"E": (8, 6), "ED": (5, 5), "EDB": (5, 5), "EB": (1, 1)}


def test_the_d_cofi_tree():
    assert mined_cofi_tree("D") == {"D": (9, 8), "DB": (8, 8), "DBA": (5, 5)}


@pytest.mark.parametrize("algorithm", ["afopt", "cofi"])
@pytest.mark.parametrize(("min_count", "sizes"), [(4, [20, 17, 8]), (5, [16, 13, 5])])
def test_table_1(algorithm, min_count, sizes):
    goals = [Goal(target, min_count) for target in TARGETS.values()]
    assert [len(mine(BASKETS, goal, algorithm=algorithm).itemsets) for goal in goals] == sizes
