"""What an engine adds to the shared search. Each lives in the folder of its `algorithm`."""

from abc import ABC, abstractmethod
from pkgutil import resolve_name

from fimdist.engines.database.loading import Loader
from fimdist.engines.search.state import Search

_ENGINES = {
    "afopt": "fimdist.engines.afopt.engine:Afopt",
    "afopt-classic": "fimdist.engines.afopt_classic.engine:ClassicAfopt",
    "cofi": "fimdist.engines.cofi.engine:Cofi",
}


class Engine(ABC):
    """An instance serves one search, and may keep `memory` bytes of its own beside it."""

    uses_bitmaps = True  # if so, a task whose rows do not fit may get bitmaps of them instead

    def __init__(self, search: Search, memory: int, all_items: int) -> None:
        self.search = search

    @staticmethod
    def has_row_queues(row_length: float, n_items: int) -> bool:
        """Whether a root's rows of this mean length are queued, with nothing kept for each item."""
        return False

    @staticmethod
    def queue_room(memory: int, branch_cells: float, all_items: int) -> int:
        """The cells of such rows that a task holds, if its largest branch has `branch_cells`."""
        return 0

    @abstractmethod
    def load(self, loader: Loader) -> None:
        """Give frame 0 a representation of the task's rows, or leave it UNLOADED."""

    @abstractmethod
    def resume(self, search: Search, work_limit: int) -> int:
        """Search on, with a goal that may have been tightened, and return why it stopped."""


def engine_for(algorithm: str) -> type[Engine]:
    """Only the chosen engine is imported, and so only its kernels are loaded."""
    return resolve_name(_ENGINES[algorithm])
