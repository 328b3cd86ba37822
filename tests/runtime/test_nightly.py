import shutil
import subprocess
import sys
from pathlib import Path

import fimdist

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_nightly_job_runs_once_a_day_and_again_for_late_orders(tmp_path):
    lines = Path(shutil.copy(EXAMPLES / "order_lines.csv", tmp_path))

    def night():
        command = [sys.executable, EXAMPLES / "nightly.py", lines, tmp_path, "--day", "2026-01-31"]
        process = subprocess.run(command, capture_output=True, text=True)
        return process.returncode, process.stdout.strip().rpartition("; ")[2]

    status, work = night()
    orders = fimdist.load(tmp_path / "2026-01-31").n_transactions
    assert status == 0 and work.endswith("tasks run")
    assert night() == (0, "already done")

    lines.write_text(lines.read_text() + "late,tea,1\n")
    assert night()[1].endswith("tasks run")
    lines.write_text("")
    assert night() == (2, "fix the input")
    assert fimdist.load(tmp_path / "2026-01-31").n_transactions == orders + 1


def test_the_nightly_job_reads_only_the_last_days(tmp_path):
    for day in range(1, 5):
        (folder := tmp_path / f"sales/day=2026-01-0{day}").mkdir(parents=True)
        lines = f"order_id,product\n{day},tea\n" if day in (2, 3) else "\0not\0read"
        (folder / "lines.csv").write_text(lines)
    command = [sys.executable, EXAMPLES / "nightly.py", tmp_path / "sales", tmp_path]
    subprocess.run([*command, "--day", "2026-01-03", "--last", "2"], check=True)
    summary = fimdist.load(tmp_path / "2026-01-03").summary
    assert (summary.transactions, summary.files_skipped) == (2, 2)
