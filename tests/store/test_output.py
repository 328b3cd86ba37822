import itertools
import os
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from fimdist.errors import InputError, OptionError, RunError, TooLarge
from fimdist.options import Resources
from fimdist.runtime import locks
from fimdist.runtime.locations import Location, locate
from fimdist.runtime.run import Task, open_run
from fimdist.store.output import OutputFolder
from fimdist.store.versions import can_pin, pin_result
from tests.runtime.s3 import files_under
from tests.store.jobs import interrupt, make, read, write_part

posix_only = pytest.mark.skipif(os.name != "posix", reason="it needs modes or links")


def test_a_result_is_plain_parquet_and_a_rerun_does_nothing(place, resources):
    out = place("out")
    assert make(out, [1, 2, 3], resources=resources).tasks == 3
    assert read(out) == [1, 2, 3]
    assert pin_result(locate(out))[1]["kind"] == "numbers"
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
        output = OutputFolder(tmp_path / "out", {})
        with open_run(Resources(workers=workers), out=output) as run:
            assert run.remember("plan", lambda: ("groups", run.workers)) == ("groups", 1)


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
            (Path, "replace unlink rmdir"),
            (Location, "delete_file delete_folder"),
        ):
            for name in names.split():
                patch.setattr(owner, name, mortal(getattr(owner, name)))
        yield


@pytest.mark.parametrize("step", range(24))
@pytest.mark.parametrize("within", ["", "group={}/"])
def test_an_overwrite_may_die_at_any_step(tmp_path, monkeypatch, step, within):
    out = tmp_path / "out"
    make(out, [1, 2], within=within)
    (out / "_notes.txt").write_text("mine")
    with dying_at(step, monkeypatch):
        make(out, [3, 4], overwrite=True, within=within)
    assert not out.exists() or read(out) in ([1, 2], [3, 4])
    assert len(pin_result(locate(out))[1]["parts"]) == 2
    make(out, [3, 4], overwrite=True, within=within)
    assert (read(out), (out / "_notes.txt").read_text()) == ([3, 4], "mine")
    assert list(tmp_path.iterdir()) == [out] or not can_pin(locate(out))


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


@posix_only
def test_an_empty_folder_is_filled_through_a_link_and_keeps_its_permissions(tmp_path):
    (tmp_path / "real").mkdir(0o700)
    (tmp_path / "link").symlink_to("real")
    interrupt(tmp_path / "link", [1], after=1)
    assert (tmp_path / ".real.fimdist").stat().st_mode & 0o777 == 0o700
    make(tmp_path / "link", [1])
    assert read(tmp_path / "real") == [1]
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o700


def test_each_scope_of_a_run_resumes_its_own_work(tmp_path):
    for factor in (1, 2):
        with open_run(Resources(), out=OutputFolder(tmp_path / "out", {})) as run:
            for n in (1, 2):
                scope = run.scoped(str(n))
                assert scope.stage("s", [Task("t", abs, (n * factor,))]) == {"t": n}
                assert scope.remember("r", (n * factor).__abs__) == n
    assert run.report()[2:] == (2, 2)


@posix_only
def test_an_overwrite_keeps_the_modes_and_work_is_private(tmp_path):
    out, resources = tmp_path / "out", Resources(workers=1, work_dir=tmp_path / "work")
    make(out, [1])
    for path in (*out.iterdir(), out):
        path.chmod(0o750 if path.is_dir() else 0o600)
    with open_run(resources, out=OutputFolder(out, {}, overwrite=True)) as run:
        run.storage.make_folder()
        for folder in (run.storage.folder, run.storage.parts):
            assert Path(folder.path).stat().st_mode & 0o777 == 0o700
    make(out, [2, 3], overwrite=True)
    assert [path.stat().st_mode & 0o777 for path in (out, *out.iterdir())] == [0o750, *[0o600] * 3]
    assert not list((tmp_path / "work").iterdir())


def test_parts_may_lie_in_hive_folders(place):
    out = locate(place("out"))
    make(place("out"), [1, 2], within="at=%3A{}/kind=a/")
    assert (read(place("out")), out.names()) == (
        [1, 2],
        ["_manifest.msgpack", "at=%3A1", "at=%3A2"],
    )
    (notes := out / "at=%3A1/_notes.txt").write_bytes(b"mine")
    make(place("out"), [3], overwrite=True, within="at=%3A{}/kind=a/")
    assert (read(place("out")), out.names()) == ([3], ["_manifest.msgpack", "at=%3A1", "at=%3A3"])
    assert notes.read_bytes() == b"mine"
    assert make(place("out"), [3]) is None


@pytest.mark.parametrize("error", [InputError, TooLarge])
def test_a_run_that_cannot_succeed_leaves_nothing_behind(tmp_path, error):
    output = OutputFolder(tmp_path / "out", {})
    with pytest.raises(error), open_run(Resources(work_dir=tmp_path), out=output) as run:
        run.storage.make_folder()
        raise error("no")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("error", [RunError, KeyboardInterrupt])
def test_an_error_that_leaves_work_says_where_and_how_much(tmp_path, error):
    output, says = (
        OutputFolder(tmp_path / "out", {}),
        r"2\.\d+ MiB of work stays in .*\.out\.fimdist",
    )
    with pytest.raises(error, match=says), open_run(Resources(), out=output) as run:
        (run.storage.parts / "large").write_bytes(bytes(2 << 20))
        raise error("no")


def test_a_second_run_is_turned_away_and_harms_nothing(place, monkeypatch):
    monkeypatch.setattr(locks, "RENEW_SECONDS", 0.3)
    output = OutputFolder(place("out"), {})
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
    sleeper = OutputFolder(out, {}, overwrite=True)
    with open_run(Resources(), out=sleeper):
        make(out, [1])
        with pytest.raises(RunError, match="taken over"):
            sleeper.commit({}, [])
    assert read(out) == [1]


def test_a_wrong_secret_is_a_short_error_that_does_not_show_it(s3):
    out = s3.url("denied/out", secret="wrong-secret")
    for attempt in (lambda: make(out, [1]), lambda: pin_result(locate(out))):
        with pytest.raises((RunError, InputError), match="s3://shop/denied/out") as error:
            attempt()
        assert "wrong-secret" not in str(error.value)
