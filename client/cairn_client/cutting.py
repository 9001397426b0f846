"""Cuts long text without splitting a credential, which the daemon could then not mask."""

import re

# How far a cut may move back. No private key is as long.
LEEWAY = 32 << 10
HEADER_LENGTH = 100
_LAST_BOUNDARY = re.compile(r""".*\n|.*\s|.*["'<>]|.*[^\w./+=-]""", re.DOTALL)
# The starts of credentials that hold white space.
_KEY_START = "BEGIN (?=[A-Z0-9 ]{0,40}PRIVATE KEY)"
_SPACED_CREDENTIAL = re.compile(f"{_KEY_START}|Authorization|secret_?access", re.I)
_OPEN_KEY = re.compile(rf"{_KEY_START}(?:(?!BEGIN |END [A-Z0-9 ]*PRIVATE KEY).)*+\Z", re.DOTALL)


def safe_cut(text: str, end: int) -> int:
    """A place shortly before `end` that splits no credential, which would then escape masking."""
    boundary = _LAST_BOUNDARY.match(text, end - LEEWAY, end)
    cut = boundary.end() if boundary else end
    # Searched past the cut, which may fall between the words of a key's header.
    opened = _SPACED_CREDENTIAL.search(text, cut - LEEWAY, cut + HEADER_LENGTH)
    return min(opened.start(), cut) if opened else cut


def last_lines(text: str, count: int) -> str:
    """The last `count` lines, or more if the first would begin inside a private key."""
    cut = len(text) - sum(map(len, text.splitlines(keepends=True)[-count:]))
    opened = _OPEN_KEY.search(text, cut - LEEWAY, cut)
    return "\n".join(text[opened.start() if opened else cut :].splitlines())
