from pathlib import Path

import pyarrow.parquet as pq
import pytest

LINES = "--transaction order --item sku"


@pytest.fixture
def rules(cli):
    """Of baskets.csv, in the folder `rules`; and later order lines in lines.csv."""
    Path("lines.csv").write_text("order,sku,price\nx,tea,2\nx,jam,3\ny,tea,2\ny,fig,1\nz,oil,9\n")
    cli("mine baskets.csv --min-count 2 --out itemsets")
    assert cli("rules itemsets --out rules").status == 0


def test_evaluate(cli, rules):
    status, out, err = cli(f"evaluate rules lines.csv {LINES} --value price --by value --rows 1")
    header, first, _ = out.splitlines()
    assert (status, header.split()[-1], first.split()[-1]) == (0, "value", "5")
    assert "3 transactions" in err and "frequent" not in err
    assert cli(f"evaluate itemsets lines.csv {LINES} --out later --json").record["itemsets"] == 8
    assert cli("show later --json").record["transactions"] == 3


def test_compare(cli):
    Path("later.csv").write_text("tea,fig\ntea,fig,jam\nfig\n")
    status, out, err = cli("compare baskets.csv later.csv --min-count 2")
    assert status == 0 and "count_before" in out and "9 itemsets in all" in out
    assert "Before: 5 transactions" in err and "After: 3 transactions" in err
    record = cli(
        "compare baskets.csv later.csv --min-count 2 --min-confidence 1 --out c --json"
    ).record
    assert (record["rules"], record["after"]["transactions"]) == (7, 3)
    assert "confidence_after" in cli("show c --by count_after").out
    assert "holds a comparison" in cli("evaluate c later.csv").err


def test_score(cli, rules):
    score = {"trials": 4, "hit_rate": 0.5, "popular_hit_rate": 0.5}
    assert cli(f"score rules lines.csv {LINES} -n 1 --json").record == score
    assert "50.0%" in cli(f"score rules lines.csv {LINES} -n 1").out


def test_filled_recommendations_for_order_lines(cli, rules):
    assert not cli(
        f"recommend rules --baskets lines.csv {LINES} -n 2 --fill popular --out r.parquet"
    ).status
    assert sorted(pq.read_table("r.parquet")["basket"].to_pylist()) == [*"xxyyzz"]
