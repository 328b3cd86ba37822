"""The workbook, as two independent readers see it."""

import openpyxl
import pyarrow as pa
import pytest
from python_calamine import CalamineWorkbook

import fimdist
from fimdist.results.export import xlsx

BASKETS = [["tea", "jam"]] * 3 + [["tea"], ["oat"]]


def rows_of(file):
    return CalamineWorkbook.from_path(file).get_sheet_by_index(0).to_python()


def test_rules_are_laid_out_for_people(tmp_path):
    rules = fimdist.mine(BASKETS, min_support="40%").rules(min_confidence=0.5)
    rules.write(file := tmp_path / "rules.xlsx")
    book = openpyxl.load_workbook(file)
    sheet = book["Rules"]
    header, *rows = ([cell.value for cell in row] for row in sheet)
    assert header[:6] == ["If", "Then", "Transactions", "Support", "Confidence", "Lift"]
    assert [row[:6] for row in rows] == [
        ["jam", "tea", 3, 0.6, 1, 1.25],
        ["tea", "jam", 3, 0.6, 0.75, 1.25],
    ]
    assert rows[0][header.index("Conviction")] == "∞"
    assert sheet["E2"].number_format == "0.00%"
    assert (sheet.freeze_panes, sheet.auto_filter.ref) == ("A2", "A1:J3")
    about = "\n".join(str(row[0].value) for row in book["About"])
    assert "5 transactions" in about and "40%" in about and "confidence of at least 50%" in about
    assert len(list(openpyxl.load_workbook(file, read_only=True)["Rules"].rows)) == 3


def test_itemsets_come_best_first_in_one_cell_each(tmp_path):
    fimdist.mine(BASKETS, min_count=1, out=tmp_path / "sets.xlsx")
    assert [row[:2] for row in rows_of(tmp_path / "sets.xlsx")[1:]] == [
        ["tea", 4],
        ["jam", 3],
        ["jam + tea", 3],
        ["oat", 1],
    ]


def test_labels_stay_text(tmp_path):
    labels = ["=1+1", "007", "1e5", "2024-01-02", "<b>&amp;", "_x0041_", "a\x01\rb", " ü ", "@x"]
    itemsets = fimdist.mine([[label] for label in labels], min_count=1)
    itemsets.write(file := tmp_path / "labels.xlsx")
    stored = [items[0] for items in itemsets.head(20)["items"].to_pylist()]
    assert [row[0] for row in rows_of(file)[1:]] == stored
    assert {row[0].data_type for row in openpyxl.load_workbook(file)["Itemsets"]} == {"s"}
    fimdist.mine([[7, 12]], min_count=1).write(file := tmp_path / "numbers.xlsx")
    assert [row[0] for row in rows_of(file)[1:]] == ["7", "12", "7 + 12"]


def test_many_batches_and_none(tmp_path):
    fimdist.mine([list(range(17))], min_count=1, out=tmp_path / "many.xlsx")
    rows = rows_of(tmp_path / "many.xlsx")[1:]
    assert len({row[0] for row in rows}) == len(rows) == 2**17 - 1
    fimdist.mine(BASKETS, min_count=9, out=tmp_path / "none.xlsx")
    assert rows_of(tmp_path / "none.xlsx") == [["Items", "Transactions", "Support"]]


def test_past_the_formats_limits_it_is_an_error_and_no_file(tmp_path):
    with pytest.raises(fimdist.OptionError, match=f"{xlsx.MOST_ROWS:,} rows.*filter"):
        fimdist.mine([list(range(21))], min_count=1).write(tmp_path / "rows.xlsx")
    with pytest.raises(fimdist.OptionError, match="32,767 characters"):
        fimdist.mine([["a" * 40_000]], min_count=1).write(tmp_path / "cell.xlsx")
    assert not list(tmp_path.iterdir())


def test_only_our_own_workbook_is_replaced(tmp_path):
    itemsets, file = fimdist.mine(BASKETS, min_count=1), tmp_path / "shop.xlsx"
    itemsets.write(file)
    itemsets.write(file)
    with pytest.raises(fimdist.OptionError, match="overwrite"):
        itemsets.rules().write(file)
    itemsets.rules().write(file, overwrite=True)
    openpyxl.Workbook().save(file)
    with pytest.raises(fimdist.OptionError, match="not a fimdist result"):
        itemsets.write(file, overwrite=True)


@pytest.mark.parametrize("name", ["group", "value", "p", "paid_before"])
def test_a_group_column_keeps_its_name_and_comes_first(tmp_path, name):
    visits = fimdist.read(pa.table({name: [*"nnnss"], "items": BASKETS}), group_by=name)
    fimdist.mine(visits, min_count=3, out=(file := tmp_path / "groups.xlsx"))
    assert [row[:3] for row in rows_of(file)[:2]] == [
        [name, "Items", "Transactions"],
        ["n", "jam", 3],
    ]
    about = str(list(openpyxl.load_workbook(file)["About"].values))
    assert f"grouped by {name}." in about and "60" not in about
