"""How an open result follows its folder when an overwrite replaces it.

Each version is an object that never changes. What users hold stands for the current one: a call on
it pins that version and runs on it from start to end, so that no answer mixes two of them.
"""

import inspect
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import wraps
from typing import TYPE_CHECKING, Any, Self

from fimdist.errors import InputError
from fimdist.runtime.locations import Location
from fimdist.store.manifest import Manifest
from fimdist.store.versions import Pin, can_pin

# On an object store a look at the manifest takes far longer than a recommendation.
REMOTE_LOOK_SECONDS = 10.0
_SPECIAL_METHODS = ("__len__", "__iter__", "__getitem__", "__repr__", "_repr_html_")


class Following:
    """The base of stored results. All public methods of a subclass run on the current version."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and (name[0] != "_" or name in _SPECIAL_METHODS):
                setattr(cls, name, _on_current_version(method))

    def _version_of(self, manifest: Manifest) -> Self:
        """Another version from the same folder. Raises InputError if it is of another kind."""
        raise NotImplementedError

    def _following(self, folder: Location, checksum: bytes) -> Self:
        """An object that stands for this version of `folder`, and then for its successors."""
        handle = object.__new__(type(self))
        vars(handle)["_follower"] = _Follower(self, folder, checksum)
        return handle

    def __reduce_ex__(self, protocol: Any) -> Any:
        if follower := vars(self).get("_follower"):
            return Following._following, follower.state()
        return super().__reduce_ex__(protocol)

    def __dir__(self) -> list[str]:
        follower = vars(self).get("_follower")
        return dir(follower.current()[0]) if follower else list(super().__dir__())

    if not TYPE_CHECKING:  # Or any attribute would pass the type check.

        def __getattr__(self, name: str) -> Any:
            follower = vars(self).get("_follower")
            return object.__getattribute__(follower.current()[0] if follower else self, name)


class _Follower:
    def __init__(self, version: Following, folder: Location, checksum: bytes) -> None:
        self._version, self._folder, self._checksum = version, folder, checksum
        self._next_look = 0.0
        self._lock = threading.RLock()

    def state(self) -> tuple[Following, Location, bytes]:
        with self._lock:
            return self._version, self._folder, self._checksum

    def current(self) -> tuple[Following, Pin | None]:
        """The newest version that can be read, and the pin that keeps it readable."""
        # With no such version in the folder, the known one answers as far as it can.
        with self._lock, suppress(OSError, InputError):
            if time.time() >= self._next_look:
                pin = Pin(self._folder)
                if pin.checksum() != self._checksum:
                    manifest = pin.manifest()
                    self._version = self._version._version_of(manifest)
                    self._checksum = manifest["checksum"]
                if can_pin(self._folder):
                    return self._version, pin
                if not self._folder.is_local:
                    self._next_look = time.time() + REMOTE_LOOK_SECONDS
        return self._version, None


def _on_current_version(method: Callable) -> Callable:
    @wraps(method)
    def call(self: Following, *args: Any, **options: Any) -> Any:
        if not (follower := vars(self).get("_follower")):
            return method(self, *args, **options)
        version, pin = follower.current()
        answer = method(version, *args, **options)
        if pin and isinstance(answer, Iterator):
            return _while_pinned(answer, pin)
        if pin and hasattr(type(answer), "__dask_graph__"):  # Frames made from it share `expr`.
            weakref.finalize(answer.expr, lambda: pin.release())
        return answer

    return call


def _while_pinned(batches: Iterator, pin: Pin) -> Iterator:
    yield from batches
    pin.release()
