"""Which products should the shop bundle? From raw invoice lines to a workbook.

The data is synthetic. Run `python examples/walkthrough.py`, with the extra `xlsx` installed.
"""

from pathlib import Path

import fimdist


def sales(month: int) -> fimdist.Transactions:
    """A month's orders, less cancellations and postage. Nothing is read until they are used."""
    return fimdist.read(
        Path(__file__).with_name("invoices.csv"),
        transaction="Invoice",
        item="Code",
        item_name="Description",
        where=f"month(Date) = {month} AND Quantity > 0 AND Code <> 'POST'",
        value="Quantity * Price",
    )


october, november = sales(10), sales(11)

# 1. Find October's strongest rules that are not chance. There is no threshold to guess.
rules = fimdist.mine_rules(october, top_k=200, significance=0.05)
print(rules, end="\n\n")

# 2. Would they have made good suggestions in November, which they have not seen?
score = rules.score(november, n=3)
print(
    f"Three suggestions are right in {score['hit_rate']:.0%} of trials; "
    f"the three best sellers are in {score['popular_hit_rate']:.0%}.\n"
)

# 3. Count the rules again in November, with what their items sold for, and keep those that held.
held = rules.evaluate(november).filter(where="lift > 2 AND count >= 20")
print(f"{len(held)} of {len(rules)} rules held.")

# 4. Hand them over, the most valuable first.
held.write("bundles.xlsx", by="value", overwrite=True)
print("Wrote bundles.xlsx.")
