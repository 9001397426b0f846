"""Importing files and folders. A fault costs its own conversation or file, and no other."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from cairn_agents import AGENTS
from cairn_common.characters import printable
from cairn_common.wording import counted
from cairnd.rpc.errors import InvalidParams, Limit
from cairnd.transcripts.detection import is_blank, read_conversations
from cairnd.transcripts.files import InputFile, faults_named, files_under
from cairnd.transcripts.model import Skipped, Transcript, Unreadable, Unrecognised
from cairnd.transcripts.sending import Sender, Sent

PROGRESS_SECONDS = 0.1

_INDEX_FILES = {name for agent in AGENTS.values() for name in agent.transcript_lists}
# These cost one conversation.
_OWN_FAULTS = (Unreadable, InvalidParams, Limit)


@dataclass
class Remark:
    path: str
    message: str

    def __post_init__(self) -> None:
        self.path, self.message = printable(self.path), printable(self.message)


@dataclass
class Report:
    dry_run: bool
    files: int = 0
    conversations_added: int = 0
    conversations_updated: int = 0
    conversations_unchanged: int = 0
    messages_added: int = 0
    messages_known: int = 0
    redactions: int = 0
    lines_not_understood: int = 0
    # Those with no message, whose work or titles count for conversations in other files.
    activity_files: int = 0
    # Those that were added or updated.
    conversation_ids: list[int] = field(default_factory=list)
    passed_over: list[Remark] = field(default_factory=list)
    warnings: list[Remark] = field(default_factory=list)
    errors: list[Remark] = field(default_factory=list)

    @property
    def conversations(self) -> int:
        return self.conversations_added + self.conversations_updated + self.conversations_unchanged

    def count(self, sent: Sent) -> None:
        self.conversations_added += sent.is_new
        self.conversations_updated += not sent.is_new and sent.added > 0
        self.conversations_unchanged += not sent.is_new and sent.added == 0
        self.messages_added += sent.added
        self.messages_known += sent.known
        self.redactions += sent.redactions
        if sent.conversation_id and (sent.is_new or sent.added):
            self.conversation_ids.append(sent.conversation_id)


def import_paths(
    sender: Sender,
    paths: Mapping[Path, Path],
    advance: Callable[[int, int], None],
    retry_key: str | None,
) -> Report:
    """`paths` are keyed by the user's names for them. `advance` is told bytes read, and of all."""
    report = Report(sender.dry_run)
    found: dict[Path, list[InputFile]] = {}
    for name, path in paths.items():
        try:
            found[name] = files_under(path)
        except Unreadable as error:
            report.errors.append(Remark(str(name), str(error)))
    total = sum(file.size for files in found.values() for file in files)
    done = 0
    due = 0.0

    def note_progress() -> None:
        nonlocal due
        if (now := time.monotonic()) >= due:  # Asking for the position is a system call.
            due = now + PROGRESS_SECONDS
            advance(done + file.position, total)

    sender.on_progress = note_progress
    for name, files in found.items():
        before = (report.conversations, report.activity_files, len(report.errors), sender.excluded)
        for file in files:
            report.files += 1
            file.name = name / file.path.relative_to(paths[name])
            sender.retry_key = retry_key and f"{retry_key}:{file}"
            import_file(sender, file, report)
            done += file.size
        sender.cairn.wait()
        after = (report.conversations, report.activity_files, len(report.errors), sender.excluded)
        if paths[name].is_dir() and before == after:
            report.errors.append(Remark(str(name), "no file in the folder holds a conversation"))
    return report


def import_file(sender: Sender, file: InputFile, report: Report) -> None:
    skipped, excluded = Skipped(), sender.excluded
    try:
        if is_blank(file):
            report.passed_over.append(Remark(str(file), "it is empty"))
        elif (lack := _import_conversations(sender, file, skipped, report)) and (
            sender.excluded == excluded
        ):
            # A folder also holds sessions in which nothing was said.
            remarks = (
                report.errors
                if file.named or (skipped.count and not file.bookmark)
                else report.passed_over
            )
            remarks.append(Remark(str(file), lack))
    except Unrecognised as error:
        is_side_file = file.path.suffix.lower() == ".json" or file.path.name in _INDEX_FILES
        remarks = report.passed_over if is_side_file and not file.named else report.errors
        remarks.append(Remark(str(file), str(error)))
    except Unreadable as error:
        report.errors.append(Remark(str(file), str(error)))
    if sender.excluded > excluded and not file.bookmark:
        report.warnings.append(Remark(str(file), "left out what belongs to an excluded project"))
    if skipped.problem:
        report.lines_not_understood += skipped.count
        report.warnings.append(Remark(str(file), skipped.problem))
    if skipped.split:
        split = counted(skipped.split, "very long message")
        report.warnings.append(Remark(str(file), f"split {split} into consecutive ones"))


@faults_named()
def _import_conversations(
    sender: Sender, file: InputFile, skipped: Skipped, report: Report
) -> str | None:
    """Return the reason if nothing in the file counts."""
    held_any = False
    silent: list[Transcript] = []
    for conversation in read_conversations(file, skipped):
        source_id = conversation.source_id if isinstance(conversation, Transcript) else None
        note_fault = partial(_note_fault, report, str(file), source_id)
        try:
            finish = sender.send(conversation)
        except _OWN_FAULTS as error:
            note_fault(error)
            held_any = True
            continue
        if finish:
            held_any = True
            sender.cairn.meanwhile(partial(_finish, finish, report, note_fault))
        elif isinstance(conversation, Transcript) and not (held_any or sender.is_following):
            silent.append(conversation)
        if sender.is_following:  # Its bookmark is saved next.
            sender.cairn.wait()
    if held_any:
        return None
    if any(map(sender.adds_activity, silent)):
        report.activity_files += 1
        return None
    if any(each.details.steps for each in silent):
        return "it holds no message, only work for a conversation that is not imported"
    return "it holds no message between the user and an assistant"


def _finish(
    finish: Callable[[], Sent], report: Report, note_fault: Callable[[Exception], None]
) -> None:
    try:
        report.count(finish())
    except _OWN_FAULTS as error:
        note_fault(error)


def _note_fault(report: Report, file: str, source_id: str | None, error: Exception) -> None:
    which = f"conversation {source_id}: " if source_id else ""
    report.errors.append(Remark(file, f"{which}{error}"))
