"""In records and notes: their problems, and where their sources and relations lead."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from lsprotocol import types as lsp

from cairn_client.language_server.buffers import Buffer
from cairn_client.language_server.code import location, reaffirmation
from cairn_client.language_server.documents import Answers
from cairn_client.terminal.output import one_line
from cairn_common.record_view import RecordView, check_text, fate_text, problem_text

if TYPE_CHECKING:
    from cairn_client.api import typed

Severity = lsp.DiagnosticSeverity

_SEVERITIES = {"missing": Severity.Error, "changed": Severity.Warning, "moved": Severity.Hint}
_NAME = re.compile(r"""[^\s`'"\[\]{}(),;]+""")
_TARGET = re.compile(r"""\btarget:\s*["']?([^"',}#]+)""", re.IGNORECASE)


def diagnostics(buffer: Buffer, answers: Answers) -> list[lsp.Diagnostic]:
    if (report := answers.report) is None:
        return []
    # The report also covers the records that cite this file.
    found = [
        (problem["line"], severity, problem_text(problem))
        for severity, problems in [
            (Severity.Error, report["problems"]),
            (Severity.Warning, report["warnings"]),
        ]
        for problem in problems
        if os.path.realpath(problem["file"]) == buffer.file
    ]
    for each in report["evidence"]:
        level = _SEVERITIES.get(each["check"]["state"])
        if level and not each["superseded"] and os.path.realpath(each["file"]) == buffer.file:
            state = check_text(each["reference"], each["check"])
            found.append((each["line"], level, f"{each['reference']} {state}"))
    placed = [(buffer.range_of(line), severity, message) for line, severity, message in found]
    placed += [
        (_range_of_mention(buffer, dead), Severity.Warning, fate_text(dead))
        for dead in report["mentions"]
        if os.path.realpath(dead["file"]) == buffer.file
    ]
    return [
        lsp.Diagnostic(place, one_line(message), severity, source="cairn")
        for place, severity, message in placed
    ]


def _range_of_mention(buffer: Buffer, dead: typed.DeadMention) -> lsp.Range:
    """The whole line, if an edit that is not saved has changed the mention or moved it in there."""
    whole = buffer.range_of(dead["line"])
    row, start, end = whole.start.line, dead["column"] - 1, dead["end_column"] - 1
    if buffer.row(row)[start:end] != dead["text"]:
        return whole
    return lsp.Range(buffer.position(row, start), buffer.position(row, end))


def actions(buffer: Buffer, answers: Answers, selection: lsp.Range) -> list[lsp.CodeAction]:
    found = []
    for dead in answers.report["mentions"] if answers.report else ():
        if not dead["fix"] or os.path.realpath(dead["file"]) != buffer.file:
            continue
        place = _range_of_mention(buffer, dead)
        there = buffer.before(place.end).removeprefix(buffer.before(place.start))
        if there == dead["text"] and selection.start.line <= place.end.line <= selection.end.line:
            edit = lsp.WorkspaceEdit(changes={buffer.uri: [lsp.TextEdit(place, dead["fix"])]})
            title = one_line(f"Change {dead['text']} to {dead['fix']}")
            found.append(lsp.CodeAction(title, lsp.CodeActionKind.QuickFix, edit=edit))
    record = answers.record
    if record and record.is_stale and record.in_force:
        found.append(reaffirmation(buffer, record))
    return found


def name_at(buffer: Buffer, position: lsp.Position) -> str:
    """The id that the cursor is on. Anywhere on a relation's `target` line, that is its target."""
    row, column = buffer.row(position.line), len(buffer.before(position))
    if target := _TARGET.search(row):
        return target[1].strip()
    names = (name[0] for name in _NAME.finditer(row) if name.start() <= column <= name.end())
    return next(names, "").rstrip(".:")


def cited_place(buffer: Buffer, record: RecordView, position: lsp.Position) -> lsp.Location | None:
    """Where the code is now that the source under the cursor cites."""
    row, name = buffer.row(position.line), name_at(buffer, position)
    named = [source for source in record.sources if source.id == name]
    # The longest, since `a.py:1` is also in a row that says `a.py:12`.
    spelled = [source for source in record.sources if source.reference in row]
    for source in named + sorted(spelled, key=lambda source: -len(source.reference)):
        if source.file and os.path.isfile(source.file):
            return location(source.file, source.first_line)
    return None


def symbol(record: RecordView, query: str) -> lsp.SymbolInformation:
    name = " ".join([record.title, *record.badges.values()])
    # Editors drop a symbol whose name lacks what was typed, so it must show what matched.
    if not all(word in name.lower() for word in query.lower().split()):
        name += f" — {record.excerpt}"
    return lsp.SymbolInformation(
        name=one_line(name),
        kind=lsp.SymbolKind.Key,
        location=location(record.file, record.line),
        container_name=f"Cairn {', '.join(record.kind)}",
    )
