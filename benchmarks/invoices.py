"""Synthetic order lines, shaped like a wholesaler's year of invoices."""

from pathlib import Path

import numpy as np
import polars as pl

ORDERS, ITEMS, LONGEST = 25_000, 4_000, 1_100
RANGE_ITEMS = 8  # a product in its colours and sizes, which are bought together
# A web shop's sales of one day are booked as one long order, and some are booked again, amended.
WEB_ORDERS, AMENDED, KEPT_WHEN_AMENDED = 220, 30, 0.95


def write_invoices(out: Path, seed: int = 1) -> None:
    """A CSV of about half a million lines, with the columns InvoiceNo, StockCode and Quantity."""
    rng = np.random.default_rng(seed)
    ranges = rng.lognormal(0, 1.1, ITEMS // RANGE_ITEMS)
    popularity = ranges.repeat(RANGE_ITEMS) * rng.lognormal(0, 0.7, ITEMS)
    on_the_web = popularity * rng.lognormal(0, 1.3, ITEMS)

    def draw(weights: np.ndarray, n: int) -> np.ndarray:
        return np.argpartition(rng.exponential(size=ITEMS) / weights, n)[:n]

    def order(length: int) -> np.ndarray:
        taste = np.ones(len(ranges))
        taste[rng.choice(len(ranges), 1 + length // 8, p=ranges / ranges.sum())] = 40
        return draw(popularity * taste.repeat(RANGE_ITEMS), length)

    def amended(items: np.ndarray) -> np.ndarray:
        return np.union1d(items[rng.random(len(items)) < KEPT_WHEN_AMENDED], draw(on_the_web, 10))

    lengths = rng.lognormal(2.3, 1.1, ORDERS - WEB_ORDERS - AMENDED).clip(1, 250).astype(int)
    web_lengths = [LONGEST, *rng.lognormal(5.6, 0.5, WEB_ORDERS - 1).clip(0, 750).astype(int)]
    web = [draw(on_the_web, length) for length in web_lengths]
    orders = [*map(order, lengths), *web, *map(amended, web[:AMENDED])]
    numbers = 536_365 + rng.permutation(ORDERS).repeat(list(map(len, orders)))
    lines = pl.DataFrame({"InvoiceNo": numbers, "StockCode": 20_000 + np.concatenate(orders)})
    lines.with_columns(Quantity=rng.geometric(0.2, len(lines))).sort("InvoiceNo").write_csv(out)
