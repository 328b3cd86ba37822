import os
import subprocess
import sys
import threading
import time

import dask
import numpy as np
import pytest

from fimdist.errors import InputError
from fimdist.options import Resources
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.run import Task, open_run
from tests.runtime.waiting import wait_until


def echo(*values):
    return values


def spin_until_cancelled(folder):
    (folder / "started").touch()
    try:
        for _ in range(3000):
            check_cancelled()
            time.sleep(0.01)
    except Exception:
        (folder / "stopped").touch()
        raise


def fail_once_the_other_runs(folder):
    wait_until((folder / "started").exists)
    raise InputError("line 3 is bad")


def spill_range(storage, length):
    with storage.spill("numbers") as writer:
        writer.add(0, np.arange(length))
    return writer.spill


def total(storage, spill):
    return sum(int(numbers.sum()) for (numbers,) in storage.read([spill]))


def test_results_come_in_the_given_order_and_then_followers_by_name(resources):
    def follow(name, result):
        return [Task(name + end, echo, (name + end,)) for end in "21" if len(name) < 2]

    with open_run(resources) as run:
        results = run.stage("s", [Task(name, echo, (name,)) for name in "ba"], follow)
    assert list(results.items()) == [(n, (n,)) for n in ["b", "a", "a1", "a2", "b1", "b2"]]
    assert run.report().tasks == 6


def test_tasks_start_in_the_order_given():
    started = []
    names = [str(number) for number in np.random.default_rng(0).permutation(120)]
    with open_run(Resources(workers=1)) as run:
        run.stage("s", [Task(name, started.append, (name,)) for name in names])
    assert started == names


def test_a_follower_does_not_wait_for_the_tasks_before_it():
    followed = threading.Event()
    tasks = [Task("slow", followed.wait, (30,)), Task("quick", echo, ())]

    def follow(name, result):
        return [Task("follower", followed.set, ())] if name == "quick" else []

    with open_run(Resources(workers=2)) as run:
        assert run.stage("s", tasks, follow)["slow"] is True


def test_arguments_that_look_like_dask_tasks_are_left_alone(resources):
    with open_run(resources) as run:
        assert run.stage("s", [Task("t", echo, ((len, "abc"), ["t"]))]) == {
            "t": ((len, "abc"), ["t"])
        }


def test_delayed_arguments_are_computed_with_what_they_depend_on(resources):
    shared = dask.delayed(list)(range(4))
    tasks = [Task(str(i), echo, ("at", shared[i])) for i in range(3)]
    with open_run(resources) as run:
        assert list(run.stage("s", tasks).values()) == [("at", 0), ("at", 1), ("at", 2)]


def test_a_failure_reaches_the_caller_and_stops_the_other_tasks(resources, tmp_path):
    tasks = [
        Task("spin", spin_until_cancelled, (tmp_path,)),
        Task("fail", fail_once_the_other_runs, (tmp_path,)),
    ]
    with pytest.raises(InputError, match=r"^line 3 is bad$"), open_run(resources) as run:
        run.stage("s", tasks)
    wait_until((tmp_path / "stopped").exists)


def test_a_run_goes_on_after_follow_has_stopped_a_stage(resources):
    def stop(name, result):
        raise OverflowError

    with open_run(resources) as run:
        with pytest.raises(OverflowError):
            run.stage("mine 1", [Task("t", echo, ())], stop)
        assert run.stage("mine 2", [Task("t", echo, (1,))]) == {"t": (1,)}
        assert run.stage("mine 3", []) == {}
    assert list(run.report().seconds) == ["mine"]


def test_one_task_reads_what_another_spilled(resources):
    with open_run(resources) as run:
        spill = run.stage("write", [Task("w", spill_range, (run.storage, 1000))])["w"]
        assert run.stage("read", [Task("r", total, (run.storage, spill))]) == {"r": 499_500}
    assert total(run.storage, spill) == 499_500
    assert (run.report().bytes_spilled > 2000) != run.local


class NotForTheScheduler:
    def __reduce__(self):
        return refuse_to_load_in, (os.getpid(),)  # The tests' scheduler shares their process.


def refuse_to_load_in(pid):
    assert os.getpid() != pid
    return "loaded"


def test_the_scheduler_does_not_unpickle_arguments(client):
    with open_run(Resources(client=client)) as run:
        assert run.stage("s", [Task("t", echo, (NotForTheScheduler(),))]) == {"t": ("loaded",)}


def test_an_active_client_is_used(client):
    with client.as_current(), open_run(Resources()) as run:
        assert not run.local
    with open_run(Resources()) as run:
        assert run.local


def test_a_small_threaded_run_loads_no_slow_library_and_makes_no_file(tmp_path):
    script = f"""
import sys, numpy
from fimdist.options import Resources
from fimdist.runtime.run import Task, open_run

def spill(storage):
    with storage.spill("s") as writer:
        writer.add(0, numpy.arange(9))
    return list(storage.read([writer.spill]))

with open_run(Resources(work_dir={str(tmp_path / "work")!r})) as run:
    run.stage("s", [Task("t", spill, (run.storage,))])
print(*{{"distributed", "pandas", "numba", "rich", "pyarrow.fs"}} & set(sys.modules), end="")
"""
    assert subprocess.check_output([sys.executable, "-c", script]) == b""
    assert not list(tmp_path.iterdir())
