"""`Transactions`: an input and how to read it, cut into partitions when a run asks for them."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import PureWindowsPath
from urllib.parse import urlparse

import pyarrow as pa

from fimdist.core.labels.encoding import common_type
from fimdist.errors import OptionError
from fimdist.runtime.parallelism import Parallelism
from fimdist.runtime.run import Run
from fimdist.runtime.spill.spill_files import Spill
from fimdist.sources.batch import Partition
from fimdist.sources.hints import Hints, stable_repr
from fimdist.sources.piece import Chain, balance
from fimdist.sources.prepare.labels import SplitCells
from fimdist.sources.source import Source
from fimdist.sources.staging import Pass, Prepared, spool

_SECONDS_PER_ITEM = 1.2e-8  # to parse and count
# In items. Less is not worth a task; more is too much to redo after a fault.
_SMALLEST_PARTITION = 1 << 18
_LARGEST_PARTITION = 1 << 25


class Transactions:
    """Input that `fimdist.read` has found. Its rows are read only when it is mined."""

    def __init__(self, source: Source, hints: Hints) -> None:
        self._source, self._hints = source, hints
        self._layout = hints.layout
        self._spills: dict[int, list[Spill]] = {}  # by the id of a run's storage
        self._prepared: dict[int, Prepared] = {}  # likewise

    def __repr__(self) -> str:
        options = "".join(f", {key}={value!r}" for key, value in self._hints.given().items())
        return f"<Transactions from {self._source.name}{options}>"

    @property
    def layout(self) -> str:
        """As given or inferred. Only a run shows that of a Dask collection."""
        if self._layout or self._source.deferred() is not None:
            return self._layout or "unknown"
        return self._source.pieces[0].layout.kind

    @property
    def group_by(self) -> tuple:
        """The columns to group by, as they were given."""
        return self._hints.group_by

    @property
    def key_names(self) -> tuple[str, ...]:
        """The columns that identify an order, if these are order lines."""
        return tuple(map(str, self._hints.transaction)) if self._hints.layout == "long" else ()

    @property
    def has_value(self) -> bool:
        return self._hints.value is not None

    @property
    def normalize(self) -> bool:
        return bool(self._hints.normalize)

    def group_names(self) -> tuple[str, ...]:
        """Those columns as the input spells them."""
        if self._source.deferred() is not None or not self._source.pieces:
            return tuple(map(str, self.group_by))
        layout = self._source.pieces[0].layout
        return tuple(layout.names_of(list(layout.preparation.groups)))

    def file_names(self) -> list[str]:
        """Each file's own name. Results are passed on, so folders, keys and queries stay out."""
        shown = self._source.file_names()
        paths = (urlparse(name).path if "://" in name else name for name in shown)
        return [PureWindowsPath(path).name for path in paths]  # It splits at / and at \.

    def binned_at(self, cut_points: Mapping[str, Sequence[float]]) -> "Transactions":
        """The same input with a result's bins, so that its items are those of the result."""
        if not cut_points:
            return self
        if self._hints.layout != "table":
            raise OptionError('the result has bins, so the data needs layout="table"')
        fixed = {name: tuple(cuts) for name, cuts in cut_points.items()}
        return Transactions(self._source, self._hints._replace(bins=tuple(fixed.items())))

    def prepared(self, run: Run) -> Prepared:
        """What was done to the rows, from `partitions` until `release`."""
        about, item_names = self._prepared.get(id(run.storage), ({}, None))
        given = self._hints.given()
        stated = {
            name: str(given[name]) for name in ("where", "item_name", "value") if name in given
        }
        ignored = {"ignore": list(map(str, given["ignore"]))} if "ignore" in given else {}
        merged = {"normalize": True} if given.get("normalize") else {}
        return Prepared(about | {"prepared": stated | ignored | merged}, item_names)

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
        source, hints = self._source, self._hints
        source.refresh()
        run.require_visible(source.locations())
        size_for = partial(_partition_size, run.remember("readers", lambda: run.parallelism))
        inputs, items = source.deferred(), 0
        on_driver = source.one_pass or not (source.portable or run.local)
        needs_preparing = hints.where or hints.bins or hints.item_name or hints.value
        rows_skipped = 0
        if inputs is None:
            items = sum(piece.size for piece in source.pieces)
            rows_skipped = sum(piece.rows_skipped for piece in source.pieces)
            inputs = balance(source.pieces, size_for(items))
            kinds = [piece.label_type for piece in source.pieces]
            known = all(kind is not None for kind in kinds)
            if self.layout != "long" and known and not on_driver and not needs_preparing:
                return _at_least_one([Chain(pieces, common_type(kinds)) for pieces in inputs])
        first_pass = Pass(run, inputs, on_driver)
        if needs_preparing:
            from fimdist.sources.prepare.preparing import PreparingPass

            first_pass = preparing = PreparingPass(run, inputs, on_driver).with_bins(hints.bins)
        if hints.layout == "long":
            from fimdist.sources.order_lines.partitioning import LineColumns, group

            columns = LineColumns(len(hints.transaction), len(hints.group_by), keys, values)
            staged = group(first_pass, columns, items, size_for)
        else:
            staged = spool(first_pass, size_for)
        self._layout, self._spills[id(run.storage)] = staged.layout, staged.spills
        if needs_preparing:
            self._prepared[id(run.storage)] = preparing.outcome(source, hints, rows_skipped)
        return _at_least_one(staged.partitions)

    def release(self, run: Run) -> None:
        """Delete what `partitions` spilled, once they have all been read."""
        run.storage.delete(self._spills.pop(id(run.storage), []))
        self._prepared.pop(id(run.storage), None)


def _partition_size(readers: Parallelism, items: int) -> int:
    share = -(-items // readers.tasks(items * _SECONDS_PER_ITEM))
    return min(max(share, _SMALLEST_PARTITION), _LARGEST_PARTITION)


def _at_least_one(chains: list[Chain]) -> list[Partition]:
    return list(chains) or [Chain([], pa.string())]
