"""Makes a few baskets take the route of data that is larger than memory."""

from contextlib import ExitStack, contextmanager
from unittest import mock

from fimdist.jobs.encode import count
from fimdist.jobs.evaluate import given, matches, recount, union

_LIMITS = {
    count: {"_MOST_ITEMS": 12},
    given: {"BATCH_CODES": 60, "_MOST_CODES": 200, "_LARGEST_PARTITION": 200, "NODE_BYTES": 10**7},
    matches: {"BATCH_CODES": 4},
    recount: {"_MOST_CODES_PER_PART": 150},
    union: {"_MOST_CODES": 60},
}


@contextmanager
def in_small_pieces(wanted=True):
    """Several batches, runs of rows, tries, partitions, buckets and parts."""
    with ExitStack() as stack:
        for module, limits in _LIMITS.items() if wanted else ():
            stack.enter_context(mock.patch.multiple(module, **limits))
        yield
