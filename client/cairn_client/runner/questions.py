"""Waits for the answer to an engineer phase: from this terminal, or from any other client."""

import os
import select
import time
from contextlib import suppress

from cairn_client.api.typed import AskStep
from cairn_client.client import Client
from cairn_client.errors import Conflict, DaemonUnavailable, InvalidParams, Refused
from cairn_client.runner.retrying_client import RetryingClient
from cairn_client.terminal.output import note

POLL_SECONDS = 0.1
_ANSWERS = {"y": True, "yes": True, "approve": True, "n": False, "no": False, "reject": False}
_STDIN = 0


class Questions:
    def __init__(self, cairn: Client, run_id: int) -> None:
        self._cairn = cairn
        self._run_id = run_id
        self._typed = b""
        self._stdin_is_open = True

    def wait_for_answer(self, step: AskStep) -> None:
        """Return when it is answered, its time is up, or the run has ended."""
        deadline = time.monotonic() + (step["timeout_ms"] or float("inf")) / 1000
        if os.isatty(_STDIN):
            note("Type y or n, with a note after it if you like. Or, from anywhere:")
        note(f"  cairn runs answer {self._run_id} approve|reject [--note TEXT]")
        with RetryingClient() as listener:
            while not (_runs_may_have_changed(listener) and self._is_answered()):
                line = self._next_line()
                if (line and self._answer(step, line)) or time.monotonic() > deadline:
                    return

    def _is_answered(self) -> bool:
        return self._cairn.runs.get(id=self._run_id)["run"]["question"] is None

    def _answer(self, step: AskStep, line: str) -> bool:
        word, _, remark = line.partition(" ")
        approved = _ANSWERS.get(word.lower().rstrip(",.:"))
        if approved is None:
            note("Start the answer with y or n.")
            return False
        try:
            self._cairn.runs.answer(
                id=self._run_id, phase=step["phase"], approved=approved, note=remark.strip()
            )
        except Conflict:
            note("Someone else answered first.")
        except (Refused, InvalidParams) as fault:
            note(f"{fault}. Answer again.")
            return False
        return True

    def _next_line(self) -> str:
        """A line that has been typed already. It never waits."""
        if b"\n" not in self._typed and self._stdin_is_open and _may_read():
            data = b""
            with suppress(OSError):
                if not select.select([_STDIN], [], [], 0)[0]:
                    return ""
                data = os.read(_STDIN, 4096)
            self._stdin_is_open = bool(data)
            self._typed += data or b"\n"
        if b"\n" not in self._typed:
            return ""
        line, _, self._typed = self._typed.partition(b"\n")
        return line.decode(errors="replace").strip()


def _runs_may_have_changed(listener: Client) -> bool:
    """True after an event, and after any gap in the subscription, which may have hidden one."""
    with suppress(DaemonUnavailable):
        event = listener.next_event(POLL_SECONDS)
        if event is None or event["topic"] != "overflow":
            return event is not None
    listener.call("subscribe", {"topics": ["runs"]})
    return True


def _may_read() -> bool:
    """A background job that reads its terminal is stopped, and would miss other answers."""
    try:
        return os.tcgetpgrp(_STDIN) == os.getpgrp()
    except OSError:
        return True
