"""Where compiled kernels are kept.

Numba's own cache goes stale when a callee in another file changes, ignores bounds checking, and
can mix up the code of two machines that fill it at once. So each kernel's file is named after all
the source that it can reach, and after what it is compiled with and for.
"""

import hashlib
import os
import re
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import platformdirs
from xxhash import xxh3_64_digest as checksum

_CHECKSUM_BYTES = 8
_IMPORT = re.compile(r"\nfrom (fimdist[\w.]*) import (\([^)]*|.*)")


class _ModuleSource(NamedTuple):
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


def cache_file(root: str, name: str, key: tuple) -> Path:
    """The file for the kernel `name`. It need not exist, and may be read-only."""
    digest = hashlib.sha256(repr((key, sys.version)).encode()).hexdigest()[:16]
    return Path(root or platformdirs.user_cache_dir(), "fimdist", f"{name}-{digest}.kernel")


def read_checked(file: Path) -> bytes | None:
    """What `write_checked` wrote, or None if the file is missing or damaged."""
    with suppress(OSError):
        stored = file.read_bytes()
        if stored[:_CHECKSUM_BYTES] == checksum(content := stored[_CHECKSUM_BYTES:]):
            return content
    return None


def write_checked(file: Path, content: bytes) -> None:
    """A cache that is full or read-only only costs the next process a compile."""
    draft = file.with_suffix(f".{os.urandom(6).hex()}")
    with suppress(OSError):
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(checksum(content) + content)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)


def can_write(file: Path) -> bool:
    return os.access(next(folder for folder in file.parents if folder.exists()), os.W_OK)


def _reachable(module: str, seen: set[str]) -> set[str]:
    """Add to `seen` the module and all of ours that it imports, directly or not."""
    if module not in seen:
        seen.add(module)
        for name in _read(module).imports:
            _reachable(name, seen)
    return seen


@cache
def _read(module: str) -> _ModuleSource:
    source = Path(str(sys.modules[module].__file__)).read_bytes()
    imports = []
    for package, names in _IMPORT.findall(f"\n{source.decode()}"):
        imports += [package, *(f"{package}.{name}" for name in re.findall(r"\w+", names))]
    return _ModuleSource(hashlib.sha256(source).digest(), [i for i in imports if i in sys.modules])
