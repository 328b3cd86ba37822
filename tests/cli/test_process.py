"""What only a real process shows: imports, pipes, signals and the first run."""

import os
import re
import signal
import subprocess
import sys
from subprocess import PIPE

import pytest

from fimdist.cli.program import program

FIMDIST = [sys.executable, "-m", "fimdist"]


def imported_by(*arguments):
    command = [sys.executable, "-X", "importtime", "-m", "fimdist", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return set(re.findall(r"\| +([\w.]+)$", log, re.MULTILINE))


@pytest.mark.parametrize("command", [[], *([name] for name in program.commands)])
def test_help_imports_nothing_slow(command):
    modules = imported_by(*command, "--help")
    assert "click" in modules
    assert not modules & {"numba", "numpy", "pyarrow", "dask", "rich"}


def test_mining_text_imports_only_what_it_needs(tmp_path):
    mine = ["mine", "examples/baskets.csv", "--min-count", "20"]
    modules = imported_by(*mine) | imported_by(*mine, "--out", tmp_path / "result")
    assert "numba" in modules
    assert not modules & {"pandas", "distributed", "pyarrow.dataset", "rich"}
    assert "numba.np.arrayobj" not in imported_by(*mine)  # 30 ms, once a kernel uses it


def test_standard_input_to_a_reader_that_leaves_early():
    command = [*FIMDIST, "mine", "-", "--min-count", "1", "--out", "-", "--no-progress"]
    with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True) as process:
        print(*range(20), file=process.stdin)
        process.stdin.close()
        assert process.stdout.readline().endswith(" (1)\n")
        process.stdout.close()
        assert "rror" not in process.stderr.read()
    assert process.returncode == 0


@pytest.mark.skipif(os.name != "posix", reason="Windows cannot send these signals")
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_first_run_says_that_it_compiles_and_can_be_stopped(stop, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    with subprocess.Popen([*FIMDIST, "warmup"], stderr=PIPE, text=True) as process:
        assert process.stderr.readline().startswith("Compiling")
        process.send_signal(stop)
        assert process.stderr.read().startswith("Interrupted")
    assert process.returncode == 130


def test_any_label_passes_through_a_pipe_of_a_legacy_code_page(tmp_path):
    (tmp_path / "b.csv").write_text("牛乳,чай\n牛乳\n", "utf-8")
    command = [sys.executable, "-m", "fimdist", "mine", tmp_path / "b.csv", "--min-count=1"]
    legacy = {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"}  # Windows has cp1252.
    assert "чай".encode() in subprocess.check_output(command, env=os.environ | legacy)
    chosen = {"PYTHONIOENCODING": "cp1252"}
    assert rb"\u0447" in subprocess.check_output(command, env=os.environ | chosen)
