"""The examples in the docs run as they stand, and their links lead somewhere."""

import doctest
import re
import runpy
import shlex
from pathlib import Path

import openpyxl
import pytest

import fimdist.api
from fimdist.cli.main import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


def pages_with(language):
    return [pytest.param(page, id=page.name) for page in PAGES if blocks(page, language)]


@pytest.fixture(autouse=True)
def like_the_repository(tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", pages_with("python"))
def test_python_blocks(page):
    exec(compile("\n".join(blocks(page, "python")), page.name, "exec"), {"__name__": "__main__"})


@pytest.mark.parametrize("page", pages_with("console"))
def test_console_blocks(page):
    session = "".join(blocks(page, "console")).replace("\\\n", "")
    for command in re.findall(r"^\$ fimdist (.*)", session, re.M):
        assert run(shlex.split(command)) == 0, command


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_docstrings():
    failed, attempted = doctest.testmod(fimdist.api)
    assert attempted and not failed


def test_the_walkthrough_ends_in_a_workbook_of_meals(capsys):
    runpy.run_path("examples/walkthrough.py")
    assert re.search(r"right in [4-9]\d% of trials", capsys.readouterr().out)
    header, *rows = openpyxl.load_workbook("bundles.xlsx")["Rules"].values
    rules = [dict(zip(header, row, strict=True)) for row in rows]
    assert ("spaghetti", "parmesan") in [(r["If, by name"], r["Then, by name"]) for r in rules]
    assert all(rule["Lift"] > 2 and "POST" not in rule["If"] for rule in rules)
    values = [rule["Value"] for rule in rules]
    assert values == sorted(values, reverse=True)


def test_the_example_data_is_what_its_script_writes(tmp_path):
    runpy.run_path("examples/make_data.py")["main"](tmp_path)
    for name in ("baskets.csv", "invoices.csv", "order_lines.csv"):
        assert (tmp_path / name).read_text("utf-8") == (ROOT / "examples" / name).read_text("utf-8")
