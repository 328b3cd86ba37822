"""What Orange's .tab and .basket files add to delimited text."""

import re

# A basket's `tea=2` is the item tea, and `tea=0` is no item.
QUANTITY = r".*=\s*0+(\.0*)?$|\s*=\s*[\d.]+([eE][-+]?\d+)?$"

_TYPES = re.compile(r"(\s|\b(discrete|continuous|string|text|time|basket|[dcst])\b)+")
_FLAGS = re.compile(r"(\s|\b(class|meta|ignore|weight|[cmiw])\b|\b\w+=\S*+)*")


def has_type_rows(suffix: str, lines: list[str]) -> bool:
    """Whether the names are followed by a row of types or values, and a row of flags."""
    if len(lines) < 3 or "\t" not in lines[0] or not _FLAGS.fullmatch(lines[2]):
        return False
    if suffix != ".tab":
        return "discrete" in lines[1] and bool(_TYPES.fullmatch(lines[1]))
    says_so = "class" in lines[2].split() or (" " in lines[1] and not lines[2].strip())
    return says_so or bool(_TYPES.fullmatch(lines[1]))
