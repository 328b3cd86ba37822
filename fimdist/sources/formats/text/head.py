"""The first lines of a text file, from which its form is judged."""

import re
from itertools import islice
from typing import NamedTuple

from fimdist.errors import InputError
from fimdist.sources.formats.file import File
from fimdist.sources.formats.text.lines import MAX_LINE_BYTES, Extent, decode

_SAMPLE_BYTES = 1 << 16
_LEAST_LINES = 10
_HUGE_LINE_BYTES = 1 << 20  # Two such lines will do.
_LINE = re.compile(r"[^\r\n]*+(?:\r\n?|\n)")
_TELLING_LINE = re.compile(rb"(?:^|[\r\n])[ \t]*[^@\s]")


class Head(NamedTuple):
    whole: Extent
    lines: list[str]  # with their line ends
    end: int  # the position after them

    @property
    def file(self) -> File:
        return self.whole.file

    def extent_from(self, line: int) -> Extent:
        """The file from this one of `lines` on."""
        start = self.end - len("".join(self.lines[line:]).encode())
        return Extent.whole(self.file, self.whole.encoding, start)


def read_head(file: File, encoding: str | None) -> Head:
    """Enough lines to judge by, not counting blank ones and SPMF's names."""
    whole, text, counted = Extent.whole(file, encoding), bytearray(), 0
    with whole.lines(_SAMPLE_BYTES) as reader:
        while counted < _LEAST_LINES and len(text) < MAX_LINE_BYTES and (chunk := reader.peek()):
            counted += len(list(islice(_TELLING_LINE.finditer(chunk), _LEAST_LINES)))
            text += chunk
            reader.advance(len(chunk))
            if counted > 1 and len(chunk) > _HUGE_LINE_BYTES:
                break
    decoded = decode(text, whole, 0).replace("\x1a", " ")  # To the tokenizer, Ctrl-Z is a blank.
    if "\0" in decoded and re.search(r"\w\0+\w", decoded):  # Around a cell, NULs are padding.
        raise InputError(
            f"{file.name} holds NUL bytes, so it is not UTF-8 text; if it is text, name its "
            'encoding, such as encoding="utf-16-le"'
        )
    return Head(whole, _LINE.findall(decoded), len(text))
