"""Where compiled kernels are kept.

Numba's own cache goes stale when a callee in another file changes, ignores bounds checking, and
can mix up the code of two machines that fill it at once. So each kernel's folder is named after all
the source that it can reach, and after what it is compiled with and for.
"""

import hashlib
import os
import re
import sys
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs

_IMPORT = re.compile(r"\nfrom (fimdist[\w.]*) import (\([^)]*|.*)")


class _Source(NamedTuple):
    digest: bytes
    imports: list[str]


@cache
def source_digest(module: str) -> str:
    """A hash of a module and of all of ours that it imports.

    Ask as the module loads: by the time that a kernel is compiled, an upgrade may have put other
    files in the place of those that this process runs.
    """
    digests = [_read(name).digest for name in sorted(_reachable(module, set()))]
    return hashlib.sha256(b"".join(digests)).hexdigest()


def cache_folder(root: str, key: tuple) -> Path | None:
    """The folder for the kernels that share `key`, or None where nothing can be written."""
    digest = hashlib.sha256(repr((key, sys.version, __file__)).encode())
    folder = Path(root or platformdirs.user_cache_dir(), "fimdist", digest.hexdigest()[:16])
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def _reachable(module: str, seen: set[str]) -> set[str]:
    """Add to `seen` the module and all of ours that it imports, directly or not."""
    if module not in seen:
        seen.add(module)
        for name in _read(module).imports:
            _reachable(name, seen)
    return seen


@cache
def _read(module: str) -> _Source:
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imports = []
    for package, names in _IMPORT.findall(f"\n{source.decode()}"):
        imports += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return _Source(hashlib.sha256(source).digest(), [i for i in imports if i in sys.modules])
