"""A call leaves its process as it found it, and works within a Dask task."""

import os
import platform
import subprocess
import sys

import pytest
from distributed import get_client

import fimdist
from tests.clusters import loopback_client

BASKETS = [["a", "b"], ["a", "b"], ["a"]]

SETTINGS = f"""
import gc, logging, os, random, signal, sys, warnings
import dask, dask.callbacks, numba, numpy, pyarrow, pyarrow.compute
import fimdist

def settings():
    return repr([
        dict(os.environ), os.getcwd(), os.umask(0o22), sys.path, sys.excepthook,
        sys.getrecursionlimit(), sys.getswitchinterval(), sys.stdout, sys.stdout.encoding,
        [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        gc.isenabled(), gc.get_threshold(), warnings.showwarning, random.getstate(),
        logging.root.handlers, logging.root.level, numpy.geterr(),
        dask.config.config, dask.callbacks.Callback.active,
        {{name: value for name, value in vars(numba.config).items() if name.isupper()}},
        pyarrow.cpu_count(), pyarrow.io_thread_count(), pyarrow.default_memory_pool().backend_name,
    ]).split(", ")

os.umask(0o22)
before = settings()
rules = fimdist.mine({BASKETS}, min_count=1, memory="512MB", out=sys.argv[1]).rules()
rules.recommend(["a"])
after = settings()
assert before == after, set(before) ^ set(after)
"""

# Whether glibc maps fresh pages for each of some sizes, when asked for it a second time.
MALLOC = f"""
import ctypes, sys
import fimdist

libc = ctypes.CDLL(None)
libc.malloc.restype, libc.free.argtypes = ctypes.c_void_p, [ctypes.c_void_p]

def is_mapped(size):
    libc.free(libc.malloc(size))
    return ctypes.c_size_t.from_address(libc.malloc(size) - 8).value & 2 > 0

fimdist.mine({BASKETS}, min_count=1, memory=sys.argv[1])
print(is_mapped(24 << 20))
"""


def test_a_call_changes_no_setting_of_its_process(tmp_path):
    subprocess.run([sys.executable, "-c", SETTINGS, tmp_path / "out"], check=True)


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
@pytest.mark.parametrize(
    ("variables", "memory", "is_mapped"),
    [({}, "512MB", False), ({"MALLOC_TRIM_THRESHOLD_": "65536"}, "16GB", True)],
    ids=["glibc still adapts", "a worker's thresholds are put back"],
)
def test_malloc_is_left_as_it_was(variables, memory, is_mapped):
    env = {name: value for name, value in os.environ.items() if "MALLOC" not in name} | variables
    printed = subprocess.check_output([sys.executable, "-c", MALLOC, memory], env=env, text=True)
    assert printed.strip() == str(is_mapped)


def mine_in_a_task(is_client_given):
    client = get_client()
    itemsets = fimdist.mine(BASKETS, min_count=2, client=client if is_client_given else None)
    return itemsets.by_length


def test_mining_within_the_only_thread_of_a_cluster():
    with loopback_client(workers=1) as client:
        for is_client_given in (False, True):
            assert client.submit(mine_in_a_task, is_client_given).result(120) == {1: 2, 2: 1}
