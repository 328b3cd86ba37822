"""A doubt becomes an error that offers each reading, with the first transaction that it gives."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import TypeVar

from fimdist.errors import AmbiguousInput, InputError, OptionError
from fimdist.sources.hints import Hints
from fimdist.sources.infer.layout import Layout
from fimdist.sources.infer.readings import Doubt, Options
from fimdist.sources.infer.sample import Sample
from fimdist.sources.prepare.labels import BRACKETED, QUOTED
from fimdist.sources.prepare.quantities import parse_sign

Attempted = TypeVar("Attempted", bound=tuple | None)  # starts with a layout and its sample

_SEPARATOR_NAMES = {" ": "space", "\t": "tab"}
_MOST_READINGS = 16


def resolve_doubts(where: str, attempt: Callable[[Hints], Attempted], hints: Hints) -> Attempted:
    """What `attempt` finds. Each offer has been attempted, so it leaves no further doubt."""

    def readings(given: Options, options: list[Options]) -> Iterator[tuple[Options, list[str]]]:
        for option in (given | option for option in options):
            try:
                found: tuple | None = attempt(tried := hints._replace(**option).checked())
                if found:
                    yield _plain(option), _first_transaction(found[0], found[1], tried.item_sep)
            except Doubt as further:
                yield from readings(option, further.options)
            except (InputError, OptionError):
                continue

    try:
        return attempt(hints)
    except Doubt as doubt:
        offers = islice(readings({}, doubt.options), _MOST_READINGS)
        offered = list({str(offer): offer for offer in offers}.values())
        raise AmbiguousInput(f"cannot tell the layout of {where}: {doubt.cause}", offered) from None


def _plain(options: Options) -> Options:
    """As a user would write them."""
    single = {k: v[0] if isinstance(v, tuple) and len(v) == 1 else v for k, v in options.items()}
    return {k: _SEPARATOR_NAMES.get(v, v) if "sep" in k else v for k, v in single.items()}


def _first_transaction(layout: Layout, sample: Sample, item_sep: str | None) -> list[str]:
    if layout.kind == "long":
        keys = list(zip(*map(sample.column, layout.keys), strict=False))
        lines = zip(keys, sample.column(layout.items[0]), strict=False)
        cells = [("", cell) for key, cell in lines if key == keys[0]]
    elif layout.kind == "baskets" and layout.open_ended:
        cells = [("", c) for row in sample.rows(layout.no_items)[:1] for c in row]
    else:
        cells = [(layout.names[at], c) for at in layout.items for c in sample.column(at)[:1]]
    if layout.kind == "onehot":
        return [name for name, cell in cells if cell == name or parse_sign(cell) > 0]
    if item_sep:
        lists = [(name, re.sub(BRACKETED, r"\1", cell).split(item_sep)) for name, cell in cells]
        cells = [(n, re.sub(QUOTED, r"\1", part.strip())) for n, parts in lists for part in parts]
    items = [(name, re.sub(layout.cut or "", "", cell)) for name, cell in cells]
    return list(dict.fromkeys(f"{n}={i}" if layout.kind == "table" else i for n, i in items if i))
