"""Cuts long text without splitting a credential, which the daemon could then not mask."""

import re

# How far a cut may move back. No private key is as long.
LEEWAY = 32 << 10
HEADER_LENGTH = 100
# How far a value may stand from the name that marks it, as the last parameter of a Digest does.
_REACH = 800
_LAST_BOUNDARY = re.compile(r""".*\n|.*\s|.*["'<>]|.*[^\w./+=-]""", re.DOTALL)
# The parts of the credentials in cairnd/text/secrets/ that hold white space or quotes.
_PART = re.compile(
    r"(?P<key>BEGIN [A-Z0-9 ]{0,40}PRIVATE KEY(?:(?!BEGIN |END [A-Z0-9 ]*PRIVATE KEY).)*+)"
    r"|(?P<name>(?i:authorization|secret[_-]?access))"
    r"""|(?i:bearer|basic|token)(?:[\s"'`\\,+]|\.(?!\w)|&quot;|%2[02]){1,80}+"""
    r"[\w.~+/\\:|!%-]{16,}+",
    re.DOTALL,
)
# A name or a command, with what may be its secret after it on that line or, as in YAML, the next.
_NAMED = re.compile(
    r"(?i:pass|pw|secret|token|key|auth|cred|cookie|identified|mysql|curl|login|-cli )"
    r"""[^\n]{0,200}+(?:\n[-\s"]{1,40}+(?:value\b[^\n]{0,200}+|\S{0,200}+))?+"""
)
_NAMED_REACH = 700


def safe_cut(text: str, end: int) -> int:
    """A place shortly before `end` that splits no credential, which would then escape masking."""
    boundary = _LAST_BOUNDARY.match(text, end - LEEWAY, end)
    return _before_credentials(text, boundary.end() if boundary else end)


def last_lines(text: str, count: int) -> str:
    """The last `count` lines, or more if the first would begin inside a credential."""
    cut = len(text) - sum(map(len, text.splitlines(keepends=True)[-count:]))
    return "\n".join(text[_before_credentials(text, cut) :].splitlines())


def _before_credentials(text: str, cut: int) -> int:
    """Move back past the parts that are near enough to belong together, in whichever order."""
    earliest = cut - LEEWAY
    for named in _NAMED.finditer(text, max(cut - _NAMED_REACH, 0), cut + HEADER_LENGTH):
        if named.start() < cut < named.end():
            # The whole name must move, and `AWS_` or `--db-` may come before the word.
            words = text[max(named.start() - HEADER_LENGTH, 0) : named.start() + 1].split()
            cut = named.start() + 1 - len(words[-1])
            break
    # Searched past the cut, which may fall between the words of a key's header.
    parts = [*_PART.finditer(text, earliest, cut + HEADER_LENGTH)]
    for part in reversed(parts):
        if part.end() + _REACH < cut:
            break
        cut = min(cut, part.start())
        if part["key"] and part.start() == cut:
            return cut
    if cut < earliest + _REACH:  # They leave no gap, as in a log of requests. A name starts one.
        return next((part.start() for part in parts if part["key"] or part["name"]), cut)
    return cut
