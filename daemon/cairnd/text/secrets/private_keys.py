"""Private keys, also when quoted, escaped, numbered, in a diff or a log, or cut short."""

import re
from collections.abc import Iterator

from cairnd.text.secrets.values import Secret

_KEY_HEADER = re.compile(
    r"BEGIN (?:[A-Z0-9]{1,12} ){0,3}PRIVATE KEY(?: BLOCK)? ?----|Private-Lines: [0-9]{1,3}+"
)
# The word after the key: in PEM, and in PuTTY's files.
_ENDS = ("END", "Private")
_KEY_LINE = re.compile(
    r"""(?: \\++[nrt"\n] | [^A-Za-z0-9+/=\\] | [+=](?![A-Za-z0-9+/]) | //[ ]  # between lines
          | [0-9]{1,6}+(?:[-:.,T][0-9]{1,9}+){0,7}+Z?(?=[\t→:|\ \]])         # a line number, a time
          | [a-z][\w.-]{0,30}+[ ]{1,30}+\|                                   # a container's name
          | (?:Proc-Type|DEK-Info|Version|Comment):[^\n\\"]{0,100}+
        ){0,200}+
        ((?: [A-Za-z0-9+/=] | \\/ | \\u00(?:2[bB]|3[dD]) )++)""",
    re.VERBOSE,
)
_JSON_SCALAR = re.compile(r"true|false|null|[0-9]+(?:[eE]\+?[0-9]*)?")
_SHORT_LAST_LINES = 2  # the rest of the key, and OpenPGP's checksum

HINT = "private key|private-lines"


def find(text: str, _lowered: str) -> Iterator[Secret]:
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
        elif run in _ENDS:
            return lines + doubtful
        else:
            doubtful.append(line.span(1))
    return lines


def _is_key_material(run: str) -> bool:
    shaped = len(run) >= 40 or (len(run) >= 12 and not run[1:].islower())
    return shaped and not _JSON_SCALAR.fullmatch(run)
