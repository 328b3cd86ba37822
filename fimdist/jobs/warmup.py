"""Compiling kernels ahead of a job."""

import os
import pkgutil
import subprocess
import sys
from contextlib import suppress
from importlib import import_module

import fimdist
from fimdist.core.jit.compiler import KERNELS, Kernel, announce
from fimdist.engines.engine import engine_for

_WITH_KERNELS = ("core", "engines", "jobs", "results", "rules", "sources", "store")


def warm_up() -> int:
    """Compile the kernels that the cache lacks, and return how many there are in all."""
    for module in pkgutil.walk_packages(fimdist.__path__, "fimdist."):
        if module.name.split(".")[1] in _WITH_KERNELS and ".report" not in module.name:
            import_module(module.name)
    for kernel in KERNELS:
        kernel.load()
    return len(KERNELS)


def compile_engine_apart(algorithm: str) -> None:
    search = import_module(engine_for(algorithm).__module__).resume
    others = (k for k in KERNELS if ".engines." in k.__module__ and k.__name__ != search.__name__)
    if search.is_due():
        _compile_apart([search, *others])


def compile_package_apart(package: str) -> None:
    """Those of its kernels that have been imported."""
    if due := [k for k in KERNELS if k.__module__.startswith(f"{package}.") and k.is_due()]:
        _compile_apart(due)


def _compile_apart(kernels: list[Kernel]) -> None:
    """Compile in a child process, since LLVM never frees the 100 MB and more that it takes."""
    announce()
    loads = (f"import {k.__module__} as m; m.{k.__name__}.load()" for k in kernels)
    env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    # If the child fails, the kernels compile in this process and show their error there.
    with suppress(OSError):
        subprocess.run([sys.executable, "-P", "-c", "\n".join(loads)], env=env, capture_output=True)
