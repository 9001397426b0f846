"""What each of an agent's conversations has been given, so that nothing is given twice."""

import json
import time
from collections import OrderedDict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta

import anyio

from cairnd.feature.daemon import Daemon
from cairnd.feature.models import timestamp
from cairnd.hooks.reminder import Course
from cairnd.hooks.wording import Entry
from cairnd.storage.connection import Transaction

MOST_IN_MEMORY = 200
MOST_OPEN_CALLS = 64
KEPT_FOR = timedelta(days=30)
# Two configurations that name the hook run it within this time of each other.
DOUBLE_SECONDS = 2.0


@dataclass
class Context:
    """One window of context: the main agent's, or a subagent's."""

    is_briefed: bool = False
    # By checkout and record id: the version that was given, and the numbers of its statements.
    given: dict[str, tuple[str, list[int]]] = field(default_factory=dict)
    # The checkouts whose brief it has had. An editor may have several open.
    briefed: list[str] = field(default_factory=list)
    # By file: how it and the memory stood when its claims were last looked up. Not stored.
    files: dict[str, object] = field(default_factory=dict)
    # By checkout and file id: the turn to stale that it was last told of. Not stored.
    noticed: dict[tuple[str, int], float] = field(default_factory=dict)

    def news(self, root: str, entries: Iterable[Entry]) -> list[Entry]:
        """The entries, less what was given before."""
        unseen = []
        for entry in entries:
            seen = self._seen(root, entry)
            if statements := [each for each in entry.statements if each.number not in seen]:
                unseen.append(replace(entry, statements=statements))
        return unseen

    def note_given(self, root: str, entry: Entry) -> None:
        numbers = {*self._seen(root, entry), *(each.number for each in entry.statements)}
        self.given[f"{root}\n{entry.id}"] = entry.version, sorted(numbers)

    def has_had(self, root: str, entry: Entry) -> bool:
        return bool(self._seen(root, entry))

    def _seen(self, root: str, entry: Entry) -> list[int]:
        version, numbers = self.given.get(f"{root}\n{entry.id}", ("", []))
        return numbers if version == entry.version else []


@dataclass(eq=False)
class Change:
    """A tool call that may have changed files in a checkout: these, or with none any."""

    subagent: str
    root: str
    paths: list[str]
    began: float
    # Those that it is known to edit.
    named: list[str]
    # False for a command such as `git pull`. The agent is told what that did, and need not mend it.
    is_own: bool = True
    # It left a command running, so what changes until the turn ends may be its doing.
    runs_on: bool = False


@dataclass
class Conversation:
    key: str
    contexts: dict[str, Context] = field(default_factory=dict)
    # By checkout: the ids of the records that its edits have made stale.
    made_stale: dict[str, list[str]] = field(default_factory=dict)
    # Those of them that it has been sent back for, at a stop.
    sent_back: dict[str, list[str]] = field(default_factory=dict)
    # Its next stop then goes through, whatever it has done meanwhile.
    is_sent_back: bool = False

    def __post_init__(self) -> None:
        self.lock = anyio.Lock()
        self.course = Course()
        # The state as it was last stored. None until it is loaded.
        self._stored: str | None = None
        # Staleness from before these times is not a tool's doing.
        self.last_look = time.monotonic()
        self._calls_began: dict[str, float] = {}
        # One stays until a hook has had the time to say what it made stale.
        self.changes: list[Change] = []
        self._recent: dict[tuple[str, int], float] = {}
        self._last_moments: dict[str, str] = {}

    def is_double(self, subagent: str, moment: str, call_id: str, content: object) -> bool:
        """Whether this very event has just come by way of another configuration."""
        now = time.monotonic()
        self._recent = {each: at for each, at in self._recent.items() if now - at < DOUBLE_SECONDS}
        event = moment, hash((subagent, call_id or content))
        # Without an id, the same event after one of another kind is a new one.
        follows = self._last_moments.get(subagent) == moment
        self._last_moments[subagent] = moment
        if event in self._recent and (call_id or follows):
            return True
        self._recent[event] = now
        return False

    def begin_call(self, call: str) -> None:
        self._calls_began[call] = self.last_look
        if len(self._calls_began) > MOST_OPEN_CALLS:  # A refused call never ends.
            del self._calls_began[next(iter(self._calls_began))]

    def end_call(self, call: str) -> float:
        """When it began."""
        return self._calls_began.pop(call, self.last_look)

    def unstored_state(self) -> str | None:
        """The state if it has changed, which the caller now stores."""
        before, self._stored = self._stored, self._state()
        return None if self._stored == before else self._stored

    async def load(self, daemon: Daemon) -> None:
        if self._stored is not None:
            return
        sql = "SELECT state FROM hook_conversations WHERE key = ?"
        text = await daemon.database.read(lambda db: db.value(sql, (self.key,)))
        if self._stored is None:  # Or another hook was quicker.
            if text:
                state = json.loads(text)
                self.contexts = {name: Context(*each) for name, each in state["contexts"].items()}
                self.made_stale = state["made_stale"]
                self.sent_back, self.is_sent_back = state.get("sent_back", [{}, False])
            self._stored = self._state()

    def _state(self) -> str:
        contexts = {name: [c.is_briefed, c.given, c.briefed] for name, c in self.contexts.items()}
        state = {"contexts": contexts, "made_stale": self.made_stale}
        return json.dumps(state | {"sent_back": [self.sent_back, self.is_sent_back]})


class Conversations:
    def __init__(self) -> None:
        self._known: OrderedDict[str, Conversation] = OrderedDict()

    def get(self, agent: str, conversation_id: str) -> Conversation:
        key = f"{agent} {conversation_id}"
        if key not in self._known:
            self._known[key] = Conversation(key)
            if len(self._known) > MOST_IN_MEMORY:
                self._known.popitem(last=False)
        self._known.move_to_end(key)
        return self._known[key]


def store(tx: Transaction, key: str, state: str) -> None:
    sql = "INSERT OR REPLACE INTO hook_conversations (key, state, updated_at) VALUES (?, ?, ?)"
    tx.execute(sql, (key, state, timestamp()))


async def forget_old_conversations(daemon: Daemon) -> None:
    old = "FROM hook_conversations WHERE updated_at < ?"
    before = (timestamp(datetime.now(UTC) - KEPT_FOR),)
    if await daemon.database.read(lambda db: db.value(f"SELECT 1 {old}", before)):
        await daemon.database.write(lambda tx: tx.execute(f"DELETE {old}", before).rowcount, "bulk")
