"""A first pass over the input, for transactions that the job cannot read where they lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import pyarrow as pa

from fimdist.core.labels.encoding import common_type
from fimdist.errors import InputError
from fimdist.runtime.records import recorded
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import SpilledBatches
from fimdist.sources.piece import Chain, Piece, cast_labels, pack

# A spooled batch is one block of spill, which should have a few MB.
_ITEMS_PER_BLOCK = 1 << 19
_BYTES_PER_ITEM = 2


@dataclass
class Pass:
    """Lists of pieces, or Dask tasks that give them, each to be read by one task."""

    run: Run
    inputs: Sequence[Any]
    on_driver: bool

    def apply(self, stage: str, function: Callable, *args: Any) -> list:
        """The results of function(pieces, storage, task name, *args)."""
        tasks = [
            Task(name := f"{stage}-{at}", function, (pieces, self.run.storage, name, *args))
            for at, pieces in enumerate(self.inputs)
        ]
        if self.on_driver:
            return self.run.remember(stage, lambda: [task.function(*task.args) for task in tasks])
        return list(self.run.stage(stage, tasks).values())


class Prepared(NamedTuple):
    """What a first pass has found out about the rows."""

    about: dict[str, Any]  # fields of a `Summary`
    item_names: list[Spill] | None  # with `item_name`, blocks of codes, names and their counts


class Staged(NamedTuple):
    layout: str
    partitions: list[Chain]
    spills: list[Spill]


@recorded
class Spool(NamedTuple):
    spill: Spill
    layouts: list[str]
    labels: list[pa.Array]  # an empty array of each type of label


def spool(first_pass: Pass, partition_size: Callable[[int], int]) -> Staged:
    """Copy the transactions to spill, where any worker can read them, and more than once."""
    spools: list[Spool] = first_pass.apply("read", _spool)
    layouts = sorted({layout for spool in spools for layout in spool.layouts}) or ["baskets"]
    if len(layouts) > 1:
        raise InputError(f"parts of the input are {' and '.join(layouts)}; pass layout=...")
    kind = common_type(labels.type for spool in spools for labels in spool.labels)
    spills = [spool.spill for spool in spools]
    blocks = [
        (
            SpilledBatches(first_pass.run.storage, spill.select(range(key, key + 1))),
            size // _BYTES_PER_ITEM,
        )
        for spill in spills
        for key, size in enumerate(spill.sizes.tolist())
    ]
    size = partition_size(sum(size for _, size in blocks))
    return Staged(layouts[0], [Chain(parts, kind) for parts in pack(blocks, size)], spills)


def _spool(pieces: list[Piece], storage: Storage, name: str) -> Spool:
    kinds, key = set(), 0
    with storage.spill(name) as writer:
        for piece in pieces:
            for batch in piece.batches(_ITEMS_PER_BLOCK):
                labels = cast_labels(batch.labels, piece.label_type or batch.labels.type)
                writer.add(key, *batch._replace(labels=labels).to_block())
                kinds |= {labels.type} if len(labels) else set()
                key += 1
    layouts = [piece.layout.kind for piece in pieces]
    return Spool(writer.spill, layouts, [pa.nulls(0, kind) for kind in kinds])
