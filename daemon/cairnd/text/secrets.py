"""The one credential detector. It knows formats, never words, so prose about keys passes.

Every pattern runs in linear time, behind a cheap test that most text fails.
"""

import re
import string
from collections.abc import Iterator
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
                pieces += text[done:start], MASK
            done = max(done, end)
    return "".join([*pieces, text[done:]]), count


def mask_json(value: Any) -> tuple[Any, int]:
    """Mask every string of a parsed JSON value, member names included."""
    if isinstance(value, str):
        return mask(value)
    if isinstance(value, list | tuple):
        items = [mask_json(item) for item in value]
        return [item for item, _ in items], sum(count for _, count in items)
    if not isinstance(value, dict):
        return value, 0
    members: dict[Any, Any] = {}
    total = 0
    for name, member in value.items():
        masked, in_member = _mask_member(name, member)
        masked_name, in_name = mask_json(name)
        if in_name and masked_name in members:
            masked_name += f" {len(members)}"
        members[masked_name] = masked
        total += in_member + in_name
    return members, total


def first_secret(text: str) -> str | None:
    """Name the kind of the first credential in the text, such as "GitHub token"."""
    first = min(_secrets(text), default=None)
    return first.kind if first else None


def _mask_member(name: object, member: Any) -> tuple[Any, int]:
    if isinstance(name, str) and isinstance(member, str) and _LABEL.fullmatch(name):
        masked, count = mask(f"{name}={member}")
        return masked[len(name) + 1 :], count
    return mask_json(member)


def _secrets(text: str) -> list[Secret]:
    if len(text) < len(_SHORTEST_TOKEN) and "@" not in text:
        return []  # Only a password in a URL can be shorter than a token.
    found = [*_tokens(text), *_placed_secrets(text)]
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

_ASSIGNED = r"""[\\"' \t]{0,8}+(?:=>|[:= ])?[\\"' \t]{0,8}+"""
_BASE64 = r"(?:[A-Za-z0-9+/]|\\/)"
_NOT_IN_AUTHORITY = r"""\s/"\\<>`"""
_PLACES = [
    (
        "password in a URL",
        ["@"],
        rf":(?://|\\/\\/)[^{_NOT_IN_AUTHORITY}:\[]*+:(?![0-9]+[?#,;|)'])"
        rf"([^{_NOT_IN_AUTHORITY}]+)@(?=[\w\[$<{{/%])",
    ),
    (
        "Slack webhook",
        ["hooks.slack.com"],
        r"hooks\.slack\.com/services/T[A-Z0-9]{6,12}/B[A-Z0-9]{6,12}/([A-Za-z0-9]{20,})",
    ),
    (
        "AWS secret key",
        ["access_key", "ACCESS_KEY", "AccessKey"],
        rf"(?i:secret_?access_?key){_ASSIGNED}(?![0-9]{{40}})({_BASE64}{{40,}})",
    ),
    ("Azure key", ["AccountKey=", "AccessKey="], rf"(?:Account|Access)Key=({_BASE64}{{43,}}=*)"),
    (
        "Authorization header",
        ["uthorization"],
        rf"uthorization{_ASSIGNED}(?:[Bb]earer|Basic|[Tt]oken) ((?:[\w.~+/-]|\\/){{16,}}=*)",
    ),
]
_PLACED = [(kind, hints, re.compile(pattern)) for kind, hints, pattern in _PLACES]
_LABEL = re.compile(r"(?i)(?:aws_?)?secret_?access_?key|(?:proxy-)?authorization")
_PLACEHOLDER = re.compile(
    r"\$[A-Z_][A-Z0-9_]*|\$[a-z_]+|[$#]?\{.*\}|\$?\(.*\)|\[.*\]|%s|%\(\w+\)s|%\w+%|[*.…•xX]+"
    r"|(?i:(?:(?:your|my|db)[-_]?)?(?:password|passwd|pass|pwd|pw|token)|redacted)"
    r"|[A-Z]{1,15}(?:[-_][A-Z]{1,15})++|(?:your|my)(?:[-_][a-z]{1,15})++"
)


def _placed_secrets(text: str) -> Iterator[Secret]:
    for kind, hints, pattern in _PLACED:
        for hint in hints:
            if hint in text:
                for match in pattern.finditer(text):
                    if not _PLACEHOLDER.fullmatch(match[1]):
                        yield Secret([match.span(1)], kind)
                break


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
