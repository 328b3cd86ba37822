"""A result says what it is from, and everything that narrowed it."""

from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

import fimdist
from fimdist.results.about import statements
from fimdist.results.about.glossary import columns_of, format_number

BASKETS = [["tea", "jam", "oat"]] * 5 + [["tea", "jam"]] * 2 + [["fig"]] * 3


def said(result):
    return [str(statement) for statement in statements.conditions(result._contents)]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"min_count": 2}, "at least 2 of the transactions, which is 20.0%"),
        ({"min_support": "25%"}, "at least 25% of the transactions, which is 3 of them"),
        ({"top_k": 4}, "the 4 most common"),
        ({"top_k": 1}, "the most common combination."),
        ({"top_k": 4, "exclude": "fig"}, "left out: “fig”"),
        ({"top_k": 4, "include": ["tea", "jam"]}, "all of: “jam”, “tea”"),
        ({"top_k": 4, "min_length": 2}, "2 or more items"),
        ({"top_k": 4, "max_length": 2}, "no more items than 2"),
        ({"top_k": 4, "target": "closed"}, "(closed)"),
        ({"min_count": 4, "target": "maximal"}, "(maximal)"),
    ],
)
def test_each_option_of_mining_is_stated(options, words):
    assert words in " ".join(said(fimdist.mine(BASKETS, **options)))


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({}, "confidence of at least 80%"),
        ({"top_k": 1}, "Only the rule of highest leverage"),
        ({"min_lift": 1.25}, "lift of at least 1.25"),
        ({"max_consequent": 2}, "Then side: 2"),
        ({"antecedent": "oat"}, "If side holds one of: “oat”"),
        ({"antecedent_from": "oat"}, "nothing but: “oat”"),
        ({"consequent": "jam"}, "Then side holds one of: “jam”"),
        ({"drop_redundant": True}, "shorter If side"),
        ({"min_improvement": 0}, "confidence by 0%"),
        ({"significance": 0.9}, "risk of error: 90%"),
        ({"top_k": 2}, "the 2 rules of highest leverage"),
        ({"max_length": 9}, "no more items than 3"),
        ({"min_length": 3}, "3 or more items"),
    ],
)
@pytest.mark.filterwarnings("ignore::fimdist.FimdistWarning")
def test_each_option_of_rules_is_stated_beside_those_of_the_itemsets(options, words):
    text = " ".join(said(fimdist.mine(BASKETS, top_k=7, max_length=3).rules(**options)))
    assert words in text
    assert "the 7 most common" in text and "no more items than 3" in text


def test_a_filter_is_stated_once_and_after_the_mining():
    result = fimdist.mine(BASKETS, min_count=2).filter(include="tea").filter(where="count > 5")
    assert said(result)[1:] == [
        "Filtered afterwards: only combinations that hold all of: “tea”.",
        "Filtered afterwards: only rows where count > 5.",
    ]


def test_the_origin_names_files_but_no_folder(tmp_path):
    (folder := tmp_path / "secret").mkdir()
    for day in range(12):
        (folder / f"{day:02}.csv").write_text("tea,jam\ntea\njam,oat,tea\n")
    fimdist.mine(folder, min_count=1, out=tmp_path / "out")
    names = ", ".join(f"{day:02}.csv" for day in range(10))
    origin = statements.origin(fimdist.load(tmp_path / "out")._contents)
    assert str(origin) == f"36 transactions in {names} and 2 more files"


def test_a_url_leaves_only_its_file_name(tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop" / "june.csv").write_text("tea,jam\ntea\njam,oat,tea\n")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/shop/june.csv?signature=a/b"
        try:
            result = fimdist.mine(url, min_count=1)
        finally:
            server.shutdown()
    assert str(statements.origin(result._contents)) == "3 transactions in june.csv"


def test_how_the_input_was_read_is_stated(tmp_path):
    for year, rows in [(2025, "a,20,x\n"), (2026, "a,20,x\nA,50,x\nb,70,x\n")]:
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}" / f"{year}.csv").write_text(f"town,age,id\n{rows}")
    options = {"where": "year = 2026 AND age < 60", "bins": {"age": [30]}, "ignore": "id"}
    source = fimdist.read(tmp_path, layout="table", normalize=True, **options)
    result = fimdist.mine(source, min_count=1)
    assert said(result) == [
        "Only rows where year = 2026 AND age < 60.",
        "These columns were left out: id.",
        "Numbers were cut into ranges: age at 30.",
        "Spellings that differ only in case, spaces or Unicode form count as one item.",
    ]
    assert str(statements.origin(result._contents)) == "2 transactions in 2026.csv"


def test_every_measure_is_explained():
    rules = fimdist.mine(BASKETS, min_count=1).rules(measures="all")
    assert all(column.meaning for column in columns_of(rules.schema.names))


@pytest.mark.parametrize(
    ("share", "text"), [(0, "0%"), (0.000126, "0.012%"), (0.29, "29.0%"), (0.9999, "99.9%")]
)
def test_shares_are_rounded_down(share, text):
    assert format_number(share, "percent") == text


def test_rules_of_evaluated_itemsets_are_stated_after_the_evaluation():
    evaluated = fimdist.mine(BASKETS, min_count=2).evaluate(BASKETS[:6])
    assert said(evaluated.rules(min_confidence=0.5))[1:] == [
        "That was on 10 transactions. All was then counted on new data.",
        "Rules derived from those: only rules with a confidence of at least 50% "
        "(how often a rule comes true).",
        "Rules derived from those: each rule has one item on its Then side.",
    ]
    assert repr(evaluated).startswith("8 itemsets, evaluated on 6 transactions\n")
