"""Secrets that are known by their name: settings, variables, headers, options and sentences.

Three things decide. The name says how likely a secret is. The syntax says whether the value is a
literal or may be code. The less those two tell, the more random the value has to look.
"""

import re
import string
from collections.abc import Iterator
from enum import Enum, auto
from functools import cache, lru_cache

from cairnd.text.secrets.hints import finder_of
from cairnd.text.secrets.values import (
    LINE_END,
    QUOTE,
    Secret,
    Value,
    is_base64,
    is_stand_in,
    looks_chosen,
    looks_random,
    value_at,
    words_of,
)


class Holds(Enum):
    PASSWORD = auto()  # People choose it, so it may be a word.
    KEY = auto()  # A machine makes it.
    MAYBE_KEY = auto()  # The name has other meanings too.


class Syntax(Enum):
    LITERAL = auto()  # NAME=value, --name value, ?name=value, <name>value
    CODE = auto()  # name: value, name = value
    PROSE = auto()  # the name is value, name value, f("name", value)


# Names

_STEMS = (
    r"pass pw pswd secret token key auth cred sig(?:nature|\b) salt psk sess(?:ion)?id appid _pat"
)
_QUALIFIERS = re.compile(
    r"(?:_(?:[0-9]+|v|b|base|prod|production|dev|staging|test|live|local|old|new|value|hex|str"
    r"|string|plain|plaintext|raw|confirm|confirmation|primary|secondary|data))+\Z"
)
_HARMLESS = re.compile(
    r"(?:^|_)(?:public|pub|publishable|site|cache|idempotency|partition|sort|foreign|page|next"
    r"|continuation|cancellation|max|min|num|has|is|use|show|no|ask|existing|forgot|bypass|compass"
    r"|design|color|storage(?=_key)|routing|fingerprint)_"
    r"|_(?:ids?|files?|path|dir|url|uri|name|names|type|ref|arn|env|var|header|field|label|prefix"
    r"|pattern|regex|len|length|count|limit|usage|ttl|expiry|at|version|sha|digest|hash|commit"
    r"|error|message|endpoint|stdin|command|policy|method|mode|provider|format|rev|revision|uuid"
    r"|checksum|tag|branch|bucket|host|address|user|username"
    r"|py|go|rs|rb|js|ts|tsx|java|md|json|ya?ml)\Z"
)
_HOLDS = [
    (
        Holds.PASSWORD,
        r"(?:password|passwd|pswd|passphrase|pass_phrase|passcode|passwort|secret(?:_?key)?|psk|masterauth|authtok"
        r"|(?:store|key|require|ssh|db|pg|sql|smtp|root|bind|user)(?:pass|pw|pwd)|_pwd|_pw)\Z"
        r"|(?<!first)(?<!second)(?<!one)(?<!single)(?<!multi)(?<!render)(?<!tests)_pass\Z",
    ),
    (
        Holds.KEY,
        r"(?:token|_pat|^pass|^pwd|^pw|(?:^|basic_|redis_?(?:cli_)?)auth"
        r"|(?:api|secret|access|private|priv|encryption|signing|master|license|licence|auth|app"
        r"|application|account|client|admin|service|role|subscription|shared|preshared|consumer"
        r"|hmac|aes|jwt|session|deploy|write|functions)_?key)\Z|(?:api_?keys|secrets|passwords)\Z",
    ),
    (
        Holds.MAYBE_KEY,
        r"(?:^|_)(?:password|secret|token|api_?key)_|.(?:key|_auth|_creds)\Z|(?:salt|credentials?)\Z"
        r"|^(?:creds|x_(?:amz|goog)_signature|jsessionid|phpsessid|sessionid)\Z",
    ),
]
_HOLDING = [(holds, re.compile(pattern)) for holds, pattern in _HOLDS]
_WHOLE_NAME = re.compile(r"[\w.-]{2,80}")


@lru_cache(maxsize=2048)
def _holds(name: str) -> Holds | None:
    # Of `config.db.password`, what comes before the last two parts says nothing.
    spelled = "_".join(words_of(".".join(name.split(".")[-2:])))
    spelled = _QUALIFIERS.sub("", spelled)
    if not _HARMLESS.search(spelled):
        for holds, pattern in _HOLDING:
            if pattern.search(spelled):
                return holds
    return None


def is_secret_name(name: str) -> bool:
    return bool(_WHOLE_NAME.fullmatch(name) and ("authorization" in name.lower() or _holds(name)))


# What stands between a name and its value. It is matched in lowered text.

_SPACE = r"(?:[ \t]|\\{1,4}t){0,40}+"
_ITEM_START = r"(?:[ \t]*[0-9]{1,6}(?:\t|\\t|\?))?[-+ \t]{1,40}+"
_JOINT = (
    rf"(?:(?P<closed>{QUOTE})?(?:"
    # A name and a value as two fields, in Kubernetes' YAML, JSON or XML.
    rf"(?P<fields>,?(?:{LINE_END}{_ITEM_START}| ?){QUOTE}?"
    rf"(?:parameter|android:)?value{QUOTE}? ?[:=] ?)"
    rf"|(?P<block>: ?[|>][-+]?{LINE_END}{_ITEM_START})"
    r'|(?P<default>(?<!"):-)'
    rf"|(?:\]|\*\*)?(?:: ?[\w&'\[\]]{{3,12}}(?= =)| string(?= =))?{_SPACE}"
    rf"(?P<sign>=>|[:?]?=(?![=~])|:(?![:?])|%3d)(?:\*\*(?= ))?{_SPACE}"
    rf"|(?P<argument>(?: ?, {{0,20}}+|\) ?(?:\|\||\?\?|or) |\(| (?:\|\||\?\?|[!=]==?) )"
    rf"(?={QUOTE}))"
    rf"|(?P<element>(?: [\w:]{{1,20}}+={QUOTE}[\w.-]{{1,20}}+{QUOTE}){{0,3}}+>)"
    r"|(?P<sentence> (?:(?:for|of|to|on) [\w@. -]{1,40}? )?"
    r"(?:(?:is|was|has been) (?:now|(?:changed|reset|set) to)|is|was|to):? | +\| +)"
    rf"|(?P<space>(?=[ \t]){_SPACE})"
    r"))"
)
_STEM_TESTS = {stem: finder_of(stem) for stem in _STEMS.split()}
_NAME_START = re.compile(r"[a-z0-9_.-]{0,60}+")  # Matched in reversed text.
_ESCAPE_BEFORE = re.compile(r"(?<=\\)[nrt]|(?<=%)[0-9][0-9a-f]|(?<=\[)[0-9;]{1,2}m")
_KIND_OF_KEY = re.compile(
    r"(?:api|secret|access|private|license|encryption|signing|master) \Z", re.IGNORECASE
)
_SETTER = re.compile(r"(?:\b(?<!to )(?:ENV|set|setx|setenv|set -[a-zA-Z]+)|\\nENV) \S*\Z")
_WRAPPING = re.compile(
    rf"(?:Bearer|Basic|Token) |(?:String::from|Some|SecretStr|Secret::new|\[\]byte)\((?={QUOTE})"
)
# Any variable of an environment file may hold a key.
_LONG_VARIABLE = re.compile(rf"=(?<=[A-Z0-9]{{2}}=){QUOTE}?[A-Za-z0-9+/_-]{{20}}")

HINT = "|".join([*_STEMS.split(), rf"={QUOTE}?[a-z0-9+/_-]{{20}}"])


def find(text: str, lowered: str) -> Iterator[Secret]:
    for finder in (_finder(stem) for stem, is_in in _STEM_TESTS.items() if is_in(lowered)):
        position = 0
        while joint := finder.search(lowered, position):
            position, secret = _judge(text, lowered, joint)
            if secret:
                yield secret
    position = 0
    while sign := _LONG_VARIABLE.search(text, position):
        name = text[_name_start(lowered, sign.start()) : sign.start()]
        value = value_at(text, sign.start() + 1)
        position = max(sign.end(), value.end if value else 0)
        if value and name.isupper() and _is_unnamed_key(name, value.text):
            yield Secret([(value.start, value.end)], f"value of {name}")


@cache
def _finder(stem: str) -> re.Pattern[str]:
    """Compiled when first needed, since each takes milliseconds."""
    return re.compile(rf"{stem}[a-z0-9_.-]{{0,40}}+(?P<end>){_JOINT}(?=[^\s)\]}},;])")


def _name_start(lowered: str, inside: int) -> int:
    reversed_start = _NAME_START.match(lowered[max(inside - 60, 0) : inside][::-1])
    start = inside - (reversed_start.end() if reversed_start else 0)
    escape = _ESCAPE_BEFORE.match(lowered, start, inside)
    return escape.end() if escape else start


def _judge(text: str, lowered: str, joint: re.Match[str]) -> tuple[int, Secret | None]:
    """Where to search on, and the secret if there is one."""
    start, end = _name_start(lowered, joint.start()), joint.start("end")
    name, before = text[start:end], text[max(start - 40, 0) : start]
    holds = _holds(name)
    if name == "KEY" or (name in ("key", "sig", "appid") and before.endswith(("?", "&"))):
        holds = Holds.MAYBE_KEY
    elif name.lower() == "key" and _KIND_OF_KEY.search(before):
        holds = Holds.KEY
    if holds is None or _is_no_name(name, joint, before):
        return end, None
    if not (value := value_at(text, joint.end())):
        return end, None
    if name in ("pass", "pwd", "pw") and value.is_quoted and joint["sign"]:
        holds = Holds.PASSWORD
    if wrapping := _WRAPPING.match(text, value.start):
        value = value_at(text, wrapping.end()) or value
    syntax = _syntax(name, joint, before, value)
    if joint["element"] and not text.startswith("</", value.end):
        return end, None
    is_key_variable = syntax is Syntax.LITERAL and name.isupper() and name.endswith("_KEY")
    if is_key_variable and holds is Holds.MAYBE_KEY and looks_chosen(value.text):
        holds = Holds.KEY
    if not _is_secret(holds, syntax, value, text[value.end : value.end + 4]):
        # A value may hold the next name, but reading a long one again would not be linear.
        return (end if len(value.text) < 200 else value.end), None
    return value.end, Secret([(value.start, value.end)], f"value of {name.lstrip('-')}")


def _is_no_name(name: str, joint: re.Match[str], before: str) -> bool:
    """A parameter's type, a path's end, a URL's user, a test's result, or a sentence's "pass"."""
    if joint["fields"] and not joint["closed"] and before.lower().endswith("token: "):
        return True
    if joint["sign"] not in (None, ":"):
        return False
    is_verb = name == "pass" and before.endswith(" ") and before[-2:-1].isalpha()
    return is_verb or name == "PASS" or before.endswith("/")


def _syntax(name: str, joint: re.Match[str], before: str, value: Value) -> Syntax:
    is_option = name.startswith("-") and joint["sign"] != ":"
    if joint["fields"] or joint["block"] or joint["default"] or joint["element"]:
        return Syntax.LITERAL
    if joint["sign"]:
        is_tight = joint["sign"] in ("=", "%3d") and joint.end() == joint.end("sign")
        is_setting = name.isupper() or is_option or before.endswith(("?", "&", ";"))
        return Syntax.LITERAL if is_tight and is_setting else Syntax.CODE
    if joint["space"] and not joint["closed"]:
        if _SETTER.search(before) or name in ("requirepass", "masterauth"):
            return Syntax.LITERAL
        if is_option or (name.lower() == "password" and value.is_quoted):
            return Syntax.CODE
    if joint["argument"] and (is_option or (name.isupper() and "_" in name)):
        return Syntax.CODE
    return Syntax.PROSE


# Values

_EXPRESSION = re.compile(
    r"[&*!@$]?[A-Za-z_][\w]*+(?:(?:\??\.|::|->)[A-Za-z_]\w*+)*+(?P<call>!?[(\[{<].*)?[!?]?"
)
# How code starts, where the value's end was cut at a space, a quote or an arrow.
_CODE_START = re.compile(
    r"(?:[a-z]++[0-9]{0,2}|(?:[A-Z]++[a-z]{2,}+)++)(?:[._][a-z]++[0-9]{0,2}[a-z]*+)++\("  # a.b(
    r"|[a-z_]{3,}+\)\.[a-z_]{2}"  # The last argument of a call in a chain.
    r"|\$\w++(?:::\w++)*+->"
)
_REGULAR_EXPRESSION = re.compile(r"\[[^\]]{0,80}(?:\w-\w|\\[dwsWx])|\(\?[:=!]|%s\Z")
_ONLY_WORDS = re.compile(r"[^\W\d]++(?:[-_./: ]++[^\W\d]++)*+[.!?:]?")
_MENTION = re.compile(r"(?i)pass(?:word)?|pwd|secret|token|key|cred|auth")
_LOWER_WORDS = re.compile(r"[a-z]{3,}(?:[ -][a-z]{3,}){2,}")
_PLAIN_WORDS = re.compile(
    r"[a-z]+|(?:[A-Z][a-z]++)++(?<!Str)(?<!String)(?<!Type)(?<!Key)(?<!Field)(?<!Bytes)"
)
_SENTENCE_WORDS = frozenset(("the", "not", "and", "for", "must", "with", "from", "that", "was"))
_WORD_OR_PATTERN = re.compile(r"[a-z]{7}|[A-Z]{7}|a-[fz]|A-[FZ]|0-9|\\|\(\?[:=!]")
_NUMBERED_WORDS = re.compile(
    r"(?i)(?:sha|md|aes|utf|base|oauth|argon|bcrypt|[hr]s|v)-?[0-9.]+\w{0,3}"
)


def _is_secret(holds: Holds, syntax: Syntax, value: Value, after: str) -> bool:
    text = value.text
    if value.is_quoted and _is_noise(text):
        return True
    if len(text) < 4 or text.startswith("--") or is_stand_in(text):
        return False
    is_random = len(text) >= 12 and " " not in text and looks_random(text[:200])
    if text.endswith("()") or (not value.is_quoted and _is_code(text, syntax, is_random, after)):
        return False
    if holds is not Holds.PASSWORD and _REGULAR_EXPRESSION.search(text[:200]):
        return False  # A lexer has tokens too, and `_pat` may mean a pattern.
    if holds is Holds.MAYBE_KEY:
        is_key = is_random and len(text) >= 16 and syntax is not Syntax.PROSE
        return is_key and not (_ONLY_WORDS.fullmatch(text) and not _is_mixed_case(text))
    if " " in text:
        is_phrase = _LOWER_WORDS.fullmatch(text) and _SENTENCE_WORDS.isdisjoint(text.split())
        return holds is Holds.PASSWORD and (
            (syntax is Syntax.LITERAL and text[0].isalnum())
            or (syntax is Syntax.CODE and bool(is_phrase or _is_mixed_phrase(text)))
        )
    if _ONLY_WORDS.fullmatch(text):
        if is_random and _is_mixed_case(text) and not _MENTION.fullmatch(words_of(text)[-1]):
            return True
        if syntax is Syntax.LITERAL:
            return holds is Holds.PASSWORD or len(text) >= 12
        if syntax is Syntax.PROSE or holds is Holds.KEY:
            return False
        if _MENTION.search(text) and not text.isalpha():
            return False  # Such as "db-password", which says where it is kept.
        return value.is_quoted or _is_plain_setting(text, after)
    if _NUMBERED_WORDS.fullmatch(text):
        return False
    if syntax is Syntax.PROSE:
        has_digit = any(map(str.isdigit, text))
        if holds is Holds.KEY:
            return is_random and has_digit and len(text) >= 16
        return len(text) >= 6 and (has_digit or value.is_quoted) and any(map(str.isalpha, text))
    if holds is Holds.KEY:
        is_label = text.isdigit() or text.endswith(("-token", "-key"))
        return len(text) >= (8 if syntax is Syntax.LITERAL else 10) and not is_label
    return True


def _is_code(text: str, syntax: Syntax, is_random: bool, after: str) -> bool:
    if text[0] in "([{" and not is_random:
        return True
    if syntax is not Syntax.LITERAL and _CODE_START.match(text[:200] + after):
        return True
    if not (expression := _EXPRESSION.fullmatch(text[:200])):
        return False
    if expression["call"]:
        # A password may hold a bracket too, but a call's name is made of words.
        name = text[: expression.start("call")]
        is_closed = text.endswith((")", "]", "}", ">", "(", "[")) or after.startswith(",")
        return name.isalpha() or (is_closed and not looks_random(name))
    if any(joint in text for joint in (".", "::", "->")) and not is_base64(text.replace(".", "")):
        return syntax is not Syntax.LITERAL or bool(_MENTION.search(text))
    is_variable = not is_random and ("_" in text or bool(_MENTION.search(text)))
    return is_variable and syntax is Syntax.CODE and after.startswith((")", ","))


def _is_noise(text: str) -> bool:
    """Drawn from the whole keyboard, as WordPress's salts are, so it may look like anything."""
    if len(text) < 48 or _WORD_OR_PATTERN.search(text):
        return False
    return len({*text[:64]}) >= 32 and len({*text} & {*string.punctuation}) >= 8


def _is_mixed_case(text: str) -> bool:
    return text not in (text.lower(), text.upper())


def _is_mixed_phrase(text: str) -> bool:
    """Few words, of which one is no word, as in `Tr0ub4dor 3`."""
    words = text.split()
    return len(words) <= 4 and any(word.isascii() and looks_random(word) for word in words)


def _is_plain_setting(text: str, after: str) -> bool:
    """Words that end their line, as in YAML or INI, and are not spelled as a variable or type."""
    ends_line = not after or after.startswith(("\n", "\r", "\\n", "\\r", '"', " #"))
    is_words = _PLAIN_WORDS.fullmatch(text) or _LOWER_WORDS.fullmatch(text)
    return ends_line and len(text) >= 6 and bool(is_words)


def _is_unnamed_key(name: str, value: str) -> bool:
    spelled = "_" + "_".join(words_of(name))
    return is_base64(value[:200]) and not (_HARMLESS.search(spelled) or is_stand_in(value))
