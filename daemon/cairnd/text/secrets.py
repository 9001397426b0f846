"""The one credential detector. It knows formats, never words, so prose about keys passes.

Every pattern runs in linear time, behind a cheap test that most text fails.
"""

import re
import string
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

# Brackets would turn a YAML scalar into a list, and Markdown hides what is in angle brackets.
MASK = "(redacted)"


class Secret(NamedTuple):
    """One credential. A private key has a span for each of its lines."""

    spans: list[tuple[int, int]]
    kind: str


def mask(text: str) -> tuple[str, int]:
    """Return the text with each credential replaced, and how many there were.

    The lines stay as many, JSON text stays valid, and masking again changes nothing.
    """
    if not (secrets := _secrets(text)):
        return text, 0
    pieces: list[str] = []
    done = count = 0
    for secret in sorted(secrets):
        count += secret.spans[0][0] >= done  # a token used as a URL's password is found twice
        for start, end in secret.spans:
            if start >= done:
                kept = text[done:start]
                # If the span took the letter of an escape, its backslash goes too.
                pieces += kept.rstrip("\\") if text[start] in "bfnrtu/" else kept, MASK
            done = max(done, end)
    return "".join([*pieces, text[done:]]), count


def mask_json(value: Any, label: str | None = None) -> tuple[Any, int]:
    """Mask every string of a parsed JSON value, member names included.

    `label` is the name that the value stands under, if that name marks a credential.
    """
    if isinstance(value, str):
        prefix = f"{label}=" if label else ""
        masked, count = mask(prefix + value)
        return masked[len(prefix) :], count
    if isinstance(value, list | tuple):
        # In a pair, or a flat list of headers, a value follows its name.
        items = [
            mask_json(item, _label(before) or label) for before, item in pairwise([None, *value])
        ]
        return [item for item, _ in items], sum(count for _, count in items)
    if not isinstance(value, dict):
        return value, 0
    members: dict[Any, Any] = {}
    total = 0
    for name, member in value.items():
        labels = value.values() if name in ("value", "Value", "values") else [name]
        masked, in_member = mask_json(member, next(filter(_label, labels), None))
        masked_name, in_name = mask_json(name)
        if in_name and masked_name in members:
            masked_name += f" {len(members)}"
        members[masked_name] = masked
        total += in_member + in_name
    return members, total


def first_secret(text: str) -> str | None:
    """Name the kind of the first credential in the text, such as "GitHub token"."""
    first = min(_secrets(text), key=lambda secret: secret.spans, default=None)
    return first.kind if first else None


def _label(name: object) -> str | None:
    return name if isinstance(name, str) and _LABEL.fullmatch(name) else None


def _secrets(text: str) -> list[Secret]:
    if len(text) < len(_SHORTEST_TOKEN) and "@" not in text:
        return []  # Only a password in a URL can be shorter than a token.
    # The hints are ASCII, and `lower` takes up to 16 bytes for each character of other text.
    lowered = text.encode("ascii", "replace").decode().lower()
    found = [*_tokens(text), *_placed_secrets(text, lowered)]
    if "authorization" in lowered or "bearer" in lowered:
        found += _authorizations(text)
    if "PRIVATE KEY" in text:
        found += _private_keys(text)
    return found


# Tokens: a known prefix, then a body.

_ALNUM = "[A-Za-z0-9]"
_BASE64URL = "[A-Za-z0-9_-]"
_TOKEN_FORMATS = [
    ("AWS access key", "AKIA ASIA", rf"[A-Z0-9]{{16}}(?!{_ALNUM})"),
    ("Anthropic API key", "sk-ant-", rf"{_BASE64URL}{{20,}}"),
    ("OpenAI API key", "sk-proj- sk-svcacct- sk-admin-", rf"{_BASE64URL}{{20,}}"),
    ("OpenRouter API key", "sk-or-v1-", rf"{_ALNUM}{{32,}}"),
    ("provider API key", "sk-", rf"{_ALNUM}{{20,}}"),
    ("Groq API key", "gsk_", rf"{_ALNUM}{{40,}}"),
    ("xAI API key", "xai-", rf"{_ALNUM}{{40,}}"),
    ("Perplexity API key", "pplx-", rf"{_ALNUM}{{40,}}"),
    ("Hugging Face token", "hf_", rf"{_ALNUM}{{30,}}"),
    ("Google API key", "AIza", rf"{_BASE64URL}{{35,}}"),
    ("Google OAuth secret", "GOCSPX-", rf"{_BASE64URL}{{28,}}"),
    ("Google access token", "ya29.", rf"(?:c\.)?{_BASE64URL}{{30,}}"),
    ("GitHub token", "ghp_ gho_ ghu_ ghs_ ghr_", rf"{_ALNUM}{{30,}}"),
    ("GitHub token", "github_pat_", r"[A-Za-z0-9_]{40,}"),
    ("GitLab token", "glpat- glptt- glrt- gldt-", rf"{_BASE64URL}{{20,}}(?:\.[0-9a-z]{{9}}\b)?"),
    ("Slack token", "xoxa- xoxb- xoxe- xoxp- xoxr- xoxs- xapp-", r"[0-9][A-Za-z0-9-]{14,}"),
    ("Stripe key", "sk_live_ sk_test_ rk_live_ rk_test_ whsec_", rf"{_ALNUM}{{16,}}"),
    ("npm token", "npm_", rf"{_ALNUM}{{36,}}"),
    ("PyPI token", "pypi-AgE", rf"{_BASE64URL}{{50,}}"),
    ("Docker token", "dckr_pat_", rf"{_BASE64URL}{{27,}}"),
    ("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_", r"[0-9a-f]{64}"),
    ("Shopify token", "shpat_ shpss_ shpca_ shppa_", r"[0-9a-fA-F]{32}"),
    ("SendGrid key", "SG.", rf"{_BASE64URL}{{22}}\.{_BASE64URL}{{43,}}"),
    ("Vault token", "hvs. hvb.", rf"{_BASE64URL}{{24,}}"),
    ("age secret key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{58}"),
    # The look-behind allows one attempt per run of characters, which keeps a failure linear.
    (
        "JSON Web Token",
        "eyJ",
        rf"(?<![_-]eyJ){_BASE64URL}{{8,}}+\.eyJ{_BASE64URL}{{4,}}+\.{_BASE64URL}{{16,}}",
    ),
]
_PREFIXED = [
    (kind, re.escape(prefix), body)
    for kind, prefixes, body in _TOKEN_FORMATS
    for prefix in prefixes.split()
]
# A token starts a word, or follows an escape (\n, %3D, a colour). Each branch opens with its
# literal so that the engine can skip ahead, and ends in an empty group that identifies it.
_TOKEN = re.compile(
    "|".join(
        rf"{prefix}(?:(?<!{_ALNUM}{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9][0-9A-F]{prefix})"
        rf"|(?<=[0-9\[]m{prefix})|(?<=\\u00[0-9a-fA-F]{{2}}{prefix})){body}()"
        for _, prefix, body in _PREFIXED
    )
)
# Documentation's stand-ins, such as sk-ant-your-key-goes-here.
_WORDS = re.compile(r"(?:(?:[a-z]{1,15}|[A-Z]{1,15})[-_.]){3,}+(?:[a-z]{0,15}|[A-Z]{0,15})")
_TOKEN_CHARACTERS = (string.ascii_letters + string.digits + "_-.").encode()
_SILHOUETTE = bytes(ord("x" if byte in _TOKEN_CHARACTERS else " ") for byte in range(256))
_SHORTEST_TOKEN = b"x" * 20


def _tokens(text: str) -> Iterator[Secret]:
    # Only unbroken runs can hold a token, and bytes methods find them far faster than a pattern.
    silhouette = text.encode("ascii", "replace").translate(_SILHOUETTE) + b" "
    end = 0
    while (start := silhouette.find(_SHORTEST_TOKEN, end)) >= 0:
        end = silhouette.find(b" ", start)
        for match in _TOKEN.finditer(text, start, end):
            if match.lastindex and not _WORDS.fullmatch(match[0]):
                yield Secret([match.span()], _PREFIXED[match.lastindex - 1][0])


# Secrets that have no shape of their own, and are known by where they stand.

_GAP = r"""(?:\\[nrt]|[\\"'`\] \t]){0,8}+"""
_ASSIGNED = rf"{_GAP}(?:=>|:=|[:=,(])?{_GAP}"
_BASE64 = r"(?:[A-Za-z0-9+/]|\\/)"
_NOT_IN_AUTHORITY = r"""\s/"\\<>`"""
# In docker://node:20@sha256:… a tag stands where a password would.
_IMAGE_DIGEST = r"(?i:sha(?:256|384|512)(?::|%3A)|[$<{]{1,3} ?[\w.-]{0,40}digest)"
_PLACES = [
    (
        "password in a URL",
        ["@"],
        rf":(?://|\\/\\/)[^{_NOT_IN_AUTHORITY}:\[]*+:(?![0-9]+[?#,;|)'])"
        rf"([^{_NOT_IN_AUTHORITY}]+)@(?!{_IMAGE_DIGEST})(?=[\w\[$<{{/%])",
    ),
    (
        "Slack webhook",
        ["hooks.slack.com"],
        r"hooks\.slack\.com/services/T[A-Z0-9]{6,12}/B[A-Z0-9]{6,12}/([A-Za-z0-9]{20,})",
    ),
    (
        "AWS secret key",
        ["access_key", "accesskey", "access-key"],
        rf"(?i:secret[_-]?access[_-]?key){_ASSIGNED}(?![0-9]{{40}})({_BASE64}{{40,}})",
    ),
    ("Azure key", ["accountkey=", "accesskey="], rf"(?:Account|Access)Key=({_BASE64}{{43,}}=*)"),
]
_PLACED = [(kind, hints, re.compile(pattern)) for kind, hints, pattern in _PLACES]
_LABEL = re.compile(
    r"(?i)[a-z_.-]{0,19}(?:secret[_-]?access[_-]?key|authorization(?:[_-]?header)?)"
)
_PLACEHOLDER = re.compile(
    r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|[$#]?\{.*\}|\$?\(.*\)|\[.*\]|%s|%\(\w+\)s|%\w+%|[*.…•xX]+"
    r"|(?i:(?:(?:your|my|db)[-_]?)?(?:password|passwd|pass|pwd|pw|token)|redacted)"
    r"|[A-Z]{1,15}(?:[-_][A-Z]{1,15})++|(?:your|my)(?:[-_][a-z]{1,15})++"
)


def _placed_secrets(text: str, lowered: str) -> Iterator[Secret]:
    for kind, hints, pattern in _PLACED:
        for hint in hints:
            if hint in lowered:
                for match in pattern.finditer(text):
                    if not _PLACEHOLDER.fullmatch(match[1]):
                        yield Secret([match.span(1)], kind)
                break


# Authorization values. The further one stands from that name, the more random it has to look.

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
_WORD_OR_NUMBER = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_LONG_RUN_OF_ONE_CASE = re.compile(r"[a-z0-9]{20}|[A-Z0-9]{20}")
_NEAR = 140


def _authorizations(text: str) -> Iterator[Secret]:
    for start, end in {*_after_a_scheme(text), *_after_the_name(text)}:
        if not _PLACEHOLDER.fullmatch(text, start, end):
            yield Secret([(start, end)], "Authorization header")


def _after_a_scheme(text: str) -> Iterator[tuple[int, int]]:
    for match in _SCHEME_AND_VALUE.finditer(text):
        scheme, set_apart, value = match.groups()
        before = max(match.start() - _NEAR, 0)
        follows_name = _NAME_JUST_BEFORE.search(text, before, match.start())
        if set_apart:
            is_secret = bool(follows_name) and len(value) >= 16 and _looks_random(value)
        elif follows_name:
            is_secret = len(value) >= 16 or _looks_random(value)
        else:
            is_named = scheme.lower() == "bearer" or _NAME.search(text, before, match.end() + _NEAR)
            is_secret = bool(is_named) and len(value) >= 16 and _looks_random(value)
        if is_secret:
            yield match.span(3)


def _after_the_name(text: str) -> Iterator[tuple[int, int]]:
    """Values with any other scheme, or with none."""
    for match in _NAME_AND_VALUE.finditer(text):
        if len(match[1]) >= 20 and _looks_random(match[1]) and not _JSON_NUMBER.search(match[0]):
            yield match.span(1)
    for line in _PARAMETERS.finditer(text):
        for match in _SECRET_PARAMETER.finditer(text, *line.span()):
            if _looks_random(match[1]):
                yield match.span(1)


def _looks_random(value: str) -> bool:
    """Names and paths are made of words. Random text changes case or kind every few characters."""
    if _LONG_RUN_OF_ONE_CASE.search(value):
        return True
    lengths = [len(piece) for piece in _WORD_OR_NUMBER.findall(value)]
    return len(lengths) >= 4 and sum(lengths) < 3.3 * len(lengths)


# Private keys, also when quoted, escaped, numbered by `cat -n`, in a diff, or cut short.

_KEY_HEADER = re.compile(r"BEGIN (?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)? ?----")
_KEY_LINE = re.compile(
    r"""(?: \\++[nrt"\n] | [^A-Za-z0-9+/=\\] | [+=](?![A-Za-z0-9+/]) | //[ ]  # between lines
          | [0-9]{1,6}(?=[\t→:|\ ])                                          # a line number
          | (?:Proc-Type|DEK-Info|Version|Comment):[^\n\\"]{0,100}+
        ){0,200}+
        ((?: [A-Za-z0-9+/=] | \\/ | \\u00(?:2[bB]|3[dD]) )++)""",
    re.VERBOSE,
)
_JSON_SCALAR = re.compile(r"true|false|null|[0-9]+(?:[eE]\+?[0-9]*)?")
_SHORT_LAST_LINES = 2  # the rest of the key, and OpenPGP's checksum


def _private_keys(text: str) -> Iterator[Secret]:
    for header in _KEY_HEADER.finditer(text):
        if lines := _key_lines(text, header.end()):
            yield Secret(lines, "private key")


def _key_lines(text: str, position: int) -> list[tuple[int, int]]:
    lines: list[tuple[int, int]] = []
    doubtful: list[tuple[int, int]] = []  # the key's short last lines, or the prose after it
    while len(doubtful) <= _SHORT_LAST_LINES and (line := _KEY_LINE.match(text, position)):
        run, position = line[1], line.end()
        if _is_key_material(run) or (lines and run.endswith("=")):
            lines += [*doubtful, line.span(1)]
            doubtful = []
        elif not lines or run == "BEGIN" or _JSON_SCALAR.fullmatch(run):
            break
        elif run == "END":
            return lines + doubtful
        else:
            doubtful.append(line.span(1))
    return lines


def _is_key_material(run: str) -> bool:
    shaped = len(run) >= 40 or (len(run) >= 12 and not run[1:].islower())
    return shaped and not _JSON_SCALAR.fullmatch(run)
