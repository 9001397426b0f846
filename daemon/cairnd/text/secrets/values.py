"""Where a value ends, and whether it is a secret or only stands for one."""

import re
from typing import NamedTuple

# Brackets would turn a YAML scalar into a list, and Markdown hides what is in angle brackets.
MASK = "(redacted)"


class Secret(NamedTuple):
    """One credential. A private key has a span for each of its lines."""

    spans: list[tuple[int, int]]
    kind: str


class Value(NamedTuple):
    text: str
    start: int
    is_quoted: bool

    @property
    def end(self) -> int:
        return self.start + len(self.text)


# Each level of JSON takes a quote's backslashes from 0 to 1, 3 and 7.
QUOTE = r"""(?:(?:\\{7}|\\{3}|\\)?"|\\{0,4}['`]|&quot;)"""
LINE_END = r"(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)"
LONGEST_VALUE = 8000

# A quote that ends a JSON string is followed by one of these, so no value reaches over it.
_ENDS_JSON_STRING = r""""(?:[\s,:\]}]|\Z)"""
_QUOTED = re.compile(
    rf"(?:[bfru@$]|rb|br)?(?!{_ENDS_JSON_STRING})({QUOTE})"
    rf"((?:(?!\1|{_ENDS_JSON_STRING})(?:[^\\\n\r]|\\[^\n\r])){{1,{LONGEST_VALUE}}}+)(\1)?"
)
_BARE = re.compile(
    r"""(?![;,|])
        (?: [^\s"'`\\<>&;,|\x00-\x1f\u3000-\u303f\uff00-\uffef]
          | \\++(?!u001)[^nrt"'`\s\x00-\x1f]
          | (?![&;,][\w .-]{1,30}[=:]|&quot;)[&;,|](?=[^\s"'`\\&|])  # unless the next pair starts
          | (?<=\w)[<>](?=\w)
        )++""",
    re.VERBOSE,
)
_CLOSERS = {")": "(", "]": "[", "}": "{"}


def value_at(text: str, start: int) -> Value | None:
    if quoted := _QUOTED.match(text, start):
        if quoted[3]:
            return Value(quoted[2], quoted.start(2), True)
        start = quoted.start(2)  # The text was cut short.
    if not (bare := _BARE.match(text, start)):
        return None
    value = bare[0].rstrip(".:,")
    for _ in range(4):  # A bracket that it did not open belongs to the text around it.
        if value[-1:] in _CLOSERS and value.count(value[-1]) > value.count(_CLOSERS[value[-1]]):
            value = value[:-1].rstrip(".:,")
    return Value(value, start, False) if value else None


_PLACEHOLDER = re.compile(
    r"""\$[A-Z_][A-Z0-9_]*+ | \$[a-z_]++(?:[A-Z][a-z]++)*+ | \$[0-9@*] | \$env:\w++ | @[A-Za-z_./]++
      | [$#%]?\{.* | \$?\(.*\) | \[.*\] | <.*> | %[sqvd] | %\(\w+\)s | %\w+% | :[a-z_]++
      | [0-9]{4}-[0-9]{2}-[0-9]{2}(?:T[0-9:.Z+-]++)? | (?P<same>[a-z0])(?P=same){5,}+
      | [*.…•●xX#_?-]++ | \+[A-Za-z_.()]++\+? | [A-Z]?[a-z]{3,}+=[^=]{1,3} | __\w+__ | ![A-Za-z]++
      | [A-Z]{1,15}+(?:[-_][A-Z]{1,15}+[0-9]?)++
      | (?i:(?:(?:your|my|db|the|some|new|old)[-_]?)?
            (?:password|passwd|pass|pwd|pw|token|secret|(?:api[-_]?)?key)|redacted)
      | (?:your|my)(?:[-_][a-z]{1,15}+)++""",
    re.VERBOSE,
)
# A substitution, a template's field, or the part of a value that somebody has left out.
_GAP = re.compile(
    r"%\[[0-9]\][sqv]|\$\([a-z]+[ )]|\$\{|\{\{|\{[\w.]*\}|\.\.\.|…|\*\*\*|xxxx|XXXX|\(redacted"
)
_LOCATION = re.compile(
    r"(?:~|\.{1,2}|\$[A-Z_]+)?/(?:Users|[a-z_.][\w.-]*+)(?:/[\w.@-]++)*+/?|[A-Z]:\\.*|[a-z+]{2,12}://.*"
    r"|arn:.*|(?:env|file|vault|ssm|secret|ref):.*|[\w/.-]+\.(?:json|pem|key|txt|ya?ml|env|go|py)"
)
_SLASH_AND_NO_FOLDER = re.compile(r"/(?![a-z]{3,}/)")
_VOWEL = re.compile(r"[aeiouyAEIOUY0-9]")
_SYMBOL = re.compile(r"[!#$%^&*+?]")
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_LONG_RUN_OF_ONE_CASE = re.compile(r"[a-z0-9]{20}|[A-Z0-9]{20}")
_BASE64 = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])[A-Za-z0-9+/_-]+=*")
_PASSWORD = re.compile(r"(?=.*[A-Za-z]{2})[A-Za-z0-9!#%^*+_@?$-]{8,64}")
_NUMBERED_NAME = re.compile(
    r"(?:[a-z]++[0-9]?[-_]?)++|(?:[A-Z]?[a-z]{2,}+[0-9]?)++|\w+_v?[0-9]++|[A-Z]++-?[0-9]++"
    r"|(?i:utf|latin|iso|sha|aes|float|u?int|x86|win|cp|python)-?[0-9][\w-]*+"
)
_STAND_IN_WORDS = frozenset(
    """your here example sample placeholder dummy fake mock stub test testing foo bar baz todo tbd
    changeme changeit replace replaceme change insert redacted masked hidden omitted removed xxx
    invalid wrong bad testpass testpassword testtoken testkey testsecret foobar
    yourpassword changethis invalidtoken""".split()  # noqa: SIM905
)
# What images ship with, and what code or a form says where a value would stand.
_NO_SECRET = frozenset(
    """postgres postgresql mysql mariadb redis mongo rabbitmq root admin guest user username
    minioadmin elastic default none null nil undefined true false yes no on off empty blank unset
    required optional string str text bytes int integer number bool boolean any unknown object
    varchar value values input data result config args params options auto enabled disabled
    missing present set inherit include omit same-origin write read always never prompt ask
    incorrect correct expired valid changed updated reset failed denied accepted generated
    encrypted hashed provided configured x-oauth-basic""".split()  # noqa: SIM905
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD_OR_NUMBER.findall(name)]


def looks_random(value: str) -> bool:
    """Names and paths are made of words. Random text changes case often, or lacks vowels."""
    if _LONG_RUN_OF_ONE_CASE.search(value):
        return True
    lengths = [len(piece) for piece in _WORD_OR_NUMBER.findall(value)]
    if len(lengths) < 4:
        return False
    is_unspeakable = sum(lengths) >= 12 and 5 * len(_VOWEL.findall(value)) < sum(lengths)
    return sum(lengths) < (4.5 if is_unspeakable else 3.3) * len(lengths)


def looks_chosen(value: str) -> bool:
    """Like a password, and unlike a name, a path, an address or a version."""
    if not _PASSWORD.fullmatch(value) or _NUMBERED_NAME.fullmatch(value):
        return False
    return any(map(str.isdigit, value)) or (len(value) >= 12 and looks_random(value))


def is_base64(value: str) -> bool:
    return bool(_BASE64.fullmatch(value)) and looks_random(value)


def is_placeholder(value: str) -> bool:
    return bool(_PLACEHOLDER.fullmatch(value))


def is_stand_in(value: str) -> bool:
    """Whether it refers to a secret, or takes the place of one."""
    value = value[:LONGEST_VALUE].replace("\\/", "/").lstrip("\\")
    if is_placeholder(value) or _GAP.search(value) or value.lower() in _NO_SECRET:
        return True
    if not (words := words_of(value)):
        return value.isascii()
    if _LOCATION.fullmatch(value):  # Base64 may start with a slash too.
        return not (_SLASH_AND_NO_FOLDER.match(value) and len(value) >= 16 and is_base64(value))
    if _STAND_IN_WORDS.isdisjoint(words) or _SYMBOL.search(value):
        return False
    return not (len(value) >= 16 and looks_random(value))
