"""Lists what waits for the user, and carries out what they decide."""

import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Annotated, get_args

from pydantic import Field

from cairn_agents import AGENTS
from cairn_common.checkouts import is_checkout
from cairnd.feature.call import Call
from cairnd.feature.checkouts import Root, project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import Params, Result
from cairnd.feature.tally import Tally
from cairnd.inbox import cues, history, own_notes, upkeep
from cairnd.inbox.history import Saying
from cairnd.inbox.items import Action, InboxItem, Kind, Repeat, offer
from cairnd.inbox.repeats import Repeats
from cairnd.memory.answers.models import Reading
from cairnd.memory.answers.view import complete_view
from cairnd.memory.index.reads import Index
from cairnd.memory.instructions.standing import instructions
from cairnd.memory.outside import Audience
from cairnd.memory.watching.registry import Registry
from cairnd.memory.writing import create, moving, parts, update
from cairnd.rpc.errors import InvalidParams, NotFound
from cairnd.storage.connection import Snapshot, Transaction

MOST_REPEATS = 20
TEXT_CHARACTERS = 4000
READ_SECONDS = 60
MOST_PROJECTS = 20

_KINDS: list[Kind] = [*get_args(Kind)]
_AUDIENCES: dict[Action, Audience] = {"keep": "personal", "share": "team", "globalize": "global"}
_SAID_WHILE = {"refused": "said on refusing a tool", "interrupted": "said on interrupting"}

methods = Methods()


class InboxQuery(Reading):
    limit: Annotated[int, Field(ge=0, le=100_000)] = 20
    kinds: list[Kind] | None = Field(default=None, description="By default all.")


class Inbox(Result):
    project: str
    items: list[InboxItem]
    total: int
    counts: dict[Kind, int] = Field(description="The total, by kind.")


class WaitingQuery(Params):
    root: Root | None = Field(default=None, description="By default, see `projects`.")


class Waiting(Result):
    projects: dict[str, int] = Field(
        description="How many items each has, if any. Without `root`: what was said in the 20"
        " projects on this machine with the latest history."
    )


class Decision(Params):
    root: Root
    id: Annotated[str, Field(description="An item's.")]
    action: Action = Field(
        description="One of the item's `actions`. `keep`, `share` and `globalize` make it a"
        " personal, a team's and a global instruction. `dismiss` deletes an agent's instruction,"
        " and leaves any other record as it is."
    )
    wording: parts.Text | None = Field(default=None, description="In place of the item's.")
    references: dict[str, str] = Field(
        default={}, description="For `narrow`, by source id: what it is to cite."
    )


class Decided(Result):
    id: str
    action: Action
    record_id: str | None = Field(description="The record that was written, changed or deleted.")


@dataclass
class Listed:
    """What a decision needs of the sayings that were listed last, since ranking anew is slow."""

    project: str = ""
    # By item id: its message's id, and the keys of all its turns.
    sayings: dict[str, tuple[int, set[str]]] = field(default_factory=dict)


@methods.action("inbox.list", writes=False)
async def list_items(call: Call, params: InboxQuery) -> Inbox:
    """What waits for the user, best first: words that may be worth keeping, and upkeep.

    What was kept or dismissed never comes again, nor does what an instruction already says.
    """
    project, kinds = _project(params.root), params.kinds or _KINDS
    others, standing = await _of_memory(call, params.root, kinds)

    def read(db: Snapshot) -> tuple[Inbox, dict[str, tuple[int, set[str]]]]:
        decided = _decided(db, project)
        sayings = _open_sayings(db, project, decided, standing) if "said" in kinds else []
        rest = [item for item in others if history.key_of(item.id) not in decided]
        offered: list[InboxItem | Saying] = [*rest, *sayings]
        best = sorted(offered, key=lambda each: -each.score)[: params.limit]
        items = [_said(db, each) if isinstance(each, Saying) else each for each in best]
        counts = +Counter([item.kind for item in rest]) + Counter[Kind]({"said": len(sayings)})
        inbox = Inbox(project=project, items=items, total=counts.total(), counts=counts)
        return inbox, {_id_of(each): _essentials(each) for each in best if isinstance(each, Saying)}

    inbox, sayings = await call.daemon.database.read(read, READ_SECONDS)
    if sayings:
        call.daemon.provide(Listed(project, sayings))
    return inbox


@methods.action("inbox.waiting", writes=False)
async def waiting(call: Call, params: WaitingQuery) -> Waiting:
    """How much waits, for a line at the end of another command."""
    if params.root:
        inbox = await list_items(call, InboxQuery(root=params.root, limit=0))
        return Waiting(projects={inbox.project: inbox.total} if inbox.total else {})
    sql = """SELECT workspace_root FROM visible_conversations WHERE workspace_root NOT NULL
             GROUP BY workspace_root ORDER BY max(updated_at) DESC"""
    known = await call.daemon.database.read(lambda db: db.column(sql))
    totals = {}
    for project in [each for each in known if is_checkout(each)][:MOST_PROJECTS]:
        # Nobody has asked to watch the project, so its memory is read only if that is at hand.
        is_watched = project in call.daemon.service(Registry).checkouts
        standing = (await _of_memory(call, project, []))[1] if is_watched else Repeats[str](1)

        def count(db: Snapshot, project: str = project, standing: Repeats[str] = standing) -> int:
            return len(_open_sayings(db, project, _decided(db, project), standing))

        totals[project] = await call.daemon.database.read(count, READ_SECONDS)
    return Waiting(projects={project: total for project, total in totals.items() if total})


@methods.action("inbox.decide", writes=True)
async def decide(call: Call, params: Decision) -> Decided:
    """Keep, share, dismiss, retire or narrow an item, for good. This is for a person to call."""
    project = _project(params.root)
    item, keys = await _find(call, params, project)
    if params.action not in item.actions:
        raise InvalidParams("action", f"for this item it is one of {', '.join(item.actions)}")
    # The receipt is that of the decision, and not that of the record's write.
    record_id = await _carry_out(replace(call, attempt=None), params, item)

    def note(tx: Transaction) -> Decided:
        tx.executemany(
            "INSERT OR IGNORE INTO inbox_decisions VALUES (?, ?)", [(project, key) for key in keys]
        )
        return Decided(id=item.id, action=params.action, record_id=record_id)

    return await call.commit(note)


async def _find(call: Call, params: Decision, project: str) -> tuple[InboxItem, set[str]]:
    """The item, and the keys that keep it from coming again."""
    kind = next((each for each in _KINDS if params.id.startswith(f"{each}:")), None)
    listed = call.daemon.service(Listed)

    def said(db: Snapshot) -> tuple[InboxItem, set[str]] | None:
        known = listed.sayings if listed.project == project else {}
        if params.id not in known:
            sayings = history.sayings(db, project)
            known = {_id_of(e): _essentials(e) for e in sayings if _id_of(e) == params.id}
        message_id, keys = known.get(params.id, (0, set()))
        if (text := _text_of(db, message_id)) is None or keys & _decided(db, project):
            return None
        fields = {"text": text, "wording": cues.wording(text), "reason": "", "score": 0}
        return offer("said", params.id.removeprefix("said:"), **fields), keys

    if kind == "said" and (found := await call.daemon.database.read(said, READ_SECONDS)):
        return found
    for item in (await _of_memory(call, params.root, [kind] if kind else []))[0]:
        if item.id == params.id:
            # An agent's instruction needs no key: it is confirmed or deleted, and its id is free.
            return item, set() if kind in ("proposed", "kept") else {history.key_of(item.id)}
    raise NotFound(f"there is no item {params.id[:200]!r} in the inbox; list it again")


async def _carry_out(call: Call, params: Decision, item: InboxItem) -> str | None:
    root, action, audience = params.root, params.action, _AUDIENCES.get(params.action)
    if audience and not item.record_id:
        return await _instruct(call, root, params.wording or item.wording or item.text, audience)
    if not item.record_id:
        return None
    record = {"root": root, "id": item.record_id}
    if audience:
        confirmation = record | {"title": params.wording, "audience": audience}
        await moving.confirm(call, moving.ConfirmInstruction.model_validate(confirmation))
    elif action == "narrow":
        if not params.references:
            raise InvalidParams("references", "say what a source is to cite")
        narrower = record | {"references": params.references}
        await update.reaffirm(call, update.ReaffirmRecord.model_validate(narrower))
    elif action == "retire" and item.duplicate_of:
        successor = record | {"by": item.duplicate_of}
        await create.supersede(call, create.SupersedeRecord.model_validate(successor))
    elif action == "retire":
        await update.update(
            call, update.UpdateRecord.model_validate(record | {"status": "superseded"})
        )
    elif item.kind in ("proposed", "kept"):
        await update.delete(call, update.RecordAsRead.model_validate(record))
    else:
        return None
    return item.record_id


async def _instruct(call: Call, root: str, text: str, audience: Audience) -> str:
    """If a kill came between the record and the decision, `create` finds that record."""
    new = create.CreateRecord(root=root, title=text, always=True, audience=audience)
    return (await create.create(call, new)).id


async def _of_memory(
    call: Call, root: str, kinds: list[Kind]
) -> tuple[list[InboxItem], Repeats[str]]:
    """The items of these kinds that come from records and notes, and the instructions' gists."""
    standing: Repeats[str] = Repeats(history.SHARED_TERMS)

    def read(index: Index) -> list[InboxItem]:
        items = [*_by_agents(index, standing)]
        if "note" in kinds:
            items += [n for n in own_notes.feedback(index) if not _is_in(standing, n.wording or "")]
        if {"duplicate", "reaffirmed", "unused"} & {*kinds}:
            items += upkeep.offers(index, _project(root))
        return [item for item in items if item.kind in kinds]

    try:
        view = await complete_view(call, root)
    except NotFound:  # History outlives checkouts.
        return [], standing
    await call.daemon.service(Tally).store()
    return await view.read(read, READ_SECONDS), standing


def _by_agents(index: Index, standing: Repeats[str]) -> Iterator[InboxItem]:
    """It also adds every instruction to `standing`."""
    for record in instructions(index):
        summary, instruction = record.summary, record.summary["instruction"]
        standing.add(cues.gist(instruction["text"]), record.id)
        agent = instruction["kept_by"]
        if summary["audience"] != "personal" or not (agent or instruction["waiting"]):
            continue
        by = f"by {AGENTS[agent].title if agent in AGENTS else 'an agent'}"
        reason = f"kept {by} from your words, and in force"
        if instruction["waiting"]:
            reason = f"proposed {by}, and not in force"
        if instruction["replaces"]:
            reason += f"; it replaces {instruction['replaces']}"
        if instruction["paths"]:
            reason += f"; for {', '.join(instruction['paths'])}"
        yield offer(
            "proposed" if instruction["waiting"] else "kept",
            record.id,
            text=instruction["text"],
            wording=instruction["text"],
            reason=reason,
            date=summary["created"],
            record_id=record.id,
            file=summary["file"],
        )


def _is_in(standing: Repeats[str], text: str) -> bool:
    return any(standing.like(cues.gist(text)))


def _open_sayings(
    db: Snapshot, project: str, decided: set[str], standing: Repeats[str]
) -> list[Saying]:
    return [
        saying
        for saying in history.sayings(db, project)
        if not (decided and saying.keys() & decided) and not any(standing.like(saying.gist))
    ]


def _said(db: Snapshot, saying: Saying) -> InboxItem:
    first, *others = saying.turns
    reasons = [_SAID_WHILE.get(first.circumstance or "")]
    if saying.conversations > 1:
        reasons.append(f"said in {saying.conversations:,} conversations")
    latest = sorted(others, key=lambda turn: turn.time, reverse=True)[:MOST_REPEATS]
    return offer(
        "said",
        history.key_of(first.text),
        text=_text_of(db, first.message_id),
        wording=saying.wording,
        reason="; ".join(filter(None, reasons)) or "said once",
        score=round(saying.score, 2),
        date=first.time,
        doing=history.doing(db, first),
        conversations=saying.conversations,
        conversation_id=first.conversation_id,
        message_id=first.message_id,
        repeats=[Repeat(date=turn.time, **turn._asdict()) for turn in latest],
    )


def _id_of(saying: Saying) -> str:
    return f"said:{history.key_of(saying.turns[0].text)}"


def _essentials(saying: Saying) -> tuple[int, set[str]]:
    return saying.turns[0].message_id, saying.keys()


def _text_of(db: Snapshot, message_id: int) -> str | None:
    sql = "SELECT substr(content, 1, ?) FROM visible_messages WHERE id = ?"
    text: str | None = db.value(sql, (TEXT_CHARACTERS, message_id))
    return text


def _decided(db: Snapshot, project: str) -> set[str]:
    return set(db.column("SELECT key FROM inbox_decisions WHERE project = ?", (project,)))


def _project(root: str) -> str:
    return project_or_folder(root) or os.path.normpath(root)
