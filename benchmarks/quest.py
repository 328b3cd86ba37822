"""Write synthetic baskets as FIMI text, after the IBM Quest model (Agrawal and Srikant, 1994).

    python -m benchmarks.quest OUT.dat --transactions 10000000 --length 10 --items 1000

The same arguments give the same file.
"""

import argparse
from pathlib import Path

import numpy as np
from numba import njit

CHUNK = 200_000  # Rows rendered at once. It orders the random draws, so the files depend on it.
GUIDE_STEPS = 1 << 14
ZERO, SPACE, NEWLINE = b"0 \n"


def make_patterns(rng: np.random.Generator, count: int, length: float, items: int, skew: float):
    """Patterns as offsets and items, with their cumulative weights and corruption levels."""
    popularity = rng.exponential(size=items) if skew == 0 else np.arange(1, items + 1) ** -skew
    popularity = np.cumsum(rng.permutation(popularity / popularity.sum()))
    patterns, previous = [], np.empty(0, np.int64)
    for _ in range(count):
        size = max(1, rng.poisson(length))
        shared = rng.permutation(previous)[: round(size * min(1.0, rng.exponential(0.25)))]
        fresh = np.searchsorted(popularity, rng.random(size - len(shared))).clip(max=items - 1)
        previous = np.unique(np.concatenate([shared, fresh]))
        patterns.append(previous)
    offsets = np.cumsum([0] + [len(pattern) for pattern in patterns])
    weights = np.cumsum(rng.exponential(size=count))
    corruption = rng.normal(0.5, 0.1, count).clip(0, 0.9)
    return offsets, np.concatenate(patterns), weights / weights[-1], corruption


@njit(nogil=True)
def draw(rng, sizes, offsets, members, weights, corruption, items):
    """The offsets and items of a basket for each entry of `sizes`, from corrupted patterns."""
    out = np.empty(sizes.sum() + len(sizes) * np.diff(offsets).max() + 1, np.int32)
    ends = np.zeros(len(sizes) + 1, np.int32)
    last_row = np.full(items, -1)
    # Where the search for a pattern starts, for each of so many equal steps of its random number.
    guide = np.searchsorted(weights, np.arange(GUIDE_STEPS) / GUIDE_STEPS)
    end = 0
    for row, size in enumerate(sizes):
        filled = 0
        while filled < size:
            number = rng.random()
            pattern = guide[int(number * GUIDE_STEPS)]
            while weights[pattern] < number:
                pattern += 1
            start, length = offsets[pattern], offsets[pattern + 1] - offsets[pattern]
            wanted = length
            while wanted and rng.random() < corruption[pattern]:
                wanted -= 1
            if filled and filled + wanted > size and rng.random() < 0.5:
                break
            for position in range(length):
                item = out[end] = members[start + position]
                taken = rng.random() * (length - position) < wanted
                is_new = taken & (last_row[item] != row)
                last_row[item] = row if taken else last_row[item]
                wanted, filled, end = wanted - taken, filled + is_new, end + is_new
        ends[row + 1] = end
    return ends, out[:end]


@njit
def render(ends, items):
    """A line of text for each basket."""
    text = np.empty(len(items) * 9, np.uint8)
    end = 0
    for row in range(len(ends) - 1):
        for item in items[ends[row] : ends[row + 1]]:
            power = 1
            while power * 10 <= item:
                power *= 10
            while power:
                text[end] = ZERO + item // power % 10
                end += 1
                power //= 10
            text[end] = SPACE
            end += 1
        text[end - 1] = NEWLINE
    return text[:end]


def baskets(rng, model: tuple, transactions: int, length: float, items: int, spread: float = 0):
    """The offsets and items of a chunk of baskets at a time."""
    for start in range(0, transactions, CHUNK):
        n = min(CHUNK, transactions - start)
        factors = rng.lognormal(-(spread**2) / 2, spread, n) if spread else 1
        sizes = rng.poisson((length - 1) * factors, n) + 1
        if spread:  # A basket can only be filled from the items that the patterns have.
            sizes = sizes.clip(max=len(np.unique(model[1])) // 4)
        yield draw(rng, sizes, *model, items)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--transactions", type=int, default=1_000_000)
    parser.add_argument("--length", type=float, default=10, help="mean basket length")
    parser.add_argument("--pattern-length", type=float, default=4)
    parser.add_argument("--items", type=int, default=1000, help="at most 10^8")
    parser.add_argument("--patterns", type=int, default=2000)
    parser.add_argument("--skew", type=float, default=0, help="Zipf exponent of item popularity")
    parser.add_argument("--spread", type=float, default=0, help="sigma of log-normal lengths")
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()

    rng = np.random.default_rng(args.seed)
    model = make_patterns(rng, args.patterns, args.pattern_length, args.items, args.skew)
    with args.out.open("wb") as out:
        for chunk in baskets(rng, model, args.transactions, args.length, args.items, args.spread):
            out.write(render(*chunk).tobytes())


if __name__ == "__main__":
    main()
