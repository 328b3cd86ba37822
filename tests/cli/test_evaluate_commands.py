from pathlib import Path

import openpyxl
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


@pytest.mark.parametrize(("by", "cause"), [("value", "needs --value"), ("lfit", "must be one of")])
def test_a_wrong_ranking_is_refused_before_the_work(cli, rules, by, cause):
    status, _, err = cli(f"evaluate rules lines.csv {LINES} --by {by} --out later")
    assert status == 2 and cause in err and not Path("later").exists()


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


@pytest.mark.parametrize(
    ("command", "column"),
    [
        (f"evaluate rules lines.csv {LINES} --value price --by value", "Value"),
        ("show rules --by antecedent_count", "With If"),
        ("rules itemsets --min-confidence 0.5 --by confidence", "Confidence"),
    ],
)
def test_by_ranks_a_workbook_and_is_remarked_on_for_a_file_with_no_order(
    cli, rules, command, column
):
    assert cli(f"{command} --out best.xlsx").status == 0
    header, *rows = openpyxl.load_workbook("best.xlsx")["Rules"].values
    values = [row[header.index(column)] for row in rows]
    assert values == sorted(values, reverse=True) and values[0] > values[-1]
    assert "no order" in cli(f"{command} --out best.csv").err


def test_recommendations_show_names(cli):
    Path("named.csv").write_text("order,sku,name\nx,T1,tea\nx,J2,jam\ny,T1,tea\ny,J2,jam\n")
    cli(f"rules named.csv {LINES} --item-name name --min-count 2 --out named")
    assert cli("recommend named T1").out.splitlines()[1].startswith("J2 jam  {T1 tea}")


def test_show_does_not_deny_the_rules_that_it_shows(cli):
    cli("rules baskets.csv --min-count 2 --out found")
    _, out, err = cli("show found --include oil")
    assert "{oil}" in out and "No frequent itemset" not in err
