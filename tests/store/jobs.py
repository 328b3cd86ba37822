"""A job that needs no kernel: its result is a part for each of some numbers."""

import itertools

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fimdist.options import Resources
from fimdist.runtime.locations import locate
from fimdist.runtime.run import Task, open_run
from fimdist.store.output import OutputFolder


def write_part(storage, number):
    with storage.part(str(number)) as part:
        pq.write_table(pa.table({"n": [number]}), part.stream)
    return part.name


def make(out, numbers, *, overwrite=False, stop_after=None, resources=None, within=""):
    """A job whose result is `numbers`. Returns its report, or None if it had nothing to do."""
    output = OutputFolder(out, {"options": {"numbers": numbers}}, overwrite)
    if output.finished():
        return None
    ended = itertools.count(1)

    def follow(name, result):
        if next(ended) == stop_after:
            raise KeyboardInterrupt
        return []

    with open_run(resources or Resources(workers=1), out=output) as run:
        tasks = [Task(str(number), write_part, (run.storage, number)) for number in numbers]
        parts = run.stage("write", tasks, follow).items()
        output.commit({"kind": "numbers"}, (within.format(n) + part for n, part in parts))
    return run.report()


def interrupt(out, numbers, after, **options):
    with pytest.raises(KeyboardInterrupt):
        make(out, numbers, stop_after=after, **options)


def read(out):
    folder = locate(out)
    return pq.read_table(folder.path, filesystem=folder.filesystem)["n"].to_pylist()
