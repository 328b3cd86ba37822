"""Whether a result fits the disk."""

import math
import shutil
from pathlib import Path

from dask.utils import format_bytes

from fimdist.errors import TooLarge
from fimdist.runtime.locations import Location


def free_bytes(place: Location) -> float:
    """The space left at a place that need not exist yet. An object store has no limit."""
    if not place.is_local:
        return math.inf
    path = Path(place.path)
    return shutil.disk_usage(next(p for p in (path, *path.parents) if p.exists())).free


def require_room(place: Location, needed: float) -> None:
    if needed > (free := free_bytes(place)):
        raise TooLarge(
            f"the result needs about {format_bytes(round(needed))} more, and the disk of {place} "
            f"has {format_bytes(round(free))} free; ask for fewer rows, or use a larger disk"
        )
