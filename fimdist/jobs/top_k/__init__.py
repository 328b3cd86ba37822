"""The k most frequent itemsets, with no threshold given."""
