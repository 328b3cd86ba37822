"""The driver's command in cluster/kubernetes.yaml, with scripts for `fimdist` and `sleep`."""

import os
import subprocess
from pathlib import Path

import pytest
import yaml

MANIFEST = Path(__file__).parents[2] / "cluster/kubernetes.yaml"


@pytest.mark.parametrize(("status", "attempts"), [(0, 1), (1, 3), (2, 1)])
def test_the_driver_tries_a_failure_again_and_then_ends_its_pod(tmp_path, status, attempts):
    pod = next(yaml.safe_load_all(MANIFEST.read_text()))["spec"]["job"]["spec"]
    [driver] = pod["containers"]
    for name, script in {"fimdist": f'echo "$1"; exit {status}', "sleep": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o700)
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    run = subprocess.run(driver["command"] + driver["args"], env=env, capture_output=True)
    assert (run.returncode, run.stdout) == (status, b"mine\n" * attempts)
    assert pod["restartPolicy"] == "Never"
