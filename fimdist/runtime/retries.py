"""Trying again when an object store is busy for longer than its client's own retries last."""

import random
import re
import time
from collections.abc import Callable
from typing import TypeVar

from fimdist.errors import RunError
from fimdist.runtime.cancel import check_cancelled
from fimdist.runtime.locations import redact

T = TypeVar("T")

# The mean pause before each further attempt.
PAUSES_SECONDS = (5.0, 20.0)
# pyarrow raises a plain OSError, which names the AWS SDK's type of error.
_BUSY = re.compile(
    r"AWS Error (SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE|REQUEST_TIMEOUT"
    r"|NETWORK_CONNECTION|UNKNOWN \(HTTP status (429|5\d\d)\))"
)


def with_retries(attempt: Callable[[], T]) -> T:
    """`attempt()`, which must be safe to repeat."""
    pauses = iter(PAUSES_SECONDS)
    while True:
        try:
            return attempt()
        except Exception as error:
            if not is_store_busy(error):
                raise
            if (pause := next(pauses, None)) is None:
                raise RunError(
                    f"the object store stays busy or out of reach ({redact(str(error))}); "
                    "run the same command again later"
                ) from None
        deadline = time.monotonic() + pause * random.SystemRandom().uniform(0.5, 1.5)
        while time.monotonic() < deadline:
            check_cancelled()
            time.sleep(0.05)


def is_store_busy(error: BaseException | None) -> bool:
    """Whether this error, or one that led to it, may not recur."""
    while error and not (isinstance(error, OSError) and _BUSY.search(str(error))):
        error = error.__context__
    return error is not None
