"""The merge that makes the closed or maximal itemsets of separate shards global."""
