"""The MCP tools. A method's name, docstring and annotations are what the agent reads."""

import json
import os
from contextlib import suppress
from typing import Annotated, Any, Literal

from mcp.server.mcpserver.exceptions import ToolError
from pydantic import Field

from cairn_client import CairnError, Client
from cairn_client.errors import Conflict
from cairn_client.mcp_bridge import memory_text, text
from cairn_client.records import (
    PREDICATES,
    corrections_of,
    new_claims,
    new_relation,
    new_sources,
    resolve_reference,
)
from cairn_client.terminal.arguments import given
from cairn_common.rendering import BYTES_PER_TOKEN, listed, packet_text

SECTIONS_SHOWN = 3

Root = Annotated[str | None, Field(description="Only for another checkout.")]
MaxTokens = Annotated[int, Field(ge=100)]
TaskStatus = Literal["pending", "running", "completed", "failed", "cancelled"]
Kind = Literal["fact", "decision", "handoff", "research"]
RecordId = Annotated[str, Field(description="The record's id.")]
Title = Annotated[str, Field(description="The point, in one line.")]
Claims = Annotated[
    list[str] | None,
    Field(description="One checkable sentence each. Default: the title."),
]
Quotes = Annotated[
    list[str] | None,
    Field(description="Lines of the cited code that show the claims, as `1=code` for claim 1."),
]
Sources = Annotated[
    list[str] | None,
    Field(description="The evidence: `path:12-30`, `path::symbol`, `path` or a URL."),
]
Commands = Annotated[list[str] | None, Field(description="As evidence; never run.")]
Confidence = Annotated[int | None, Field(ge=0, le=100)]


class Tools:
    def __init__(self, root: str) -> None:
        self._root = root

    def search_memory(
        self,
        query: Annotated[str, Field(description='A question, words, or "an exact phrase".')],
        kind: Literal[Kind, "note"] | None = None,
        limit: Annotated[int, Field(ge=1, le=50)] = 5,
        max_tokens: MaxTokens = 1500,
        root: Root = None,
    ) -> str:
        """Search the project's recorded facts and decisions. Says which are stale or disputed."""
        place = self._place(root)
        packet = self._call("memory.search", root=place, query=query, kind=kind, limit=limit)
        return self._packet_text(packet, max_tokens, "No record matches.")

    def get_memory(
        self,
        id: RecordId,
        line: Annotated[int | None, Field(ge=1, description="Only the section there.")] = None,
        max_tokens: MaxTokens = 4000,
        root: Root = None,
    ) -> str:
        """Read one record in full, with its relations and a diff of cited code that has changed."""
        record = self._call("memory.get", root=self._place(root), id=id, line=line)
        return memory_text.whole_text(record, max_tokens)

    def memory_for_file(
        self,
        path: Annotated[str, Field(description="A file or a folder.")],
        line: Annotated[int | None, Field(ge=1, description="Only what cites this line.")] = None,
        max_tokens: MaxTokens = 1500,
        root: Root = None,
    ) -> str:
        """Tell what is known about a file: records, notes and rules. Ask before you change it."""
        place = self._place(root)
        path = resolve_reference(path, place)
        packet = self._call("memory.for_path", root=place, path=path, line=line, notes=True)
        return self._packet_text(packet, max_tokens, f"No record cites {packet['query']}.")

    def remember(
        self,
        title: Title,
        claims: Claims = None,
        sources: Sources = None,
        quotes: Quotes = None,
        commands: Commands = None,
        kind: Kind | None = None,
        always: Annotated[
            bool,
            Field(description="The user's lasting rule or correction, verbatim as title."),
        ] = False,
        personal: bool = False,
        tags: list[str] | None = None,
        confidence: Confidence = None,
        root: Root = None,
    ) -> str:
        """Record something that a later session would otherwise have to find out again.

        Cite the narrowest code that shows it.
        """
        content = _content(self._place(root), _quoted(claims, quotes, title), sources, commands)
        content |= given(always=always or None, audience="personal" if personal else None)
        record = self._call(
            "memory.create", title=title, kind=kind, tags=tags, confidence=confidence, **content
        )
        verb = "Already remembered" if record.get("repeated") else "Remembered"
        return memory_text.written_text(verb, record)

    def supersede_memory(
        self,
        id: Annotated[str, Field(description="The record that is out of date.")],
        title: Annotated[str | None, Field(description="The new record's title.")] = None,
        claims: Claims = None,
        sources: Sources = None,
        quotes: Quotes = None,
        commands: Commands = None,
        by: Annotated[str | None, Field(description="An existing successor, instead.")] = None,
        latest: Annotated[bool, Field(description="If already superseded, its successor.")] = False,
        same_sources: Annotated[bool, Field(description="Cite the old one's code.")] = False,
        root: Root = None,
    ) -> str:
        """Replace a record that is no longer true. The old one stays, marked as superseded."""
        content = _content(self._place(root), _quoted(claims, quotes, title), sources, commands)
        if not (title or claims or by):
            record = self._call("memory.finish", root=content["root"], id=id, by_agent=True)
            return f"Finished {record['id']}"
        content |= given(title=title, by=by, latest=latest or None)
        content |= given(same_sources=same_sources or None)
        record = self._call("memory.supersede", id=id, **content)
        old = f"the successor of {id}" if latest else id
        return memory_text.written_text(f"Superseded {old} with", record)

    def review_memory(
        self,
        path: Annotated[
            str | None, Field(description="Only what cites this file or folder.")
        ] = None,
        limit: Annotated[int, Field(ge=1, le=50)] = 5,
        max_tokens: MaxTokens = 4000,
        root: Root = None,
    ) -> str:
        """List the STALE records, each with its claims and a diff of the code that it cites."""
        place = self._place(root)
        paths = [resolve_reference(path, place)] if path else None
        queue = self._call("memory.review", root=place, paths=paths, limit=limit)
        return memory_text.queue_text(queue, max_tokens)

    def reaffirm_memory(
        self,
        id: str | None = None,
        ids: Annotated[list[str] | None, Field(description="Several records at once.")] = None,
        at: Annotated[
            list[str] | None,
            Field(description="For one record, where its code is now: `source-1=path:12-30`."),
        ] = None,
        correct: Annotated[
            list[str] | None, Field(description="New text for false claims: `2=text` for claim 2.")
        ] = None,
        overrule: Annotated[
            str | None, Field(description="Why a contradicted claim still holds.")
        ] = None,
        elsewhere: Annotated[bool, Field(description="All that changed elsewhere.")] = False,
        root: Root = None,
    ) -> str:
        """Pin STALE records to the code as it is now. First check that their claims hold."""
        place, names = self._place(root), list(dict.fromkeys(filter(None, [id, *(ids or ())])))
        if elsewhere and not names:
            names = self._call("memory.review", root=place, limit=0)["elsewhere"]
            if not names:
                return "No record changed only elsewhere."
        if not names or ((at or correct or overrule) and len(names) > 1):
            raise ToolError("give `id`, or else `ids` without `at`, `correct` and `overrule`")
        try:
            params = given(corrections=corrections_of(correct), overrule=overrule)
        except ValueError as error:
            raise ToolError(str(error)) from None
        params["only_elsewhere"] = elsewhere
        references = self._new_places(place, names[0], at or [])
        answers, has_failed = [], False
        for name in names:
            try:
                record = self._call(
                    "memory.reaffirm",
                    root=place,
                    id=name,
                    references=references,
                    by_agent=True,
                    **params,
                )
                answers.append(memory_text.written_text("Reaffirmed", record))
            except ToolError as error:
                answers.append(f"Not reaffirmed: {name}: {error}")
                has_failed = True
        if has_failed:
            raise ToolError("\n\n".join(answers))
        return "\n\n".join(answers)

    def _new_places(self, place: str, name: str, at: list[str]) -> dict[str, str]:
        """By source id. That may be left out when only one source can be meant."""
        sources = self._call("memory.get", root=place, id=name)["sources"] if at else []
        known = [source["id"] for source in sources]
        meant = [source["id"] for source in sources if source["check"]["stale"]] or known
        places = {}
        for each in at:
            source_id, _, reference = each.partition("=")
            if source_id.strip() not in known:
                if len(meant) != 1 or len(at) != 1:
                    raise ToolError(f"`at` takes SOURCE=PLACE; the sources are {', '.join(known)}")
                source_id, reference = meant[0], each
            places[source_id.strip()] = resolve_reference(reference.strip(), place)
        return places

    def update_memory(
        self,
        id: RecordId,
        title: str | None = None,
        claims: Annotated[
            list[str] | None, Field(description="In place of all its claims.")
        ] = None,
        add_claims: list[str] | None = None,
        add_sources: Sources = None,
        status: Literal["active", "superseded", "disputed"] | None = None,
        relations: Annotated[
            list[str] | None,
            Field(description=f"Links to add, as `PREDICATE:ID`: {', '.join(PREDICATES)}."),
        ] = None,
        tags: list[str] | None = None,
        confidence: Confidence = None,
        root: Root = None,
    ) -> str:
        """Correct, dispute or relate a record. What is not given stays.

        To dispute one, set `status`, and say why in `add_claims`. A STALE record stays so until
        it is reaffirmed.
        """
        place, links = self._place(root), [*map(new_relation, relations or ())]
        if None in links:
            raise ToolError(f"a relation is PREDICATE:ID, with one of {', '.join(PREDICATES)}")
        changes = given(title=title, claims=claims, add_claims=add_claims, status=status, tags=tags)
        changes |= given(confidence=confidence, add_relations=links or None)
        changes |= given(add_sources=new_sources(place, add_sources, None))
        if not changes:
            raise ToolError("say what to change")
        return memory_text.written_text(
            "Updated", self._call("memory.update", root=place, id=id, by_agent=True, **changes)
        )

    def search_history(
        self,
        query: Annotated[str, Field(description='Words, or "an exact phrase".')],
        all_projects: Annotated[bool, Field(description="Not only this project's.")] = False,
        limit: Annotated[int, Field(ge=1, le=50)] = 10,
        max_tokens: MaxTokens = 1500,
        root: Root = None,
    ) -> str:
        """Search the user's past conversations with agents about this project, best first.

        Finds what was said, run and edited; nobody has checked it. `get_message` reads on.
        """
        place = None if all_projects else self._place(root)
        page = self._call("history.search", query=query, root=place, limit=limit, activity=True)
        notes = page["omissions"] + (
            ["More match beyond the limit."] if page["next_cursor"] else []
        )
        nothing = "Nothing matches." if all_projects else "Nothing in this project matches."
        hits = sorted(page["items"] + page["activity"], key=lambda hit: -hit["score"])
        blocks = [text.history_text(hit) if "kind" in hit else text.step_text(hit) for hit in hits]
        blocks = blocks or [nothing]
        return listed(blocks, notes, max_tokens)

    def get_message(
        self,
        id: Annotated[int, Field(description="A message's id, from `search_history`.")],
        max_tokens: MaxTokens = 4000,
        around: Annotated[int, Field(ge=0, le=20, description="Messages on each side.")] = 0,
    ) -> str:
        """Read one message of a past conversation in full."""
        message = self._call("messages.get", id=id)
        if not around:
            return text.message_text(message, max_tokens)
        near = {"conversation_id": message["conversation_id"], "from_id": id, "limit": around + 1}
        before = self._call("messages.list", newest_first=True, **near)["items"][:0:-1]
        after = self._call("messages.list", **near)["items"]
        return text.passage_text(before + after, max_tokens)

    def list_conversations(
        self,
        limit: Annotated[int, Field(ge=1, le=50)] = 10,
        max_tokens: MaxTokens = 1500,
        root: Root = None,
    ) -> str:
        """List this project's past conversations, latest first, each with its last message."""
        page = self._call("conversations.list", root=self._place(root), worked_in=True, limit=limit)
        blocks = []
        for conversation in page["items"]:
            last = {"conversation_id": conversation["id"], "newest_first": True, "limit": 1}
            messages = self._call("messages.list", **last)["items"]
            blocks.append(text.conversation_text(conversation, messages))
        notes = ["There are more beyond the limit."] if page["next_cursor"] else []
        return listed(blocks or ["No conversations."], notes, max_tokens)

    def review_inbox(
        self,
        limit: Annotated[int, Field(ge=1, le=100)] = 20,
        max_tokens: MaxTokens = 3000,
        root: Root = None,
    ) -> str:
        """Only when asked: list what the user once said that may be a lasting instruction.

        Word each that is one, and `remember` it with always=true. The user then decides.
        """
        inbox = self._call("inbox.list", root=self._place(root), limit=limit, kinds=["said"])
        notes = ["There are more beyond the limit."] if inbox["total"] > limit else []
        return listed(
            [*map(text.inbox_text, inbox["items"])] or ["Nothing waits."], notes, max_tokens
        )

    def list_tasks(
        self,
        status: TaskStatus | None = None,
        limit: Annotated[int, Field(ge=1, le=100)] = 10,
        max_tokens: MaxTokens = 1500,
        root: Root = None,
    ) -> str:
        """List this project's tasks with their steps, newest first, to pick up unfinished work."""
        page = self._call("tasks.list", root=self._place(root), status=status, limit=limit)
        notes = ["There are more beyond the limit."] if page["next_cursor"] else []
        blocks = [*map(text.task_text, page["items"])] or ["No tasks."]
        return listed(blocks, notes, max_tokens)

    def create_task(
        self,
        title: str,
        steps: Annotated[list[str], Field(min_length=1, description="Their titles, in order.")],
        description: str | None = None,
        root: Root = None,
    ) -> str:
        """Save a plan that outlasts this session, as a task with up to 25 steps."""
        plan = {"title": title, "steps": steps, "description": description}
        return text.task_text(self._call("tasks.create", root=self._place(root), **plan))

    def add_task_step(self, id: int, title: str) -> str:
        """Add a last step to a task."""
        return text.task_text(self._call("tasks.add_step", id=id, title=title))

    def finish_task_step(
        self,
        id: Annotated[int, Field(description="The task's id.")],
        step: Annotated[int, Field(description="The step's number. Steps end in order.")],
        status: Literal["completed", "failed", "skipped", "retry"] = "completed",
        result: Annotated[str | None, Field(description="What came of it.")] = None,
    ) -> str:
        """End a task's next step. The last completes it; a failed one fails it, until `retry`."""
        if status == "retry":
            return text.task_text(self._call("tasks.retry_step", id=id))
        outcome = {"status": status, "result": result}
        return text.task_text(self._call("tasks.finish_step", id=id, seq=step, **outcome))

    def _packet_text(self, packet: Any, max_tokens: int, nothing: str) -> str:
        """The best hit may spend half the budget on its section, the next a quarter, and so on."""
        index, sections = packet["index"], {}
        room = max_tokens * BYTES_PER_TOKEN
        for hit in packet["candidate_records"][:SECTIONS_SHOWN] if index["complete"] else ():
            room //= 2
            if hit["section"]:
                with suppress(ToolError):  # It has just changed, and its excerpt will do.
                    place = {"root": index["root"], "id": hit["file"], "line": hit["line"]}
                    record = self._call("memory.get", **place)
                    sections[hit["id"]] = memory_text.section_text(record, hit["line"], room)
        return packet_text(packet, max_tokens, nothing, sections=sections)[0]

    def _place(self, root: str | None) -> str:
        return os.path.abspath(os.path.join(self._root, os.path.expanduser(root or ".")))

    def _call(self, method: str, **params: Any) -> Any:
        """Tools run on several threads at once, so each call has its own connection."""
        try:
            with Client() as cairn:
                return cairn.call(method, given(**params))
        except (CairnError, OSError) as error:
            if isinstance(error, Conflict) and (source_id := error.data.get("source_id")):
                at = json.dumps([f"{source_id}={error.data['guess'] or 'PATH:LINES'}"])
                raise ToolError(f"{error}, as in at={at}") from None
            if isinstance(error, Conflict) and (ordinals := error.data.get("contradicted")):
                mend = json.dumps([f"{ordinal}=NEW TEXT" for ordinal in ordinals])
                raise ToolError(f"{error}. Give correct={mend}, or if it holds, overrule") from None
            raise ToolError(str(error)) from None


def _quoted(claims: Claims, quotes: Quotes, title: str | None) -> list[object] | None:
    try:
        return new_claims(claims, quotes, title)
    except ValueError as error:
        raise ToolError(str(error)) from None


def _content(place: str, claims: object, sources: Sources, commands: Commands) -> dict[str, Any]:
    cited = new_sources(place, sources, commands)
    return {"root": place, "claims": claims or None, "sources": cited, "by_agent": True}
