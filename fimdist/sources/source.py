"""A source is the whole input, wherever it lies. It hands out pieces."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

from fimdist.core.arrow import to_bytes
from fimdist.runtime.locations import Location
from fimdist.sources.hints import stable_repr
from fimdist.sources.piece import Piece

_ITEMS_PER_HASH = 1 << 20


class Source:
    """Input in this process. `open_piece` is called when a run needs it."""

    one_pass = False  # it can only be read in order, by the thread that was given it
    portable = False  # other processes can read its pieces
    files_skipped = 0  # since their folders rule out what `where` asks for

    def __init__(self, name: str, open_piece: Callable[[], Piece]) -> None:
        self.name = name
        self._open_piece = open_piece

    @cached_property
    def pieces(self) -> Sequence[Piece]:
        return [self._open_piece()]

    def deferred(self) -> list[Any] | None:
        """In place of `pieces`: Dask tasks that each give a list of pieces, on a worker."""
        return None

    def refresh(self) -> None:
        """Look at the input again before a run."""
        vars(self).pop("pieces", None)

    def locations(self) -> list[Location]:
        return []

    def file_names(self) -> list[str]:
        """Each file's path or URL, as messages show it."""
        return []

    def check_unchanged(self) -> None:
        pass

    def identity(self) -> object:
        """A value whose `repr` changes whenever the input does."""
        self.refresh()
        digest = hashlib.sha256()
        for piece in self.pieces:
            digest.update(stable_repr(piece.layout, released=6).encode())
            for frame in piece.frames(_ITEMS_PER_HASH):
                for array in (*frame.keys, *frame.items, frame.weights, *frame.consulted.values()):
                    digest.update(b"" if array is None else to_bytes(array))
        return digest.digest()


class Stream(Source):
    """Input that comes in order. Unless it `restarts`, as a query does, it serves one run."""

    one_pass = True

    def __init__(self, name: str, open_piece: Callable[[], Piece], restarts: bool) -> None:
        super().__init__(name, open_piece)
        self._restarts, self._was_run = restarts, False

    def refresh(self) -> None:
        if self._restarts and self._was_run:
            super().refresh()
        self._was_run = True

    def identity(self) -> object:
        return os.urandom(16)
