"""Opens a stored result."""

import os

from fimdist.core.keywords import checks_keywords
from fimdist.errors import InputError
from fimdist.options import Resources
from fimdist.results.itemsets import Itemsets
from fimdist.results.rules import Rules
from fimdist.runtime.locations import locate
from fimdist.store.contents import Contents
from fimdist.store.manifest import DamagedManifest, damaged_part, read_manifest

_KINDS: dict[str, type[Itemsets] | type[Rules]] = {"itemsets": Itemsets, "rules": Rules}


@checks_keywords
def load(path: str | os.PathLike) -> Itemsets | Rules:
    """The result in a folder that `out` or `write` made. Rows are read only when asked for."""
    folder = locate(path)
    if folder.info().is_file:
        raise InputError(
            f"{folder} is a file, which holds the rows only; "
            "to open a result again, give out the name of a folder"
        )
    manifest = read_manifest(folder)
    try:
        contents = Contents.from_manifest(manifest)
        table = _KINDS[contents.kind](contents, folder, Resources())
    except (KeyError, TypeError, ValueError, OSError):
        raise DamagedManifest.of(folder) from None
    if part := damaged_part(folder, manifest):
        raise InputError(f"{folder} has lost or changed its part {part}; restore it, or redo it")
    return table
