"""`--group-by`, and the commands on a folder of groups."""

import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fimdist
from tests.jobs.groups.test_groups import rows_of, shop
from tests.runtime.shop import journal_entries
from tests.runtime.waiting import wait_until

READ = "lines.csv --transaction order --item sku --group-by country"


@pytest.fixture(autouse=True)
def lines(tmp_path):
    rows = ["1,tea,FR", "1,jam,FR", "2,tea,FR", "2,jam,FR", "3,oat,UK", "3,jam,UK", "4,oat,"]
    (tmp_path / "lines.csv").write_text("\n".join(["order,sku,Country", *rows]))


def test_from_order_lines_to_each_groups_rules(cli):
    mined = cli(f"mine {READ} --min-support 100% --out groups --json").record
    assert (mined["itemsets"], mined["group_by"]) == (7, ["Country"])
    assert [group["transactions"] for group in mined["groups"]] == [1, 2, 1]
    shown = cli("show groups --include jam")
    assert "3 groups by Country, of 1 to 2 transactions" in shown.err
    assert shown.out.split()[:6] == ["Country", "items", "count", "support", "FR", "{jam}"]
    assert cli(f"count {READ} --min-support 100% --json").record["itemsets"] == 7
    assert cli("rules groups --out rules --json").record["rules"] == 4
    assert cli(f"rules {READ} --min-count 1").out.endswith("4 rules in all.\n")
    assert cli("report rules --out page.html").status == 0
    for command in ("rules rules", "recommend rules tea", "evaluate rules baskets.csv"):
        assert cli(command).status == 2


def test_a_killed_run_resumes(tmp_path):
    large = shop(1, rows=30_000).set_column(0, "store", pa.array(np.full(30_000, 77)))
    pq.write_table(pa.concat_tables([shop(200), large]), file := tmp_path / "shop.parquet")
    source, out = fimdist.read(file, group_by="store"), tmp_path / "out"
    right = rows_of(fimdist.mine(source, min_support=0.1))
    command = [sys.executable, "-m", "fimdist", "mine", file, "--group-by=store", f"--out={out}"]
    process = subprocess.Popen([*command, "--min-support=0.1", "--workers=1"])
    wait_until(lambda: any(b"groups" in entry.read_bytes()[:16] for entry in journal_entries(out)))
    process.kill()
    assert process.wait() != 0
    groups = fimdist.mine(source, min_support=0.1, out=out, workers=2)
    assert 3 < groups.run_report.tasks_resumed < groups.run_report.tasks
    assert rows_of(groups) == right
