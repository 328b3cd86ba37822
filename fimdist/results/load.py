"""Opens a stored result."""

import os
from typing import TYPE_CHECKING, Any

from fimdist.core.keywords import checks_keywords
from fimdist.errors import InputError
from fimdist.options import Resources
from fimdist.results.comparison import Comparison
from fimdist.results.itemsets import Itemsets
from fimdist.results.rules import Rules
from fimdist.runtime.locations import locate
from fimdist.store.damage import changed_part
from fimdist.store.manifest import DamagedManifest
from fimdist.store.versions import pin_result

if TYPE_CHECKING:
    from fimdist.results.groups import Groups

_KINDS: dict[str, Any] = {
    "itemsets": Itemsets,
    "rules": Rules,
    "comparison": Comparison,
}


@checks_keywords
def load(path: str | os.PathLike) -> "Itemsets | Rules | Comparison | Groups":
    """The result in a folder that `out` or `write` made. Rows are read only when asked for."""
    folder = locate(path).resolved()
    if folder.info().is_file:
        raise InputError(
            f"{folder} is a file, which holds the rows only; "
            "to open a result again, give out the name of a folder"
        )
    _pin, manifest = pin_result(folder)
    if (kind := _KINDS.get(str(manifest.get("kind")))) is None:
        raise DamagedManifest.of(folder)
    if "group_by" in manifest:
        from fimdist.results.groups import Groups

        kind = Groups
    table = kind._stored(folder, manifest, Resources())
    if part := changed_part(folder, manifest):
        raise InputError(f"{folder} has lost or changed its part {part}; restore it, or redo it")
    return table
