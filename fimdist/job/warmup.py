"""Compiling kernels ahead of a job."""

import os
import pkgutil
import subprocess
import sys
from importlib import import_module

import fimdist
from fimdist.jit.compiler import KERNELS, announce

_WITH_KERNELS = ("engines", "job", "results", "rules", "sources")


def warm_up() -> int:
    """Compile the kernels that the cache lacks, and return how many there are in all."""
    for module in pkgutil.walk_packages(fimdist.__path__, "fimdist."):
        if module.name.split(".")[1] in _WITH_KERNELS:
            import_module(module.name)
    for kernel in KERNELS:
        kernel.load()
    return len(KERNELS)


def compile_engine_apart(algorithm: str) -> None:
    """Compile in child processes, which take over 100 MB that LLVM never frees away with them.

    The search is by far the largest kernel, and has a child to itself.
    """
    engine = import_module(f"fimdist.engines.{algorithm}.engine")
    others = [k for k in KERNELS if k.__module__.startswith("fimdist.engines.")]
    for kernels in ([engine.resume], [k for k in others if k.__name__ != "resume"]):
        if due := [kernel for kernel in kernels if kernel.is_due()]:
            announce()
            script = "\n".join(f"import {k.__module__} as m; m.{k.__name__}.load()" for k in due)
            env = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
            # If a child fails, its kernels compile in this process and show their error there.
            subprocess.run([sys.executable, "-P", "-c", script], env=env, capture_output=True)
