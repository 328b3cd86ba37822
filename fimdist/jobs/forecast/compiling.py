"""The time that a first run spends on compiling, which the mining after it will not."""

from collections.abc import Callable
from typing import TypeVar

from numba.core import event

T = TypeVar("T")


def with_compile_seconds(call: Callable[[], T]) -> tuple[T, float]:
    with event.install_listener("numba:compile", timer := event.TimingListener()):
        return call(), timer.duration if timer.done else 0.0
