"""`Transactions`: an input and how to read it, cut into partitions when a run asks for them."""

import hashlib
from functools import partial
from pathlib import PureWindowsPath
from urllib.parse import urlparse

import pyarrow as pa

from fimdist.core.labels.encoding import common_type
from fimdist.runtime.run import Run
from fimdist.runtime.spill.spill_files import Spill
from fimdist.sources.batch import Partition
from fimdist.sources.hints import Hints, stable_repr
from fimdist.sources.piece import Chain, balance
from fimdist.sources.prepare.labels import SplitCells
from fimdist.sources.source import Source
from fimdist.sources.staging import Pass, spool

# A few partitions a worker even out their ends, while each pays once for its labels.
_PARTITIONS_PER_WORKER = 4
# In items. Less is not worth a task; more is too much to redo after a fault.
_SMALLEST_PARTITION = 1 << 18
_LARGEST_PARTITION = 1 << 25


class Transactions:
    """Input that `fimdist.read` has found. Its rows are read only when it is mined."""

    def __init__(self, source: Source, hints: Hints) -> None:
        self._source, self._hints = source, hints
        self._layout = hints.layout
        self._spills: dict[int, list[Spill]] = {}  # by the id of a run's storage

    def __repr__(self) -> str:
        given = {
            key: value for key, value in self._hints._asdict().items() if value not in (None, ())
        }
        options = "".join(f", {key}={value!r}" for key, value in given.items())
        return f"<Transactions from {self._source.name}{options}>"

    @property
    def layout(self) -> str:
        """As given or inferred. Only a run shows that of a Dask collection."""
        if self._layout or self._source.deferred() is not None:
            return self._layout or "unknown"
        return self._source.pieces[0].layout.kind

    def file_names(self) -> list[str]:
        """Each file's own name. Results are passed on, so folders, keys and queries stay out."""
        shown = self._source.file_names()
        paths = (urlparse(name).path if "://" in name else name for name in shown)
        return [PureWindowsPath(path).name for path in paths]  # It splits at / and at \.

    def fingerprint(self) -> str:
        """Changes with the input, and with how it is read."""
        identity = f"({self._source.identity()!r}, {stable_repr(self._hints, released=7)})"
        return hashlib.sha256(identity.encode()).hexdigest()

    def check_unchanged(self) -> None:
        """Raise an error if a file has changed since `partitions` was called."""
        self._source.check_unchanged()

    def partitions(self, run: Run, keys: bool = False, values: bool = False) -> list[Partition]:
        """The same list each time that a run is resumed. It may take a pass over the input.

        Batches of order lines have their `keys` and `values` only on request.
        """
        partitions = self._partitions(run, keys, values)
        if sep := self._hints.item_sep:
            return [SplitCells(whole, sep, self._hints.layout == "table") for whole in partitions]
        return partitions

    def _partitions(self, run: Run, keys: bool, values: bool) -> list[Partition]:
        source = self._source
        source.refresh()
        run.require_visible(source.locations())
        size_for = partial(_partition_size, run.remember("readers", lambda: run.workers))
        inputs, items = source.deferred(), 0
        on_driver = source.one_pass or not (source.portable or run.local)
        if inputs is None:
            items = sum(piece.size for piece in source.pieces)
            inputs = balance(source.pieces, size_for(items))
            kinds = [piece.label_type for piece in source.pieces]
            known = all(kind is not None for kind in kinds)
            if self.layout != "long" and known and not on_driver:
                return _at_least_one([Chain(pieces, common_type(kinds)) for pieces in inputs])
        first_pass = Pass(run, inputs, on_driver)
        if self._hints.layout == "long":
            from fimdist.sources.order_lines.partitioning import LineColumns, group

            columns = LineColumns(len(self._hints.transaction), 0, keys, values)
            staged = group(first_pass, columns, items, size_for)
        else:
            staged = spool(first_pass, size_for)
        self._layout, self._spills[id(run.storage)] = staged.layout, staged.spills
        return _at_least_one(staged.partitions)

    def release(self, run: Run) -> None:
        """Delete what `partitions` spilled, once they have all been read."""
        run.storage.delete(self._spills.pop(id(run.storage), []))


def _partition_size(workers: int, items: int) -> int:
    share = -(-items // (workers * _PARTITIONS_PER_WORKER))
    return min(max(share, _SMALLEST_PARTITION), _LARGEST_PARTITION)


def _at_least_one(chains: list[Chain]) -> list[Partition]:
    return list(chains) or [Chain([], pa.string())]
