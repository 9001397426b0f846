"""A shortcut for front matter with one plain `key: value` on each line, which most records have.

It takes a quarter of the time of libyaml's events. Anything else is left to `yaml_tree`, and a
test holds that the two agree.
"""

import re

from cairnd.memory.records.yaml_tree import Fields

DEEPEST = 8

_PLAIN = r"[\w./](?:[!-9;-~]++| ++(?![#\n])|:(?![ \n])|\w++)*+"
_QUOTED = r'"(?:[ !#-\[\]-~]++|\w++)*+"'
_NAME = r"\w[\w./-]*+"
_LINE = re.compile(
    r"^( *+(?:- )?)([a-z][a-z_]{0,50}+):"
    rf"(?: ({_PLAIN}|{_QUOTED}|\[(?:{_NAME}(?:, {_NAME})*+)?\]))?\n",
    re.MULTILINE,
)


def read_simple_yaml(text: str, first_line: int) -> Fields | None:
    """None when the text, which ends with a line feed, is not that simple. There are no places."""
    lines = _LINE.findall(text)
    if not lines or len(lines) != text.count("\n"):
        return None
    top = fields = Fields(first_line)
    # What stands before the keys of `fields`, and the list that it is an entry of.
    margin, entries = "", None
    outer: list[tuple[Fields, str, list[Fields] | None]] = []
    without_value = ""
    for number, (lead, key, value) in enumerate(lines, first_line):
        if lead != margin:
            has_dash, column = "-" in lead, len(lead)
            if without_value and lead.startswith(margin) and len(outer) < DEEPEST:
                outer.append((fields, margin, entries))
                inner = Fields(number)
                entries = [inner] if has_dash else None
                fields[without_value] = entries or inner
                fields, margin = inner, " " * column
            else:
                while column < len(margin):
                    fields, margin, entries = outer.pop()
                if column != len(margin) or (has_dash and entries is None):
                    return None
                if has_dash and entries is not None:
                    entries.append(fields := Fields(number))
        without_value = "" if value else key
        if value and value[0] in '"[':
            inside = value[1:-1]
            value = inside if value[0] == '"' else inside.split(", ") if inside else []
        fields[key] = value
        fields.lines[key] = number
    return top
