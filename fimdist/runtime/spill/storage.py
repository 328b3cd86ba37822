"""Where tasks put what they make: spill for later tasks, and the parts of the result."""

import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.locations import Location, for_each, locate, unique_token, writing
from fimdist.runtime.spill.blocks import Block
from fimdist.runtime.spill.checksums import CHUNK_BYTES, Checksummed, part_checksums
from fimdist.runtime.spill.scratch import ScratchFolder, remove_abandoned, scratch_root
from fimdist.runtime.spill.spill_files import HeldBlocks, Spill, SpillFile, read_blocks

PART_NAME = re.compile(r"part-[\w-]*\.[0-9a-f]{12}\.parquet")
# File names may have 255 bytes.
_LONGEST_STEM = 200


class PartFile(NamedTuple):
    """A Parquet part of the result: its file name, and the stream to write it to."""

    name: str
    stream: pa.NativeFile


class Storage:
    """A run's work folder. It pickles, less the blocks that it holds in memory.

    A durable storage, one with a folder for `parts`, writes every block so that a later run can
    resume. Any other writes only what `shared_bytes` has no room for.
    """

    def __init__(
        self, folder: Location, shared_bytes: int = 0, parts: Location | None = None
    ) -> None:
        self.folder = folder
        self.shared_bytes = shared_bytes
        self.parts = parts
        self.durable = parts is not None
        self._held = HeldBlocks(shared_bytes)
        self._has_folder = False
        self._scratch: ScratchFolder | None = None
        self._outer: Storage | None = None
        self._making = threading.Lock()

    @classmethod
    def temporary(cls, work_dir: str | None, shared_bytes: int) -> "Storage":
        """A storage whose folder appears when it is first needed, and goes with this object."""
        root = scratch_root() if work_dir is None else locate(work_dir)
        remove_abandoned(root)
        return cls(root / f"fimdist-{unique_token()}", shared_bytes)

    def inner(self, shared_bytes: int) -> "Storage":
        """A temporary storage within this one's folder."""
        storage = Storage(self.folder / f"task-{unique_token()}", shared_bytes)
        storage._outer = self
        return storage

    def __reduce__(self) -> tuple[Any, ...]:
        # Only the original makes and removes the folder, and has made it before it is sent.
        return Storage, (self.folder, 0, self.parts), {"_has_folder": True}

    def make_folder(self) -> None:
        with self._making:
            if self._has_folder:
                return
            if self._outer:
                self._outer.make_folder()
            if self.durable:
                self.folder.make_folder(private=True)
            else:
                self._scratch = ScratchFolder(self.folder)
            self._has_folder = True

    def discard(self) -> None:
        """Remove a temporary storage's spill now."""
        self._held = HeldBlocks(0)
        if self._scratch:
            self._scratch.remove()

    def spill(self, name: str) -> "SpillWriter":
        """A writer, to use in a `with`. Each call writes its own file, so a task may run twice."""
        return SpillWriter(self, _file_name(name))

    def read(self, spills: Iterable[Spill], keys: range | None = None) -> Iterator[Block]:
        """The blocks with these keys, read-only: by spill, and then in the order of adding."""
        for spill in spills:
            wanted = spill if keys is None else spill.select(keys)
            for name, places in wanted.by_writer():
                yield from read_blocks(places, self._held.of(name), self.folder / name)

    def delete(self, spills: Iterable[Spill]) -> None:
        """Give back the memory and disk of whole spills that no unfinished task reads."""
        files = set()
        for spill in spills:
            for name in spill.names:
                self._held.drop(name)
            files.update(spill.files())
        for_each(Location.delete_file, (self.folder / name for name in files))

    @contextmanager
    def part(self, name: str) -> Iterator[PartFile]:
        """A new part for `out`. It joins the result only if the commit names it."""
        assert self.parts is not None, "only a durable storage has parts"
        file = self.parts / _file_name(f"part-{name}")
        try:
            with writing(file), file.filesystem.open_output_stream(file.path) as stream:
                summed = Checksummed(stream)
                with pa.output_stream(summed, buffer_size=CHUNK_BYTES) as buffered:
                    yield PartFile(file.name, buffered)
        except BaseException:
            file.delete_file()
            raise
        part_checksums.get({})[file.name] = summed.checksum()


class SpillWriter:
    """Takes keyed blocks. After its `with` has ended, `spill` says where they are."""

    spill: Spill

    def __init__(self, storage: Storage, name: str) -> None:
        self._storage = storage
        self._name = name
        self._file: SpillFile | None = None
        self._keys: list[int] = []
        self._sizes: list[int] = []
        self._written: list[int] = []

    def __enter__(self) -> "SpillWriter":
        return self

    def add(self, key: int, *arrays: np.ndarray | pa.Array) -> None:
        """Add a block, which the caller must not change afterwards.

        Writing one takes up to three times its size for a moment, so keep blocks to a few MB.
        """
        check_cancelled()
        storage, number = self._storage, len(self._keys)
        size = sum(array.nbytes for array in arrays)
        if not storage._held.hold(self._name, number, arrays, size) or storage.durable:
            if self._file is None:
                storage.make_folder()
                self._file = SpillFile(storage.folder / self._name)
            self._file.append(arrays)
            self._written.append(number)
        self._keys.append(key)
        self._sizes.append(size)

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        if failure:
            self._storage._held.drop(self._name)
            if self._file:
                self._file.abandon()
            return
        places = np.zeros((len(self._keys), 4), np.int64)
        places[:, 1] = np.arange(len(places))
        if self._file:
            places[self._written, 2:] = self._file.close()
        keys, sizes = np.array([self._keys, self._sizes], np.int64)
        self.spill = Spill((self._name,), keys, sizes, places)


def _file_name(name: str) -> str:
    stem = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:_LONGEST_STEM]
    return f"{stem}.{unique_token()}.parquet"
