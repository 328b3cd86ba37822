"""What must be the same for two processes to share a run's work."""

import hashlib
from functools import cache
from pathlib import Path


@cache
def code_digest() -> str:
    """A hash of fimdist's source, which tells apart even two checkouts of one version."""
    root = Path(__file__).parents[2]
    digest = hashlib.sha256()
    for path in sorted(root.rglob("*.py"), key=Path.as_posix):
        digest.update(path.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()[:12]
