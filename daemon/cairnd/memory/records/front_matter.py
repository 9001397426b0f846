"""Finds the front matter, and reads as much of it as can be read."""

import json
import re
import tomllib
from dataclasses import dataclass, field

from cairnd.memory.records.record import Passage, Problem
from cairnd.memory.records.yaml_tree import BrokenYaml, Fields, read_yaml

MOST_SALVAGED_KEYS = 50
# How the reasons of this module's problems begin.
UNREADABLE = ("the front matter is not", "the file has git's conflict markers")

_OPENING = re.compile(r"(?:[ \t]*+\n)*+---[ \t]*\n")
_CLOSING = re.compile(r"\n(?:---+|\.\.\.)[ \t]*(?=\n|\Z)")
_STARTS_WITH_KEY = re.compile(r"(?:[ \t]*+(?:#.*)?\n)*+[ \t]*[\"']?[\w-]+[\"']?:(?:\s|\Z)")
_FIRST_HEADING = re.compile(r"\n(?=\n#{1,6} )|\n(?=# )|\n\Z|\Z")
_TOML = re.compile(r"(?:[ \t]*+\n)*+\+\+\+[ \t]*\n(.*?)^\+\+\+[ \t]*$", re.DOTALL | re.MULTILINE)
# Agents read the globs of their rules as text, where YAML sees an alias in `*.go`.
_GLOBS = re.compile(
    r"((?:globs|paths|applyTo): +)(\S.*)|( *- +)((?:\*[^\w\s]|\*_\w+\.|\{[^:]*$).*)"
)
_KEY_AND_VALUE = re.compile(r"( *(?:- +)?)([\w-]+: +)(\S.*)")
_NEEDS_QUOTES = re.compile(
    r"""[`@%] | \*\*                              # starts as no YAML value may
      | (?:"[^"\\]*" | '[^']*' | \[[^\[\]]*\]) (?:\ *\w|:\ |\()  # goes on after its end
      | \{(?:(?!:\ ).)*$                       # a placeholder, as in MADR's template
      | [^"'\[{|>&*!\#] (?:(?!\ \#).)*? :(?:\s|$)  # holds a colon
    """,
    re.VERBOSE,
)
_TOP_LEVEL_KEY = re.compile(r"^(?=[\w\"'][^\n:]*:)", re.MULTILINE)
# YAML counts these as line ends, and editors do not.
_YAML_ONLY_LINE_ENDS = re.compile("[\x85\u2028\u2029]")
_CONFLICT = re.compile(r"^([<=>])\1{6}(?: |$)", re.MULTILINE)
_FENCED = re.compile(r"^(```|~~~).*?(?:^\1|\Z)", re.DOTALL | re.MULTILINE)


@dataclass(slots=True)
class FrontMatter:
    fields: Fields = field(default_factory=Fields)
    # Where the body begins: an offset into the text, and its line.
    body_start: int = 0
    body_line: int = 1
    problems: list[Problem] = field(default_factory=list)
    # The text of the keys that could not be read, which is still searched.
    unread: list[Passage] = field(default_factory=list)
    is_toml: bool = False


def read_front_matter(text: str) -> FrontMatter:
    opening = _OPENING.match(text)
    if opening is None:
        return _read_toml(text)
    start = opening.end()
    line = text.count("\n", 0, start) + 1
    looks_like_yaml = _STARTS_WITH_KEY.match(text, start) is not None
    closing = _CLOSING.search(text, start - 1)
    found = FrontMatter()
    if closing is None:
        closing = _FIRST_HEADING.search(text, start)
        if closing is None or not looks_like_yaml:
            return found  # The dashes were a horizontal rule.
        found.problems.append(
            Problem(line - 1, "the front matter is not closed", "end it with ---")
        )
    found.body_start = closing.end()
    found.body_line = text.count("\n", 0, closing.end()) + 1
    source = text[start : closing.start() + 1]
    if not source.isascii():
        source = _YAML_ONLY_LINE_ENDS.sub(" ", source)
    try:
        fields = _read_leniently(source, line)
    except BrokenYaml as broken:
        conflict = conflict_markers(source, line)
        if not (looks_like_yaml or conflict):
            return FrontMatter()
        reason = f"the front matter is not valid YAML: {broken.reason}"
        fix = "check the indentation, and put text with special characters in quotes"
        found.problems.append(conflict or Problem(broken.line, reason, fix))
        _salvage(source, line, found)
        return found
    if isinstance(fields, Fields):
        found.fields = fields
    elif source.strip():
        return FrontMatter()
    return found


def conflict_markers(text: str, first_line: int = 1) -> Problem | None:
    """What a merge leaves behind where it could not decide."""
    markers = list(_CONFLICT.finditer(text)) if "<<<<<<<" in text else []
    if (at := "".join(marker[1] for marker in markers).find("<=>")) < 0:
        return None
    line = first_line + text.count("\n", 0, markers[at].start())
    fix = "keep one side, and delete the lines <<<<<<<, ======= and >>>>>>>"
    return Problem(line, "the file has git's conflict markers from a merge", fix)


def unreadable_part(text: str) -> Problem | None:
    """Why it is unclear what the record says. In a code fence, conflict markers may be meant."""
    unfenced = _FENCED.sub(lambda code: "\n" * code[0].count("\n"), text)
    return conflict_markers(unfenced) or next(iter(read_front_matter(text).problems), None)


def _read_toml(text: str) -> FrontMatter:
    """Hugo's and Zola's header. One that is broken is only text."""
    if (header := _TOML.match(text)) is None:
        return FrontMatter()
    try:
        table = tomllib.loads(header[1])
    except (ValueError, RecursionError):
        return FrontMatter()
    fields = Fields(text.count("\n", 0, header.start(1)) + 1)
    taxonomies = table.pop("taxonomies") if isinstance(table.get("taxonomies"), dict) else {}
    for key, value in (taxonomies | table).items():
        fields[key.lower()] = value if isinstance(value, list | dict) else str(value)
    return FrontMatter(fields, header.end(), text.count("\n", 0, header.end()) + 1, is_toml=True)


def _read_leniently(source: str, first_line: int) -> object:
    lead = "\n" * (first_line - 1)  # So that YAML's line numbers are the file's.
    try:
        return read_yaml(lead + source)
    except BrokenYaml:
        return read_yaml(lead + _with_prose_quoted(source))


def _with_prose_quoted(source: str) -> str:
    """Quote values such as `Auth: use JWT`, which people mean as text and YAML refuses."""
    lines = source.split("\n")
    literal_indent = None
    for number, line in enumerate(lines):
        indent = len(line) - len(line.lstrip(" "))
        if literal_indent is not None and (indent > literal_indent or not line.strip()):
            continue
        literal_indent = None
        if (globs := _GLOBS.match(line)) and line.rstrip()[-1] not in "[,|>":
            lead, value = filter(None, globs.groups())
            lines[number] = lead + json.dumps(value.partition(" #")[0].strip(), ensure_ascii=False)
        elif parts := _KEY_AND_VALUE.match(line):
            lead, key, value = parts.groups()
            if value[0] in "|>":
                literal_indent = len(lead)
            elif _NEEDS_QUOTES.match(value):
                lines[number] = lead + key + json.dumps(value.rstrip(), ensure_ascii=False)
    return "\n".join(lines)


def _salvage(source: str, line: int, found: FrontMatter) -> None:
    """Read each top-level key by itself, so that a broken one costs no other."""
    for block in _TOP_LEVEL_KEY.split(source, MOST_SALVAGED_KEYS):
        try:
            fields = _read_leniently(block.expandtabs(2), line)
        except BrokenYaml:
            fields = None
        if isinstance(fields, Fields):
            found.fields.absorb(fields)
        elif block.strip():
            found.unread.append(Passage(line, " ".join(block.split())))
        line += block.count("\n")
