"""The work of imported conversations: tool calls, edited files and tokens."""

import json
import os
from functools import cache, partial
from typing import Annotated, Any, Literal

import anyio.to_thread
from pydantic import Field

from cairn_common.checkouts import nearest_checkout
from cairnd.feature.call import Call
from cairnd.feature.checkouts import Root, find_checkout, find_project, project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask
from cairnd.workbench.events import announce
from cairnd.workbench.fields import Count, FilePath, Name, Note, StepStatus, Time, Title
from cairnd.workbench.history import deleted, edited_files, titles
from cairnd.workbench.history.conversations import masked_title, retitle
from cairnd.workbench.search.word_parts import word_parts

KEPT_CHARACTERS = 2000
SLICE_STEPS = 250

_TOKENS = ("input_tokens", "cached_tokens", "output_tokens")
_COPIED = ("source_id", "kind", "tool_name", "status", "created_at", *_TOKENS)
_SEARCHED = ("created_at", "edited", "content", "word_parts")

methods = Methods()


class ImportedStep(Params):
    source_id: Annotated[Title, Field(description="Unique over all conversations.")]
    kind: Literal["model_turn", "tool_call"]
    created_at: Time | None = None
    model: Name
    folder: Annotated[str | None, Field(description="Where the agent worked.")] = None
    tool_name: Name | None = None
    subject: Annotated[Note, Field(description="The command, pattern or address.")] = ""
    path: Annotated[str | None, Field(description="The file that it read or edited.")] = None
    is_edit: bool = False
    status: StepStatus | None = None
    output: Annotated[Note, Field(description="Of a call that failed.")] = ""
    input_tokens: Count | None = None
    cached_tokens: Annotated[Count | None, Field(description="Part of `input_tokens`.")] = None
    output_tokens: Count | None = None


class NewActivity(Params):
    source: Name
    source_id: Title
    steps: Annotated[list[ImportedStep], Field(max_length=10_000)]
    title: Annotated[Note | None, Field(description="Replaces a title of first words.")] = None
    former_titles: Annotated[
        list[Note] | None, Field(description="`title` replaces one of these too.")
    ] = None
    forked_from: Annotated[Title | None, Field(description="Its parent's `source_id`.")] = None
    keep_deleted: Annotated[bool, Field(description="Leave out what the user deleted.")] = False
    rewound: Annotated[
        list[Title] | None, Field(description="The `source_id`s of messages that were taken back.")
    ] = None


class AddedActivity(Result):
    steps_added: int


class EditQuery(Params):
    root: Root
    path: Annotated[FilePath, Field(description="A file or folder, from the checkout's top.")]
    limit: Annotated[int, Field(ge=1, le=1000)] = 5


class EditingConversation(Result):
    conversation_id: int
    title: str
    edits: int
    last_edited_at: str


class EditingConversations(Result):
    items: list[EditingConversation]


@methods.action("imports.add_activity", writes=True)
async def add_activity(call: Call, params: NewActivity) -> AddedActivity:
    """Add to an imported conversation's work. Steps that are stored already are passed over.

    Credentials are masked, and of a long text both ends are kept. If the conversation was never
    imported, nothing is stored.
    """
    rows = await anyio.to_thread.run_sync(prepared, params.steps)
    added = 0
    for start in range(0, len(rows) or 1, SLICE_STEPS):
        piece = partial(store, params=params, rows=rows[start : start + SLICE_STEPS])
        added += await call.daemon.database.write(piece, "bulk")
    return AddedActivity(steps_added=added)


@methods.read("history.edits")
def find_edits(db: Snapshot, params: EditQuery) -> EditingConversations:
    """List the imported conversations that edited a file, in any worktree, the latest first."""
    checkout = find_checkout(params.root)
    path = os.path.relpath(os.path.realpath(checkout / params.path), checkout)
    project = find_project(params.root)
    within = "(edited = {0} OR (edited > {0} || '/' AND edited < {0} || '0'))".format
    # A file that was in no checkout is stored by its absolute path.
    is_there = "edited NOT GLOB '/*'" if path == "." else within("?1")
    rows = db.all(
        f"""SELECT conversation_id, title, count(*) AS edits,
               max(activity.created_at) AS last_edited_at
           FROM activity CROSS JOIN visible_agent_runs AS run ON run.id = run_id
           JOIN visible_conversations AS conversation ON conversation.id = conversation_id
           WHERE ({is_there} AND project = ?2) OR {within("?4")}
           GROUP BY conversation_id ORDER BY last_edited_at DESC LIMIT ?3""",
        (path, project, params.limit, os.path.normpath(f"{project}/{path}")),
    )
    return EditingConversations(items=[EditingConversation(**row) for row in rows])


def prepared(steps: list[ImportedStep]) -> list[dict[str, Any]]:
    @cache
    def locate(folder: str | None) -> tuple[str, str | None] | None:
        """Its checkout and its project. A transcript may come from another machine."""
        checkout = nearest_checkout(folder) if folder and os.path.isabs(folder) else None
        return (checkout, project_or_folder(checkout)) if checkout else None

    rows = []
    for step in steps:
        row = vars(step) | {name: _kept(getattr(step, name)) for name in ("subject", "output")}
        of_file = locate(os.path.dirname(step.path)) if step.path else None
        path = step.path
        if path and of_file:
            path = edited_files.from_top(of_file[0], path, step.folder)
        # Reading a file of another repository is not working in it.
        place = of_file if step.is_edit else None
        row["project"] = (place or locate(step.folder) or (None, None))[1]
        row["edited"] = (
            _kept(path) if path and step.is_edit and step.status == "succeeded" else None
        )
        row["path"] = _kept(step.path or "")
        row["tool_name"] = step.tool_name and mask(step.tool_name)[0]
        row["content"] = "\n".join(filter(None, [row["subject"], row["path"], row["output"]]))
        row["word_parts"] = word_parts(row["content"])
        rows.append(row)
    return rows


def _kept(text: str) -> str:
    text, half = mask(text)[0].strip() if text else "", KEPT_CHARACTERS // 2
    return text if len(text) <= KEPT_CHARACTERS else f"{text[:half]}\n…\n{text[-half:]}"


def store(tx: Transaction, params: NewActivity, rows: list[dict[str, Any]]) -> int:
    source = (params.source, params.source_id)
    if params.forked_from:
        tx.execute("REPLACE INTO forks VALUES (?, ?, ?)", (*source, params.forked_from))
    conversation = tx.one(
        "SELECT * FROM visible_conversations WHERE source = ? AND source_id = ?", source
    )
    if conversation is None:
        return 0
    unwanted: set[str] = set()
    if params.keep_deleted:
        unwanted = deleted.among(tx, *source, [deleted.TITLE, *(one["source_id"] for one in rows)])
    title = "" if deleted.TITLE in unwanted else " ".join((params.title or "").split())
    if title and title != conversation["title"] and _is_outdated(tx, conversation, params):
        retitle(tx, conversation["id"], title)
        announce(tx, "conversations", "updated", conversation["id"])
    if params.rewound:
        _mark_rewound(tx, conversation["id"], params.rewound)
    known = _mend_stored(tx, rows) | unwanted
    fresh = []
    for row in rows:
        if row["source_id"] not in known:
            known.add(row["source_id"])
            fresh.append(row | {"created_at": row["created_at"] or conversation["created_at"]})
    steps = _numbered(tx, conversation, fresh)
    searchable = [
        {"id": step_id, "run_id": step["run_id"]} | {name: row[name] for name in _SEARCHED}
        for step_id, step, row in zip(
            tx.insert_all("agent_steps", steps), steps, fresh, strict=True
        )
        if row["content"]
    ]
    tx.insert_all("activity", searchable)
    return len(fresh)


def _mend_stored(tx: Transaction, rows: list[dict[str, Any]]) -> set[str]:
    """Bring the steps that are stored already up to date, and return their `source_id`s."""
    by_source = {row["source_id"]: row for row in rows}
    stored = tx.all(
        """SELECT id, source_id, output_tokens FROM agent_steps
           WHERE source_id IN (SELECT value FROM json_each(?))""",
        (json.dumps([*by_source]),),
    )
    for step in stored:
        row = by_source[step["source_id"]]
        if (row["output_tokens"] or 0) > (step["output_tokens"] or 0):
            tx.update("agent_steps", step["id"], output_tokens=row["output_tokens"])
        if row["edited"]:  # An earlier version kept a removed worktree's name in it.
            sql = """UPDATE activity SET edited = ?1 WHERE id = ?2 AND edited NOT GLOB '/*'
                     AND substr(edited, -length(?1) - 1) = '/' || ?1"""
            tx.execute(sql, (row["edited"], step["id"]))
    return {step["source_id"] for step in stored}


def _is_outdated(tx: Transaction, conversation: dict[str, Any], params: NewActivity) -> bool:
    """Whether its title is one that the user did not give it in Cairn."""
    former = [masked_title(" ".join(one.split()))[0] for one in params.former_titles or ()]
    return conversation["title"] in [titles.opening(tx, conversation["id"]), *former]


def _mark_rewound(tx: Transaction, conversation_id: int, source_ids: list[str]) -> None:
    marked = tx.column(
        """INSERT OR IGNORE INTO rewound_messages SELECT id FROM messages
           WHERE conversation_id = ? AND source_id IN (SELECT value FROM json_each(?))
           RETURNING id""",
        (conversation_id, json.dumps(source_ids)),
    )
    for message_id in marked:
        text = tx.value("SELECT content FROM messages WHERE id = ?", (message_id,))
        titles.drop_quote(tx, conversation_id, text)
        announce(tx, "messages", "updated", message_id, conversation_id=conversation_id)


def _numbered(
    tx: Transaction, conversation: dict[str, Any], rows: list[dict[str, Any]]
) -> list[dict[str, Any]]:
    """The rows of `agent_steps`, each at the end of the run of its project and model."""
    runs: dict[tuple[str | None, str], dict[str, Any]] = {}
    steps = []
    for row in rows:
        key = (row["project"] or conversation["workspace_root"], row["model"])
        if key not in runs:
            runs[key] = _run(tx, conversation["id"], *key, row["created_at"])
        run = runs[key]
        run["total_steps"] += 1
        run["finished_at"] = max(run["finished_at"], row["created_at"])
        arguments = {name: row[name] for name in ("subject", "path") if row[name]}
        step = {
            "run_id": run["id"],
            "seq": run["total_steps"],
            "arguments": json.dumps(arguments, ensure_ascii=False) if arguments else None,
            "observation": row["output"] or None,
        }
        steps.append(step | {name: row[name] for name in _COPIED})
    for run in runs.values():
        tx.update("agent_runs", run["id"], finished_at=run["finished_at"])
    return steps


def _run(
    tx: Transaction, conversation_id: int, project: str | None, model: str, time: str
) -> dict[str, Any]:
    """It is made if there is none."""
    of_run = {"conversation_id": conversation_id, "project": project, "model": model}
    run = tx.one(
        """SELECT id, total_steps, finished_at FROM visible_agent_runs
           WHERE conversation_id = :conversation_id AND +project IS :project AND model = :model
           AND is_imported""",
        of_run,
    )
    if run:
        return run
    ended = {"status": "completed", "started_at": time, "finished_at": time}
    run_id = tx.insert("agent_runs", **of_run, **ended, mode="supervised", is_imported=True)
    return {"id": run_id, "total_steps": 0, "finished_at": time}
