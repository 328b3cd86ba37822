"""The job that filters a result: a task for each part, after an anti-join if there is a target."""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial

from fimdist.core.coded import take
from fimdist.jobs.filter.conditions import Conditions, RowTest
from fimdist.jobs.filter.outcome import describe
from fimdist.runtime.run import Run, Task
from fimdist.runtime.spill.storage import Storage
from fimdist.store.contents import Contents
from fimdist.store.parts import Part, PartReader, WrittenPart, gather_parts, write_counted
from fimdist.store.rows.forms import Form


class Filter:
    """Raises what is wrong with the conditions when it is made, before any work."""

    def __init__(self, contents: Contents, reader: PartReader, wanted: Conditions) -> None:
        wanted.check_fit(contents.kind, reader.form.schema().names)
        self._before, self._reader, self.wanted = contents, reader, wanted
        self.after, self._test = describe(contents, wanted), RowTest(wanted, reader.form)

    def run(self, run: Run) -> Contents:
        reader, parts = self._reader.share(self._before.parts, run)
        write = partial(_write, reader.form, self._test, run.storage)
        if self.wanted.target in (None, self._before.options.get("target")):
            tasks = (Task(f"{n:05}", _filter, (reader, p, write, n)) for n, p in enumerate(parts))
            written = list(run.stage("filter", tasks).values())
        else:
            from fimdist.jobs.filter.targets import keep_target

            # These two conditions could take out the superset that beats an itemset.
            first = RowTest(replace(self.wanted, where=None, max_length=None), reader.form)
            targets = self._before.options["target"], str(self.wanted.target)
            written = keep_target(targets, reader, parts, first, write, run)
        parts, by_length = gather_parts(written)
        after = self.after._replace(by_length=by_length, parts=parts)
        if after.kind == "itemsets":
            return after._replace(summary=after.summary._replace(by_length=by_length))
        return after


def _filter(reader: PartReader, part: Part, write: partial, number: int) -> WrittenPart:
    return write(f"{number:05}", reader.read(part))


def _write(
    form: Form, test: RowTest, storage: Storage, name: str, batches: Iterable
) -> WrittenPart:
    return write_counted(form, storage, name, (take(rows, test(rows)) for rows in batches))
