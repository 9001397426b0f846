"""A run's append-only events: `events.*`, and the topic that follows them."""

import json
from collections.abc import Sequence
from contextlib import closing
from typing import Annotated, Any

from pydantic import Field
from pydantic_core import to_json

from cairnd.feature.declare import Methods, Topic
from cairnd.feature.models import Params, Result, timestamp
from cairnd.pipelines.rules.entries import EventType
from cairnd.pipelines.rules.steps import Amount
from cairnd.rpc.errors import InvalidParams, Limit, NotFound
from cairnd.storage.connection import Snapshot, Transaction
from cairnd.text.secrets import mask

PAYLOAD_CHARS = 1 << 20
# A page stops early at this size, so that large payloads cannot make a reply too big to send.
PAGE_CHARS = 2 << 20
REPLAYED_AT_ONCE = 500

_RUN_OF_EVENT = "SELECT run_id FROM events WHERE id = ?"
_PAGE_QUERY = (
    "SELECT id, phase, attempt, parent_id, type, name, tokens, cost_micro_usd, created_at,"
    " payload_json FROM events WHERE run_id = ? AND id > ? ORDER BY id LIMIT ?"
)

methods = Methods()


class NewEvent(Params):
    type: EventType
    name: str = Field(default="", max_length=1000)
    payload: Any = None
    phase: str | None = Field(default=None, description="It joins this phase's current attempt.")
    parent_id: int | None = Field(default=None, description="An earlier event of the run.")
    tokens: Amount | None = None
    cost_micro_usd: Amount | None = None


class AppendEvents(Params):
    run_id: int
    events: list[NewEvent] = Field(min_length=1, max_length=10_000)


class EventsAppended(Result):
    count: int
    cursor: int = Field(description="The last event's id. The ids of one call are consecutive.")
    redactions: int


class ListEvents(Params):
    run_id: int
    after: Annotated[int, Field(ge=0, description="The `cursor` of the last page.")] = 0
    limit: Annotated[int, Field(ge=1, le=10_000)] = 500


class TraceEvent(Result):
    id: int
    run_id: int
    phase: str | None
    attempt: int | None
    parent_id: int | None
    type: EventType
    name: str
    payload: Any
    tokens: int | None
    cost_micro_usd: int | None
    created_at: str


class EventPage(Result):
    events: list[TraceEvent]
    cursor: int = Field(description="The last event's id, or `after` when there is none yet.")


@methods.write("events.append")
def append_events(tx: Transaction, params: AppendEvents) -> EventsAppended:
    """Add events to a run's trace, all or none. Their tokens and cost join the run's totals.

    A run that has ended still takes events, since an agent's last bill can arrive after a kill.
    A payload may have up to 1,048,576 characters.
    """
    _require_run(tx, params.run_id)
    return append(tx, params.run_id, params.events)


@methods.read("events.list")
def list_events(db: Snapshot, params: ListEvents) -> EventPage:
    """A run's events in order, after a cursor. Only an empty page means that none is left."""
    events = _page(db, params.run_id, params.after, params.limit)
    return EventPage(events=events, cursor=events[-1].id if events else params.after)


def append(tx: Transaction, run_id: int, events: Sequence[NewEvent]) -> EventsAppended:
    now, rows = timestamp(), []
    attempts: dict[str | None, int | None] = {None: None}
    redactions = tokens = cost = 0
    for index, event in enumerate(events):
        if event.phase not in attempts:
            attempts[event.phase] = _attempt(tx, run_id, event.phase, index)
        parent = event.parent_id
        if parent is not None and tx.value(_RUN_OF_EVENT, (parent,)) != run_id:
            raise InvalidParams(f"events.{index}.parent_id", f"run {run_id} has no event {parent}")
        name, in_name = mask(event.name)
        payload, in_payload = (
            ("{}", 0) if event.payload is None else mask(to_json(event.payload).decode())
        )
        if len(payload) > PAYLOAD_CHARS:
            raise Limit(f"events.{index}.payload: over {PAYLOAD_CHARS} characters of JSON")
        redactions += in_name + in_payload
        tokens += event.tokens or 0
        cost += event.cost_micro_usd or 0
        place = (run_id, event.phase, attempts[event.phase], event.parent_id)
        rows.append((*place, event.type, name, event.tokens, event.cost_micro_usd, now, payload))
    tx.executemany("INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", rows)
    cursor = tx.value("SELECT last_insert_rowid()")
    if tokens or cost:
        tx.execute(
            "UPDATE runs SET total_tokens = total_tokens + ?,"
            " total_cost_micro_usd = total_cost_micro_usd + ? WHERE id = ?",
            (tokens, cost, run_id),
        )
    tx.publish(f"run:{run_id}")
    return EventsAppended(count=len(rows), cursor=cursor, redactions=redactions)


def _require_run(db: Snapshot, run_id: int) -> None:
    if not db.value("SELECT 1 FROM runs WHERE id = ? AND NOT deleting", (run_id,)):
        raise NotFound(f"there is no run {run_id}")


def _attempt(db: Snapshot, run_id: int, phase: str | None, index: int) -> int:
    attempt: int | None = db.value(
        "SELECT attempt FROM phases WHERE run_id = ? AND name = ?", (run_id, phase)
    )
    if attempt is None:
        raise InvalidParams(f"events.{index}.phase", f"run {run_id} has no phase {phase!r}")
    return attempt


def _page(db: Snapshot, run_id: int, after: int, limit: int) -> list[TraceEvent]:
    _require_run(db, run_id)
    events, size = [], 0
    with closing(db.each(_PAGE_QUERY, (run_id, after, limit))) as rows:
        for row in rows:
            payload = row.pop("payload_json")
            events.append(TraceEvent(**row, run_id=run_id, payload=json.loads(payload)))
            size += len(payload) + len(row["name"])
            if size > PAGE_CHARS:
                break
    return events


def _replay(db: Snapshot, key: str, after: int) -> list[tuple[int, object]]:
    if not (key.isascii() and key.isdigit() and len(key) < 19 and key[0] != "0"):
        raise InvalidParams("topics", "name a run by its id, as in run:12")
    return [(event.id, event) for event in _page(db, int(key), after, REPLAYED_AT_ONCE)]


RUN_TOPIC = Topic(
    "run",
    "`run:ID` is a run's events, from the cursor `after` on, with no gap and no repeat."
    " The `log` event named `run_end` marks its end.",
    _replay,
)
