"""The page as a file."""

import pytest

import fimdist

BASKETS = [["a", "b"], ["a", "b"], ["c"]]


def test_write_out_and_report_give_the_same_page(tmp_path):
    itemsets = fimdist.mine(BASKETS, min_count=1, out=tmp_path / "out.html")
    itemsets.write(tmp_path / "write.HTML")
    itemsets.report(tmp_path / "new" / "report.htm")
    pages = {file.read_bytes() for file in tmp_path.rglob("*.[hH]*")}
    assert len(pages) == 1
    assert b"4 combinations" in pages.pop()


def test_write_replaces_another_report_only_when_asked_to(tmp_path):
    out, itemsets = tmp_path / "report.html", fimdist.mine(BASKETS, min_count=1)
    itemsets.write(out)
    itemsets.write(out)
    with pytest.raises(fimdist.OptionError, match="overwrite"):
        itemsets.rules().write(out)
    itemsets.rules().write(out, overwrite=True)
    assert "2 rules" in out.read_text("utf-8")


def test_write_never_replaces_a_page_that_is_not_a_report(tmp_path):
    (page := tmp_path / "index.html").write_text("<!doctype html><p>Mine")
    with pytest.raises(fimdist.OptionError, match="not a fimdist result"):
        fimdist.mine(BASKETS, min_count=1, out=page, overwrite=True)
    assert page.read_text().endswith("Mine")


def test_report_replaces_only_pages(tmp_path):
    (data := tmp_path / "baskets.csv").write_text("a\n")
    with pytest.raises(fimdist.OptionError, match="html"):
        fimdist.mine(BASKETS, min_count=1).report(data)
    assert data.read_text() == "a\n"
