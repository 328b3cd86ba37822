import itertools
import os
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fimdist.errors import InputError, OptionError, RunError
from fimdist.options import Resources
from fimdist.runtime import locks
from fimdist.runtime.locations import Location, locate
from fimdist.runtime.run import Task, open_run
from fimdist.runtime.spill.spill_files import DamagedWork
from fimdist.store.manifest import read_manifest
from fimdist.store.output import Output
from tests.runtime.s3 import files_under


def write_part(storage, number):
    with storage.part(str(number)) as part:
        pq.write_table(pa.table({"n": [number]}), part.stream)
    return part.name


def make(out, numbers, *, overwrite=False, stop_after=None, resources=None):
    """A job whose result is `numbers`. Returns its report, or None if it had nothing to do."""
    output = Output(out, {"options": {"numbers": numbers}}, overwrite)
    if output.finished():
        return None
    ended = itertools.count(1)

    def follow(name, result):
        if next(ended) == stop_after:
            raise KeyboardInterrupt
        return []

    with open_run(resources or Resources(workers=1), out=output) as run:
        tasks = [Task(str(number), write_part, (run.storage, number)) for number in numbers]
        output.commit({"kind": "numbers"}, run.stage("write", tasks, follow).values())
    return run.report()


def interrupt(out, numbers, after, **options):
    with pytest.raises(KeyboardInterrupt):
        make(out, numbers, stop_after=after, **options)


def read(out):
    folder = locate(out)
    return pq.read_table(folder.path, filesystem=folder.filesystem)["n"].to_pylist()


def test_a_result_is_plain_parquet_and_a_rerun_does_nothing(place, resources):
    out = place("out")
    assert make(out, [1, 2, 3], resources=resources).tasks == 3
    assert read(out) == [1, 2, 3]
    assert read_manifest(out)["kind"] == "numbers"
    assert len(files_under(place(""))) == 4
    assert make(out, [1, 2, 3]) is None


def test_an_interrupted_run_shows_nothing_and_resumes_on_other_workers(place, resources):
    out = place("out")
    interrupt(out, [1, 2, 3, 4], after=2)
    assert not locate(out).exists()
    assert make(out, [1, 2, 3, 4], resources=resources).tasks_resumed == 2
    assert read(out) == [1, 2, 3, 4]


def test_unfinished_work_for_another_result_is_not_used(tmp_path):
    interrupt(tmp_path / "out", [1, 2, 3], after=2)
    assert make(tmp_path / "out", [1, 2]).tasks_resumed == 0
    assert read(tmp_path / "out") == [1, 2]


def test_a_remembered_value_outlives_a_change_of_workers(tmp_path):
    for workers in (1, 2):
        output = Output(tmp_path / "out", {})
        with open_run(Resources(workers=workers), out=output) as run:
            assert run.remember("plan", lambda: ("groups", run.workers)) == ("groups", 1)


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: os.truncate(file, 9)])
def test_a_journal_counts_only_up_to_its_first_bad_entry(tmp_path, damage):
    interrupt(tmp_path / "out", [1, 2, 3, 4], after=3)
    damage(sorted(tmp_path.glob(".*/journal/*"))[1])
    assert make(tmp_path / "out", [1, 2, 3, 4]).tasks_resumed == 1
    assert read(tmp_path / "out") == [1, 2, 3, 4]


@pytest.mark.parametrize("damage", [Path.unlink, lambda file: os.truncate(file, 9)])
def test_a_damaged_part_is_an_error_and_then_redone(tmp_path, damage):
    interrupt(tmp_path / "out", [1, 2], after=1)
    damage(next(tmp_path.glob(".*/parts/part-1.*")))
    with pytest.raises(DamagedWork):
        make(tmp_path / "out", [1, 2])
    assert make(tmp_path / "out", [1, 2]).tasks_resumed == 0
    assert read(tmp_path / "out") == [1, 2]


def test_another_result_needs_overwrite_and_stays_until_the_new_one_is_whole(place):
    out = place("out")
    make(out, [1, 2])
    (notes := locate(out) / "_notes.txt").write_bytes(b"mine")
    with pytest.raises(OptionError, match=r"differs in numbers.*overwrite=True"):
        make(out, [3, 4])
    interrupt(out, [3, 4], after=1, overwrite=True)
    assert read(out) == [1, 2]
    make(out, [3, 4], overwrite=True)
    assert (read(out), notes.read_bytes()) == ([3, 4], b"mine")


def test_a_finished_result_that_lost_a_part_is_not_taken_as_done(tmp_path):
    make(tmp_path / "out", [1, 2])
    next(tmp_path.glob("out/part-*")).unlink()
    with pytest.raises(OptionError, match="lost or changed"):
        make(tmp_path / "out", [1, 2])
    make(tmp_path / "out", [1, 2], overwrite=True)
    assert read(tmp_path / "out") == [1, 2]


@contextmanager
def dying_at(step, monkeypatch):
    """From the `step`-th rename or deletion on, each one fails, as if the process had gone."""
    steps = itertools.count()

    def mortal(change):
        def attempt(*args, **kwargs):
            if next(steps) >= step:
                raise SystemExit
            return change(*args, **kwargs)

        return attempt

    with monkeypatch.context() as patch, suppress(SystemExit):
        for owner, names in (
            (Path, "rename unlink rmdir"),
            (Location, "delete_file delete_folder"),
        ):
            for name in names.split():
                patch.setattr(owner, name, mortal(getattr(owner, name)))
        yield


@pytest.mark.parametrize("step", range(24))
def test_an_overwrite_may_die_at_any_step(tmp_path, monkeypatch, step):
    out = tmp_path / "out"
    make(out, [1, 2])
    (out / "_notes.txt").write_text("mine")
    with dying_at(step, monkeypatch):
        make(out, [3, 4], overwrite=True)
    assert not out.exists() or read(out) in ([1, 2], [3, 4])
    make(out, [3, 4], overwrite=True)
    assert (read(out), (out / "_notes.txt").read_text()) == ([3, 4], "mine")
    assert list(tmp_path.iterdir()) == [out]


def test_what_fimdist_did_not_write_is_never_replaced(tmp_path, monkeypatch):
    (tmp_path / "folder").mkdir()
    (tmp_path / "folder/thesis.txt").write_text("mine")
    monkeypatch.chdir(tmp_path)
    for out, cause in (
        ("folder", "not a fimdist"),
        ("folder/thesis.txt", "a file"),
        (".", "inside"),
    ):
        with pytest.raises(OptionError, match=cause):
            make(out, [1], overwrite=True)
    assert [path.name for path in tmp_path.rglob("*")] == ["folder", "thesis.txt"]


def test_an_empty_folder_is_filled_through_a_link_and_keeps_its_permissions(tmp_path):
    (tmp_path / "real").mkdir(0o700)
    (tmp_path / "link").symlink_to("real")
    interrupt(tmp_path / "link", [1], after=1)
    assert (tmp_path / ".real.fimdist").stat().st_mode & 0o777 == 0o700
    make(tmp_path / "link", [1])
    assert read(tmp_path / "real") == [1]
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o700


def test_bad_input_leaves_nothing_behind(tmp_path):
    output = Output(tmp_path / "out", {})
    with pytest.raises(InputError), open_run(Resources(work_dir=tmp_path), out=output) as run:
        run.storage.make_folder()
        raise InputError("line 3 is bad")
    assert not list(tmp_path.iterdir())


def test_a_second_run_is_turned_away_and_harms_nothing(place, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.3)
    output = Output(place("out"), {})
    with open_run(Resources(), out=output) as run:
        part = write_part(run.storage, 7)
        with pytest.raises(RunError, match="another run is writing"):
            make(place("out"), [1], overwrite=True)
        output.commit({}, [part])
    assert read(place("out")) == [7]


def test_a_run_that_stood_still_past_its_lease_cannot_commit(s3, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.05)
    monkeypatch.setattr(locks.Lease, "_keep_renewing", lambda self: None)
    out = s3.url("lapsed/out")
    sleeper = Output(out, {}, overwrite=True)
    with open_run(Resources(), out=sleeper):
        make(out, [1])
        with pytest.raises(RunError, match="taken over"):
            sleeper.commit({}, [])
    assert read(out) == [1]


def test_a_wrong_secret_is_a_short_error_that_does_not_show_it(s3):
    out = s3.url("denied/out", secret="wrong-secret")
    for attempt in (lambda: make(out, [1]), lambda: read_manifest(out)):
        with pytest.raises((RunError, InputError), match="s3://shop/denied/out") as error:
            attempt()
        assert "wrong-secret" not in str(error.value)
