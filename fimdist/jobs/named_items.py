"""The remark on an item that a call names and the data lacks. It would only shorten the answer."""

import re
import warnings
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa

from fimdist.core.arrow import from_numpy, from_strings, to_numpy
from fimdist.core.nearest import did_you_mean
from fimdist.errors import FimdistWarning
from fimdist.store.catalog import positions

_MOST_REMARKS = 5
_MOST_COMPARED = 300  # labels of a batch that difflib sees; it takes some 10 microseconds for each


def remark_on_absent(
    named: Iterable, labels: Callable[[], Iterable[pa.Array]], known: str = "an item of the data"
) -> None:
    """Warn of each of the `named` items that is in none of the batches of `labels`."""
    absent = [str(name) for name in named]
    for batch in labels() if absent else ():
        absent = np.array(absent, object)[positions(from_strings(absent), batch) < 0].tolist()
        if not absent:
            return
    for name in absent[:_MOST_REMARKS]:
        similar = (label for batch in labels() for label in _similar(name, batch))
        remark = f"{name!r} is not {known}{did_you_mean(name, similar) or '.'}"
        warnings.warn(remark, FimdistWarning, stacklevel=2)
    if more := absent[_MOST_REMARKS:]:
        warnings.warn(f"Nor are {len(more):,} more of those named.", FimdistWarning, stacklevel=2)


def remark_on_infrequent(named: Iterable, labels: pa.Array) -> None:
    """The same for a result, which knows only its frequent items."""
    remark_on_absent(named, lambda: [labels], "a frequent item of this result")


def _similar(name: str, labels: pa.Array) -> list:
    """Of many labels, those that hold a half of the name, which a slip leaves intact."""
    if len(labels) > _MOST_COMPARED and not pa.types.is_binary(labels.type):
        import pyarrow.compute as pc

        half, text = max(1, (len(name) - 1) // 2), labels.cast(pa.string())
        pieces = filter(None, [name[:half], name[-half:], *re.split("[,;]", name)])
        pattern = "|".join(map(re.escape, pieces))
        labels = text.filter(pc.match_substring_regex(text, pattern, ignore_case=True))
        gaps = np.abs(to_numpy(pc.utf8_length(labels)) - len(name))
        labels = labels.take(from_numpy(np.argsort(gaps, kind="stable")))
    return labels[:_MOST_COMPARED].to_pylist()
