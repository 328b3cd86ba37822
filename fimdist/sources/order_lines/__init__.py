"""Order lines become transactions, out of core.

A first pass shuffles the lines by a hash of their key, so that each order lies whole in one bucket
that a task can hold. The job then reads a few buckets at a time and groups them in memory,
comparing whole keys.
"""
