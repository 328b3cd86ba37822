"""cluster/slurm.py, with scripts in the place of Slurm's commands."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the interface is named lo")


def count_on_slurm(home, sbatch):
    for name, script in {"sbatch": sbatch, "scancel": 'kill "$1"'}.items():
        (home / name).write_text(f"#!/bin/bash\n{script}\n")
        (home / name).chmod(0o700)
    command = [sys.executable, ROOT / "cluster/slurm.py", "--interface=lo"]
    command += ["--jobs=1", "--cores=1", "--memory=2GB", "--"]
    command += ["count", ROOT / "examples/baskets.csv", "--min-count=50", "--json"]
    environment = os.environ | {
        "HOME": str(home),
        "XDG_CACHE_HOME": os.environ.get("XDG_CACHE_HOME", str(Path.home() / ".cache")),
        "PATH": f"{home}{os.pathsep}{os.environ['PATH']}",
    }
    run = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)
    assert not list(home.rglob("*key*"))
    assert "Traceback" not in run.stderr
    return run


def test_a_command_runs_on_the_jobs(tmp_path):
    # Like sbatch, this reads the job's script before it returns.
    sbatch = 'bash -c "$(sed \'$s/^/exec /\' "$1")" >/dev/null 2>&1 & echo "Submitted job $!"'
    run = count_on_slurm(tmp_path, sbatch)
    assert run.returncode == 0
    assert '"transactions": 2000' in run.stdout


def test_a_refused_job_is_one_line(tmp_path):
    run = count_on_slurm(tmp_path, "echo invalid partition >&2; exit 1")
    assert run.returncode == 1
    assert run.stderr.endswith("Error: cannot submit a job: invalid partition\n")
