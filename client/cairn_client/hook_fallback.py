"""What a hook does when the daemon has not answered it.

It starts the daemon if that is worth it, and asks once more. Failing that, it tells the user that
their rules were not applied. Both need the agent's dialect, so here the client reads the payload.
"""

import os
import sys
import time
from signal import ITIMER_REAL, SIGALRM, setitimer, signal
from typing import NoReturn

from cairn_agents import HOOKED
from cairn_agents.base import HookedAgent, Json
from cairn_client.client import Client
from cairn_common.checkouts import may_have_memory
from cairn_common.places import Places, locate
from cairn_common.version import VERSION

USAGE = f"usage: cairn hook {{{','.join(HOOKED)}}} [--home DIR]"
RULE_MOMENTS = ("before_tool", "asking")
TOO_LATE = "the daemon did not answer in time"
# For a daemon that is on its way, while rules are at stake. Agents give a hook five seconds.
LONGER_SECONDS = 4.5
# What `cairn doctor` gives a hook. It is no event, so the daemon refuses it and it ends up here.
PROBE = '"cairn doctor"'
PROBE_ANSWER = "Cairn's hook answers for "


class Fallback:
    def __init__(self, cwd: str, began: float, ends_at: float) -> None:
        self._cwd, self._began, self._ends_at = cwd, began, ends_at
        # The agent and its event, while the user's rules are at stake.
        self._judging: tuple[HookedAgent, str] | None = None

    def run(self, name: str, home: str, payload: str) -> NoReturn:
        if name not in HOOKED:
            _exit_with("", f"cairn hook: {USAGE}\n")
        if payload.strip() == PROBE:
            _exit_with(f"{PROBE_ANSWER}{home}\n")
        agent = HOOKED[name]
        try:
            if (found := agent.read(payload, self._cwd, self._ends_at)) is None:
                _exit_with("")
            event, params = found
            agent = HOOKED[params["agent"]]
            if params["moment"] in RULE_MOMENTS and locate(home).database.exists():
                self._judging = agent, event
                if not _was_serving(locate(home), self._began):
                    self._ends_at = self._began + LONGER_SECONDS
            _exit_with(agent.reply(event, self._ask(home, params)))
        except BaseException as error:
            self._give_up(str(error) or type(error).__name__)

    def _ask(self, home: str, params: Json) -> Json:
        if (seconds := self._ends_at - time.time()) <= 0:
            self._give_up(TOO_LATE)
        # The handler exits, since an exception would kill a daemon that is being launched.
        signal(SIGALRM, lambda *_: self._give_up(TOO_LATE))
        setitimer(ITIMER_REAL, seconds)
        is_worth_a_start = bool(self._judging or may_have_memory(params["cwd"], home))
        cairn = Client(home, start=is_worth_a_start)
        return dict(cairn.call("hooks.handle", params))

    def _give_up(self, reason: str) -> NoReturn:
        reason = " ".join(reason.split())[:200]
        if self._judging is None:
            # Gemini CLI reads stderr in place of an empty stdout, and shows it to the user.
            _exit_with("", f"cairn hook: {reason}\n" if sys.stderr.isatty() else "")
        agent, event = self._judging
        notice = f"Cairn's permission rules were not applied: {reason}. See `cairn doctor`."
        _exit_with(agent.reply(event, {"notice": notice}))


def _was_serving(places: Places, since: float) -> bool:
    """False for a daemon that has yet to start, is starting, or is being replaced."""
    noted = places.noted_daemon()
    try:
        is_ready = places.is_locked() and places.ready_note.stat().st_mtime < since
    except OSError:
        return False
    return is_ready and noted is not None and noted[1] == VERSION


def _exit_with(output: str, complaint: str = "") -> NoReturn:
    """At once: a daemon that this hook has launched goes on starting."""
    try:
        setitimer(ITIMER_REAL, 0)
        print(output, end="", flush=True)
        print(complaint, end="", file=sys.stderr, flush=True)
    finally:
        os._exit(0)
