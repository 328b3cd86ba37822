"""The page on a phone, in print, in the dark and without scripts; and users' text in it."""

import json

import pytest

import fimdist
from tests.results.report.reader import BASKETS, PHONE

LONG = [
    "WHITE HANGING HEART T-LIGHT HOLDER, SET OF 3",
    "WOODEN PICTURE FRAME WHITE FINISH",
    "x" * 90,
]
HOSTILE = [
    "</script><img src=x>",
    "<!--<script>",
    '<a href="x">R&amp;D</a>',
    "{{ 1 }} {count} {} 茶",
    '=HYPERLINK("x")',
    "007",
]


@pytest.fixture(scope="module")
def rules():
    return fimdist.mine(BASKETS, min_support="1%").rules(min_confidence=0.6)


@pytest.mark.parametrize("context", [{}, PHONE, PHONE | {"java_script_enabled": False}])
def test_long_names_are_whole_and_within_the_screen(read, context):
    reader = read(fimdist.mine([LONG, LONG, ["tea"]], min_count=1).rules(), **context)
    assert {item for (item,) in reader.items("td[data-title=Then]")} == set(LONG)
    if context.get("java_script_enabled", True):
        reader.pick("If side", "hanging")
        reader.page.mouse.move(*reader.dots()[0]["at"])
        reader.page.locator("#pointed").get_by_text(LONG[0]).wait_for()
    assert not reader.overflows()


def test_a_swipe_on_the_chart_scrolls_and_a_tap_chooses(read, rules):
    reader = read(rules, **PHONE)
    page, (x, y) = reader.page, reader.dots()[0]["at"]
    page.touchscreen.tap(x, y)
    page.get_by_text("In the chosen dot").wait_for()
    before, (x, y) = page.evaluate("scrollY"), reader.dots()[0]["at"]
    touch = page.context.new_cdp_session(page)
    for kind, ys in [("Start", [y]), ("Move", [y - 40]), ("Move", [y - 120]), ("End", [])]:
        points = [{"x": x, "y": each} for each in ys]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    page.wait_for_function(f"() => scrollY > {before + 50}")


def test_print_keeps_the_measures_and_says_what_is_filtered(read, rules):
    reader = read(rules, viewport={"width": 700, "height": 1000}, color_scheme="dark")
    reader.limit("Lift from", 5)
    reader.page.emulate_media(media="print")
    for title in ("Confidence", "Lift"):
        box = reader.page.locator(f"td[data-title={title}]").first.bounding_box()
        assert box["x"] + box["width"] <= 700
    assert "Lift from 5" in reader.text("#explore")
    assert "Save as CSV" not in reader.text("#explore")
    assert brightness(reader, "color") < 100


def brightness(reader, name):
    colour = reader.page.evaluate(f"getComputedStyle(document.body).{name}")
    return sum(map(int, colour[4:-1].split(","))) / 3


def test_the_theme_follows_the_system(read, rules):
    reader = read(rules, color_scheme="dark")
    assert brightness(reader, "backgroundColor") < 50 < 200 < brightness(reader, "color")
    reader.page.emulate_media(color_scheme="light")
    assert brightness(reader, "color") < 50 < 200 < brightness(reader, "backgroundColor")


def test_without_scripts_the_findings_and_the_first_rows_are_there(read, rules):
    plain, scripted = read(rules, java_script_enabled=False), read(rules)
    assert len(plain.items("#findings li")) == 6
    assert f"The first 100 rules of {len(rules)}" in plain.text("#explore")
    assert "Save as CSV" not in plain.text("#explore")
    for title in ("If", "Then", "Transactions", "Support", "Confidence", "Lift"):
        assert plain.column(title)[:25] == scripted.column(title)
    assert "antecedent" not in scripted.text("body").lower()


def test_labels_stay_text(read, tmp_path):
    file = tmp_path / "<b>{} shop.jsonl"
    file.write_text("\n".join(map(json.dumps, [HOSTILE, HOSTILE, ["tea"]])))
    rules = fimdist.mine(file, min_count=1, max_length=2).rules(consequent=HOSTILE)
    for scripts in (False, True):
        reader = read(rules, java_script_enabled=scripts)
        assert {item for (item,) in reader.items("td[data-title=Then]")} == set(HOSTILE)
        assert set(reader.bars("#top-items")) == set(*reader.items("#conditions")) == set(HOSTILE)
        assert file.name in reader.text("#origin")
    cells = reader.saved_cells()
    assert all(row[side].startswith('["') for row in cells for side in ("If", "Then"))
    assert {row["Then"][0] for row in reader.saved()} == set(HOSTILE)
    reader.pick("If side", "<img")
    assert reader.items("#status") == [HOSTILE[:1]]
    assert reader.page.locator("body img, body a").count() == 0


def test_right_to_left_names_keep_their_places(read):
    first, second = "חלב", "לחם, פרוס"
    reader = read(fimdist.mine([[first, second], [second], ["x"]], min_count=1).rules())
    for where in ("#findings li", "tbody tr"):
        assert reader.items(where) == [[first, second]]
        left, right = (chip.bounding_box() for chip in reader.page.locator(f"{where} .chip").all())
        assert left["x"] < right["x"]


def test_one_rule_has_no_axis_past_100_percent(read):
    reader = read(fimdist.mine([["a", "b"], ["b"], ["c"]], min_count=1).rules())
    assert reader.page.locator("canvas").evaluate("c => Chart.getChart(c).scales.y.max") == 1


def test_itemsets(read):
    itemsets = fimdist.mine(BASKETS, min_support="2%")
    reader = read(itemsets)
    assert min(map(len, reader.items("#findings li"))) >= 2
    reader.pick("With all", "basil")
    reader.limit("Size from", 3)
    rows = itemsets.to_arrow().to_pylist()
    assert sorted([*row.values()] for row in reader.saved()) == sorted(
        [*row.values()] for row in rows if "basil" in row["items"] and len(row["items"]) >= 3
    )


@pytest.mark.parametrize(
    ("mining", "rules", "reason"),
    [
        ({"min_count": 9}, None, "the most common is in 3 of the transactions, and 9"),
        ({"min_count": 2}, {}, "No two items occur together"),
        (
            {"min_count": 1},
            {"min_confidence": 0.1, "min_lift": 7},
            "Nothing meets all the conditions",
        ),
        ({"min_count": 1, "include": ["b", "c"]}, None, "Too few transactions hold all"),
    ],
)
def test_an_empty_result_gives_its_reason(read, mining, rules, reason):
    result = fimdist.mine([["a", "b"], ["a", "c"], ["a"]], **mining)
    assert reason in read(result if rules is None else result.rules(**rules)).text("#empty")


def test_the_axis_of_counts_has_a_label_at_its_low_end(read):
    reader = read(fimdist.mine([["a"]] * 2 + [["b"]] * 25, min_count=1))
    labels = "canvas => Chart.getChart(canvas).scales.x.ticks.map(tick => tick.label)"
    assert reader.page.locator("canvas").evaluate(labels) == ["2", "5", "10", "20"]
