"""In code: the records that cite it, as hovers, lenses, diagnostics and actions."""

from __future__ import annotations

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types as lsp
from pygls.uris import from_fs_path

from cairn_client.language_server.buffers import Buffer
from cairn_client.language_server.documents import Answers
from cairn_client.terminal.output import one_line
from cairn_common.record_view import IMPACTS, Claim, RecordView, Source
from cairn_common.wording import shortened

OPEN, REAFFIRM, CREATE = "cairn.openRecord", "cairn.reaffirmRecord", "cairn.createRecord"
MOST_HOVERED = 5
TITLE_WIDTH = 80

_MARKUP = re.compile(
    r"""
    ((?<!`)`[^`]+`(?!`))        # A code span stays as it is.
    | [\\`*\[\]<&~]
    | (?<![^\W_])_ | _(?![^\W_])  # Inside a word, an underscore means nothing.
    # A bare address becomes a link, which would swallow an escape or a span's first backtick.
    | (?: :(?=//) | (?<=www)\. ) (?=\S*[\\`*\[\]<&~])
    """,
    re.VERBOSE | re.IGNORECASE,
)
# Ends just before the mark that would begin a list, a quote, a heading or a rule.
_BLOCK_START = re.compile(r"^\d+(?=[.)] )|^(?=>|#+ |[+-] |-+$)")


class Citation(NamedTuple):
    record: RecordView
    source: Source
    range: lsp.Range

    @property
    def claims(self) -> list[Claim]:
        return self.record.claims_on([self.source])

    @property
    def line_in_record(self) -> int:
        return self.claims[0].line if self.claims else self.source.line

    @property
    def title(self) -> str:
        return one_line(self.record.title)

    def opener(self, title: str) -> lsp.Command:
        return lsp.Command(
            title=title, command=OPEN, arguments=[self.record.file, self.line_in_record]
        )


def location(file: str, line: int | None) -> lsp.Location:
    start = lsp.Position((line or 1) - 1, 0)
    return lsp.Location(from_fs_path(file) or file, lsp.Range(start, start))


def citations(buffer: Buffer, answers: Answers) -> list[Citation]:
    """Narrowest first. One of the whole file, or of code that is gone, stands on the first line."""
    return [
        Citation(record, source, buffer.range_of(source.first_line, source.last_line))
        for record in answers.citing
        for source in record.sources
        if record.in_force and _cites(source, buffer.file, answers)
    ]


def _cites(source: Source, file: str, answers: Answers) -> bool:
    if source.file:
        return os.path.realpath(source.file) == file
    # Code that is gone has no place now, so it is known by the path that it was cited under.
    path = re.escape(os.path.relpath(file, answers.root))
    return bool(re.match(rf"(\./)?{path}($|[:# ])", source.reference))


def _on_rows(buffer: Buffer, answers: Answers, first: int, last: int) -> list[Citation]:
    """One for each record, and a stale one where there is a choice."""
    chosen: dict[str, Citation] = {}
    for each in citations(buffer, answers):
        is_here = each.range.start.line <= last and first <= each.range.end.line
        if is_here and (each.source.stale or each.record.id not in chosen):
            chosen[each.record.id] = each
    return list(chosen.values())


def _label(citation: Citation) -> str:
    marks = [*citation.record.badges.values()]
    if citation.record.is_own:
        marks.append(f"[{citation.record.kind[-1]}]")
    if citation.source.state == "unverifiable":
        marks.append("[UNVERIFIED]")
    return " ".join([*marks, citation.title])


def _with_verdict(claim: Claim) -> str:
    return f"{claim.text} ({claim.verdict})" if claim.impact else claim.text


def _markdown(text: str) -> str:
    inline = _MARKUP.sub(lambda found: found[1] or f"\\{found[0]}", one_line(text))
    return _BLOCK_START.sub(r"\g<0>\\", inline)


def hover(buffer: Buffer, answers: Answers, row: int) -> lsp.Hover | None:
    found = _on_rows(buffer, answers, row, row)
    parts = []
    for each in found[:MOST_HOVERED]:
        claims = "".join(f"- {_markdown(_with_verdict(claim))}\n" for claim in each.claims)
        state = each.source.verdict + ("" if buffer.is_saved else " when last saved")
        facts = _markdown(f"Cairn {', '.join(each.record.kind)} · {each.source.reference} {state}")
        parts.append(f"**{_markdown(_label(each))}**\n\n{claims}\n{facts}")
    if len(found) > MOST_HOVERED:
        parts.append(f"And {len(found) - MOST_HOVERED} more, which `cairn why` lists.")
    text = "\n\n---\n\n".join(parts)
    return lsp.Hover(lsp.MarkupContent(lsp.MarkupKind.Markdown, text)) if parts else None


def lenses(buffer: Buffer, answers: Answers) -> list[lsp.CodeLens]:
    found = {(c.range.start.line, c.record.id): c for c in citations(buffer, answers)}
    return [
        lsp.CodeLens(lsp.Range(c.range.start, c.range.start), c.opener(_short(_label(c))))
        for c in found.values()
    ]


def _short(title: str) -> str:
    return shortened(title, TITLE_WIDTH)


def diagnostics(buffer: Buffer, answers: Answers) -> list[lsp.Diagnostic]:
    return [_diagnostic(buffer, c) for c in citations(buffer, answers) if c.source.stale]


def _diagnostic(buffer: Buffer, citation: Citation) -> lsp.Diagnostic:
    worst = min((claim.impact for claim in citation.claims), key=IMPACTS.index, default=None)
    claims = [claim for claim in citation.claims if claim.needs_reading] or citation.claims
    said = " ".join(one_line(claim.text) for claim in claims) or citation.title
    what, severity = "This code has changed since it was recorded", lsp.DiagnosticSeverity.Warning
    if worst == "contradicted":
        wrong = [claim for claim in claims if claim.impact == worst]
        what = "This code contradicts what was recorded"
        said = " ".join(one_line(_with_verdict(claim)) for claim in wrong)
    elif worst == "elsewhere":
        what, severity = "This code has changed, away from the claim", lsp.DiagnosticSeverity.Hint
    if citation.source.state == "missing":
        what = f"{one_line(citation.source.reference)} is gone, and this was recorded of it"
    record = location(citation.record.file, citation.line_in_record)
    # Only the first line is underlined: a whole function in yellow would hide its own warnings.
    row = citation.range.start.line
    return lsp.Diagnostic(
        range=lsp.Range(citation.range.start, buffer.position(row, len(buffer.row(row)))),
        message=f"{what}: {said}",
        severity=severity,
        source="cairn",
        related_information=[lsp.DiagnosticRelatedInformation(record, citation.title)],
    )


def reaffirmation(buffer: Buffer, record: RecordView) -> lsp.CodeAction:
    title = f"Reaffirm “{_short(one_line(record.title))}”"
    if (stale := sum(source.stale for source in record.sources)) > 1:
        title += f", with its {stale} stale sources"
    arguments = [buffer.uri, record.id, record.content_hash]
    command = lsp.Command(title=title, command=REAFFIRM, arguments=arguments)
    return lsp.CodeAction(title, lsp.CodeActionKind.QuickFix, command=command)


def _selection(buffer: Buffer, first: int, last: int) -> dict[str, str]:
    """Lets the daemon find these rows, if the file changes while the user types the claim."""
    saved = b""
    with suppress(OSError):
        saved = Path(buffer.file).read_bytes()
    rows = "\n".join(buffer.row(row) for row in range(first, last + 1)).encode(errors="replace")
    return {
        "lines_hash": hashlib.sha256(rows).hexdigest(),
        "file_hash": hashlib.sha256(saved).hexdigest(),
    }


def actions(
    buffer: Buffer, answers: Answers, selection: lsp.Range, remember_command: str | None
) -> list[lsp.CodeAction]:
    first, last = selection.start.line, selection.end.line
    if last > first and selection.end.character == 0:
        last -= 1
    found = _on_rows(buffer, answers, first, last)
    offers = [reaffirmation(buffer, c.record) for c in found if c.source.stale]
    commands = [each.opener(f"Open “{_short(each.title)}”") for each in found]
    if remember_command and selection.start != selection.end:
        arguments = [buffer.uri, first + 1, last + 1, _selection(buffer, first, last)]
        title = "Remember this code…"
        commands.append(lsp.Command(title=title, command=remember_command, arguments=arguments))
    return offers + [lsp.CodeAction(command.title, command=command) for command in commands]
