"""Secrets that have no shape or name of their own, and are known by what stands around them."""

import re
from collections.abc import Iterator

from cairnd.text.secrets.hints import any_word
from cairnd.text.secrets.values import (
    LINE_END,
    QUOTE,
    Secret,
    is_stand_in,
    looks_random,
    value_at,
)

_GAP = r"""(?:\\[nrt]|[\\"'`\] \t]){0,8}+"""
_ASSIGNED = rf"{_GAP}(?:=>|:=|[:=,(])?{_GAP}"
_BASE64 = r"(?:[A-Za-z0-9+/]|\\/)"
_NOT_IN_URL = r"""\s"\\<>`"""
_SLASHES = r":(?://|\\/\\/)"
_USER = rf"(?P<user>[^{_NOT_IN_URL}/:\[]*+)"
_HOST = r"(?=[\w\[$<{/%])"
# In docker://node:20@sha256:… a tag stands where a password would.
_IMAGE_DIGEST = r"(?i:sha(?:256|384|512)(?::|%3A)|[$<{]{1,3} ?[\w.-]{0,40}digest)"
_IN_URL = "password in a URL"
# The marks of crypt's schemes, as in /etc/shadow, .htpasswd and a table of users.
_HASHES = ("1", "2a", "2b", "2y", "5", "6", "y", "apr1", "argon2i", "argon2id")

# The kind, a word that the lowered text must hold, and a pattern. It opens with a literal where
# that word is common, which lets the engine skip ahead.
_PLACES = [
    (
        _IN_URL,
        "@",
        rf"{_SLASHES}{_USER}:(?![0-9]+[?#,;|)'])"
        rf"(?P<secret>[^{_NOT_IN_URL}/]+)@(?!{_IMAGE_DIGEST}){_HOST}",
    ),
    (  # With a slash in it. After a port, the slash starts a path.
        _IN_URL,
        "@",
        rf"{_SLASHES}{_USER}:(?![0-9]{{1,5}}[/\\?#,;|)']|[$<{{%:]|[A-Za-z_]{{0,9}}(?i:port)/)"
        rf"(?P<secret>(?:(?!://)[^{_NOT_IN_URL}@]|\\/){{2,200}}+)(?<!/)@(?!{_IMAGE_DIGEST}){_HOST}",
    ),
    (
        "token in a URL",
        "@",
        rf"{_SLASHES}(?P<random>[\w.~%+=-]{{16,}}+)(?::[\w-]{{0,20}})?@{_HOST}",
    ),
    (  # A short one could be somebody's name, unless it has digits inside.
        "token in a URL",
        "@",
        rf"{_SLASHES}(?=[A-Za-z]*+[0-9]++[A-Za-z]++[0-9])(?P<random>[A-Za-z0-9]{{8,15}}+)@{_HOST}",
    ),
    ("code in a URL", "code=", r"code=(?<=[?&]code=)(?P<random>[\w%.~-]{20,}+=*+)"),
    (_IN_URL, "@tcp(", rf"(?<!\w)(?P<user>\w++):(?P<secret>[^{_NOT_IN_URL}:]{{1,200}})@tcp\("),
    (_IN_URL, ":thin:", rf":thin:(?P<user>\w++)/(?P<secret>[^{_NOT_IN_URL}@]{{1,200}}+)@"),
    (
        "Slack webhook",
        "hooks.slack.com",
        r"hooks\.slack\.com/services/T[A-Z0-9]{6,12}/B[A-Z0-9]{6,12}/(?P<secret>[A-Za-z0-9]{20,})",
    ),
    ("Discord webhook", "/api/webhooks/", r"/api/webhooks/[0-9]{15,22}/(?P<random>[\w-]{30,})"),
    ("Telegram token", "telegram.org", r"/bot[0-9]{6,12}:(?P<random>[\w-]{30,})"),
    (
        "AWS secret key",
        "secret",
        rf"ecret(?<=[Ss]ecret)[_-]?[Aa]ccess[_-]?[Kk]ey{_ASSIGNED}"
        rf"(?![0-9]{{40}})(?P<secret>{_BASE64}{{40,}})",
    ),
    (
        "AWS secret key",
        "secret",
        rf"SECRET[_-]?ACCESS[_-]?KEY{_ASSIGNED}(?![0-9]{{40}})(?P<secret>{_BASE64}{{40,}})",
    ),
    (
        "token in a command",
        " login ",
        r" login (?P<random>[\w-]{20,}+|[a-z]{1,3}\.[\w-]{20,}+)(?![@:/]|\.\w)",
    ),
    (
        "token in a command",
        "curl",
        rf"-u(?<=\s-u) {QUOTE}?(?P<random>[\w-]{{16,}}+):(?![^\s\"'\\])",
    ),
    ("Google refresh token", "1//0", r"1//0(?P<random>[\w-]{60,}+)"),
    ("Vault key", "seal key ", r"Unseal Key [0-9]{1,2}: (?P<random>[\w+/=-]{20,}+)"),
    ("Azure key", "key=", rf"A(?:ccount|ccess)Key=(?P<secret>{_BASE64}{{43,}}=*)"),
    *(
        (
            "password's hash",
            f"${mark}$",
            rf"\${mark}\$(?:[\w./+=,]{{1,40}}+\$){{1,3}}+(?P<random>[A-Za-z0-9./+]{{22,}}+)",
        )
        for mark in _HASHES
    ),
    (  # A line of .pgpass.
        "password",
        "432:",
        rf"432:(?<=[\w*]:[56]432:)[\w*-]{{1,63}}+:(?P<user>[\w.@-]{{1,63}}+):"
        rf"(?P<secret>[^{_NOT_IN_URL}']++)",
    ),
]
_AFTER_A_USER = rf"\({QUOTE}[\w@.-]{{1,60}}{QUOTE}, ?(?={QUOTE})"
# Each of these is followed by a password, in quotes or not.
_LEADS = [
    (
        "identified ",  # In small letters, it is SQL only after a statement's start.
        r"(?:IDENTIFIED|(?i:(?:(?:create|alter) (?:user|role)|grant) [^;]{1,200}?identified))"
        rf"(?i: (?:with \w{{1,40}} )?by (?:password )?)(?={QUOTE})",
    ),
    (
        "machine ",  # .netrc
        rf"machine \S{{1,200}}+(?:\s|{LINE_END}){{1,20}}+login \S{{1,200}}?"
        rf"(?:\s|{LINE_END}){{1,20}}+password +",
    ),
    ("auth", rf"(?:auth ?= ?|Auth){_AFTER_A_USER}"),
    ("credential", rf"Credentials?{_AFTER_A_USER}"),
    ("getconnection(", rf"etConnection\([^,\n]{{1,200}}+, ?[^,\n]{{1,60}}+, ?(?={QUOTE})"),
    ("-securestring ", rf"ConvertTo-SecureString (?:-String )?(?={QUOTE})"),
    ("set password", rf"(?i:set password for )\S{{1,200}}+ ?= ?(?:PASSWORD\()?(?={QUOTE})"),
    ("jwt.", rf"jwt\.(?:sign|verify|encode|decode)\([^\n()]{{1,200}}?, ?(?={QUOTE})"),
    (
        "password for ",  # A prompt, with what was typed.
        r"[Pp]assword for (?:user )?[\w@.'/:-]{1,80}: (?=[^\s\\]{0,40}[0-9])(?=[^\s\\]{6})",
    ),
    (
        " / ",
        r"(?:[Cc]red(?:ential)?s|[Ll]ogin)(?: are| is| with|:) [\w@.-]{1,60}+ / "
        r"(?=[^\s\\]{0,40}[0-9])",
    ),
    (".login(", rf"\.login{_AFTER_A_USER}"),
]
_PLACED = [(kind, hint, re.compile(pattern)) for kind, hint, pattern in _PLACES]
_LED = [(hint, re.compile(pattern)) for hint, pattern in _LEADS]

_COOKIES = re.compile(rf"cookie{QUOTE}?[: ] ?{QUOTE}?(?:[\w.-]{{1,60}}+=[^\s;\"'\\]*+(?:; ?)?)++")
_COOKIE = re.compile(r"=([^\s;\"'\\]{16,})")

HINT = any_word([*(hint for _, hint, _ in _PLACES), *(hint for hint, _ in _LEADS), "cookie"])


def find(text: str, lowered: str) -> Iterator[Secret]:
    for kind, hint, pattern in _PLACED:
        if hint in lowered:
            for match in pattern.finditer(text):
                if span := _secret_in(match):
                    yield Secret([span], kind)
    for hint, pattern in _LED:
        if hint in lowered:
            for match in pattern.finditer(text):
                if (value := value_at(text, match.end())) and not is_stand_in(value.text):
                    yield Secret([(value.start, value.end)], "password")
    for header in _COOKIES.finditer(lowered):
        for cookie in _COOKIE.finditer(text, *header.span()):
            if looks_random(cookie[1]) and not is_stand_in(cookie[1]):
                yield Secret([cookie.span(1)], "cookie")


def _secret_in(match: re.Match[str]) -> tuple[int, int] | None:
    parts = match.groupdict()
    name = "random" if "random" in parts else "secret"
    value = parts[name]
    # Masking a password that repeats its user's name would hide nothing.
    if is_stand_in(value) or value == parts.get("user"):
        return None
    return match.span(name) if name == "secret" or looks_random(value) else None
