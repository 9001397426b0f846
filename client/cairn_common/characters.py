"""The characters that are unfit to store, or to show."""

import re

UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# Controls, and the marks that reorder text on screen.
UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def safe(text: object) -> str:
    """The text with its control characters spelled out. Line feeds and tabs stay."""
    return UNSAFE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object) -> str:
    return " ".join(safe(text).split())


def printable(text: str) -> str:
    """With escapes for the bytes of a file name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def storable(text: str) -> str:
    """JSON lets through a NUL, and the half of an emoji where a tool cut its text."""
    return text if text.isascii() and "\0" not in text else UNSTORABLE.sub("\ufffd", text)
