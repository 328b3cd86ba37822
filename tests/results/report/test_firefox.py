"""One pass through the page in Firefox, through Selenium: Playwright drives only its own build."""

import csv
import json
import shutil

import pytest
from selenium import webdriver
from selenium.webdriver.support.wait import WebDriverWait

import fimdist
from tests.results.report.reader import BASKETS, rule_set


@pytest.fixture
def firefox(tmp_path):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("Firefox and geckodriver are not both on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.set_preference("browser.download.folderList", 2)
    options.set_preference("browser.download.dir", str(tmp_path))
    # Connections that Firefox would make for itself.
    options.set_preference("network.captive-portal-service.enabled", False)
    options.set_preference("network.connectivity-service.enabled", False)
    options.set_preference("network.dns.disabled", True)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as browser:
        browser.implicitly_wait(20)
        yield browser


def test_filter_sort_and_save(firefox, tmp_path):
    rules = fimdist.mine(BASKETS, min_count=10).rules(min_confidence=0.2)
    rules.report(page := tmp_path / "report.html")
    rows = rules.to_arrow().to_pylist()
    rows = [row for row in rows if row["consequent"] == ["garlic"] and row["confidence"] >= 0.8]

    def find(selector):
        return firefox.find_element("css selector", selector)

    firefox.get(page.as_uri())
    find(".scripted #pickers > :nth-child(3) input").send_keys("garlic", webdriver.Keys.ENTER)
    find("[aria-label='Confidence from']").send_keys("80")
    assert find("#status b").text == f"{len(rows)} of {len(rules):,} rules."
    find("th.whole").click()
    find("th[aria-sort]")
    assert find("td.whole").text == str(max(row["count"] for row in rows))
    dots = "return Chart.getChart(arguments[0]).data.datasets.flatMap(set => set.data)"
    assert sum(len(dot["rows"]) for dot in firefox.execute_script(dots, find("canvas"))) == len(
        rows
    )

    find("#save").click()
    file = tmp_path / "rules.csv"
    WebDriverWait(firefox, 20).until(lambda _: file.exists() and file.stat().st_size)
    saved = csv.DictReader(file.read_text("utf-8-sig").splitlines())
    assert rule_set([{s: json.loads(row[s]) for s in ("If", "Then")} for row in saved]) == rule_set(
        rows
    )
