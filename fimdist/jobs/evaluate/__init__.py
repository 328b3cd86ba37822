"""Counting given itemsets or rules on transactions: `evaluate`, `matches` and `compare`."""
