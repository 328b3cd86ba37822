from datetime import datetime
from decimal import Decimal

import pytest

import fimdist


@pytest.mark.parametrize(
    ("named", "other"),
    [
        (True, False),
        (2.0, 2.5),
        (Decimal("1.5"), Decimal("2.25")),
        (datetime(2024, 1, 31), datetime(2024, 2, 1)),
    ],
)
def test_labels_of_any_type_can_be_included_and_excluded(named, other):
    def mined(**options):
        itemsets = fimdist.mine([[named, other], [other]], min_count=1, **options)
        return set(map(frozenset, itemsets.to_arrow()["items"].to_pylist()))

    assert mined(exclude=[named, "unknown"]) == {frozenset([other])}
    assert mined(include=[named]) == {frozenset([named]), frozenset([named, other])}
