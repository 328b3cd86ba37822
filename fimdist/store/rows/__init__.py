"""A result's rows in batches: their columns, their labels and their order."""
