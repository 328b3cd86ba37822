"""Whole jobs on real clusters: workers that die or join late, S3, and the start script."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from distributed import WorkerPlugin

import fimdist
from benchmarks.digest import digest
from fimdist.runtime.locations import locate, unique_token
from tests.clusters import loopback_client
from tests.runtime.s3 import ACCESS_KEY, SECRET_KEY, files_under
from tests.runtime.shop import journal_entries
from tests.runtime.waiting import wait_until, when_a_task_ends

START = Path(__file__).parents[3] / "cluster" / "start.sh"
STAGES = {"group", "count", "project", "mine", "merge"}


class DieOnceInEachStage(WorkerPlugin):
    """Kills its worker when a task has written its files and not yet told anyone."""

    def __init__(self, folder):
        self.folder = folder

    def setup(self, worker):
        self.started = time.monotonic()

    def transition(self, key, start, finish, **_):
        if finish == "memory":
            try:
                (self.folder / key[0].partition("-")[0]).touch(exist_ok=False)
            except FileExistsError:
                return
            # A nanny gives up on a worker that dies before it has been seen to start.
            time.sleep(max(0, self.started + 2 - time.monotonic()))
            os.kill(os.getpid(), signal.SIGKILL)


def test_a_worker_is_killed_in_each_stage(shop, tmp_path):
    (deaths := tmp_path / "deaths").mkdir()
    with loopback_client() as client:
        client.register_plugin(DieOnceInEachStage(deaths))
        shop.mine(client=client, out=tmp_path / "out")
    assert {file.name for file in deaths.iterdir()} >= STAGES
    assert digest(tmp_path / "out") == shop.answer


def test_a_worker_that_joins_late_takes_over(shop):
    with loopback_client(workers=1) as client:
        [first] = client.nthreads()

        def replace_the_first():
            if first in client.nthreads():
                client.cluster.scale(2)
                client.wait_for_workers(2)
                client.retire_workers([first], close_workers=True)

        with when_a_task_ends("mine", replace_the_first):
            maximal = shop.mine(client=client)
        assert first not in client.nthreads()
    assert digest(maximal.batches()) == shop.answer


def test_input_work_and_result_on_s3_hold_no_credentials(shop, s3, resources, caplog):
    folder = unique_token()
    lines, work, out = (s3.url(f"{folder}/{name}") for name in ("lines", "work", "out"))
    for file in shop.folder.iterdir():
        (locate(lines) / file.name).write_bytes(file.read_bytes())
    how = {"out": out, "work_dir": work, "client": resources.client}

    def look_and_stop():
        for path in files_under(s3.url(folder)):
            stored = locate(out).at(path).read_bytes() if "parquet" not in path else b""
            assert SECRET_KEY.encode() not in stored and ACCESS_KEY.encode() not in stored
        raise KeyboardInterrupt

    on_s3 = shop._replace(folder=lines)
    with when_a_task_ends("merge", look_and_stop), pytest.raises(KeyboardInterrupt):
        on_s3.mine(**how)
    assert on_s3.mine(**how).run_report.tasks_resumed > 10
    stored = fimdist.load(out)
    assert digest(stored.batches()) == shop.answer
    assert {path.split("/")[2] for path in files_under(s3.url(folder))} == {"lines", "out"}
    manifest = (locate(out) / "_manifest.msgpack").read_bytes().decode("latin-1")
    assert SECRET_KEY not in manifest + caplog.text + repr(stored) + repr(fimdist.read(lines))


@contextmanager
def started(*command, **env):
    """A program of the cluster, and its children, for the length of a `with`."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = os.environ | {"PATH": path, "THREADS": "1", "MEMORY": "1GB"} | env
    process = subprocess.Popen(command, env=env, start_new_session=True)
    try:
        yield process
    finally:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def test_a_run_that_loses_its_scheduler_says_so_and_resumes_without_it(shop, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    out = tmp_path / "out"
    with (
        started(START, "scheduler", PORT=port) as scheduler,
        started(START, "worker", PORT=port),
    ):
        driver = shop.start(out, f"--scheduler=tcp://127.0.0.1:{port}")
        wait_until(lambda: len(journal_entries(out)) >= 8 or driver.poll() is not None)
        scheduler.kill()
        errors = driver.communicate()[1]
    assert driver.returncode == 1
    assert "when the scheduler is up" in errors
    assert "Traceback" not in errors
    assert shop.finish(out)["tasks_resumed"] > 0


@pytest.fixture
def hosts():
    """Three network namespaces on a bridge of their own, at 10.0.0.1 to 10.0.0.3."""
    names = [f"fimdist-{unique_token()}" for _ in range(3)]

    def ip(words):
        subprocess.run(["ip", *words.split()], check=True, capture_output=True)

    with ExitStack() as stack:
        try:
            for name in names:
                ip(f"netns add {name}")
                stack.callback(ip, f"netns delete {name}")
            ip(f"-n {names[0]} link add net type bridge")
        except (OSError, subprocess.CalledProcessError):
            pytest.skip("this user cannot make network namespaces")
        for number, name in enumerate(names, 1):
            if number > 1:
                ip(f"-n {names[0]} link add to{number} type veth peer name net netns {name}")
                ip(f"-n {names[0]} link set to{number} master net up")
            ip(f"-n {name} address add 10.0.0.{number}/24 dev net")
            ip(f"-n {name} link set net up")
            ip(f"-n {name} link set lo up")
        yield [["ip", "netns", "exec", name] for name in names]


@pytest.fixture
def keys(tmp_path):
    """A folder of TLS keys, made as docs/cluster.md says."""
    shutil.which("openssl") or pytest.skip("openssl is not on PATH")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=fimdist -keyout key.pem"
    subprocess.run([*request.split(), "-out", "cert.pem"], cwd=tmp_path, check=True)
    return tmp_path


def test_workers_on_separate_hosts_over_tls(shop, hosts, keys):
    tls = "DASK_DISTRIBUTED__COMM__TLS"
    env = os.environ | {
        f"{tls}__CA_FILE": str(keys / "cert.pem"),
        f"{tls}__CLIENT__CERT": str(keys / "cert.pem"),
        f"{tls}__CLIENT__KEY": str(keys / "key.pem"),
    }
    address = "tls://10.0.0.1:8786"
    wait = f"import distributed; distributed.Client({address!r}).wait_for_workers(2, timeout=300)"
    mine = ["-m", "fimdist", *shop.arguments(keys / "out", f"--scheduler={address}")]
    with (
        started(*hosts[0], START, "scheduler", HOST="10.0.0.1", TLS=keys),
        started(*hosts[1], START, "worker", "10.0.0.1", HOST="10.0.0.2", TLS=keys),
        started(*hosts[2], START, "worker", "10.0.0.1", HOST="10.0.0.3", TLS=keys),
    ):
        for arguments in (["-c", wait], mine):
            subprocess.run([*hosts[0], sys.executable, *arguments], env=env, check=True)
    assert digest(keys / "out") == shop.answer
