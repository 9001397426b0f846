"""The characters that JSON can spell and the daemon refuses."""

import re

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def printable(text: str) -> str:
    """With escapes for the bytes of a file name that are not UTF-8."""
    return text.encode(errors="backslashreplace").decode()


def storable(text: str) -> str:
    """JSON lets through a NUL, and the half of an emoji where a tool cut its text."""
    return text if text.isascii() and "\0" not in text else UNSTORABLE.sub("\ufffd", text)
