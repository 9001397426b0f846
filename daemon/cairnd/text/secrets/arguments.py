"""Arguments that have no name: of a call that signs in or makes a client, or after any `-p`.

Little says that they are secret, so each has to look like a password or a key.
"""

import re
from collections.abc import Iterator

from cairnd.text.secrets.values import (
    QUOTE,
    Secret,
    is_base64,
    is_stand_in,
    looks_chosen,
    value_at,
)

_SIGNS_IN = (
    "connect|connection|login|log_in|logon|signin|sign_in|authenticate|bind|bind_s|password"
    r"|plainauth|ftp|sequelize|pdo|mysqli|wifi\.begin"
)
_TAKES_KEY = "client|api|fernet|hmac|hmac.new|cipher|signer|serializer|auth|credentials?"
_CALL = re.compile(rf"(?:(?P<signs_in>{_SIGNS_IN})|{_TAKES_KEY})\(")
_ARGUMENT = re.compile(
    rf"(?:(?:key=)?b?{QUOTE}(?P<text>[^\s\"'`\\]{{0,200}}+){QUOTE}|[\w.$]++)(?:, ?|\))"
)
_MOST_ARGUMENTS = 5
_HEX_KEY = re.compile(r"[0-9a-f]{32,}")

_OPTION = re.compile(r"(?<= )[-/][pP] ")
_ABOUT_SIGNING_IN = re.compile(r"user|login|auth|keychain|unlock|\.pfx|\.p12| -[uhl] ")
# Their `-p` names a folder, a package, a project, a pattern or a prompt.
_OTHER_MEANING = re.compile(
    r"\b(?:mkdir|cp|install|git|cargo|go|docker|pytest|tsc|grep|ssh|scp|tar|claude|gemini|mysql\w*"
    r"|mariadb\S*|dotnet|conda|mktemp|read|set|patch)\s"
)
_COMMAND_START = re.compile(r"\n|\\n|&&|; | \| ")
_LONGEST_COMMAND = 200

HINT = rf"(?:{_SIGNS_IN}|{_TAKES_KEY})\([^)\n]*[\"'`]| [-/]p "


def find(text: str, lowered: str) -> Iterator[Secret]:
    for call in _CALL.finditer(lowered):
        yield from _in_call(text, call)
    position = 0
    while option := _OPTION.search(text, position):
        value = value_at(text, option.end())
        position = value.end if value else option.end()
        before = lowered[max(option.start() - _LONGEST_COMMAND, 0) : option.start()]
        if value and _is_password(value.text, _COMMAND_START.split(before)[-1]):
            yield Secret([(value.start, value.end)], "password in a command")


def _in_call(text: str, call: re.Match[str]) -> Iterator[Secret]:
    position = call.end()
    for number in range(_MOST_ARGUMENTS):
        if not (argument := _ARGUMENT.match(text, position)):
            return
        if (value := argument["text"]) and not is_stand_in(value):
            is_key = len(value) >= 20 and (is_base64(value) or _HEX_KEY.fullmatch(value))
            # A host or a user comes before a password.
            if is_key or (call["signs_in"] and number and looks_chosen(value)):
                yield Secret([argument.span("text")], "secret in a call")
        if argument[0].endswith(")"):
            return
        position = argument.end()


def _is_password(value: str, command: str) -> bool:
    if not looks_chosen(value) or is_stand_in(value) or _OTHER_MEANING.search(command):
        return False
    return value not in (value.lower(), value.upper()) or bool(_ABOUT_SIGNING_IN.search(command))
