from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fimdist
from fimdist.results import evaluable
from tests.jobs.evaluate.pieces import in_small_pieces
from tests.rules import naive

pytestmark = pytest.mark.filterwarnings("ignore:All counts are 0")


def pairs_of(table):
    return list(zip(*table.to_pydict().values(), strict=True))


@settings(max_examples=30)
@given(naive.databases, naive.databases, st.booleans(), st.booleans())
def test_matches_and_the_matrix_follow_their_definition(old, new, as_rules, in_pieces):
    result = fimdist.mine(old, min_count=1, max_length=3)
    result = result.rules(min_confidence=0.6, max_consequent=2) if as_rules else result
    rows = [
        {*row.get("items", ()), *row.get("antecedent", ()), *row.get("consequent", ())}
        for row in result.to_arrow().to_pylist()
    ]
    holds = [[items <= set(basket) for items in rows] for basket in new]
    right = [(t, row) for t, own in enumerate(holds) for row, held in enumerate(own) if held]
    lines = [{"order": f"o{t}", "sku": item} for t, basket in enumerate(new) for item in basket]
    orders = fimdist.read(pa.Table.from_pylist(lines), transaction="order", item="sku")
    with in_small_pieces(in_pieces):
        found, keyed, matrix = result.matches(new), result.matches(orders), result.transform(new)
    assert (sorted(pairs_of(found)) if in_pieces else pairs_of(found)) == right
    assert sorted(pairs_of(keyed)) == sorted((f"o{t}", row) for t, row in right)
    assert matrix.format == "csr" and matrix.has_canonical_format
    assert matrix.toarray().tolist() == holds


@pytest.fixture(scope="module")
def itemsets():
    return fimdist.mine([["a", "b"]], min_count=1, min_length=2)


LINES = pa.table({"member": [7, 7, 7, 70_000], "day": [*"xxyx"], "sku": [*"abab"]})


def test_a_key_keeps_its_type_and_several_make_a_struct(itemsets):
    by_member = itemsets.matches(fimdist.read(LINES, transaction="member", item="sku"))
    assert by_member == pa.table({"transaction": [7], "row": [0]})
    by_visit = fimdist.read(LINES, transaction=["member", "day"], item="sku")
    assert pairs_of(itemsets.matches(by_visit)) == [({"member": 7, "day": "x"}, 0)]
    no_match = itemsets.matches(fimdist.read(LINES[2:], transaction="member", item="sku"))
    assert no_match == by_member[:0]


def test_order_lines_have_no_order_for_a_matrix(itemsets):
    with pytest.raises(fimdist.OptionError, match="matches"):
        itemsets.transform(fimdist.read(LINES, transaction="member", item="sku"))


def test_more_matches_than_fit_are_refused_but_can_be_streamed(itemsets, tmp_path):
    baskets = [["a", "b"]] * 100
    with mock.patch.object(evaluable, "available_bytes", return_value=1000):
        for hold_all in (itemsets.matches, itemsets.transform):
            with pytest.raises(fimdist.RunError, match="match_batches"):
                hold_all(baskets)
        assert sum(map(len, itemsets.match_batches(baskets))) == 100
        itemsets.matches(baskets[1:], out=tmp_path / "x.parquet")
        itemsets.matches(baskets, out=tmp_path / "x.parquet", overwrite=True)
    assert pq.read_table(tmp_path / "x.parquet") == itemsets.matches(baskets)
