"""Real processes, signals and disks: whatever happens, the same command gives the right answer."""

import os
import random
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context

import msgpack
import pytest

from benchmarks.digest import digest
from fimdist.errors import InputError, RunError
from fimdist.runtime import tasks
from tests.runtime.shop import journal_entries, staging
from tests.runtime.waiting import wait_until, when_a_task_ends

RESOURCES = [["--workers=2"], ["--workers=1"], ["--workers=3", "--memory=512MB"]]


def start_and_reach(shop, out, entries, *flags):
    """A process that has journalled so many entries, or has ended."""
    process = shop.start(out, *flags)
    wait_until(
        lambda: (
            process.poll() is not None
            or (staging(out).exists() and len(journal_entries(out)) >= entries)
        )
    )
    return process


def tasks_journalled(out):
    entries = [entry.read_bytes()[4:] for entry in journal_entries(out)]
    return sum(bool(msgpack.unpackb(entry)[0][0]) for entry in entries if entry)


def interrupt():
    raise KeyboardInterrupt


def test_twenty_kills_at_random_moments(shop, tmp_path):
    rng, kills, resumed = random.Random(1), 0, set()
    while kills < 20:
        out = tmp_path / str(rng.random())
        process = start_and_reach(shop, out, rng.randrange(34), *rng.choice(RESOURCES))
        time.sleep(rng.uniform(0, 0.02))
        process.kill()
        process.communicate()
        kills += process.returncode == -signal.SIGKILL
        if out.exists():
            assert digest(out) == shop.answer
        finished = 0 if out.exists() else tasks_journalled(out)
        assert shop.finish(out, *rng.choice(RESOURCES))["tasks_resumed"] == finished
        resumed.add(finished)
        shutil.rmtree(out)
    assert len(resumed) > 5


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_a_run_that_then_resumes(shop, tmp_path, stop):
    out = tmp_path / "out"
    process = start_and_reach(shop, out, 8, "--workers=1")
    process.send_signal(stop)
    assert process.communicate()[1].splitlines()[-1].startswith("Interrupted")
    assert process.returncode == 130
    assert not out.exists()
    assert shop.finish(out)["tasks_resumed"] >= 4


def test_a_second_process_on_the_same_out_is_turned_away(shop, tmp_path):
    out = tmp_path / "out"
    first = start_and_reach(shop, out, 8, "--workers=1")
    first.send_signal(signal.SIGSTOP)
    try:
        second = shop.start(out, "--overwrite", "--max-length=1")
        assert "another run is writing" in second.communicate()[1]
    finally:
        first.send_signal(signal.SIGCONT)
        first.communicate()
    assert (first.returncode, second.returncode) == (0, 1)
    assert digest(out) == shop.answer


def touch(shop):
    os.utime(shop.folder / "0.parquet", ns=(time.time_ns(),) * 2)


def test_input_that_changed_between_runs_is_read_again(shop, tmp_path):
    with when_a_task_ends("mine", interrupt), pytest.raises(KeyboardInterrupt):
        shop.mine(out=tmp_path / "out")
    touch(shop)
    assert shop.mine(out=tmp_path / "out").run_report.tasks_resumed == 0


@pytest.mark.parametrize("stage", ["count", "project"])
def test_input_that_changes_during_a_run_is_an_error(shop, tmp_path, stage):
    with when_a_task_ends(stage, lambda: touch(shop)), pytest.raises(InputError, match="changed"):
        shop.mine(out=tmp_path / "out")
    assert not list(tmp_path.iterdir())


def flip_bits(file):
    data = bytearray(file.read_bytes())
    data[::97] = bytes(byte ^ 4 for byte in data[::97])
    file.write_bytes(data)


def truncate(file):
    os.truncate(file, file.stat().st_size // 3)


@pytest.mark.parametrize("damage", [flip_bits, truncate, os.unlink])
@pytest.mark.parametrize("stage", ["count", "project", "mine", "merge"])
def test_damaged_spill_is_an_error_and_then_redone(shop, tmp_path, stage, damage):
    out = tmp_path / "out"
    with when_a_task_ends(stage, interrupt), pytest.raises(KeyboardInterrupt):
        shop.mine(out=out, workers=2)
    for file in (staging(out) / "spill").iterdir():
        damage(file)
    with pytest.raises(RunError, match=r"is damaged .* run the same command again"):
        shop.mine(out=out)
    assert digest(shop.mine(out=out).batches()) == shop.answer


@pytest.fixture
def small_disk(tmp_path):
    """Gives a function that sets the size of a real file system at `tmp_path`."""
    mount = ["mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if not shutil.which("mount") or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("this user cannot mount a tmpfs")
    yield lambda size: subprocess.run([*mount, "-o", f"remount,size={size}"], check=True)
    subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_a_full_disk_is_an_error_and_the_run_goes_on_when_there_is_room(shop, tmp_path, small_disk):
    for kilobytes in (4 * 2**power for power in range(16)):
        small_disk(f"{kilobytes}k")
        try:
            result = shop.mine(out=tmp_path / "out")
            break
        except RunError as error:
            assert "the disk is full" in str(error)
            assert not (tmp_path / "out").exists()
    assert result.run_report.tasks_resumed > 0
    assert digest(tmp_path / "out") == shop.answer


def test_every_task_may_run_twice_at_once(shop, tmp_path, monkeypatch):
    attempt = tasks._attempt

    def twice(*args):
        with ThreadPoolExecutor(2) as pool:
            copies = [pool.submit(copy_context().run, attempt, *args) for _ in range(2)]
        return copies[1].result()

    rules = len(shop.mine("closed").rules(min_confidence=0.8))
    monkeypatch.setattr(tasks, "_attempt", twice)
    shop.mine(out=tmp_path / "out")
    assert digest(tmp_path / "out") == shop.answer
    closed = shop.mine("closed", out=tmp_path / "closed")
    assert len(closed.rules(min_confidence=0.8, out=tmp_path / "rules").to_arrow()) == rules > 0
