"""Words for messages: counts with their nouns, and users' text made safe to print."""


def counted(number: int, noun: str) -> str:
    """As in "1 rule" and "1,200 rules"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """The text with escapes in place of characters that could drive a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
