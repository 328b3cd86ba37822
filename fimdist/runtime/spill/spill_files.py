"""Spill: keyed blocks that one task writes and later tasks read.

A spill file is Parquet with one binary column, and a row group of one cell for each block. The
`Spill` that its writer returns says where each cell lies, so a reader that wants a few keys from
each of many files fetches just those bytes and parses no footer.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from contextvars import ContextVar
from itertools import chain, groupby
from operator import itemgetter
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from fimdist.errors import RunError
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.locations import Location, redacted_errors, writing
from fimdist.runtime.records import recorded
from fimdist.runtime.spill.blocks import Block, decode, encode, read_only

# What Python spends on the tuple and array objects of a held block.
_BLOCK_OVERHEAD_BYTES = 600
_SCHEMA = pa.schema([pa.field("block", pa.binary(), nullable=False)])

file_sizes: ContextVar[list[int]] = ContextVar("file_sizes")
"""Collects the sizes of the spill files that the current task, or the driver, has written."""


class DamagedWork(RunError):
    """A file that an earlier task wrote is missing, or is not as it was written."""

    @classmethod
    def at(cls, file: Location, cause: str) -> "DamagedWork":
        return cls(
            f"the work file {file} is damaged ({cause}); "
            "run the same command again, and the work will be redone"
        )


class Place(NamedTuple):
    number: int
    offset: int
    length: int


@recorded
class Spill(NamedTuple):
    """Where some blocks are. Each array has an entry per block."""

    names: tuple[str, ...]
    """Of the writers, and of their files."""
    keys: NDArray[np.int64]
    sizes: NDArray[np.int64]
    """Bytes in memory."""
    places: NDArray[np.int64]
    """Rows of: index in `names`, number among that writer's blocks, offset and length in its
    file. The length is 0 for a block that is only held in memory."""

    @classmethod
    def join(cls, spills: Sequence["Spill"]) -> "Spill":
        """The blocks of all, in order. For a shuffle, this is far less to select from and send."""
        none = cls((), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros((0, 4), np.int64))
        names, *columns = zip(none, *spills, strict=True)
        keys, sizes, places = map(np.concatenate, columns)
        firsts = np.cumsum([len(own) for own in names])[:-1]
        places[:, 0] += np.repeat(firsts, [len(spill.keys) for spill in spills])
        return cls(tuple(chain.from_iterable(names)), keys, sizes, places)

    def select(self, keys: range) -> "Spill":
        """Only the blocks with these keys, which is less to send to a task."""
        wanted = np.flatnonzero((self.keys >= keys.start) & (self.keys < keys.stop))
        if keys.step != 1:
            wanted = wanted[(self.keys[wanted] - keys.start) % keys.step == 0]
        return Spill(self.names, self.keys[wanted], self.sizes[wanted], self.places[wanted])

    def files(self) -> set[str]:
        """The names of the writers that put any of these blocks on disk."""
        writers, _, _, lengths = self.places.T
        return {self.names[writer] for writer in set(writers[lengths > 0].tolist())}

    def by_writer(self) -> Iterator[tuple[str, list[Place]]]:
        for writer, rows in groupby(self.places.tolist(), itemgetter(0)):
            yield self.names[writer], [Place(*row[1:]) for row in rows]


class HeldBlocks:
    """The blocks that stay in memory, up to a number of bytes."""

    def __init__(self, limit: int) -> None:
        self._room = limit
        self._blocks: dict[str, dict[int, Block]] = {}
        self._bytes: dict[str, int] = {}
        self._lock = threading.Lock()

    def hold(self, name: str, number: int, block: Block, size: int) -> bool:
        """Keep the block if there is room for it."""
        size += _BLOCK_OVERHEAD_BYTES
        with self._lock:
            if size > self._room:
                return False
            self._room -= size
            self._bytes[name] = self._bytes.get(name, 0) + size
            blocks = self._blocks.setdefault(name, {})
        blocks[number] = tuple(map(_detached, block))
        return True

    def of(self, name: str) -> dict[int, Block]:
        return self._blocks.get(name, {})

    def drop(self, name: str) -> None:
        with self._lock:
            self._blocks.pop(name, None)
            self._room += self._bytes.pop(name, 0)


def _detached(array: np.ndarray | pa.Array) -> np.ndarray | pa.Array:
    """The array in memory of its own, since a slice keeps the whole of its parent alive."""
    if isinstance(array, np.ndarray):
        return read_only(array if array.flags.owndata else array.copy())
    return pa.concat_arrays([array]) if array.get_total_buffer_size() > 2 * array.nbytes else array


class SpillFile:
    """A spill file that is being written."""

    def __init__(self, location: Location) -> None:
        import pyarrow.parquet as pq

        self.location = location
        self._lengths: list[int] = []
        self._metadata: list[pq.FileMetaData] = []
        with writing(location):
            self._writer = pq.ParquetWriter(
                location.path,
                _SCHEMA,
                filesystem=location.filesystem,
                compression="none",
                use_dictionary=False,
                write_statistics=False,
                metadata_collector=self._metadata,
            )

    def append(self, block: Block) -> None:
        cell = encode(block)
        offsets = np.array([0, len(cell)], np.int32)
        buffers = [None, pa.py_buffer(offsets), pa.py_buffer(cell)]
        column = pa.Array.from_buffers(pa.binary(), 1, buffers)
        with writing(self.location):
            self._writer.write_table(pa.Table.from_arrays([column], schema=_SCHEMA))
        self._lengths.append(len(cell))

    def close(self) -> list[tuple[int, int]]:
        """Finish the file, and return the offset and length of each cell."""
        try:
            with writing(self.location):
                self._writer.close()
        except RunError:
            self.abandon()
            raise
        cells = []
        for group, length in enumerate(self._lengths):
            # A plain, uncompressed column chunk ends with the bytes of its last value.
            chunk = self._metadata[0].row_group(group).column(0)
            cells.append((chunk.data_page_offset + chunk.total_compressed_size - length, length))
        file_sizes.get([]).append(sum(cells[-1]))
        return cells

    def abandon(self) -> None:
        """Remove the file, whatever state a failure left it in."""
        with suppress(OSError, RuntimeError):
            self._writer.close()
        self._writer.is_open = False  # Or it would try again when it is collected.
        self.location.delete_file()


def read_blocks(places: list[Place], held: dict[int, Block], file: Location) -> Iterator[Block]:
    """One writer's blocks: those in `held` from there, and the others from its file."""
    stream = None
    try:
        for number, offset, length in places:
            check_cancelled()
            if number in held:
                yield held[number]
                continue
            with redacted_errors():
                stream = stream or file.filesystem.open_input_file(file.path)
                if offset + length > stream.size():
                    raise ValueError("it is cut short")
                yield decode(stream.read_at(length, offset))
    except FileNotFoundError:
        raise DamagedWork.at(file, "it is missing") from None
    except ValueError as error:
        raise DamagedWork.at(file, str(error)) from None
    finally:
        if stream is not None:
            stream.close()
