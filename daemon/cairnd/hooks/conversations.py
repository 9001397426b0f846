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

    # "due" after a compaction that could not be answered with the brief at once.
    brief: str = "not given"
    # By checkout and record id: the version that was given, and the numbers of its statements.
    given: dict[str, tuple[str, list[int]]] = field(default_factory=dict)
    # By file: how it and the memory stood when its claims were last looked up. Not stored.
    files: dict[str, object] = field(default_factory=dict)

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


@dataclass
class Conversation:
    key: str
    contexts: dict[str, Context] = field(default_factory=dict)
    # By checkout: the ids of the records that its edits have made stale.
    made_stale: dict[str, list[str]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.lock = anyio.Lock()
        self.is_loaded = False
        # Staleness from before these times is not a tool's doing.
        self.last_look = time.monotonic()
        self._calls_began: dict[str, float] = {}
        self._recent: dict[str, float] = {}
        self._last_moment = ""

    def is_double(self, moment: str, event: str) -> bool:
        """Whether this very event has just come by way of another configuration."""
        now = time.monotonic()
        recent = self._recent.items() if moment == self._last_moment else ()
        self._recent = {each: at for each, at in recent if now - at < DOUBLE_SECONDS}
        self._last_moment = moment
        # A double comes once for each, so that a repeated event is not taken for one for ever.
        if self._recent.pop(event, None) is not None:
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

    def stored(self) -> str:
        contexts = {name: [each.brief, each.given] for name, each in self.contexts.items()}
        return json.dumps({"contexts": contexts, "made_stale": self.made_stale})

    async def load(self, daemon: Daemon) -> None:
        if not self.is_loaded:
            sql = "SELECT state FROM hook_conversations WHERE key = ?"
            if text := await daemon.database.read(lambda db: db.value(sql, (self.key,))):
                state = json.loads(text)
                self.contexts = {name: Context(*each) for name, each in state["contexts"].items()}
                self.made_stale = state["made_stale"]
            self.is_loaded = True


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
