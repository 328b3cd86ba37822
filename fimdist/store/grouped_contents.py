"""What a result for each group knows besides its rows, and the Hive folders that those lie in."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa

from fimdist.core.arrow import from_bytes, to_bytes
from fimdist.errors import OptionError
from fimdist.rules.measures import MEASURES
from fimdist.runtime.spill.storage import Storage
from fimdist.store.catalog import Catalog
from fimdist.store.contents import Contents
from fimdist.store.parts import Part, total_by_length
from fimdist.store.summary import Summary

_NULL = "__HIVE_DEFAULT_PARTITION__"
_LONGEST_FOLDER_BYTES = 255
# All but letters, digits and a few safe marks. Windows would drop a dot at the end, and readers
# skip a folder whose name begins with a dot or an underscore.
_UNSAFE = re.compile(r"[^\w.-]|\.$|^[._]")
_ALL_BUT_LOWER_CASE = re.compile(r"[^a-z0-9]")
_RESULT_COLUMNS = {
    *("items", "antecedent", "consequent", "count", "antecedent_count", "consequent_count"),
    *("improvement", "productive_p", *MEASURES, "transactions", "min_count", "itemsets", "rules"),
}


def check_group_columns(names: Iterable[str]) -> None:
    """A result's tables have the group columns beside their own."""
    seen = set(_RESULT_COLUMNS)
    for name in names:
        if name.lower() in seen:
            raise OptionError(
                f"group_by would give the result two columns named {name!r}; "
                "rename that column, or name it only once"
            )
        seen.add(name.lower())


@dataclass(frozen=True)
class GroupKeys:
    """The columns of `group_by`, with a row for each group."""

    names: tuple[str, ...]
    columns: tuple[pa.Array, ...]

    def __len__(self) -> int:
        return len(self.columns[0])

    def slice(self, groups: range) -> "GroupKeys":
        """A copy, since a view would be pickled whole."""
        views = (column[groups.start : groups.stop] for column in self.columns)
        return GroupKeys(self.names, tuple(pa.concat_arrays([view]) for view in views))

    def rows(self) -> list[tuple]:
        return list(zip(*(column.to_pylist() for column in self.columns), strict=True))

    def describe(self, group: int) -> str:
        values = (column[group].as_py() for column in self.columns)
        shown = ("null" if v is None else repr(v) if isinstance(v, str) else v for v in values)
        return ", ".join(f"{name} = {value}" for name, value in zip(self.names, shown, strict=True))

    def folders(self) -> list[str]:
        """For each group a path such as `Country=France/Year=2011`, which no other can alias."""
        levels = map(_folder_names, self.names, self.columns)
        return list(map("/".join, zip(*levels, strict=True)))


def _folder_names(name: str, column: pa.Array) -> list[str]:
    """Keys that a file system may take for one, such as `a` and `A`, are escaped throughout."""
    texts = [value if value is None else _text(value) for value in column.to_pylist()]
    spellings = Counter(_folded(text) for text in {_NULL, *texts} if text is not None)

    def folder(text: str | None) -> str:
        if text is None:
            return f"{_escaped(name, _UNSAFE)}={_NULL}"
        unsafe = _ALL_BUT_LOWER_CASE if spellings[_folded(text)] > 1 else _UNSAFE
        escaped = f"{_escaped(name, _UNSAFE)}={_escaped(text, unsafe)}"
        if len(escaped.encode()) > _LONGEST_FOLDER_BYTES:
            raise OptionError(
                f"the group key {text[:40]!r}... is too long for the name of a folder; "
                "group by a shorter column, or give out the name of a .parquet file"
            )
        return escaped

    return list(map(folder, texts))


def _text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.hex()
    return str(value).lower() if isinstance(value, bool) else str(value)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text.upper()).casefold()


def _escaped(text: str, unsafe: re.Pattern) -> str:
    return unsafe.sub(lambda found: "".join(f"%{byte:02X}" for byte in found[0].encode()), text)


class GroupedContents(NamedTuple):
    whole: Contents  # the columns and options that the groups share, and their totals; no parts
    keys: GroupKeys
    members: list[Contents]

    @classmethod
    def of(
        cls, keys: GroupKeys, members: list[Contents], summary: Summary, catalog: Catalog
    ) -> "GroupedContents":
        """`summary` describes the input, and `catalog` has the items of all groups."""
        summaries = [member.summary for member in members]
        summary = summary._replace(
            target=summaries[0].target,
            min_count=min(each.min_count for each in summaries),
            largest_item_count=max(each.largest_item_count for each in summaries),
            by_length=total_by_length(summaries),
        )
        # The groups' options differ only where the default search for rules has ended early.
        whole = max(members, key=lambda member: member.options.get("min_leverage", 0))._replace(
            parts=[], by_length=total_by_length(members), summary=summary, catalog=catalog
        )
        return cls(whole, keys, members)

    @property
    def parts(self) -> list[Part]:
        return [part for contents in self.members for part in contents.parts]

    def with_parts(self, parts: Iterable[Part]) -> "GroupedContents":
        rest = iter(parts)
        return self._replace(members=[member.with_parts(rest) for member in self.members])

    def for_folder(self, storage: Storage) -> "GroupedContents":
        """With each part named by its path in the result. One is made if there is no row at all."""
        first, *others = self.members
        members = self.members if self.parts else [first.for_folder(storage), *others]
        placed = (
            member._replace(parts=[f"{folder}/{part}" for part in member.parts])
            for member, folder in zip(members, self.keys.folders(), strict=True)
        )
        return self._replace(members=list(placed))

    def as_manifest(self) -> dict[str, Any]:
        return self.whole.as_manifest() | {
            "group_by": list(self.keys.names),
            "group_keys": list(map(to_bytes, self.keys.columns)),
            "groups": [
                member.as_manifest() | {"parts": len(member.parts)} for member in self.members
            ],
        }

    @classmethod
    def from_manifest(cls, manifest: dict[str, Any]) -> "GroupedContents":
        parts = iter(manifest["parts"])
        members = [
            Contents.from_manifest(group | {"parts": islice(parts, group["parts"])})
            for group in manifest["groups"]
        ]
        keys = GroupKeys(
            tuple(manifest["group_by"]), tuple(map(from_bytes, manifest["group_keys"]))
        )
        return cls(Contents.from_manifest(manifest | {"parts": []}), keys, members)
