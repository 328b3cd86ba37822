"""From a task to the first frame of a search, and from any frame back to a task."""

import numpy as np

from fimdist.engines.search.state import (
    ALL,
    BY_ELIMINATED,
    BY_MERGE,
    BY_STORE,
    LEAVES,
    NO_CHECK,
    Goal,
    Search,
)
from fimdist.engines.task import Node, SearchTask


def write_task(search: Search, task: SearchTask) -> None:
    """Make frame 0 the task, as yet without a database."""
    node, frame = task.node, search.frames[0]
    n_items = visible_items(search.goal, task)
    search.head[: len(node.head)] = node.head
    search.optional[: len(node.optional)] = node.optional
    search.columns["item"][:n_items] = node.items[:n_items]
    search.columns["count"][:n_items] = node.counts[:n_items]
    frame["representation"], frame["check"] = LEAVES, _check(search.goal, node)
    frame["count"], frame["is_root"] = node.support, node.is_root
    frame["n_head"], frame["n_optional"] = len(node.head), len(node.optional)
    frame["n_items"], frame["n_tail"] = n_items, min(n_items, node.n_tail)
    frame["stop"], frame["next"] = task.start, task.stop
    frame["top"], frame["pairs"] = 0, 0


def visible_items(goal: Goal, task: SearchTask) -> int:
    """How many of the node's items the task needs."""
    return len(task.node.items) if _check(goal, task.node) == BY_ELIMINATED else task.stop


def _check(goal: Goal, node: Node) -> int:
    if goal.target == ALL:
        return NO_CHECK
    return BY_MERGE if node.sharded else BY_ELIMINATED


def read_node(search: Search, depth: int, origin: Node) -> Node:
    """The node of a frame, in a search that began at `origin`."""
    if depth == 0:
        return origin
    frame, above = search.frames[depth], search.frames[:depth]
    # A store does not travel with the task, so the items that it stood for become columns again.
    eliminated = [
        search.columns[ancestor["columns"] :][ancestor["next"] + 1 : ancestor["n_tail"]]
        for ancestor in above[above["check"] == BY_STORE]
    ]
    columns = np.concatenate([search.columns[frame["columns"] :][: frame["n_items"]], *eliminated])
    return Node(
        head=tuple(search.head[: frame["n_head"]].tolist()),
        optional=tuple(search.optional[: frame["n_optional"]].tolist()),
        support=int(frame["count"]),
        items=columns["item"].copy(),
        counts=columns["count"].copy(),
        n_tail=int(frame["n_tail"]),
        sharded=False,
        n_given=origin.n_given,
        n_pivots=origin.pivots.stop,
    )


def take_rest(search: Search, depth: int, origin: Node) -> SearchTask:
    """Take the branches that a frame has not begun away from it."""
    frame = search.frames[depth]
    rest = SearchTask(read_node(search, depth, origin), int(frame["stop"]), int(frame["next"]))
    frame["stop"] = frame["next"]
    return rest
