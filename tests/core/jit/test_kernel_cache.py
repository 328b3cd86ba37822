"""Compiled code is found again, and never when it is stale or damaged."""

import os
import shutil
import subprocess
import sys
from importlib import import_module

import pytest

from fimdist.core.jit import cache

SCRIPT = """
import numpy as np
from fimdist.core.coded import Lists
lists = Lists(np.array([0, 1, 3], np.int32), np.array([7, 8, 9], np.uint32))
print(lists.take(np.array([1])).codes.tolist())
"""


def test_the_key_covers_modules_that_are_imported_under_another_name():
    import_module("fimdist.engines.cofi.engine")
    reached = cache._reachable("fimdist.engines.cofi.engine", set())
    assert {
        "fimdist.engines.cofi.fp_tree",
        "fimdist.engines.representations.buckets",
        "fimdist.core.jit.runs",
    } <= reached


def compiles(folder, *prefix):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    command = [*prefix, sys.executable, "-c", SCRIPT]
    run = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
    assert run.stdout == "[8, 9]\n"
    return run.stderr.startswith("Compiling")


def test_a_damaged_cache_is_filled_again(tmp_path):
    assert [compiles(tmp_path), compiles(tmp_path)] == [True, False]
    (file,) = tmp_path.rglob("*.kernel")
    whole = file.read_bytes()
    for damaged in (b"", whole[:1000] + bytes(4096) + whole[5096:]):
        file.write_bytes(damaged)
        assert [compiles(tmp_path), compiles(tmp_path)] == [True, False]


@pytest.mark.skipif(not shutil.which("setpriv"), reason="root ignores modes without setpriv")
def test_a_read_only_cache_is_used_and_a_cold_one_does_no_harm(tmp_path):
    warm, cold = tmp_path / "warm", tmp_path / "cold"
    assert compiles(warm)
    cold.mkdir()
    for path in tmp_path.rglob("*"):
        path.chmod(0o555)
    bound_by_modes = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    assert not compiles(warm, *bound_by_modes)
    assert compiles(cold, *bound_by_modes)
    assert not list(cold.iterdir())


KERNEL = """
from fimdist.core.jit.compiler import kernel

@kernel
def answer() -> int:
    return 1
"""


def test_a_process_that_outlives_an_upgrade_leaves_no_stale_code(tmp_path):
    def answer(upgrade):
        script = f"import pathlib, module; {upgrade}; print(module.answer())"
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": path}
        command = [sys.executable, "-B", "-c", script]
        return int(subprocess.check_output(command, env=environment, cwd=tmp_path))

    path = os.pathsep.join(sys.path)
    (tmp_path / "module.py").write_text(KERNEL)
    upgrade = f"pathlib.Path('module.py').write_text({KERNEL.replace('1', '2')!r})"
    assert [answer(upgrade), answer("pass")] == [1, 2]
