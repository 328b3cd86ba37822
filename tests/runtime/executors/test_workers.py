"""What the driver says of workers that cannot take part, or that die."""

import os
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

import fimdist
from fimdist.errors import OptionError, RunError
from fimdist.options import Resources
from fimdist.runtime.locations import locate
from fimdist.runtime.run import Task, open_run
from tests.clusters import loopback_client


@pytest.fixture(scope="module")
def empty_cluster():
    with loopback_client(workers=0) as client:
        yield client


@contextmanager
def worker_process(client, folder, memory="2GB"):
    """A worker that imports fimdist from `folder`. Gives its address."""
    command = [sys.executable, "-m", "dask", "worker", client.scheduler.address, "--no-nanny"]
    command += ["--host=127.0.0.1", "--dashboard-address=127.0.0.1:0", "--nthreads=1"]
    worker = subprocess.Popen([*command, f"--memory-limit={memory}"], cwd=folder)
    try:
        client.wait_for_workers(1, timeout=60)
        [address] = client.nthreads()
        yield address
        client.retire_workers([address], close_workers=True)
    finally:
        worker.kill()
        worker.wait()


@pytest.fixture
def other_build(tmp_path):
    shutil.copytree(Path(fimdist.__file__).parent, tmp_path / "fimdist")
    (tmp_path / "fimdist/patch.py").write_text("PATCHED = True\n")
    return tmp_path


def test_a_worker_with_another_build_is_named_before_any_work(empty_cluster, other_build):
    with (
        worker_process(empty_cluster, other_build) as address,
        pytest.raises(RunError, match=f"worker {address} has fimdist build .* install the same"),
        open_run(Resources(client=empty_cluster)),
    ):
        pytest.fail("the run began")


def test_a_worker_that_joins_late_is_checked_too(empty_cluster, other_build):
    with worker_process(empty_cluster, Path.cwd()):
        opening = open_run(Resources(client=empty_cluster))
        run = opening.__enter__()
    with (
        worker_process(empty_cluster, other_build) as address,
        pytest.raises(RunError, match=f"worker {address} has fimdist build"),
    ):
        run.stage("s", [Task("t", abs, (-1,))])
    opening.__exit__(None, None, None)


def test_a_worker_without_fimdist_is_named(empty_cluster, tmp_path):
    (tmp_path / "fimdist.py").write_text("raise ModuleNotFoundError('no fimdist here')")
    with (
        worker_process(empty_cluster, tmp_path) as address,
        pytest.raises(RunError, match=f"worker {address} cannot load fimdist"),
        open_run(Resources(client=empty_cluster)),
    ):
        pytest.fail("the run began")


def test_a_worker_with_too_little_memory_is_named(empty_cluster):
    with (
        worker_process(empty_cluster, Path.cwd(), memory="400MB") as address,
        pytest.raises(OptionError, match=f"worker {address} has too little memory"),
        open_run(Resources(client=empty_cluster)),
    ):
        pytest.fail("the run began")


def test_files_that_only_the_driver_sees_are_named(client):
    # fsspec's memory file system is private to each process.
    unshared = Resources(client=client, work_dir="memory://work")
    with pytest.raises(RunError, match=r"tcp://.* cannot see the work folder"), open_run(unshared):
        pytest.fail("the run began")
    (file := locate("memory://baskets.csv")).write_bytes(b"a,b\n")
    with (
        open_run(Resources(client=client)) as run,
        pytest.raises(RunError, match=r"tcp://.* cannot see the input .*baskets.csv"),
    ):
        run.require_visible([file])


def die_until(folder, deaths):
    if len(list(folder.iterdir())) < deaths:
        (folder / str(os.getpid())).touch()
        os.kill(os.getpid(), signal.SIGKILL)
    return "survived"


def test_a_task_that_dask_blames_gets_one_turn_alone(tmp_path):
    with loopback_client(workers=1) as client, open_run(Resources(client=client)) as run:
        client.cluster.scheduler.allowed_failures = 0
        tasks = [Task("guilty", die_until, (tmp_path, 1)), Task("innocent", abs, (-1,))]
        assert run.stage("s 1", tasks) == {"guilty": "survived", "innocent": 1}
        with pytest.raises(RunError, match="workers keep dying in task guilty of stage s"):
            run.stage("s 2", [Task("guilty", die_until, (tmp_path, 99))])
