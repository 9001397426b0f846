"""`cairn hook AGENT`: turns an agent's payload into a call, and the answer into its dialect.

It runs at every step of an agent, and must never be in the way. So it imports little, gives up
after two seconds, and exits with 0 whatever happens: to most agents, 2 means "block".
"""

import json
import os
import sys
import time
from contextlib import suppress
from signal import ITIMER_REAL, SIGALRM, setitimer, signal
from typing import Any, NoReturn

from cairn_client.agents.dialects import DIALECTS, Dialect
from cairn_common.characters import storable
from cairn_common.checkouts import MEMORY_FOLDER
from cairn_common.connection import Connection
from cairn_common.places import Places, locate

# With Python's own start, the process ends within two seconds.
DEADLINE_SECONDS = 1.8
# For the answer to travel and be printed.
MARGIN_SECONDS = 0.2
PROMPT_CHARACTERS = 20_000
USAGE = f"usage: cairn hook {{{','.join(DIALECTS)}}} [--home DIR]"
RULE_MOMENTS = ("before_tool", "asking")
# The text that a tool writes is long, and nothing here depends on it.
_UNUSED_INPUT = {"content", "contents", "file_text", "old_string", "new_string", "new_source"}
_TOUCH = os.O_WRONLY | os.O_CREAT | os.O_TRUNC

Json = dict[str, Any]


def main(arguments: list[str]) -> NoReturn:
    hook = Hook()
    signal(SIGALRM, lambda *_: hook.give_up("the daemon did not answer in time"))
    setitimer(ITIMER_REAL, DEADLINE_SECONDS)
    try:
        _exit_with(hook.run(arguments))
    except BaseException as error:
        hook.give_up(str(error) or type(error).__name__)


class Hook:
    def __init__(self) -> None:
        self._ends_at = time.monotonic() + DEADLINE_SECONDS
        # Set while the user's rules are at stake.
        self._judging: Dialect | None = None

    def run(self, arguments: list[str]) -> Json:
        match [word for word in arguments if word != "--json"]:
            case [agent] if agent in DIALECTS:
                places = locate()
            case [agent, "--home", home] | ["--home", home, agent] if agent in DIALECTS:
                places = locate(home)
            case _:
                raise ValueError(USAGE)
        dialect = DIALECTS[agent]
        payload = json.loads(sys.stdin.buffer.read())
        event = payload.get("hook_event_name")
        # Cursor also runs Claude Code's hooks, with payloads of its own.
        if event not in dialect.events or ("cursor_version" in payload and agent != "cursor"):
            return {}
        if event in dialect.matchers and payload.get("trigger") != dialect.matchers[event]:
            return {}
        params = _params(agent, dialect, payload)
        has_memory = _is_below_a_memory(params["cwd"])
        if params["moment"] in RULE_MOMENTS and os.path.exists(f"{places.home_name}/cairn.db"):
            self._judging = dialect
        if (connection := Connection.attempt(places)) is None:
            if not (has_memory or self._judging):
                return {}
            from cairn_client.launch import start_daemon

            connection = start_daemon(places)
        if has_memory:
            with suppress(OSError):
                os.close(os.open(run_note(places, agent), _TOUCH, 0o600))
        answer = self._ask(connection, params)
        if answer["effect"]:
            return dialect.decision(event, answer["effect"], answer["reason"])
        context = dialect.context(event, answer["context"]) if answer["context"] else {}
        return context | (dialect.notice(answer["notice"]) if answer["notice"] else {})

    def _ask(self, connection: Connection, params: Json) -> Any:
        params["wait_ms"] = max(int((self._ends_at - time.monotonic() - MARGIN_SECONDS) * 1000), 0)
        params["sent_at"] = time.time()
        request = {"jsonrpc": "2.0", "id": 1, "method": "hooks.handle", "params": params}
        reply = connection.ask(request, None, print)
        if error := reply.get("error"):
            is_old = error["code"] == -32601
            raise RuntimeError("run `cairn restart`" if is_old else error["message"])
        return reply["result"]

    def give_up(self, reason: str) -> NoReturn:
        reason = " ".join(reason.split())[:200]
        if self._judging is None:
            _exit_with({}, f"cairn hook: {reason}\n")
        notice = f"Cairn's permission rules were not applied: {reason}. See `cairn doctor`."
        _exit_with(self._judging.notice(notice))


def _params(agent: str, dialect: Dialect, payload: Json) -> Json:
    def text(*keys: str, most: int = 200) -> str:
        found = (payload[key] for key in keys if payload.get(key))
        return storable(str(next(found, ""))[:most])

    moment = dialect.events[payload["hook_event_name"]]
    # Cursor names the project, and runs a user's hooks in a folder of its own.
    roots = payload.get("workspace_roots") or [os.curdir]
    arguments = payload.get("tool_input")
    return {
        "agent": agent,
        "moment": moment,
        "conversation": text("conversation_id", "session_id"),
        "subagent": text("agent_id"),
        "cwd": os.path.abspath(text("cwd", most=4096) or roots[0]),
        "source": text("source"),
        "prompt": text("prompt", most=PROMPT_CHARACTERS) if moment == "prompt" else "",
        "tool": text("tool_name"),
        "input": _texts_in(arguments) if isinstance(arguments, dict) else {},
        "call_id": text("tool_use_id"),
        "can_ask": dialect.can_ask,
    }


def _texts_in(arguments: Json) -> Json:
    """The daemon refuses a NUL or half an emoji, and a refusal would let the call pass."""
    texts: Json = {}
    for key in sorted(arguments.keys() - _UNUSED_INPUT):
        if isinstance(value := arguments[key], str):
            texts[storable(key)] = storable(value)
        elif isinstance(value, list):
            texts[storable(key)] = [storable(item) for item in value if isinstance(item, str)]
    return texts


def _is_below_a_memory(folder: str) -> bool:
    """Enough to know whether a daemon is worth starting. The daemon knows whose memory it is."""
    above = os.path.dirname(folder)
    has_one = os.path.isdir(f"{folder}/{MEMORY_FOLDER}")
    return has_one or (above != folder and _is_below_a_memory(above))


def run_note(places: Places, agent: str) -> str:
    """An empty file, whose time says when the agent's hook last ran in a project with a memory."""
    return f"{places.home_name}/logs/hook-{agent}"


def _exit_with(output: Json, complaint: str = "") -> NoReturn:
    """At once: a daemon that this hook has launched goes on starting."""
    try:
        setitimer(ITIMER_REAL, 0)
        if output:
            print(json.dumps(output), flush=True)
        # Gemini CLI reads stderr in place of an empty stdout, and shows it to the user.
        elif complaint and (complaint.endswith(f"{USAGE}\n") or sys.stderr.isatty()):
            print(complaint, end="", file=sys.stderr, flush=True)
    finally:
        os._exit(0)
