"""Users' text, made safe to print."""


def printable(text: str) -> str:
    """The text with escapes in place of characters that could drive a terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
