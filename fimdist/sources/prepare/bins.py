"""Numeric columns become ranges: the items `hours<20`, `20<=hours<40` and `hours>=40`."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fimdist.core.arrow import from_numpy, from_strings, to_mask, to_measures
from fimdist.core.labels.encoding import encode, is_text
from fimdist.errors import FimdistWarning, InputError
from fimdist.runtime.spill.storage import SpillWriter
from fimdist.sources.prepare.conversion import NUMBER, TEXT, converted

_MISSING = r"(?i)^\s*(\?|na|n/a|nan|null)?\s*$"
# Of all columns together. Larger blocks mean fewer searches, and these take 4 MB.
_HELD_VALUES = 1 << 18
_DIGIT_BITS = 8
_MANY_NUMBERS = 20
_LABELS_EXAMINED = 1 << 17
_NUMERIC_ITEM = r"^(?P<column>.*[^<>])=[-+]?[\d.,]*\d(?:e[-+]?\d+)?$"
_SIGN = np.uint64(1 << 63)


def to_numbers(cells: pa.Array, name: str, locate: Callable[[int], str]) -> np.ndarray:
    """NaN where a cell is missing."""
    if pa.types.is_integer(cells.type) or cells.type == pa.float64():
        return _floats(cells)
    codes, labels, filled = encode(cells)
    # Through its text, the float32 4.99 becomes the same number as the cut point 4.99.
    texts = labels if is_text(labels.type) else converted(labels, TEXT)
    numbers = np.append(_floats(converted(texts, NUMBER)), np.nan)
    codes = codes if filled is None else np.where(filled, codes, len(labels))
    if np.isnan(numbers[:-1]).any():
        is_odd = np.isnan(numbers[:-1]) & ~to_mask(pc.match_substring_regex(texts, _MISSING))
        if (odd := np.append(is_odd, False)[codes]).any():
            row = int(odd.argmax())
            raise InputError(
                f"{locate(row)}: bins need numbers, but the column {name!r} holds "
                f"{cells[row].as_py()!r:.60}"
            )
    return numbers[codes]


def _floats(cells: pa.Array) -> np.ndarray:
    return to_measures(cells) + 0.0  # -0.0 becomes 0.0


def as_items(numbers: np.ndarray, name: str, cuts: Sequence[float]) -> pa.Array:
    """The item of each number's bin. Without cut points there were no numbers, so none."""
    if not cuts:
        return pa.nulls(len(numbers), pa.string())
    shown = [repr(cut).removesuffix(".0") for cut in cuts]
    inner = (f"{low}<={name}<{high}" for low, high in pairwise(shown))
    labels = from_strings([f"{name}<{shown[0]}", *inner, f"{name}>={shown[-1]}", ""])
    places = np.searchsorted(cuts, numbers, "right").astype(np.int32)
    places[np.isnan(numbers)] = len(cuts) + 1
    return pa.DictionaryArray.from_arrays(from_numpy(places), labels, safe=False)


def remark_on_measurements(labels: Iterable[pa.Array]) -> None:
    """Remark on the columns of a table that give an item for each of many numbers."""
    examined: list[pa.Array] = []
    for some in labels:
        examined.append(some.cast(pa.string())[:_LABELS_EXAMINED])
        if sum(map(len, examined)) >= _LABELS_EXAMINED:
            break
    distinct = pa.chunked_array(examined, pa.string()).unique()
    columns = pc.extract_regex(distinct, _NUMERIC_ITEM).drop_null().field(0)
    counts = Counter(columns.to_pylist())
    if many := [name for name, count in counts.most_common() if count > _MANY_NUMBERS]:
        others = f" (also {', '.join(map(repr, many[1:6]))})" if many[1:] else ""
        warnings.warn(
            f"the column {many[0]!r} has over {_MANY_NUMBERS} different numbers{others}. Each is "
            "an item of its own; make ranges with bins=..., or leave a column out with ignore=...",
            FimdistWarning,
            stacklevel=2,
        )


def spill_sorted(
    rows: Iterable[tuple[list[np.ndarray], np.ndarray | None]], writer: SpillWriter
) -> None:
    """From columns of numbers, with the rows' weights, write what `quantiles` needs.

    Each block has a column's place as its key, some of its distinct numbers in ascending order,
    and how many rows lie below each and below the end.
    """
    for group in _gathered(rows):
        columns, weights = zip(*group, strict=True)
        for key, parts in enumerate(zip(*columns, strict=True)):
            numbers = np.concatenate(parts)
            known = ~np.isnan(numbers)
            if weights[0] is None:
                distinct, counts = np.unique(numbers[known], return_counts=True)
            else:
                distinct, places = np.unique(numbers[known], return_inverse=True)
                counts = np.bincount(places, np.concatenate(weights)[known]).astype(np.int64)
            writer.add(key, _ordered(distinct), np.concatenate([[0], np.cumsum(counts)]))


def _gathered(rows: Iterable[tuple[list[np.ndarray], np.ndarray | None]]) -> Iterator[list]:
    group, held = [], 0
    for columns, weights in rows:
        group.append((columns, weights))
        held += sum(map(len, columns))
        if held >= _HELD_VALUES:
            yield group
            group, held = [], 0
    if group:
        yield group


def quantiles(blocks: Callable[[], Iterable[tuple]], bins: int) -> list[float]:
    """The distinct values of rank i * N // bins among one column's N numbers.

    Each is the largest number with at most that many below it. Its 64 bits are settled eight at a
    time, each in a pass over the blocks, so memory does not grow with N.
    """
    total = sum(int(below[-1]) for _, below in blocks())
    if not total:
        return []
    ranks = np.array(sorted({i * total // bins for i in range(1, bins)}))[:, None]
    found = np.zeros(ranks.shape, np.uint64)
    for shift in reversed(range(0, 64, _DIGIT_BITS)):
        tried = found + (np.arange(1 << _DIGIT_BITS, dtype=np.uint64) << np.uint64(shift))
        smaller = sum(below[np.searchsorted(keys, tried)] for keys, below in blocks())
        digits = np.sum(smaller <= ranks, axis=1, keepdims=True) - 1
        found = np.take_along_axis(tried, digits, axis=1)
    found = np.unique(found)
    return np.where(found & _SIGN, found ^ _SIGN, ~found).view(np.float64).tolist()


def _ordered(numbers: np.ndarray) -> np.ndarray:
    """Unsigned integers that sort as the floats do."""
    bits = numbers.view(np.uint64)
    return np.where(bits & _SIGN, ~bits, bits | _SIGN)
