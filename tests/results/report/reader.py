"""What a person does with the page."""

import csv
import json
from pathlib import Path

BASKETS = Path(__file__).parents[3] / "examples" / "baskets.csv"
PHONE = {"viewport": {"width": 390, "height": 844}, "has_touch": True, "is_mobile": True}


class Reader:
    def __init__(self, page):
        self.page = page

    def text(self, selector):
        return " ".join(self.page.locator(selector).inner_text().split())

    def pick(self, field, typed):
        """Type into an item field, and take the first suggestion."""
        box = self.page.get_by_role("combobox", name=field)
        box.focus()
        box.fill(typed)
        self.page.locator(".ts-dropdown:visible .active .highlight").first.wait_for()
        box.press("Enter")

    def limit(self, field, value):
        self.page.get_by_label(field, exact=True).fill(str(value))

    def click(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def sort(self, title):
        self.page.locator("th").get_by_text(title, exact=True).click()
        self.page.wait_for_selector(f"th[aria-sort]:has(bdi:text-is('{title}'))")

    def column(self, title):
        return self.page.locator(f"td[data-title='{title}']").all_inner_texts()

    def items(self, selector):
        """For each match, its items as they are shown."""
        script = "all => all.map(e => [...e.querySelectorAll('.chip')].map(c => c.textContent))"
        return self.page.locator(selector).evaluate_all(script)

    def bars(self, selector):
        script = "all => all.map(bar => [...bar.children].map(part => part.textContent))"
        bars = self.page.locator(f"{selector} .bar").evaluate_all(script)
        return {label: int(count.replace(",", "")) for label, count in bars}

    def dots(self):
        """Each dot's values, its number of rows, and where it is in the window."""
        self.page.locator("canvas").scroll_into_view_if_needed()
        return self.page.locator("canvas").evaluate(
            """canvas => {
                const chart = Chart.getChart(canvas), box = canvas.getBoundingClientRect();
                return chart.data.datasets.flatMap((set, n) => set.data.map(({x, y, rows}, at) => {
                    const drawn = chart.getDatasetMeta(n).data[at];
                    return {x, y, rows: rows.length, at: [box.x + drawn.x, box.y + drawn.y]};
                }));
            }"""
        )

    def saved_cells(self):
        with self.page.expect_download() as download:
            self.click("Save as CSV")
        with Path(download.value.path()).open(encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def saved(self):
        return [{title: _parsed(cell) for title, cell in row.items()} for row in self.saved_cells()]

    def overflows(self):
        """Whether the page scrolls sideways, or any of it is cut off at the side."""
        return self.page.evaluate(
            """() => [...document.querySelectorAll("html, .chip, td, th, .bar, canvas, button")]
                .some(e => e.getBoundingClientRect().right > screen.width + 1
                    || e.scrollWidth > e.clientWidth + 1)"""
        )


def _parsed(cell):
    return json.loads(cell) if cell.startswith("[") else float(cell) if cell else None


def rule_set(rows):
    """From saved rows or from a result's own."""
    sides = ("If", "Then") if rows and "If" in rows[0] else ("antecedent", "consequent")
    return sorted(tuple(tuple(map(str, row[side])) for side in sides) for row in rows)
