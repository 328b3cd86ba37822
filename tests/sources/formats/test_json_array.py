"""A JSON document that is one array."""

import gzip
import json

import pytest

from fimdist.errors import InputError
from tests.sources.reading import bag, baskets

LINES = {"transaction": "order", "item": "sku"}


@pytest.mark.parametrize(
    ("rows", "options", "expected"),
    [
        (
            [["a", "b"], [], ["\\", '\\"],[', None, "\U0001f375"]],
            {},
            ["ab", "", ["\\", '\\"],[', "\U0001f375"]],
        ),
        ([[1, 2**53 + 1]], {}, [[1, 2**53 + 1]]),
        ([[0.1, 2.5]], {}, [[0.1, 2.5]]),
        ([{"id": 1, "items": ["a"], "x": {"y": 1}}, {"items": ["b"]}], {}, "ab"),
        ([{"order": 1, "sku": "a"}, {"sku": "b", "order": 1}], LINES, ["ab"]),
        ([{"a": True, "b": False}, {"b": True}], {}, "ab"),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_rows(write, tiny_partitions, rows, options, expected, indent):
    text = json.dumps(rows, indent=indent)
    assert baskets(write(text, "a.json"), max_items=2, **options) == bag(expected)
    assert baskets(write(gzip.compress(text.encode("utf-8-sig")), "a"), **options) == bag(expected)
    assert baskets(write(text.encode("utf-16")), encoding="utf-16", **options) == bag(expected)


def test_one_line_may_be_longer_than_a_line_of_text(write):
    found = baskets(write(json.dumps([["a" * 900, "b"]] * 20_000), "a.json"))
    assert found == {frozenset(["a" * 900, "b"]): 20_000}


def test_a_very_long_row_is_read_or_refused_for_its_length(write):
    try:
        assert baskets(write(json.dumps([["a"], ["b" * 2**21]]), "a.json")).total() == 2
    except InputError as error:
        assert "row 2: a row of JSON may have at most" in str(error)


def test_an_empty_array_holds_no_transaction(write):
    assert baskets([write("[ ]\n", "1.json"), write('[["a"]]', "2.json")]) == bag("a")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[" + '["a"],' * 30_000 + "[1]]", "row 30001: mixed types"),
        ("[" + '["a"],' * 30_000 + '["b"', "row 30001: the JSON array is not closed"),
        ("[" + '["a"],' * 30_000 + "[b]]", "row 30001: not a whole JSON"),
        ('[["a"], ["\\ud800x"]]', "items must be text"),
        (b'[["caf\xe9"]]', "not UTF-8"),
        ('[["a"], "b"]', "row 2"),
        ('[["' + "a" * (17 << 20) + '"]]', "at most 16 MiB"),
    ],
    ids=range(7),
)
def test_refuses(write, text, message):
    with pytest.raises(InputError, match=message):
        baskets(write(text, "a.json"))
