"""The memory that an agent writes for itself, which Cairn reads if the user has let it."""

import json
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Annotated

import anyio
from pydantic import Field

from cairn_agents import AGENTS
from cairnd.feature.call import Call
from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.daemon import Daemon
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result, timestamp
from cairnd.feature.setting_names import OWN_NOTES_PREFIX
from cairnd.inbox import cues
from cairnd.inbox.history import key_of
from cairnd.inbox.items import InboxItem, offer
from cairnd.memory.files import read_file
from cairnd.memory.index.reads import Index
from cairnd.memory.outside import Folder, is_outside
from cairnd.memory.records.front_matter import read_front_matter
from cairnd.memory.records.parse import read_text
from cairnd.memory.records.record import Unreadable
from cairnd.rpc.errors import InvalidParams, RpcError
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.storage.errors import StorageError
from cairnd.text.secrets import mask

# An agent may start on a project at any time, so its folders are looked for again after this long.
FOUND_SECONDS = 5
NOTE_BYTES = 1 << 16

methods = Methods()


class Consent(Params):
    agent: Annotated[str, Field(description="Such as `claude`.")]
    transcripts: Annotated[
        str | None,
        Field(
            pattern="^/",
            description="The folder of its transcripts, such as `~/.claude/projects` written out."
            " Null takes the consent back.",
        ),
    ]


class ReadAgents(Result):
    agents: dict[str, str] = Field(description="Each whose memory is read, with that folder.")


@methods.action("inbox.read_own_notes", writes=True)
async def read_own_notes(call: Call, params: Consent) -> ReadAgents:
    """Let Cairn read an agent's own memory, as read-only personal notes of each project."""
    if not (params.agent in AGENTS and AGENTS[params.agent].has_own_notes):
        able = " and ".join(name for name, agent in AGENTS.items() if agent.has_own_notes)
        raise InvalidParams("agent", f"Cairn reads the own memory of {able} only")

    def write(tx: Transaction) -> ReadAgents:
        key = OWN_NOTES_PREFIX + params.agent
        tx.execute("DELETE FROM app_settings WHERE key = ?", (key,))
        if params.transcripts:
            tx.insert("app_settings", key=key, value=json.dumps(params.transcripts))
        tx.publish("settings", {"key": key})
        return ReadAgents(agents=_allowed(tx))

    allowed = await call.commit(write)
    await call.daemon.service(OwnNotes).load()
    return allowed


class OwnNotes:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        # By agent: the folder of its transcripts, which its memory is found from.
        self._allowed: dict[str, str] = {}
        self._found: dict[str, tuple[float, list[Folder]]] = {}
        self._loading = anyio.Lock()
        # The consent is a setting, which `cairn config` can delete.
        daemon.hub.listen("settings", self._load_soon)

    def _load_soon(self, _topic: str, _data: object) -> None:
        self._daemon.tasks.start_soon(self.load)

    async def load(self) -> None:
        with suppress(RpcError, StorageError):
            async with self._loading:  # Or an older answer could come last.
                self._allowed = await self._daemon.database.read(_allowed)
                self._found = {}

    def folders(self, project: str) -> list[Folder]:
        if not self._allowed:
            return []
        when, folders = self._found.get(project, (None, []))
        if when is None or time.monotonic() - when > FOUND_SECONDS:
            folders = [
                Folder(os.path.realpath(path), "personal", agent)
                for agent, transcripts in self._allowed.items()
                for path in AGENTS[agent].own_notes(transcripts, project, partial(_is_in, project))
            ]
            self._found[project] = time.monotonic(), folders
        return folders


def _allowed(db: Snapshot) -> dict[str, str]:
    sql = "SELECT value FROM app_settings WHERE key = ?"
    values = {name: db.value(sql, (OWN_NOTES_PREFIX + name,)) or "null" for name in AGENTS}
    folders = {name: json.loads(value) for name, value in values.items()}
    return {name: each for name, each in folders.items() if str(each).startswith("/")}


def _is_in(project: str, path: str) -> bool:
    with suppress(RpcError):
        return project_or_folder(path) == project
    return False


def feedback(index: Index) -> Iterator[InboxItem]:
    """The notes in which an agent wrote down how the user wants it to work."""
    outside = [file_id for file_id, path in index.paths().items() if is_outside(path)]
    for record in index.records(outside):
        file, owner = record.summary["file"], record.summary["owner"]
        if not owner:
            continue
        try:
            text = mask(read_text(read_file(file, NOTE_BYTES)[0])[0])[0]
            changed = datetime.fromtimestamp(os.stat(file).st_mtime, UTC)
        except (OSError, Unreadable):  # The index names it as a problem.
            continue
        front = read_front_matter(text)
        metadata = front.fields.get("metadata")
        fields = front.fields | (metadata if isinstance(metadata, dict) else {})
        body = text[front.body_start :].strip()
        # The rule comes first, and its reasons follow.
        rule = next((p for p in body.split("\n\n") if p.strip() and p[0] != "#"), None)
        if fields.get("type") == "feedback" and (rule := rule or fields.get("description")):
            yield offer(
                "note",
                key_of(str(rule)),
                text=body or str(rule),
                wording=cues.wording(str(rule)),
                reason=f"feedback in {AGENTS[owner].title}'s own memory",
                date=timestamp(changed),
                file=file,
            )
