"""Writes the parts of a record so that reading them gives back exactly the same text."""

import json
import re
from collections.abc import Mapping, Sequence

from cairnd.memory.records.markdown import escaped
from cairnd.memory.records.record import NO_RETRIEVAL

Scalar = str | int
Value = Scalar | Sequence[str] | Sequence[Mapping[str, "Value"]] | Mapping[str, "Value"]

_PLAIN = re.compile(
    r"[A-Za-z_/](?:[\w./()+=-]| (?=[\w./(])|:(?=\w|:\w))*|\d{4}-\d\d-\d\d", re.ASCII
)
# Other YAML readers take these for booleans and nulls.
_RESERVED = frozenset({"y", "n", "yes", "no", "on", "off", "true", "false", "null"})
_UNSAFE_IN_QUOTES = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


def inline(value: Scalar | Sequence[str]) -> str:
    """A YAML value on one line."""
    if isinstance(value, int):
        return str(value).lower()  # A boolean too.
    if not isinstance(value, str):
        return f"[{', '.join(_in_quotes(item) if ':' in item else inline(item) for item in value)}]"
    is_plain = _PLAIN.fullmatch(value) and value.lower() not in _RESERVED
    return value if is_plain else _in_quotes(value)


def yaml_lines(fields: Mapping[str, Value]) -> list[str]:
    lines = []
    for key, value in fields.items():
        if isinstance(value, Mapping):
            lines += [f"{key}:", *(f"  {line}" for line in yaml_lines(value))]
        elif isinstance(value, Scalar):
            lines.append(f"{key}: {inline(value)}")
        elif entries := [item for item in value if isinstance(item, Mapping)]:
            lines += [f"{key}:", *(f"  {line}" for entry in entries for line in entry_lines(entry))]
        else:
            lines.append(f"{key}: {inline([str(item) for item in value])}")
    return lines


def entry_lines(entry: Mapping[str, Value]) -> list[str]:
    first, *rest = yaml_lines(entry)
    return [f"- {first}", *(f"  {line}" for line in rest)]


def title_line(title: str) -> str:
    return f"# {escaped(title)}"


def claim_line(
    classification: str, text: str, source_id: str, retrieval_id: str | None, confidence: int
) -> str:
    return (
        f"- **{classification}**: {escaped(text)} (primary source: `{source_id}`;"
        f" retrieval: `{retrieval_id or NO_RETRIEVAL}`; confidence: {confidence})"
    )


def remark_lines(quotes: Sequence[str], overruled: str | None) -> list[str]:
    """What stands under a claim."""
    lines = []
    for quote in quotes:
        ticks = "`" * (1 + max(map(len, re.findall("`+", quote)), default=0))
        gap = " " if "`" in quote else ""
        lines.append(f"  - Quote: {ticks}{gap}{escaped(quote)}{gap}{ticks}")
    return [*lines, f"  - Overruled: {escaped(overruled)}"] if overruled else lines


def record_text(
    fields: Mapping[str, Value], title: str, claims: list[str], scope: str, gaps: str, notes: str
) -> str:
    # A leading marker would make the notes a heading, a list or a code fence.
    notes = re.sub(r"^[-#*+`~<=_|]", lambda mark: "\\" + mark[0], escaped(notes))
    blocks = [
        "\n".join(["---", *yaml_lines(fields), "---"]),
        title_line(title),
        "## Claims",
        "\n".join(claims),
        "## Scope And Gaps",
        f"- **Scope**: {escaped(scope)}\n- **Gaps**: {escaped(gaps)}",
        "## Supersession Notes",
        notes,
    ]
    return "\n\n".join(blocks) + "\n"


def _in_quotes(text: str) -> str:
    quoted = json.dumps(text, ensure_ascii=False)
    return _UNSAFE_IN_QUOTES.sub(lambda found: f"\\u{ord(found[0]):04x}", quoted)
