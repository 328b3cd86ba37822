"""From a task to the first frame of a search, and from any frame back to a task."""

import numpy as np

from fimdist.engines.search.state import ALL, LEAVES, Search
from fimdist.engines.task import Node, Task


def write_task(search: Search, task: Task) -> None:
    """Make frame 0 the task, as yet without a database."""
    node, frame = task.node, search.frames[0]
    n_items = visible_items(search.goal.target, task)
    search.head[: len(node.head)] = node.head
    search.optional[: len(node.optional)] = node.optional
    search.columns["item"][:n_items] = node.items[:n_items]
    search.columns["count"][:n_items] = node.counts[:n_items]
    frame["kind"], frame["count"], frame["keyed"] = LEAVES, node.support, node.keyed
    frame["is_root"] = node.is_root
    frame["n_head"], frame["n_optional"] = len(node.head), len(node.optional)
    frame["n_items"], frame["n_tail"] = n_items, min(n_items, node.n_tail)
    frame["stop"], frame["next"] = task.start, task.stop
    frame["top"], frame["pairs"], frame["stored"] = 0, 0, False
    frame["witnessed"] = search.goal.target != ALL and not node.keyed


def visible_items(target: int, task: Task) -> int:
    """How many of the node's items the task needs."""
    return task.stop if target == ALL or task.node.keyed else len(task.node.items)


def read_node(search: Search, depth: int, origin: Node) -> Node:
    """The node of a frame, in a search that began at `origin`."""
    if depth == 0:
        return origin
    frame = search.frames[depth]
    columns = search.columns[frame["columns"] :][: frame["n_items"]]
    if frame["stored"]:
        # The store stays behind, so the items of all earlier branches become witnesses.
        above = search.frames[search.progress["store_depth"][0] : depth]
        earlier = [search.columns[up["columns"] :][up["next"] + 1 : up["n_tail"]] for up in above]
        columns = np.concatenate([columns, *earlier])
    return Node(
        head=tuple(search.head[: frame["n_head"]].tolist()),
        optional=tuple(search.optional[: frame["n_optional"]].tolist()),
        support=int(frame["count"]),
        items=columns["item"].copy(),
        counts=columns["count"].copy(),
        n_tail=int(frame["n_tail"]),
        keyed=False,
        n_given=origin.n_given,
        n_pivots=origin.pivots.stop,
    )


def take_rest(search: Search, depth: int, origin: Node) -> Task:
    """Take the branches that a frame has not begun away from it."""
    frame = search.frames[depth]
    rest = Task(read_node(search, depth, origin), int(frame["stop"]), int(frame["next"]))
    frame["stop"] = frame["next"]
    return rest
