"""`cairn check --fix`: rewrites the dead mentions whose new name is certain."""

from __future__ import annotations

import difflib
import re
import stat
import sys
from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING

from cairn_client.commands.memory._display import nearby
from cairn_client.errors import CairnError
from cairn_client.replacing import replace_file
from cairn_client.terminal.arguments import agrees
from cairn_client.terminal.output import note, safe
from cairn_common.decoding import decode, encode_like
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api import typed

_AFTER_LINE = re.compile(r"(?<=\n)|(?<=\r)(?!\n)")


def fix_mentions(mentions: list[typed.DeadMention], *, asks: bool, is_json: bool) -> bool:
    """Whether a file has changed."""
    by_file = defaultdict(list)
    for dead in mentions:
        if dead["fix"]:
            by_file[Path(dead["file"]).resolve()].append(dead)
    edits, count = {}, 0
    for file, own in by_file.items():
        text, _, invalid_line = decode(data := file.read_bytes())
        before = _AFTER_LINE.split(text)
        after = _fixed(before, own)
        if invalid_line:
            note(f"{nearby(str(file))} was left alone: save it as UTF-8 first.")
        elif after != before:
            edits[file] = data, encode_like(data, "".join(after))
            count += sum(old != new for old, new in zip(before, after, strict=True))
            name = nearby(str(file))
            for line in difflib.unified_diff(before, after, name, name, n=0):
                print(safe(line.rstrip("\r\n")), file=sys.stderr if is_json else sys.stdout)
    if not edits:
        note("No mention has a new name that is certain, so nothing was changed.")
        return False
    sys.stdout.flush()
    if asks and not agrees(f"Change {counted(count, 'line')}?"):
        raise CairnError("cancelled; nothing was changed")
    if saved := [file for file, (old, _) in edits.items() if file.read_bytes() != old]:
        raise CairnError(f"{nearby(str(saved[0]))} was saved meanwhile; nothing was changed")
    for file, (_, new) in edits.items():
        replace_file(file, [new], stat.S_IMODE(file.stat().st_mode))
    note(f"Changed {counted(count, 'line')} in {counted(len(edits), 'file')}.")
    return True


def _fixed(lines: list[str], mentions: list[typed.DeadMention]) -> list[str]:
    lines = list(lines)
    # From the right, so that the columns of the others hold.
    for dead in sorted(mentions, key=lambda dead: -dead["column"]):
        at, start, end = dead["line"] - 1, dead["column"] - 1, dead["end_column"] - 1
        if at < len(lines) and lines[at][start:end] == dead["text"]:
            lines[at] = f"{lines[at][:start]}{dead['fix']}{lines[at][end:]}"
    return lines
