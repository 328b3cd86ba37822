"""What the user says about the input: the options of `read`, checked."""

import codecs
from collections.abc import Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple, get_args

from fimdist.errors import OptionError
from fimdist.options import LayoutName, check_choice

if TYPE_CHECKING:
    from fimdist.sources.prepare.row_options import Bins
    from fimdist.sources.prepare.sql.expression import Expression

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}

Column = str | int  # a name, or a position from 1


class Hints(NamedTuple):
    """None, or no columns, stands for what is left to be inferred."""

    layout: str | None = None
    transaction: tuple[Column, ...] = ()
    item: Column | None = None
    weight: Column | None = None
    sep: str | None = None
    header: bool | None = None
    encoding: str | None = None  # None for UTF-8
    item_sep: str | None = None  # empty if cells are said to be single items
    column_names: tuple[str, ...] = ()  # the option `names`
    where: "Expression | None" = None
    ignore: tuple[Column, ...] = ()
    bins: "tuple[tuple[Column, Bins], ...]" = ()
    item_name: Column | None = None
    value: Column | None = None  # or SQL
    group_by: tuple[Column, ...] = ()
    normalize: bool | None = None
    folders: tuple[str, ...] = ()  # the Hive columns of the file at hand, in lower case

    @property
    def columns(self) -> list[Column]:
        """Those that the options mention."""
        single = (self.item, self.weight, self.item_name)
        listed = (*self.transaction, *self.ignore, *self.group_by, *(c for c, _ in self.bins))
        consulted = self.where.columns if self.where else ()
        return [column for column in (*listed, *single, *consulted) if column is not None]

    @property
    def names(self) -> list[str]:
        """The columns that a header must hold."""
        names = () if self.column_names else map(str, self.columns)
        return [name for name in names if not name.isdecimal() and name.lower() not in self.folders]

    def given(self) -> dict[str, Any]:
        """The options of `read` that are set, as a user would write them."""
        options = self._asdict() | {"where": self.where and self.where.text}
        options |= {"names": options.pop("column_names"), "bins": dict(self.bins) or None}
        return {name: value for name, value in options.items() if value not in (None, ())}

    def checked(self) -> "Hints":
        """The same hints in their one spelling, with the layout that they imply."""
        for column in [*self.columns, *([] if self.value is None else [self.value])]:
            if isinstance(column, bool) or not isinstance(column, str | Integral):
                raise OptionError(f"a column goes by its name or position, not {column!r}")
        if self.header is not None and not isinstance(self.header, bool):
            raise OptionError(f"header must be True or False, not {self.header!r}")
        if self.normalize not in (None, True, False):
            raise OptionError(f"normalize must be True or False, not {self.normalize!r}")
        if self.column_names and self.header:
            raise OptionError("names=... is for a file with no header: omit header=True")
        hints = self._replace(
            header=False if self.column_names else self.header,
            normalize=self.normalize or None,
            sep=_separator(self.sep),
            encoding=_encoding(self.encoding),
            item_sep=_item_separator(self.item_sep),
        )
        hints = hints._replace(layout=hints._layout())
        hints._check_preparation()
        return hints

    def _check_preparation(self) -> None:
        if self.bins and self.layout != "table":
            raise OptionError('bins=... is for layout="table"')
        for_lines = [name for name in ("item_name", "value") if getattr(self, name) is not None]
        if for_lines and self.layout != "long":
            raise OptionError(
                f"{for_lines[0]}=... is for order lines; name transaction=... and item=... too"
            )
        if self.item_sep and (for_lines or self.bins):
            raise OptionError(f"{[*for_lines, 'bins'][0]}=... cannot be used with item_sep")

    def _layout(self) -> str | None:
        has_lines = bool(self.transaction) and (self.item is not None or bool(self.item_sep))
        if self.layout is None:
            return "long" if has_lines else "table" if self.bins and self.item is None else None
        check_choice("layout", self.layout, get_args(LayoutName))
        if self.layout == "long" and not has_lines:
            raise OptionError("order lines need the columns transaction=... and item=...")
        if self.layout in ("onehot", "table") and self.item is not None:
            raise OptionError(
                f'every column gives items with layout="{self.layout}": omit item=...'
            )
        if self.layout == "onehot" and self.item_sep:
            raise OptionError('with layout="onehot" a cell holds no items to split: omit item_sep')
        return self.layout


def stable_repr(record: Any, released: int) -> str:
    """The `repr` of a named tuple, less the unset fields after the first `released`.

    Stored results are recognised by it, so a new option must not change it for an old call.
    """
    fields = [
        f"{name}={value!r}"
        for at, (name, value) in enumerate(record._asdict().items())
        if at < released or value != record._field_defaults[name]
    ]
    return f"{type(record).__name__}({', '.join(fields)})"


def as_columns(columns: Column | Sequence[Column] | None) -> tuple[Column, ...]:
    if columns is None:
        return ()
    return tuple(columns) if isinstance(columns, list | tuple) else (columns,)  # type: ignore[return-value]


def _separator(sep: str | None) -> str | None:
    if sep is None:
        return None
    sep = _SEPARATOR_NAMES.get(str(sep), sep)
    if not (isinstance(sep, str) and len(sep) == 1 and sep.isascii()) or sep in '"\r\n\0':
        raise OptionError(f'sep must be one ASCII character, "tab" or "space", not {sep!r}')
    return sep


def _item_separator(sep: str | None) -> str | None:
    if sep is not None and not isinstance(sep, str):
        raise OptionError(f'item_sep must be text, such as ";", "space" or "none", not {sep!r}')
    return "" if sep == "none" else _SEPARATOR_NAMES.get(str(sep), sep)


def _encoding(encoding: str | None) -> str | None:
    try:
        "".encode(encoding or "utf-8")
    except (LookupError, TypeError):
        raise OptionError(f'encoding must be a name such as "cp1252", not {encoding!r}') from None
    name = codecs.lookup(encoding or "utf-8").name
    return None if name in ("utf-8", "utf-8-sig") else name
