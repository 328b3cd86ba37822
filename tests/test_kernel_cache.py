"""Compiled code is found again, and never when it is stale or damaged."""

import os
import subprocess
import sys
from importlib import import_module

from fimdist.jit import cache

SCRIPT = """
import numpy as np
from fimdist.coded import Lists
lists = Lists(np.array([0, 1, 3], np.int32), np.array([7, 8, 9], np.uint32))
print(lists.take(np.array([1])).codes.tolist())
"""


def test_the_key_covers_modules_that_are_imported_under_another_name():
    import_module("fimdist.engines.cofi.engine")
    reached = cache._reachable("fimdist.engines.cofi.engine", set())
    assert {"fimdist.engines.afopt.engine", "fimdist.engines.lmfi", "fimdist.jit.runs"} <= reached


def test_a_damaged_cache_is_filled_again(tmp_path):
    def compiles():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        command = [sys.executable, "-c", SCRIPT]
        run = subprocess.run(command, env=environment, capture_output=True, text=True, check=True)
        assert run.stdout == "[8, 9]\n"
        return run.stderr.startswith("Compiling")

    assert [compiles(), compiles()] == [True, False]
    next(tmp_path.rglob("*.nbi")).write_bytes(b"")
    assert [compiles(), compiles()] == [True, False]


KERNEL = """
from fimdist.jit.compiler import kernel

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
