"""Tells the moments at which the user may have said something worth keeping.

No agent reports a refusal or an interrupt. Both show in the order of its events: a call that the
user was asked about never ends, or a prompt comes with no stop before it.
"""

from dataclasses import dataclass, field
from math import sqrt

import anyio

from cairn_common.wording import counted
from cairnd.feature.daemon import Daemon
from cairnd.inbox import cues
from cairnd.inbox.history import LEAST_IF_REPEATED, SHARED_TERMS, latest_gists
from cairnd.inbox.repeats import Repeats
from cairnd.rpc.errors import RpcError
from cairnd.storage.errors import StorageError

# A turn with this score corrects the agent, though it does not begin with a "no".
LEAST_SCORE = 3.0
LEAST_WITH_A_SIGN = 2.5
LEAST_REPEATED = 2.1
# An agent that has been reminded once is not reminded again for a turn below this.
LEAST_AGAIN = 1.5
MOST_PROJECTS = 4
MOST_PROMPTS = 2000
# A prompt waits this long for the history to be read, which began when its conversation did.
WAIT_SECONDS = 0.05

WHAT_TO_DO = (
    "If that holds beyond this task, `remember` it with always=true, in the user's own words."
)


@dataclass
class Course:
    """How the main agent's turn is going."""

    # It has called a tool since the last prompt, and has not stopped.
    is_working: bool = False
    # The latest call, until it ends.
    open_call: str | None = None
    # The call that the user was asked about, until it ends, and the calls that began after it.
    asked: str | None = None
    begun_since: set[str] = field(default_factory=set)
    has_begun: bool = False
    was_reminded: bool = False

    def follow(self, moment: str, call: str) -> str | None:
        """Takes each event, and says what the user has done if this one shows it."""
        if moment in ("start", "prompt"):
            deed = "has interrupted you" if self.is_working else None
            if self.asked or (self.is_working and self.open_call):
                deed = "has stopped a tool call"
            self.is_working, self.open_call, self.asked = False, None, None
            return deed if moment == "prompt" else None
        if moment == "stop":
            self.is_working = False
        elif moment == "asking":
            self.asked, self.begun_since = self.asked or call, set()
        elif moment == "before_tool":
            self.is_working, self.open_call = True, call
            if self.asked:
                self.begun_since.add(call)
        elif moment in ("after_tool", "tool_failed"):
            self.open_call = None
            if call == self.asked:
                self.asked = None
            elif self.asked and call in self.begun_since and moment == "after_tool":
                self.asked = None
                return "has refused a tool call"
        return None

    def remind(self, deed: str) -> str:
        self.was_reminded = True
        return f"The user {deed}. {WHAT_TO_DO}"


@dataclass
class _Earlier:
    """What was said in one project, as gists by conversation. It is never stored."""

    stored: Repeats[str] = field(default_factory=lambda: Repeats(SHARED_TERMS))
    heard: Repeats[str] = field(default_factory=lambda: Repeats(SHARED_TERMS))
    prompts: int = 0
    is_outdated: bool = True
    reading: anyio.Event | None = None


class Reminders:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        # The one that was used last is last.
        self._projects: dict[str, _Earlier] = {}
        daemon.hub.listen("conversations", self._outdate)
        daemon.hub.listen("messages", self._outdate)

    def prepare(self, project: str) -> None:
        """Reads the project's history in the background, if that has changed."""
        earlier = self._earlier(project)
        if earlier.is_outdated and not earlier.reading:
            earlier.is_outdated, earlier.reading = False, anyio.Event()
            self._daemon.tasks.start_soon(self._read, project, earlier, earlier.reading)

    async def for_prompt(
        self, project: str, conversation: str, course: Course, typed: str, deed: str | None
    ) -> str | None:
        """The line for what the user typed, and for the `deed` that the prompt showed."""
        reading = cues.read(typed)
        if reading.is_bare and not reading.asks_to_remember:
            return None
        if reading.score < LEAST_IF_REPEATED:  # A question, or pasted output.
            return None
        others = await self._said_in(project, conversation, typed)
        if others and reading.score + cues.REPEATED * sqrt(others) >= LEAST_REPEATED:
            deed = f"has said much the same in {counted(others, 'earlier conversation')}"
        elif reading.asks_to_remember and reading.score >= LEAST_WITH_A_SIGN:
            deed = deed or "may want something remembered"
        elif reading.score >= (LEAST_AGAIN if reading.corrects else LEAST_SCORE):
            deed = deed or "may be correcting you"
        if not deed or (course.was_reminded and reading.score < LEAST_AGAIN):
            return None
        return course.remind(deed)

    async def _said_in(self, project: str, conversation: str, typed: str) -> int:
        earlier, gist = self._earlier(project), cues.gist(cues.wording(typed))
        if earlier.reading:
            with anyio.move_on_after(WAIT_SECONDS):
                await earlier.reading.wait()
        others = {*earlier.stored.like(gist), *earlier.heard.like(gist)} - {conversation}
        if earlier.prompts >= MOST_PROMPTS:
            earlier.heard, earlier.prompts = Repeats(SHARED_TERMS), 0
        earlier.heard.add(gist, conversation)
        earlier.prompts += 1
        return len(others)

    def _earlier(self, project: str) -> _Earlier:
        self._projects[project] = earlier = self._projects.pop(project, None) or _Earlier()
        if len(self._projects) > MOST_PROJECTS:
            del self._projects[next(iter(self._projects))]
        return earlier

    def _outdate(self, _topic: str, _data: object) -> None:
        for earlier in self._projects.values():
            earlier.is_outdated = True

    async def _read(self, project: str, earlier: _Earlier, done: anyio.Event) -> None:
        try:
            earlier.stored = await self._daemon.database.read(lambda db: latest_gists(db, project))
        except (RpcError, StorageError):
            earlier.is_outdated = True
        finally:
            earlier.reading = None
            done.set()
