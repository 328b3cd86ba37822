"""Order lines become transactions, out of core.

A first pass deals the lines into buckets of spill by a hash of their key, so that each order lies
whole in one bucket. A bucket that is too large for a task is dealt again, by another hash. The
job then reads a few buckets at a time and groups them in memory, comparing whole keys.
"""
