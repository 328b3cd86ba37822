"""Hashes of integers that are the same in every process, for kernels and for NumPy arrays."""

from typing import Any

from fimdist.core.jit.arrays import unsigned
from fimdist.core.jit.compiler import anywhere

GOLDEN = unsigned(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio
HALF = unsigned(32)


@anywhere
def mix(value: Any) -> Any:
    """Spread a uint64 over all 64 bits. A set's hash is the sum of its items' mixes."""
    value = (value + unsigned(1)) * GOLDEN
    value = (value ^ value >> HALF) * GOLDEN
    return value ^ value >> HALF


@anywhere
def bucket_of(hashed: Any, n_buckets: int) -> Any:
    """The high half of a hash chooses its bucket; the low half is left for a table there."""
    return (hashed >> HALF) * unsigned(n_buckets) >> HALF
