"""Labels that differ only in letter case, spaces or Unicode form: merged, or remarked on."""

import warnings
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, to_numpy
from fimdist.core.coded import concatenate, take
from fimdist.core.jit.arrays import Int64s
from fimdist.core.labels.encoding import is_text
from fimdist.core.labels.folding import folded
from fimdist.errors import FimdistWarning, RunError, show_items
from fimdist.jobs.encode.encoded import codes_among
from fimdist.jobs.encode.vocabulary import BY_LABEL, LabelCounter, add_up, most_label_bytes
from fimdist.runtime.run import Run, Task
from fimdist.runtime.shuffle import Routes
from fimdist.runtime.spill.spill_files import Spill
from fimdist.runtime.spill.storage import Storage
from fimdist.sources.batch import Batch, Partition
from fimdist.sources.prepare.labels import renamed

# The remark looks at so many bytes of labels and counts, which takes a few milliseconds.
_REMARK_BYTES = 2 << 20
_NAMES_SHOWN = 3


class Respelled(NamedTuple):
    """A partition with usual[i] in place of each label rare[i]."""

    partition: Partition
    rare: pa.Array
    usual: pa.Array

    def batches(self, max_items: int) -> Iterator[Batch]:
        for batch in self.partition.batches(max_items):
            found = codes_among(batch.labels, self.rare)
            is_rare = found < len(self.rare)
            usual = self.usual.take(from_numpy(found[is_rare]))
            yield renamed(batch, pc.replace_with_mask(batch.labels, from_numpy(is_rare), usual))


def merge_spellings(
    partitions: Sequence[Partition], kept: list[pa.Array], max_items: int, run: Run
) -> Sequence[Partition]:
    """The partitions with each name in its most frequent spelling. That takes a pass over them.

    The `kept` labels, such as those of a result, win over all their other spellings.
    """
    tasks = [
        Task(f"{number:05}", _count_mentions, (partition, max_items, run.storage, run.task_bytes))
        for number, partition in enumerate(partitions)
    ]
    mentions = list(run.stage("spellings", tasks).values())
    room = limit = most_label_bytes(run)

    def check(found: tuple[pa.Array, pa.Array]) -> None:
        nonlocal room
        if (room := room - found[0].nbytes - found[1].nbytes) < 0:
            raise RunError(
                f"the spellings that normalize would merge take more than {limit // 10**6} MB; "
                "give each worker more memory"
            )

    reduce = partial(_respellings, [labels for labels in kept if labels.type == pa.string()])
    found = add_up(mentions, reduce, check, run, "spellings 2", _by_folded_label)
    run.storage.delete(mentions)
    rare, usual = concatenate(found)
    return [Respelled(each, rare, usual) for each in partitions] if len(rare) else partitions


def remark_on_spellings(label_counts: list[Spill], min_count: int, storage: Storage) -> None:
    """Warn of frequent names that have several spellings. Of many labels, it sees the first."""
    blocks, size = [], 0
    for block in storage.read(label_counts):
        blocks.append(block)
        if (size := size + block[0].nbytes + block[1].nbytes) > _REMARK_BYTES:
            break
    if not blocks or not is_text((labels := concatenate(blocks)[0]).type):
        return
    if folded(labels).equals(labels):
        return
    counter = LabelCounter(_REMARK_BYTES)
    for block in blocks:
        counter.add(*block)
    labels, counts = counter.totals()
    names = to_numpy(pc.dictionary_encode(folded(labels)).indices)
    totals = np.bincount(names, counts)
    seen = size / sum(int(spill.sizes.sum()) for spill in label_counts)
    several = np.flatnonzero((np.bincount(names) > 1) & (totals >= min_count * min(seen, 1)))
    if not len(several):
        return
    examples = []
    for name in several[np.argsort(-totals[several], kind="stable")[:_NAMES_SHOWN]]:
        own, own_counts = take((labels, counts), names == name)
        examples.append(show_items(own.take(from_numpy(np.argsort(-own_counts))).to_pylist()))
    more = f"; and {len(several) - len(examples):,} more" if len(several) > len(examples) else ""
    warnings.warn(
        f"Some frequent items have several spellings, which count apart: {'; '.join(examples)}"
        f"{more}. Pass normalize=True to merge them.",
        FimdistWarning,
        stacklevel=2,
    )


def _count_mentions(partition: Partition, max_items: int, storage: Storage, memory: int) -> Spill:
    with storage.spill("mentions") as writer:
        counter = LabelCounter(memory // 4, writer, _by_folded_label)
        for batch in partition.batches(max_items):
            if not is_text(batch.labels.type):
                break
            weights = np.repeat(batch.weights, batch.items.lengths())
            mentions = np.bincount(batch.items.codes, weights, len(batch.labels))
            counter.add(batch.labels, mentions.astype(np.int64))
        counter.spill()
    return writer.spill


def _by_folded_label(rows: tuple) -> Routes:
    return BY_LABEL((folded(rows[0]),))


def _respellings(
    kept: list[pa.Array], labels: pa.Array, counts: Int64s
) -> tuple[pa.Array, pa.Array]:
    """Each label that is not the usual spelling of its name, and that spelling."""
    given = len(labels)
    labels = pa.concat_arrays([labels, *kept])
    counts = np.append(counts, np.full(len(labels) - given, np.iinfo(np.int64).max))
    names = to_numpy(pc.dictionary_encode(folded(labels)).indices)
    shared = np.flatnonzero(np.bincount(names)[names] > 1)
    by_label = shared[to_numpy(pc.array_sort_indices(labels.take(from_numpy(shared))))]
    ranked = by_label[np.lexsort((-counts[by_label], names[by_label]))]
    is_best = np.diff(names[ranked], prepend=-1) != 0
    best = ranked[is_best][np.cumsum(is_best) - 1]
    is_rare = ~is_best & (ranked < given)
    return labels.take(from_numpy(ranked[is_rare])), labels.take(from_numpy(best[is_rare]))
