"""Finds the formulas of a sheet that have no stored value, which calamine takes for empty.

A program that writes workbooks cannot compute them. openpyxl leaves the value out, and XlsxWriter
stores 0 and asks for a full calculation on loading.
"""

import posixpath
import re
import zipfile
from typing import IO
from xml.etree import ElementTree

from fimdist.sources.formats.file import chunks_of

# A cell up to the end of its formula. One of type "str" may rightly hold empty text.
_FORMULA = rb"<(?:\w+:)?c\b([^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^>]*>[^<]*</[^>]*>)\s*"
_NO_VALUE = rb"</(?:\w+:)?c>|(?P<empty><(?:\w+:)?v(?:\s*/>|></))"
_ZERO = rb"|<(?:\w+:)?v>0<"
_ANY_FORMULA = re.compile(rb"f[ />](?<=[<:]f.)")
_ODS = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_EMPTY_ODS_FORMULA = re.compile(rb"<table:table-cell [^<]*?:formula=[^<]*(?:/>|</table)")
_REFERENCE = re.compile(rb'\br="([A-Z]+)(\d+)"')


def formulas_without_value(content: IO[bytes], suffix: str, sheet: str) -> dict[int, str]:
    """By column from 0, the first such cell, as in "C2". The binary formats always hold a value."""
    if suffix == ".ods":
        return _in_ods(content, sheet)
    return _in_xlsx(content, sheet) if suffix in (".xlsx", ".xlsm") else {}


def _in_ods(content: IO[bytes], sheet: str) -> dict[int, str]:
    found: dict[int, str] = {}
    with zipfile.ZipFile(content) as book:
        xml = book.read("content.xml")
    if not any(b"value-type=" not in cell for cell in _EMPTY_ODS_FORMULA.findall(xml)):
        return found
    tables, number = ElementTree.fromstring(xml).iter(f"{_ODS}table"), 1
    for row in next(t for t in tables if t.get(f"{_ODS}name") == sheet).iter(f"{_ODS}table-row"):
        column = 0
        for cell in row:
            has_value = len(cell) or any(key.endswith("value-type") for key in cell.attrib)
            if cell.get(f"{_ODS}formula") and not has_value:
                found.setdefault(column, f"R{number}C{column + 1}")
            column += int(cell.get(f"{_ODS}number-columns-repeated", 1))
        number += int(row.get(f"{_ODS}number-rows-repeated", 1))
    return found


def _in_xlsx(content: IO[bytes], sheet: str) -> dict[int, str]:
    found: dict[int, str] = {}
    with zipfile.ZipFile(content) as book:
        path, is_uncalculated = _find_sheet(book, sheet)
        pattern = re.compile(b"%b(?:%b%b)" % (_FORMULA, _NO_VALUE, _ZERO * is_uncalculated))
        with book.open(path) as xml:
            rest = b""
            for chunk in chunks_of(xml):
                rows, _, rest = (rest + chunk).rpartition(b"row>")
                for cell in pattern.finditer(rows) if _ANY_FORMULA.search(rows) else ():
                    if not (cell["empty"] and b't="str"' in cell[1]):
                        found.setdefault(*_place(cell[1]))
    return found


def _find_sheet(book: zipfile.ZipFile, name: str) -> tuple[str, bool]:
    """Its path in the archive, and whether the workbook asks to be calculated."""
    main = _targets(book, "", "")["officeDocument"]
    root = ElementTree.fromstring(book.read(main))
    sheet = next(tab for tab in root.iterfind(".//{*}sheet") if tab.get("name") == name)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    asks = any(c.get("fullCalcOnLoad") in ("1", "true") for c in root.iterfind("{*}calcPr"))
    return _targets(book, *posixpath.split(main))[link], asks


def _targets(book: zipfile.ZipFile, folder: str, part: str) -> dict[str, str]:
    """The paths that a part of the archive links to, by the id and by the type of each link."""
    links = ElementTree.fromstring(book.read(posixpath.join(folder, "_rels", f"{part}.rels")))
    return {
        key: posixpath.normpath(posixpath.join(folder, link.attrib["Target"])).lstrip("/")
        for link in links
        for key in (link.attrib["Id"], posixpath.basename(link.attrib["Type"]))
    }


def _place(attributes: bytes) -> tuple[int, str]:
    """A cell that does not say where it is counts as in the first column."""
    letters, row = found.groups() if (found := _REFERENCE.search(attributes)) else (b"A", b"?")
    number = sum(26**at * (letter - ord("A") + 1) for at, letter in enumerate(letters[::-1]))
    return number - 1, (letters + row).decode()
