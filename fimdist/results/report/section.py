"""What a result hands to the report. Importing this costs no start-up time."""

import os
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from fimdist.errors import OptionError
from fimdist.results.export.destination import SingleFile
from fimdist.runtime.locations import locate
from fimdist.store.contents import Contents


class Section(NamedTuple):
    """A whole result, or one of its groups."""

    contents: Contents
    batches: Iterable[pa.RecordBatch]  # at least one; with codes in place of labels
    key: tuple = ()


def page_at(out: str | os.PathLike) -> SingleFile:
    location = locate(out)
    if not location.name.lower().endswith((".html", ".htm")):
        raise OptionError(f"a report is an .html file, which {location} is not")
    return SingleFile(location, ".html", overwrite=True)
