"""Claude Code's session files."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from cairnd.transcripts import json_lines
from cairnd.transcripts.formats import Format, read_session
from cairnd.transcripts.long_text import Text, continued, message_texts, plain, spoken_or_none
from cairnd.transcripts.model import Details, Part, Skipped
from cairnd.transcripts.sessions import Bookmark, SessionReader, without_hook_text
from cairnd.transcripts.values import members, objects_in, text_or_none, time_or_none, total

_TITLE_KEYS = ("customTitle", "aiTitle", "summary")  # best first
_BOOKKEEPING = (
    *("summary", "custom-title", "ai-title", "tag", "agent-name", "agent-color", "agent-setting"),
    *("system", "progress", "attachment", "file-history-snapshot", "queue-operation"),
    *("last-prompt", "permission-mode", "mode", "pr-link", "worktree-state"),
    *("bridge-session", "relocated", "frame-link", "atis-latch", "tools-used", "cost-state"),
    *("api-request", "api-request-blob", "api-request-shape"),
)
_NOT_SPOKEN = ("isSidechain", "isMeta", "isCompactSummary", "isApiErrorMessage")
_INJECTED = re.compile(
    r"^[ \t]*<(system-reminder|ide_\w+|local-command-\w+|bash-(?:input|stdout|stderr)"
    r"|task-notification|user-prompt-submit-hook)>.*?</\1>(?:<bash-stderr>.*?</bash-stderr>)?",
    re.DOTALL | re.MULTILINE,
)
# From an agent of the same team, in the user's role.
_RELAYED = re.compile(r"\s*Another Claude session sent a message[^\n]*\s*<teammate-message\b")
_FROM_TEAMMATE = re.compile(
    r"^[ \t]*<teammate-message\b.*?</teammate-message>", re.DOTALL | re.MULTILINE
)
_EDITORS = ("Edit", "MultiEdit", "Write", "NotebookEdit")
_REFUSAL = "The user doesn't want to"
_SAID_ON_REFUSING = re.compile(r"the user said:\s*+(?!The user wants to clarify)(.+)", re.DOTALL)
_ANSWERS = re.compile(r"answered[^:]*: (.*?)(?:\. You can now continue[^\n]*)?\Z", re.DOTALL)
_COMMAND = re.compile(r"<command-(name|args)>(.*?)</command-\1>", re.DOTALL)


def recognises(line: dict[str, Any]) -> bool:
    message = line.get("message")
    has_content = isinstance(message, dict) and isinstance(message.get("content"), Text | list)
    return (has_content and line.get("type") in ("user", "assistant")) or line.get(
        "type"
    ) in _BOOKKEEPING


class Reader(SessionReader):
    source = "claude-code"

    def __init__(self, skipped: Skipped, file_stem: str, bookmark: Bookmark | None) -> None:
        super().__init__(skipped, file_stem, bookmark)
        self._titles: dict[str, str] = {}
        self._summaries: dict[str, str] = {}
        self._uuids: set[str] = set()
        self._plans: dict[str, str] = {}
        # For each line, the prompt that was typed after it. The first follows None.
        self._prompt_after: dict[str | None, str] = {}
        self._resumed_after = self.now.line_id
        # Prompts typed while the agent works. One that was delivered waits for the next reply,
        # because some versions also record it as an attachment.
        self._queued: list[str] = []
        self._delivered: list[Part] = []
        self._is_dequeuing = False
        self._reply_id: str | None = None

    def is_unfinished(self) -> bool:
        return bool(self.open_calls or self._queued or self._delivered)

    def last_parts(self) -> list[Part]:
        delivered, self._delivered = self._delivered, []
        return delivered

    def take(self, number: int, line: dict[str, Any]) -> Iterator[Part]:
        if not recognises(line):
            self.skipped.add(f"line {number}")
            return
        role, message = _speech(line)
        self.now.is_chained |= bool(line.get("parentUuid"))
        if role:
            self._enter(text_or_none(line.get("sessionId")))
            self.work_in(line.get("cwd"), line.get("gitBranch"))
        self._note_title(line)
        if line["type"] == "queue-operation":
            self._note_queue(number, line)
        if not role or message.get("model") == "<synthetic>":
            return
        if not _is_human(message):  # Its queue entry looks like the user's.
            self._before_prompt(line, _typed(plain(message.get("content"))))
            return
        is_spoken = _is_human(line) and not any(map(line.get, _NOT_SPOKEN))
        if role == "assistant":
            self._note_reply(line, message)
            yield from self.last_parts()
        else:
            answers = list(self._take_results(line, message))
            yield from answers if is_spoken else ()
        texts = message_texts(_blocks(message.get("content")), _typed if role == "user" else str)
        if is_spoken and (text := next(texts, None)):
            if role == "user":
                yield from self._before_prompt(line, text)
            first = Part(
                id=text_or_none(line.get("uuid")) or json_lines.stand_in_id(number, role, text),
                role=role,
                text=text,
                time=time_or_none(line.get("timestamp")),
                model=text_or_none(message.get("model")),
                reply_id=text_or_none(message.get("id")) if role == "assistant" else None,
            )
            if line["type"] == "user" and "parentUuid" in line:
                self._note_prompt(text_or_none(line["parentUuid"]), first.id)
            yield from continued(first, texts, self.skipped)

    def _note_prompt(self, parent: str | None, prompt_id: str) -> None:
        """A rewind shows only as a second prompt after the same line."""
        if not self.now.is_chained:  # In a file with no chain, every prompt would seem the first.
            self._prompt_after[parent] = prompt_id
            return
        if parent not in self._uuids and parent != self._resumed_after:
            self.require_start()
        earlier = self._prompt_after.get(parent, prompt_id)
        if earlier != prompt_id and prompt_id not in self.standing:
            self.rewind_to(earlier)
        self._prompt_after[parent] = prompt_id

    def _enter(self, session_id: str | None) -> None:
        if session_id and self.now.session_id not in (None, session_id):
            self.details, self._uuids = Details(), set()
            self.standing.clear()
        self.now.session_id = session_id or self.now.session_id

    def _note_title(self, line: dict[str, Any]) -> None:
        titles = {key: title for key in _TITLE_KEYS if (title := text_or_none(line.get(key)))}
        # A file also holds summaries of other conversations.
        leaf = text_or_none(line.get("leafUuid"))
        if leaf and "summary" in titles and leaf not in self._uuids:
            self._summaries[leaf] = titles.pop("summary")
        if uuid := text_or_none(line.get("uuid")):
            self._uuids.add(uuid)
            self.now.line_id = uuid
            if uuid in self._summaries:
                titles["summary"] = self._summaries[uuid]
        self._titles |= titles
        self.details.title = next(filter(None, map(self._titles.get, _TITLE_KEYS)), None)

    def _note_queue(self, number: int, line: dict[str, Any]) -> None:
        operation = line.get("operation")
        text = _typed(plain(line.get("content"))) if _is_human(line) else ""
        if operation == "enqueue":
            self._queued.append(text)
        elif operation == "popAll":
            self._queued.clear()
        elif self._queued:
            text = self._queued.pop(
                self._queued.index(text) if text and text in self._queued else 0
            )
            self._is_dequeuing = operation == "dequeue"
            if text and operation == "remove":
                time = time_or_none(line.get("timestamp"))
                part_id = json_lines.stand_in_id(0 if time else number, f"queued {time}", text)
                self._delivered.append(Part(part_id, "user", text, time))

    def _before_prompt(self, line: dict[str, Any], text: str) -> list[Part]:
        self._delivered = [part for part in self._delivered if part.text != text]
        if line["type"] == "attachment":
            self._queued = ["" if queued == text else queued for queued in self._queued]
            return []
        if not self._is_dequeuing:
            self._queued.clear()  # The agent was stopped with these still waiting.
        self._is_dequeuing = False
        return self.last_parts()

    def _note_reply(self, line: dict[str, Any], message: dict[str, Any]) -> None:
        time = time_or_none(line.get("timestamp"))
        self.now.model = text_or_none(message.get("model")) or self.now.model
        reply_id = text_or_none(message.get("id"))
        if reply_id and (usage := members(message.get("usage"))):
            cached = total(usage, "cache_read_input_tokens")
            fresh = total(usage, "input_tokens", "cache_creation_input_tokens")
            self.count_tokens(reply_id, time, fresh + cached, cached, total(usage, "output_tokens"))
        if reply_id != self._reply_id and not line.get("isSidechain"):
            self.cancel_calls()
        self._reply_id = reply_id
        for block in objects_in(message.get("content")):
            if block.get("type") == "tool_use" and (call_id := text_or_none(block.get("id"))):
                tool, arguments = block.get("name"), members(block.get("input"))
                self.open_call(call_id, time, tool, arguments, [] if tool in _EDITORS else None)
                if tool == "ExitPlanMode":
                    self._plans[call_id] = plain(arguments.get("plan"))

    def _take_results(self, line: dict[str, Any], message: dict[str, Any]) -> Iterator[Part]:
        """Close the calls, and yield what the user said or approved in answer to them."""
        for block in objects_in(message.get("content")):
            if not (call_id := text_or_none(block.get("tool_use_id"))):
                continue
            calls, plan = self.open_calls.get(call_id), self._plans.pop(call_id, "")
            output, status, said = plain(block.get("content")), "succeeded", None
            if block.get("is_error"):
                status = "denied" if output.startswith(_REFUSAL) else "failed"
                said = _SAID_ON_REFUSING.search(output) if status == "denied" else None
            elif calls and calls[0].tool_name == "AskUserQuestion":
                said = _ANSWERS.search(_typed(output))
            part = Part(f"result:{call_id}", "user", "", time_or_none(line.get("timestamp")))
            if said and (text := _typed(said[1])):
                yield replace(part, text=text)
            elif status == "succeeded" and plan:
                # The user may have edited it before approving.
                plan = plain(members(line.get("toolUseResult")).get("plan")) or plan
                yield replace(part, role="assistant", text=plan, model=self.now.model)
            self.close_call(
                call_id, status, _INJECTED.sub("", output) if status == "failed" else ""
            )


def _is_human(entry: dict[str, Any]) -> bool:
    return bool(members(entry.get("origin")).get("kind", "human") == "human")


def _speech(line: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Who speaks in the line, and their message, which is empty if nobody does."""
    if line["type"] not in _BOOKKEEPING:
        return line["type"], line["message"]
    # What the user types while the agent is busy is recorded only in this way.
    match line.get("attachment"):
        case {"type": "queued_command", "prompt": prompt, **more} if more.get(
            "commandMode", "prompt"
        ) == "prompt" and not more.get("isMeta"):
            return "user", {"content": prompt, "origin": more.get("origin")}
    return "", {}


def _blocks(content: object) -> list[Text]:
    blocks = content if isinstance(content, list) else [content]
    found = [
        block.get("text") if isinstance(block, dict) and block.get("type") == "text" else block
        for block in blocks
    ]
    return [text for one in found if (text := spoken_or_none(one))]


def _typed(text: str) -> str:
    """What the user typed, without what the tool put around it."""
    if text.startswith("[Request interrupted by user"):
        return ""
    if text.startswith(("<command-name>", "<command-message>")):
        command = dict(_COMMAND.findall(text))
        arguments = command.get("args", "").strip()
        # A built-in such as /exit starts with its name. One that prompts the agent does not.
        is_prompt = arguments or text.startswith("<command-message>")
        return f"{command.get('name', '')} {arguments}".strip() if is_prompt else ""
    if text.startswith(("<task-notification>", "<agent-notification>")):
        return ""
    if "</" not in text:
        return text
    typed = _INJECTED.sub("", without_hook_text(text))
    # From the last opening tag: an earlier one may be part of what the user wrote.
    while typed.rstrip().endswith("</system-reminder>") and "<system-reminder>" in typed:
        typed = typed.rpartition("<system-reminder>")[0]
    if _RELAYED.match(typed):
        return ""
    typed = _FROM_TEAMMATE.sub("", typed)
    return text if typed == text else typed.strip()


FORMATS = [Format(partial(read_session, Reader), has_line=recognises)]
