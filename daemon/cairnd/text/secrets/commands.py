"""Passwords on command lines, where only the program says what a short option means."""

import re
from collections.abc import Iterator

from cairnd.text.secrets.hints import any_word
from cairnd.text.secrets.values import QUOTE, Secret, Value, is_stand_in, looks_random, value_at

# Between two arguments: in a shell, over a continued line, or in a list of strings.
_NEXT = rf"(?:{QUOTE}, ?(?={QUOTE})|(?:[ \t]|\\\r?\n|\\\\\\n){{1,40}}+)"
_THEN = rf"(?:{_NEXT}|=)?"
_USER = rf"{QUOTE}?[\w.@+$/{{}}-]{{0,80}}+"

# A word of the command, and what leads up to the password in the rest of it.
_OPTIONS = {
    "mysql mariadb 7z rar": "-p",
    "sshpass mongo": rf"-p{_THEN}",
    "login": rf"-p{_NEXT}",
    "redis-cli valkey-cli": rf"(?:-a|AUTH){_NEXT}",
    "sqlcmd bcp zip mosquitto_ ipmitool": rf"-P{_THEN}",
    "ldap": rf"-w{_NEXT}",
    "openssl": rf"(?:-k{_NEXT}|pass:)",
    "ssh-keygen": rf"-[NP]{_NEXT}",
    "curl": rf"(?:-[a-zA-Z]{{0,4}}[uU]|--user|--proxy-user){_THEN}(?P<user>{_USER}):",
    "curl wget": rf"(?:-b|--cookie){_NEXT}{QUOTE}?[\w.-]{{1,60}}+=(?=[\w%.+/-]{{16}})",
    "http": rf"(?:-a|--auth){_THEN}(?P<user>{_USER}):",
    "smbclient": rf"-U{_THEN}(?P<user>{_USER})%",
    "lftp": rf"-u{_THEN}(?P<user>{_USER}),",
    "net": r"(?<=net )user [\w.-]{1,80}+ (?!/)",
    "freerdp": "/p:",
    "sqlplus": rf"(?P<user>{_USER})/(?=[^\s@]{{1,80}}@)",
    "htpasswd": r"-[a-zA-Z]{0,4}b[a-zA-Z]{0,4} [^\s\"]{1,200}+ [\w.@-]{1,80}+ ",
    "rabbitmqctl": r"(?:add_user|change_password) [\w.@-]{1,80}+ ",
    "-generic-password": rf"-w{_NEXT}",
    "secret": rf"(?<=set )\w{{1,80}}+ (?:-b|--body){_THEN}",
}
# They stand in prose and addresses too, so a command must have the word alone.
_WHOLE_WORDS = ("http", "login", "secret", "net")
_LONGEST_COMMAND = 600
_REST = re.compile(
    rf"""(?:[^\n;|&\\]|\\\r?\n|\\\\\\n|\\[^n]|(?<! )[;|&](?![ &])){{0,{_LONGEST_COMMAND}}}+"""
)
_COMMANDS = [
    (word + " " if word in _WHOLE_WORDS else word, re.compile(rf"""(?<=[\s"']){option}"""))
    for words, option in _OPTIONS.items()
    for word in words.split()
]
# Most text has none of those options, which one search shows.
_ANY_OPTION = re.compile(r"""-(?<=[\s"']-)(?:[pPawkN]|[a-zA-Z]{0,4}[uUb]|-[upab])""")
_DASHLESS = ("sqlplus", "rabbitmqctl", "redis-cli", "net ", "freerdp")
_WITHOUT_OPTION = [each for each in _COMMANDS if each[0] in _DASHLESS]
# `-p` also publishes a port, and names a project or a profile.
_OPTION = re.compile(r"--?[A-Za-z-]*+(?:=.*)?|=.*")
_PORT = re.compile(r"[0-9]{2,5}(?::[0-9]{2,5})?(?:/tcp)?|[0-9.]+:[0-9:]+")

_USER_THEN_PASSWORD = re.compile(r"-u(?<=\s-u) [\w.@$-]{1,80}+ -p ")
# Without a value attached, their `-p` asks for the password, and a database's name follows.
_ASKS = re.compile(r"mysql|mariadb")

_READERS = ("--password-stdin", "sudo -S", "chpasswd", "--with-token", "passwd --stdin")
_ECHO = re.compile(rf"(?:echo(?: -n)?|printf(?: {QUOTE}?%s{QUOTE}?)?) ")
_PIPE_TO_READER = re.compile(rf"{QUOTE}? ?\|[^\n|;]{{0,200}}?(?:{'|'.join(_READERS)})")

# In lowered text, `?` stands for any character outside ASCII.
_OPTION_HINT = r"""[\s"'?\x1c-\x1f]-(?:[pawkn]|[a-z]{0,4}[ub]|-[upab])"""
HINT = f"{_OPTION_HINT}|{any_word([*_DASHLESS, *_READERS])}"


def find(text: str, _lowered: str) -> Iterator[Secret]:
    for value in (*_options(text), *_after_a_user(text), *_piped(text)):
        if not _OPTION.fullmatch(value.text) and not (
            is_stand_in(value.text) or _PORT.fullmatch(value.text)
        ):
            yield Secret([(value.start, value.end)], "password in a command")


def _options(text: str) -> Iterator[Value]:
    for word, option in _COMMANDS if _ANY_OPTION.search(text) else _WITHOUT_OPTION:
        end = 0
        while (start := text.find(word, end)) >= 0:
            rest = _REST.match(text, start)
            end = max(rest.end() if rest else 0, start + 1)
            # Only the first, because a later one belongs to the command that this one runs.
            if (found := option.search(text, start, end)) and (value := _value(text, found)):
                end = max(end, value.end)
                yield value


def _value(text: str, option: re.Match[str]) -> Value | None:
    value, user = value_at(text, option.end()), option.groupdict().get("user")
    if value and text[option.end() - 1] == "/":  # sqlplus user/password@database
        value = value._replace(text=value.text.partition("@")[0])
    return value if value and value.text and value.text != user else None


def _after_a_user(text: str) -> Iterator[Value]:
    """In any program, `-u NAME -p VALUE` gives a password, unless the value is a plain word."""
    position = 0
    while option := _USER_THEN_PASSWORD.search(text, position):
        value = value_at(text, option.end())
        position = value.end if value else option.end()
        asks = _ASKS.search(text, max(option.start() - 100, 0), option.start())
        if value and not asks and (not value.text.isalpha() or looks_random(value.text)):
            yield value


def _piped(text: str) -> Iterator[Value]:
    if "|" in text and any(reader in text for reader in _READERS):
        done = 0
        while echo := _ECHO.search(text, done):
            value = value_at(text, echo.end())
            done = value.end if value else echo.end()
            if value and _PIPE_TO_READER.match(text, value.end):
                yield value
