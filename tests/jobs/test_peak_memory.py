"""The command's peak memory, as the system reports it, on shapes that strain the least budget."""

import json
import subprocess
import sys

import numpy as np
import pytest

from tests.jobs import shapes

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's resource usage")

BUDGET = 512 * 10**6
# A child's peak starts at its parent's size, so a small process stands between.
MEASURE = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024)
"""
MINE = [sys.executable, "-m", "fimdist", "mine", "--json", "--no-progress"]


@pytest.mark.parametrize(
    ("shape", "scale", "outcome"),
    [
        (shapes.small_files, 0.6, 52_800),
        (shapes.many_long_labels, 0.15, 46_200),
        (shapes.many_long_labels, 0.5, "the labels of the items that reach the count 2 take"),
        (shapes.very_long_labels, 0.4, "the labels of the items that reach the count 2 take"),
        (shapes.long_labels_in_a_dictionary, 0.3, 178_000),
        (shapes.one_order_of_long_labels, 0.5, "the lines of the transaction '7' take"),
        (shapes.very_long_first_lines, 1, 3),
        (shapes.one_key, 0.25, "at most 1,000,000 items"),
        (shapes.lists_that_grow, 0.8, 176_000),
        (shapes.groups_of_very_unequal_size, 0.5, 1_000_000),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_budget_holds(tmp_path, shape, scale, outcome):
    """The outcome is about the number of transactions, or a refusal."""
    arguments = shape(tmp_path, np.random.default_rng(1), scale)
    command = [*MINE, *arguments, "--memory", str(BUDGET), "--workers", "2"]
    done = subprocess.run([sys.executable, "-c", MEASURE, *command], capture_output=True, text=True)
    *record, peak = done.stdout.splitlines()
    assert int(peak) <= BUDGET
    if isinstance(outcome, str):
        assert outcome in done.stderr
    else:
        assert json.loads(record[0])["transactions"] == pytest.approx(outcome, rel=0.01)


@pytest.mark.parametrize("flags", [[], ["--memory", "64GB"]])
def test_a_limit_on_address_space_is_respected(tmp_path, flags):
    (path := tmp_path / "a.dat").write_text("1 2 3\n1 2\n" * 1000)
    limited = ["sh", "-c", 'ulimit -v 4000000; exec "$@"', "sh"]
    done = subprocess.run([*limited, *MINE, path, "--min-count", "1", *flags], capture_output=True)
    assert json.loads(done.stdout)["itemsets"] == 7, done.stderr
