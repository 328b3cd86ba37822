"""Formulas that a program wrote into a workbook, and nothing has computed."""

import zipfile

import pytest

from fimdist.errors import InputError
from tests.sources.reading import bag, baskets

xlsxwriter = pytest.importorskip("xlsxwriter")
pytest.importorskip("python_calamine")

LINES = {"transaction": "order", "item": "sku"}


def workbook(path, column, stored):
    """A table at C2, with a formula in one cell. `stored` is the XML of its value."""
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Notes").write("A1", "=1+1")
        sheet = book.add_worksheet("May")
        for at, row in enumerate([["order", "sku", "total"], [1, "a", 5], [1, "b", 5]], 1):
            sheet.write_row(at, 2, row)
        sheet.write(f"{column}4", "=IF(1<2,7,8)")
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    with zipfile.ZipFile(path, "w") as book:
        for name, xml in parts.items():
            book.writestr(name, xml.replace(b"</f><v>0</v>", b"</f>" + stored))
    return path


@pytest.mark.parametrize("stored", [b"", b"<v/>", b"<v />", b"<v></v>", b"<v>0</v>"])
def test_a_formula_without_its_value_is_an_error_where_it_is_read(tmp_path, stored):
    with pytest.raises(InputError, match="formula in cell D4 was saved without its value"):
        baskets(workbook(tmp_path / "a.xlsx", "D", stored), **LINES)
    assert baskets(workbook(tmp_path / "a.xlsx", "E", stored), **LINES) == bag(["ab"])
    with pytest.raises(InputError, match="cell H4"):
        baskets(workbook(tmp_path / "a.xlsx", "H", stored), layout="baskets", header=False)


def test_a_stored_value_is_read(tmp_path):
    assert baskets(workbook(tmp_path / "a.xlsx", "D", b"<v>7</v>"), **LINES) == bag(["a7"])


def ods(path, formula):
    """Order lines, whose last item is a formula cell with these attributes."""

    def text(value):
        cell = f"<text:p>{value}</text:p>"
        return f'<table:table-cell office:value-type="string">{cell}</table:table-cell>'

    last = f'<table:table-cell table:formula="of:=7" {formula}/>'
    rows = [text("order") + text("sku"), text(1) + text("a"), text(1) + last]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="May">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    return path


def test_formulas_in_an_opendocument_sheet(tmp_path):
    stored = ods(tmp_path / "a.ods", 'office:value-type="float" office:value="7"')
    assert baskets(stored, **LINES) == bag(["a7"])
    with pytest.raises(InputError, match="cell R3C2 was saved without its value"):
        baskets(ods(tmp_path / "b.ods", ""), **LINES)
