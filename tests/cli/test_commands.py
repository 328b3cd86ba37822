import inspect
import os
import socket
from pathlib import Path

import dask
import pyarrow.parquet as pq
import pytest

import fimdist
from benchmarks.digest import digest
from fimdist.cli.flags import in_flags
from fimdist.cli.program import program


def test_mine_shows_the_most_frequent_and_says_what_it_read(cli):
    status, out, err = cli("mine baskets.csv --min-support 40% --rows 2")
    assert status == 0
    assert [line.split()[:2] for line in out.splitlines()[1:3]] == [["{jam}", "3"], ["{tea}", "3"]]
    assert "8 itemsets in all; 2 shown" in out
    assert "5 transactions (layout: baskets) hold 4 distinct items" in err
    assert "at a count of 2" in err
    assert "Merged 1 repeat" in err


def test_json_is_all_that_is_printed(cli):
    Path("lists.jsonl").write_text('["a", null]\n["a", "b", "a"]\n[null]\n')
    record = cli("mine lists.jsonl --min-count 1 --json --out result").record
    assert (
        record.items()
        >= {
            "transactions": 3,
            "min_count": 1,
            "itemsets": 3,
            "by_length": {"1": 2, "2": 1},
            "dropped_items": 2,
            "repeated_items": 1,
            "tasks_resumed": 0,
        }.items()
    )
    assert record["tasks"] > 0
    assert record["bytes_spilled"] > 0
    assert record["seconds"]["mine"] > 0


def test_the_same_command_again_does_nothing(cli):
    command = "mine baskets.csv --min-count 2 --json --out result"
    first, again = cli(command).record, cli(command).record
    assert (again["itemsets"], again["tasks"]) == (first["itemsets"], 0)
    status, _, err = cli("mine baskets.csv --min-count 3 --out result")
    assert status == 2
    assert "--overwrite" in err


def test_nothing_frequent_is_a_success_with_a_hint(cli):
    status, out, err = cli("mine baskets.csv --min-support 1.0")
    assert (status, out) == (0, "0 itemsets in all.\n")
    assert "the largest item count is 3" in err
    assert "did you mean 'tea'" in cli("mine baskets.csv --min-count 1 --include Tea").err


def test_text_on_standard_output_holds_only_itemsets(cli):
    _, out, _ = cli("mine baskets.csv --min-count 2 --target maximal --out -")
    assert sorted(out.splitlines()) == ["fig (2)", "jam oil tea (2)"]


def test_count(cli):
    assert cli("count baskets.csv --min-count 2").out.split() == [
        *("length", "itemsets", "1", "4", "2", "3", "3", "1"),
        *("8", "itemsets", "in", "all."),
    ]
    assert cli("count baskets.csv baskets.csv --top-k 2 --json").record["itemsets"] == 2


def test_order_lines_with_a_key_of_two_columns_by_position(cli):
    Path("lines.txt").write_text("1;mon;tea\n1;tue;jam\n1;mon;jam\n")
    flags = "--no-header --sep ; --transaction 1 --transaction 2 --item 3 --min-count 1 --json"
    record = cli(f"mine lines.txt {flags}").record
    assert (record["layout"], record["transactions"], record["itemsets"]) == ("long", 2, 3)


def test_labels_are_given_as_text_for_a_source_of_integers(cli):
    Path("numbers.jsonl").write_text("[1, 2, 3]\n[1, 2]\n")
    _, out, _ = cli("mine numbers.jsonl --min-count 1 --include 2 --exclude 3 --out -")
    assert sorted(out.splitlines()) == ["1 2 (2)", "2 (2)"]


def test_from_itemsets_to_recommendations(cli):
    cli("mine baskets.csv --min-count 2 --out itemsets")
    assert "8 itemsets in all" in cli("show itemsets").out
    cli("show itemsets --out copy.parquet")
    assert digest("copy.parquet") == digest("itemsets")

    assert cli("rules itemsets --min-confidence 100% --out rules --json").record["rules"] == 6
    assert "6 rules in all" in cli("show rules").out
    assert "'Tea' is not a frequent item" in cli("rules itemsets --consequent Tea").err
    assert "'Tea' is not a frequent item" in cli("recommend rules oil Tea").err
    rows = cli("recommend rules oil unknown --json").record["recommendations"]
    assert sorted(row["item"] for row in rows) == ["jam", "tea"]
    assert len(cli("recommend rules oil -n 1").out.splitlines()) == 2
    assert cli("recommend rules fig")[1:] == ("", "No rule applies.\n")

    Path("new.csv").write_text("fig\ntea,fig\n")
    rows = cli("recommend rules --baskets new.csv --json").record["recommendations"]
    assert [(row["basket"], row["item"]) for row in rows] == [(1, "jam")]
    assert rows[0]["conviction"] is None
    cli("recommend rules --baskets new.csv --out new.parquet")
    assert pq.read_table("new.parquet")["item"].to_pylist() == ["jam"]
    Path("many.csv").write_text("tea,fig\n" * 30_000)
    assert (
        "30,000 recommendations in all; 20 shown" in cli("recommend rules --baskets many.csv").out
    )
    record = cli("recommend rules --baskets many.csv --json --out many.parquet").record
    assert [row["basket"] for row in record["recommendations"]] == list(range(30_000))
    assert pq.read_table("many.parquet")["basket"].to_pylist() == list(range(30_000))

    for wrong, message in (
        ("recommend itemsets tea", "holds itemsets"),
        ("rules rules", "holds rules"),
    ):
        status, _, err = cli(wrong)
        assert status == 2
        assert message in err


def test_forecast(cli):
    ladder = cli("forecast baskets.csv --json").record["thresholds"]
    assert ladder
    for step in ladder:
        counted = cli("count baskets.csv --json --min-count", step["min_count"]).record
        assert step["itemsets"] == counted["itemsets"]
    assert len(cli("forecast baskets.csv").out.splitlines()) == 1 + len(ladder)


def test_scheduler(cli, client):
    address = client.scheduler.address
    before = client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)
    assert (
        cli("mine baskets.csv --min-count 2 --json --out a --scheduler", address).record["itemsets"]
        == 8
    )
    assert client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks) > before


def test_a_scheduler_that_does_not_answer(cli):
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unused.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused.getsockname()[1]}"
        status, _, err = cli("count baskets.csv --min-count 1 --scheduler", address)
    assert status == 1
    assert "no Dask scheduler answers" in err


def test_labels_cannot_drive_the_terminal(cli):
    Path("odd.csv").write_text("\x1b[2Jred,[bold]x\n\x1b[2Jred,[bold]x,y\n")
    outputs = [
        cli("mine odd.csv --min-count 1"),
        cli("mine odd.csv --min-count 1 --out -"),
        cli("mine odd.csv --min-count 1 --out itemsets"),
        cli("rules itemsets --out rules"),
        cli("recommend rules y"),
        cli("mine --min-count 1", "missing\x1b[2J.csv"),
    ]
    assert not any("\x1b" in out + err for _, out, err in outputs)
    assert all("[bold]x" in outputs[shown].out for shown in (0, 1, 4))


@pytest.mark.parametrize(
    ("command", "status", "message"),
    [
        ("mine baskets.csv", 2, "give --min-support, --min-count or --top-k"),
        ("mine baskets.csv --item A --item B", 2, "--item takes one value"),
        ("mine baskets.csv --min-support 5", 2, "--min-count 5 or --min-support 5%"),
        ("mine baskets.csv --min-count 1 --memory 1MB", 2, "at least"),
        ("mine missing.csv --min-count 1", 2, "missing.csv"),
        ("mine empty.csv --min-count 1", 2, "empty.csv"),
        ("mine latin.csv --min-count 1", 2, "--encoding"),
        ("mine baskets.csv --min-count 1 --max-itemsets 3", 1, "--max-itemsets"),
        ("mine baskets.csv --min-count 1 --scheduler dask://127.0.0.1", 2, "tcp://HOST"),
        ("show baskets.csv", 2, "baskets.csv"),
        ("rules missing", 2, "missing"),
    ],
)
def test_an_error_is_short_and_leaves_no_result(cli, command, status, message):
    Path("empty.csv").touch()
    Path("latin.csv").write_bytes("café,thé\nthé\n".encode("latin-1"))
    outcome = cli(f"{command} --out result")
    assert (outcome.status, outcome.out) == (status, "")
    assert message in outcome.err
    assert len(outcome.err.splitlines()) <= 2
    assert not Path("result").exists()


@pytest.mark.parametrize(
    "command",
    [
        "",
        "dig",
        "mine",
        "mine baskets.csv --min-count x",
        "mine baskets.csv --top-k 1 --json --out -",
    ],
)
def test_a_wrong_call_has_status_2(cli, command):
    status, out, err = cli(command)
    assert (status, out) == (2, "")
    assert err


def test_a_bug_is_reported_without_a_traceback(cli, monkeypatch):
    monkeypatch.setattr("fimdist.api.run_mine", lambda *args, **kwargs: 1 / 0)
    status, _, err = cli("mine baskets.csv --min-count 1")
    assert status == 1
    assert err.startswith("Error: ZeroDivisionError")
    monkeypatch.setenv("FIMDIST_TRACEBACK", "1")
    with pytest.raises(ZeroDivisionError):
        cli("mine baskets.csv --min-count 1")


@pytest.mark.parametrize(
    ("python", "flags"),
    [
        ('pass layout="table" or header=False', "pass --layout table or --no-header"),
        ("raise max_itemsets.", "raise --max-itemsets."),
        ('pass sep=";"', 'pass --sep ";"'),
        ("no column 'min_count' in data/min_count=5/min_count.csv", None),
        ('the item "layout=table" and other=1', None),
    ],
)
def test_messages_name_flags_and_leave_the_users_words(python, flags):
    assert in_flags(python) == (flags or python)


@pytest.mark.parametrize(
    ("command", "functions"),
    [
        ("mine", (fimdist.mine, fimdist.read)),
        ("count", (fimdist.count, fimdist.read)),
        ("forecast", (fimdist.forecast, fimdist.read)),
        ("rules", (fimdist.Itemsets.rules,)),
        ("recommend", (fimdist.Rules.recommend,)),
    ],
)
def test_every_python_option_is_a_flag(command, functions):
    parameters = [
        p for function in functions for p in inspect.signature(function).parameters.values()
    ]
    wanted = {f"--{p.name.replace('_', '-')}" for p in parameters if p.kind is p.KEYWORD_ONLY}
    assert wanted <= {name for flag in program.commands[command].params for name in flag.opts}


def test_recommendations_are_saved_whole_when_the_reader_of_json_leaves(cli, monkeypatch):
    cli("mine baskets.csv --min-count 2 --out itemsets")
    cli("rules itemsets --out rules")
    Path("many.csv").write_text("tea,fig\n" * 30_000)
    read_end, write_end = os.pipe()
    os.close(read_end)
    with os.fdopen(write_end, "w") as pipe, monkeypatch.context() as patch:
        patch.setattr("sys.stdout", pipe)
        assert cli("recommend rules --baskets many.csv --json --out many.parquet").status == 0
    assert pq.read_metadata("many.parquet").num_rows == 30_000
