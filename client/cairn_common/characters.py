"""The characters that JSON can spell and the daemon refuses."""

import re

UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def storable(text: str) -> str:
    """JSON lets through a NUL, and the half of an emoji where a tool cut its text."""
    return text if text.isascii() and "\0" not in text else UNSTORABLE.sub("\ufffd", text)
