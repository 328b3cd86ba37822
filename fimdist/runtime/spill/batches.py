"""Batches of coded rows, spilled as they come and read back in the same order."""

from collections.abc import Iterable, Iterator

from fimdist.core.coded import Columns, from_block, n_rows, to_block
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage


def spill_batches(storage: Storage, name: str, batches: Iterable[tuple]) -> Spill:
    with storage.spill(name) as writer:
        for rows in filter(n_rows, batches):
            writer.add(0, *to_block(rows))
    return writer.spill


def read_batches(
    storage: Storage, kind: type[Columns], spills: Iterable[Spill]
) -> Iterator[Columns]:
    return (from_block(kind, block) for block in storage.read(spills))
