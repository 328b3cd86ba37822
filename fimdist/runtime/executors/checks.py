"""Checks that a worker can take part in a run. Dask's own omit pyarrow, Numba and fimdist."""

from functools import cache, lru_cache
from importlib.metadata import version
from typing import NamedTuple

from distributed import Client

from fimdist.errors import RunError
from fimdist.runtime.executors.code_digest import code_digest
from fimdist.runtime.locations import Location, cause_of

_LIBRARIES = ("dask", "distributed", "numba", "numpy", "pyarrow")
_INSTALL = "install the same environment on the driver, the scheduler and every worker"


class Expectation(NamedTuple):
    """What the driver has and sees."""

    versions: tuple[tuple[str, str], ...]
    markers: tuple[Location, ...] = ()
    inputs: tuple[Location, ...] = ()


@cache
def versions() -> tuple[tuple[str, str], ...]:
    libraries = [(name, version(name)) for name in _LIBRARIES]
    return (("fimdist", f"build {code_digest()}"), *libraries)


def check_workers(client: Client, expected: Expectation) -> None:
    """Raise an error for the first worker that falls short of what is expected."""
    for address, answer in client.run(_complaint, expected, on_error="return").items():
        if isinstance(answer, str):
            raise RunError(f"worker {address} {answer}")
        if answer and not isinstance(answer, OSError):  # A worker that has left does no harm.
            raise RunError(f"worker {address} cannot load fimdist ({answer}); {_INSTALL}")


def check_scheduler(client: Client) -> None:
    """The scheduler unpickles the tasks that open the partitions of a Dask collection."""
    try:
        client.run_on_scheduler(code_digest)
    except (ImportError, AttributeError) as error:
        raise RunError(f"the scheduler cannot load fimdist ({error}); {_INSTALL}") from None


@lru_cache(maxsize=16)
def check_once(address: str, expected: Expectation) -> None:
    """The same check from within a task, for workers that were not there at the start."""
    if complaint := _complaint(expected):
        raise RunError(f"worker {address} {complaint}")


def _complaint(expected: Expectation) -> str | None:
    for (name, theirs), (_, ours) in zip(expected.versions, versions(), strict=True):
        if ours != theirs:
            return f"has {name} {ours} where the driver has {theirs}; {_INSTALL}"
    try:
        for marker in expected.markers:
            if not marker.exists():
                return (
                    f"cannot see the work folder {marker.parent}; "
                    "put work_dir and out on a shared file system or an object store"
                )
        for file in expected.inputs:
            if not file.exists():
                return (
                    f"cannot see the input {file}; "
                    "put it on a shared file system or an object store"
                )
    except OSError as error:
        return f"cannot reach the run's files ({cause_of(error)}); check its credentials"
    return None
