"""Write the example data: synthetic orders of an invented grocer, as baskets and as lines.

Each order takes most of the ingredients of a meal or two, and a few staples. invoices.csv has the
same orders as a till would export them, over two months, with postage and cancellations.
"""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

ORDERS = 2000
MEALS = [
    ("spaghetti", "tomatoes", "parmesan", "basil", "garlic"),
    ("bread", "butter", "jam"),
    ("coffee", "milk", "sugar"),
    ("tortillas", "black beans", "avocados", "limes", "salsa"),
    ("rice", "tofu", "soy sauce", "ginger"),
    ("oats", "yogurt", "honey", "blueberries"),
    ("flour", "eggs", "sugar", "butter"),
    ("salmon", "lemons", "dill", "potatoes"),
    ("crackers", "brie", "red wine", "grapes"),
    ("burger buns", "minced beef", "ketchup", "onions"),
    ("green tea", "honey", "lemons"),
]
STAPLES = [
    *("milk", "bananas", "bread", "eggs", "apples", "onions", "tomatoes", "orange juice"),
    *("dark chocolate", "sparkling water", "olive oil", "carrots", "paper towels", "crème fraîche"),
]


def popular(rng: random.Random, choices: list, how_many: int) -> list:
    """Earlier choices are drawn more often."""
    return rng.choices(choices, [1 / (rank + 3) for rank in range(len(choices))], k=how_many)


def draw_order(rng: random.Random) -> list[str]:
    meals = popular(rng, MEALS, rng.choice([0, 1, 1, 1, 2]))
    products = [product for meal in meals for product in meal if rng.random() < 0.7]
    return list(dict.fromkeys(products + popular(rng, STAPLES, rng.randint(1, 3))))


def invoice_lines(rng: random.Random, orders: list[list[str]]) -> list[tuple]:
    products = sorted({product for order in orders for product in order})
    prices = {product: rng.randint(8, 60) / 10 for product in products}
    codes = {product: f"P{100 + number}" for number, product in enumerate(products)}
    lines = []
    for number, order in enumerate(orders):
        day = date(2026, 10, 1) + timedelta(number * 61 // len(orders))
        country = rng.choices(["UK", "France", "Ireland"], [6, 3, 1])[0]
        cancelled = rng.random() < 0.03
        invoice = (f"{'C' * cancelled}{5001 + number}", day, country)
        for product in order:
            quantity = rng.choice([1, 1, 1, 2, 3]) * (-1 if cancelled else 1)
            lines.append((*invoice, codes[product], product, quantity, prices[product]))
        if country != "UK":
            lines.append((*invoice, "POST", "postage", 1, 4.5))
    return lines


def write(path: Path, rows: list) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(rows)


def main(folder: Path) -> None:
    rng = random.Random(7)
    orders = [draw_order(rng) for _ in range(ORDERS)]
    lines = [
        (number, product, rng.choice([1, 1, 1, 2, 3]))
        for number, order in enumerate(orders, 1001)
        for product in order
    ]
    write(folder / "baskets.csv", orders)
    write(folder / "order_lines.csv", [("order_id", "product", "quantity"), *lines])
    header = "Invoice", "Date", "Country", "Code", "Description", "Quantity", "Price"
    write(folder / "invoices.csv", [header, *invoice_lines(rng, orders)])


if __name__ == "__main__":
    main(Path(__file__).parent)
