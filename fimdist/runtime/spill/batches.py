"""Batches of coded rows, spilled as they come and read back in the same order."""

from collections.abc import Iterable, Iterator

from fimdist.core.coded import Batcher, Columns, from_block, n_rows, to_block
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage


def spill_batches(storage: Storage, name: str, batches: Iterable[tuple]) -> Spill:
    with storage.spill(name) as writer:
        for rows in filter(n_rows, batches):
            writer.add(0, *to_block(rows))
    return writer.spill


def spill_joined(storage: Storage, name: str, batches: Iterable[tuple], max_codes: int) -> Spill:
    """As `spill_batches`, with small batches joined into blocks of up to `max_codes`."""
    with (
        storage.spill(name) as writer,
        Batcher[tuple](lambda rows: writer.add(0, *to_block(rows)), max_codes) as batcher,
    ):
        for rows in batches:
            batcher.add(rows)
    return writer.spill


def read_batches(
    storage: Storage, kind: type[Columns], spills: Iterable[Spill]
) -> Iterator[Columns]:
    return (from_block(kind, block) for block in storage.read(spills))
