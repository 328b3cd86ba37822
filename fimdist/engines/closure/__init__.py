"""The checks that an itemset is closed or maximal."""
