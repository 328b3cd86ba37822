"""The job that filters a result: a task for each part, after an anti-join if there is a target."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from itertools import chain

from fimdist.core.coded import take
from fimdist.jobs.filter.conditions import ITEM_OPTIONS, Conditions, RowTest
from fimdist.jobs.filter.outcome import describe
from fimdist.jobs.named_items import remark_on_infrequent
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.storage import Storage
from fimdist.store.contents import Contents
from fimdist.store.parts import Part, PartReader, WrittenPart, gather_parts, write_counted
from fimdist.store.rows.forms import Form


def check_filter(contents: Contents, reader: PartReader, wanted: Conditions) -> None:
    """Raise what is wrong with the conditions, and remark on items that the result lacks."""
    Filter(contents, reader, wanted)
    named = chain.from_iterable(getattr(wanted, name) for name in ITEM_OPTIONS)
    remark_on_infrequent(named, contents.catalog.labels)


class Filter:
    """Raises what is wrong with the conditions when it is made, before any work."""

    def __init__(self, contents: Contents, reader: PartReader, wanted: Conditions) -> None:
        wanted.check_fit(contents.kind, reader.form.schema().names)
        self._before, self._reader, self._wanted = contents, reader, wanted
        self._after, self._test = describe(contents, wanted), RowTest(wanted, reader.form)

    def run(self, run: Run) -> Contents:
        reader, parts = self._reader.share(self._before.parts, run)
        write = partial(_write, reader.form, self._test, run.storage)
        if self._wanted.target in (None, self._before.options.get("target")):
            tasks = (Task(f"{n:05}", _filter, (reader, p, write, n)) for n, p in enumerate(parts))
            written = list(run.stage("filter", tasks).values())
        else:
            from fimdist.jobs.filter.targets import keep_target

            # These two conditions could take out the superset that beats an itemset.
            first = RowTest(replace(self._wanted, where=None, max_length=None), reader.form)
            targets = self._before.options["target"], str(self._wanted.target)
            written = keep_target(targets, reader, parts, first, write, run)
        parts, by_length = gather_parts(written)
        after = self._after._replace(by_length=by_length, parts=parts)
        if after.kind == "itemsets":
            return after._replace(summary=after.summary._replace(by_length=by_length))
        return after


def _filter(reader: PartReader, part: Part, write: partial, number: int) -> WrittenPart:
    return write(f"{number:05}", reader.read(part))


def _write(
    form: Form, test: RowTest, storage: Storage, name: str, batches: Iterable
) -> WrittenPart:
    return write_counted(form, storage, name, (take(rows, test(rows)) for rows in batches))
