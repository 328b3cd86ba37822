import gc
import os
import pickle
import stat
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from fimdist.runtime.spill.scratch import scratch_file
from fimdist.runtime.spill.storage import Storage

HOLD_SCRATCH = """
import sys
from fimdist.runtime.spill.scratch import scratch_file
from fimdist.runtime.spill.storage import Storage
(storage := Storage.temporary(sys.argv[1], 0)).make_folder()
(copy := scratch_file(".csv")).write_bytes(b"tea")
print(flush=True)
input()
"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)
    return tmp_path


@pytest.mark.parametrize("is_given", [False, True])
def test_spill_is_private_and_goes_with_its_storage(root, is_given):
    storage = Storage.temporary(str(root) if is_given else None, 0)
    with storage.spill("s") as writer:
        writer.add(0, np.arange(9))
    [folder] = root.iterdir()
    assert os.name != "posix" or stat.S_IMODE(folder.stat().st_mode) == 0o700
    pickle.loads(pickle.dumps(storage))
    assert folder.exists()
    del storage, writer
    gc.collect()
    assert not folder.exists()


def test_an_inner_storage_that_spills_first_leaves_nothing_either(root):
    outer = Storage.temporary(None, 0)
    (inner := outer.inner(0)).make_folder()
    inner.discard()
    outer.discard()
    assert not list(root.iterdir())


def test_a_scratch_file_lasts_as_long_as_its_location(root):
    (file := scratch_file(".csv")).write_bytes(b"tea")
    gc.collect()
    assert file.read_bytes() == b"tea"
    del file
    assert not list(root.iterdir())


def test_the_next_run_removes_what_a_killed_one_left_and_nothing_else(root):
    (root / "fimdist-0123456789ab").mkdir()
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD_SCRATCH, root], **pipes) as other:
        other.stdout.readline()
        Storage.temporary(None, 0)
        assert len(list(root.iterdir())) == 3
        other.kill()
    Storage.temporary(None, 0)
    assert [path.name for path in root.iterdir()] == ["fimdist-0123456789ab"]


def test_the_folder_of_another_machine_stays_for_a_day(root):
    (folder := root / "fimdist-0123456789ab").mkdir()
    Path(folder, "fimdist-scratch.lock").write_text("another machine\n")
    Storage.temporary(None, 0)
    assert folder.exists()
    os.utime(folder, (0, 0))
    Storage.temporary(None, 0)
    assert not folder.exists()
