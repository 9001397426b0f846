"""Authorization values. The further one stands from that name, the more random it has to look."""

import re
from collections.abc import Iterator

from cairnd.text.secrets.values import Secret, is_placeholder, looks_random

_QUOTE = r"""(?:\\{0,7}["'`]|&quot;|%22)"""
_VALUE = r"(?:[A-Za-z0-9_.~+/-]|\\/|[:|!](?=[A-Za-z0-9])|%(?:2[BF]|3D)){8,}+=*+"
# Also "Bearer " + "X", and the arguments ("Bearer", "X").
_AFTER_SCHEME = rf"(?:[ \t]{{1,8}}|%20|\+| ?{_QUOTE}\s{{0,40}}[,+.]\s{{0,40}}{_QUOTE})"
# Bearer `X`, Bearer: X, Bearer\ X, or the next line. Names and stand-ins are often written so.
_SET_APART = rf"(?:[:\s]|\\+[nrt ]){{1,40}}+(?:{_QUOTE}|<)?"
_SCHEME_AND_VALUE = re.compile(
    r"(?:(?<![a-z])|(?<=\\[nrt])|(?<=%3[ad]))"
    rf"(bearer|basic|token)(?:{_AFTER_SCHEME}|({_SET_APART}))({_VALUE})",
    re.I,
)
# What code and logs put between a name and its value: punctuation, a string's prefix or type,
# "value", or a constructor such as `new AuthenticationHeaderValue(`.
_BETWEEN = (
    r"(?:\\[nrt]|&quot;|%[0-9a-f]{2}|[^\w.]|[bfru]{1,2}(?=\\*[\"'])"
    r"|(?:new|str|string|[a-z]{0,24}values?|from_[a-z]{1,9})\b){1,120}+"
)
_NAME = re.compile("authorization", re.I)
_NAME_JUST_BEFORE = re.compile(rf"authorization(?:[_-]?header)?(?!\s+\Z){_BETWEEN}\Z", re.I)
_NAME_AND_VALUE = re.compile(
    rf"authorization(?:[_-]?header)?(?={_QUOTE}| ?[:=]){_BETWEEN}"
    rf"(?:[a-z][a-z0-9-]{{1,24}} )?({_VALUE})(?![(\w])",
    re.I,
)
# Digest, OAuth 1 and AWS's scheme list parameters, of which only some are secret.
_PARAMETERS = re.compile(rf"authorization{_BETWEEN}[\w-]{{3,24}} \w{{1,30}}=.{{1,600}}", re.I)
_SECRET_PARAMETER = re.compile(rf"(?:signature|response|token)={_QUOTE}?({_VALUE})", re.I)
_JSON_NUMBER = re.compile(r'"[\s,:\[\]{}]++-?[0-9]++(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?\Z')
_NEAR = 140

HINT = "authorization|bearer"


def find(text: str, _lowered: str) -> Iterator[Secret]:
    for start, end in {*_after_a_scheme(text), *_after_the_name(text)}:
        if not is_placeholder(text[start:end]):
            yield Secret([(start, end)], "Authorization header")


def _after_a_scheme(text: str) -> Iterator[tuple[int, int]]:
    for match in _SCHEME_AND_VALUE.finditer(text):
        scheme, set_apart, value = match.groups()
        before = max(match.start() - _NEAR, 0)
        follows_name = _NAME_JUST_BEFORE.search(text, before, match.start())
        if set_apart:
            is_secret = bool(follows_name) and len(value) >= 16 and looks_random(value)
        elif follows_name:
            is_secret = len(value) >= 16 or looks_random(value)
        else:
            is_named = scheme.lower() == "bearer" or _NAME.search(text, before, match.end() + _NEAR)
            is_secret = bool(is_named) and len(value) >= 16 and looks_random(value)
        if is_secret:
            yield match.span(3)


def _after_the_name(text: str) -> Iterator[tuple[int, int]]:
    """Values with any other scheme, or with none."""
    for match in _NAME_AND_VALUE.finditer(text):
        if len(match[1]) >= 20 and looks_random(match[1]) and not _JSON_NUMBER.search(match[0]):
            yield match.span(1)
    for line in _PARAMETERS.finditer(text):
        for match in _SECRET_PARAMETER.finditer(text, *line.span()):
            if looks_random(match[1]):
                yield match.span(1)
