"""Counts given itemsets in transactions, on bitmaps of their conditional databases."""
