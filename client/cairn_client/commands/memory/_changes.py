"""What a branch does to the records, for a terminal and as Markdown for a pull request."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from cairn_client.commands.memory._display import INDENT, nearby, print_wrapped
from cairn_client.terminal.output import one_line, styled
from cairn_common.record_view import Claim, change_lines
from cairn_common.wording import counted

if TYPE_CHECKING:
    from cairn_client.api import typed

# GitHub refuses a comment of more than 65,536 characters.
MOST_MARKDOWN_CHARACTERS = 60_000

_COLOURS = {"left": "red", "reaffirmed": "yellow", "+": "green", "-": "red"}
_MARKUP = re.compile(r"(`+)(?!`).*?(?<!`)\1(?!`)|[\\`*_\[\]<>&|~#@$:]")


def summary_of(changes: Sequence[typed.ChangedRecord]) -> str:
    outcomes = Counter(claim["outcome"] for record in changes for claim in record["claims"])
    if not outcomes:
        return "The change touches no claim."
    counts = ", ".join(f"{count} {outcome}" for outcome, count in outcomes.items())
    claims, records = counted(outcomes.total(), "claim"), counted(len(changes), "record")
    return f"The change touches {claims} in {records}: {counts}."


def remarks_on(record: typed.ChangedRecord, claim: typed.ChangedClaim) -> Iterator[str]:
    """What the code's change means for the claim, and what the author did about it."""
    if place := claim["place"]:
        reason = f" ({place['reason']})" if place["reason"] else ""
        yield f"{place['reference']}: {_as_claim(claim).verdict}{reason}"
    if claim["now"]:
        yield f"now says: {claim['now']}"
    if claim["overruled"]:
        yield f"overruled because: {claim['overruled']}"
    if record["superseded_by"]:
        yield f"superseded by {', '.join(record['superseded_by'])}"


def print_changes(changes: Sequence[typed.ChangedRecord]) -> None:
    for record in changes:
        print(styled(one_line(record["title"]), "bold"))
        print(styled(INDENT + nearby(record["file"]), "dim"))
        for claim in record["claims"]:
            outcome = styled(claim["outcome"], "bold", _COLOURS.get(claim["outcome"], "cyan"))
            print_wrapped(f"{outcome}  {one_line(claim['text'])}")
            for remark in remarks_on(record, claim):
                print(INDENT * 2 + one_line(remark))
            for line in change_lines(_as_claim(claim)):
                print(INDENT * 2 + styled(one_line(line), _COLOURS.get(line[0], "dim")))
        print(flush=True)


def markdown_of(report: typed.MemoryReport, others: Sequence[str]) -> str:
    """`others` are the check's other findings, as text."""
    changes, blocks = report["changes"], ["## Project memory"]
    if changes is not None:
        blocks.append(summary_of(changes))
    elif not others:
        blocks.append("Nothing needs attention.")
    blocks += map(_escaped, report["limitations"])
    sections = [_section(record, report["root"]) for record in changes or ()]
    sections += (["### Other findings"] if sections and others else []) + [
        f"- {_escaped(each)}" for each in others
    ]
    room = MOST_MARKDOWN_CHARACTERS
    for number, section in enumerate(sections):
        if (room := room - len(section) - 2) < 0:
            blocks.append(f"And {len(sections) - number} more, which `cairn check` lists.")
            break
        blocks.append(section)
    return "\n\n".join(blocks)


def _section(record: typed.ChangedRecord, root: str) -> str:
    lines = [f"### {_escaped(record['title'])}", ""]
    lines += [_escaped(os.path.relpath(record["file"], root)), ""]
    for claim in record["claims"]:
        lines.append(f"- **{claim['outcome'].capitalize()}**: {_escaped(claim['text'])}")
        lines += (f"  - {_escaped(remark)}" for remark in remarks_on(record, claim))
        if diff := [*map(one_line, change_lines(_as_claim(claim)))]:
            # Each line begins with a sign, so none can end the fence.
            lines += ["", *(f"  {line}" for line in ("```diff", *diff, "```"))]
    return "\n".join(lines)


def _escaped(text: str) -> str:
    """Code spans stay. Nothing else in a record's text becomes a link, an image, HTML or a ping."""

    def disarmed(found: re.Match[str]) -> str:
        if found[1]:
            return found[0]
        if found[0] == ":":  # Only that of a URL needs it.
            return "\\:" if found.string.startswith("//", found.end()) else ":"
        return "@&#8203;" if found[0] == "@" else f"\\{found[0]}"

    return _MARKUP.sub(disarmed, one_line(text))


def _as_claim(claim: typed.ChangedClaim) -> Claim:
    return Claim.of(dict.fromkeys(Claim._fields) | claim)
