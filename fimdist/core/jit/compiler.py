"""The decorators `kernel`, for code that Python calls, and `step`, for code that kernels call.

All compile without Numba's reference counting. So they allocate nothing, the caller passes every
buffer in, and slicing an array or passing it on costs no more than pointer arithmetic.
"""

import functools
import logging
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Generic, ParamSpec, TypeVar, cast, get_origin, get_type_hints

import numba
import numpy as np
from numba import types
from numba.core import event
from numba.core.registry import cpu_target
from numba.extending import register_jitable

from fimdist.core.jit.cache import cache_file, can_write, read_checked, source_digest
from fimdist.core.jit.shortcuts import KernelCache, LazyStep, StepCompiler, ignoring_literals
from fimdist.errors import RunError

P = ParamSpec("P")
R = TypeVar("R")

log = logging.getLogger("fimdist.compile")

_njit: Any = numba.njit  # Numba's stubs lack some of its options and settings
_settings: Any = numba.config
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
# NUMBA_OPT=0 is for debugging, and a step needs Numba's whole pipeline to call `print`.
_SHORTCUT = {"no_cpython_wrapper": True, "pipeline_class": StepCompiler}
_STEP_OPTIONS = _OPTIONS | (_SHORTCUT if _settings.OPT else {})
_SCALARS = {int: types.int64, float: types.float64, bool: types.boolean}
_compiling = threading.Lock()

KERNELS: list["Kernel"] = []


def step(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` as a part of the kernels that call it."""
    return cast(
        Callable[P, R], LazyStep(lambda: ignoring_literals(_njit(function, **_STEP_OPTIONS)))
    )


def inline(function: Callable[P, R]) -> Callable[P, R]:
    """A `step` that is too hot to pay for a call."""
    options = _STEP_OPTIONS | {"forceinline": True}
    return cast(Callable[P, R], LazyStep(lambda: ignoring_literals(_njit(function, **options))))


def view(function: Callable[P, R]) -> Callable[P, R]:
    """A `step` that returns a slice. That needs reference counts, unless it is pasted in place."""
    return cast(Callable[P, R], _njit(function, inline="always"))


def anywhere(function: Callable[P, R]) -> Callable[P, R]:
    """A `step` that Python may call too, uncompiled."""
    return cast(Callable[P, R], register_jitable(**_OPTIONS)(function))


class Kernel(Generic[P, R]):
    """A function compiled on first use, for the one signature that its annotations give.

    One signature keeps the cache safe when several processes compile at once. Arguments go by
    position; each is a number, an array from `fimdist.core.jit.arrays`, or a named tuple of those.
    A field that is a plain tuple is for Python only, and the kernel gets None in its place.
    """

    __name__: str

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function)
        self._function = function
        self._source = source_digest(function.__module__)
        self._compiled: Callable[P, R] | None = None
        KERNELS.append(self)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        return (self._compiled or self.load())(*args, **kwargs)

    def load(self) -> Callable[P, R]:
        """Fetch the machine code from the cache, or else compile it."""
        with _compiling:
            self._compiled = self._compiled or _compile(self._function, self._file())
        return self._compiled

    def is_due(self) -> bool:
        """Whether it has yet to be compiled, and would then be cached."""
        return not (self._compiled or read_checked(file := self._file())) and can_write(file)

    def _file(self) -> Path:
        machine = cpu_target.target_context.codegen().magic_tuple()
        options = _settings.BOUNDSCHECK, int(_settings.OPT)
        key = self._function.__module__, self._source, numba.__version__, machine, options
        return cache_file(_settings.CACHE_DIR, self.__name__, key)


def kernel(function: Callable[P, R]) -> Kernel[P, R]:
    """Make `function` callable from Python, cached on disk and with the GIL released."""
    return Kernel(function)


class _Announcer(event.Listener):
    """Logs that a kernel is compiled, which does not happen when the cache has it."""

    def __init__(self, function: Callable) -> None:
        self._function = function

    def on_start(self, started: event.Event) -> None:
        if started.data["dispatcher"].py_func is self._function:
            announce()
            log.info("compiling %s", self._function.__name__)

    def on_end(self, ended: event.Event) -> None:
        pass


@functools.cache
def announce() -> None:
    """Say, once, why a first run is slow."""
    log.warning("Compiling for this machine. Later runs skip this step.")


def _compile(function: Callable[..., R], file: Path) -> Callable[..., R]:
    if _settings.DISABLE_JIT:
        raise RunError("fimdist's kernels run only when compiled; unset NUMBA_DISABLE_JIT")
    dispatcher = _njit(function, nogil=True, **_OPTIONS)
    dispatcher._cache = KernelCache(file)
    hints = _hints(function)
    with event.install_listener("numba:compile", _Announcer(function)):
        dispatcher.compile(tuple(map(_numba_type, hints)))
    dispatcher.disable_compile()
    conform = _conformer(hints)
    return lambda *args: dispatcher(*conform(args))


@functools.cache
def _hints(annotated: Any) -> list[Any]:
    """The annotations of a function's parameters, or of a named tuple's fields."""
    hints = get_type_hints(annotated, include_extras=True)
    return [hint for name, hint in hints.items() if name != "return"]


@functools.cache
def _numba_type(hint: Any) -> types.Type:
    if get_origin(hint) is Annotated:
        return hint.__metadata__[0]
    if hint in _SCALARS:
        return _SCALARS[hint]
    if get_origin(hint) is tuple:
        return types.none
    return types.BaseTuple.from_types([_numba_type(field) for field in _hints(hint)], hint)


def _conformer(hints: list[Any]) -> Callable[[Iterable], list]:
    """A function that gives values their annotated types; Numba converts nothing in a tuple."""
    converters = [_converter(hint) for hint in hints]
    return lambda values: [to(value) for to, value in zip(converters, values, strict=True)]


def _converter(hint: Any) -> Callable[[Any], Any]:
    if get_origin(hint) is Annotated:
        return np.asarray if _numba_type(hint).mutable else _read_only
    if hint in _SCALARS:
        return hint
    if get_origin(hint) is tuple:
        return lambda _: None
    conform = _conformer(_hints(hint))
    return lambda fields: hint(*conform(fields))


def _read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.flags.writeable = False
    return view
