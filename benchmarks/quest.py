"""Write synthetic baskets as FIMI text, after the IBM Quest model (Agrawal and Srikant, 1994).

    python -m benchmarks.quest OUT.dat --transactions 10000000 --length 10 --items 1000

The same arguments give the same file.
"""

import argparse
from pathlib import Path

import numpy as np
from numba import njit

CHUNK = 200_000  # Rows rendered at once. It orders the random draws, so the files depend on it.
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


@njit
def render(rng, sizes, offsets, members, weights, corruption, items):
    """One text line for each entry of `sizes`, filled from corrupted patterns."""
    text = np.empty((sizes.sum() + len(sizes) * np.diff(offsets).max()) * 9, np.uint8)
    last_row = np.full(items, -1)
    end = 0
    for row, size in enumerate(sizes):
        filled = 0
        while filled < size:
            pattern = np.searchsorted(weights, rng.random())
            chosen = members[offsets[pattern] : offsets[pattern + 1]]
            dropped = 0
            while dropped < len(chosen) and rng.random() < corruption[pattern]:
                dropped += 1
            wanted = len(chosen) - dropped
            if filled and filled + wanted > size and rng.random() < 0.5:
                break
            for position, item in enumerate(chosen):
                if rng.random() * (len(chosen) - position) >= wanted:
                    continue
                wanted -= 1
                if last_row[item] == row:
                    continue
                last_row[item] = row
                filled += 1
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
        for start in range(0, args.transactions, CHUNK):
            n = min(CHUNK, args.transactions - start)
            factors = rng.lognormal(-(args.spread**2) / 2, args.spread, n) if args.spread else 1
            sizes = rng.poisson((args.length - 1) * factors, n) + 1
            if args.spread:  # A basket can only be filled from the items that the patterns have.
                sizes = sizes.clip(max=len(np.unique(model[1])) // 4)
            out.write(render(rng, sizes, *model, args.items).tobytes())


if __name__ == "__main__":
    main()
