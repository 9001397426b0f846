"""Small transcripts that are probably new, sent many at a time.

Sent alone, each takes eight requests and six commits, which cost far more than its text.
"""

from collections.abc import Callable, Iterable
from typing import Any

from cairnd.rpc.errors import InvalidParams, Limit
from cairnd.transcripts.connection import DaemonConnection
from cairnd.transcripts.model import Export, Transcript
from cairnd.transcripts.sending import Sender, Sent

SMALL_FILE_BYTES = 256 << 10
MOST_MESSAGES = 250
MOST_STEPS = 100


class Collector(Sender):
    """Keeps one file's transcript instead of sending it, as if nothing of it were known."""

    def __init__(self, cairn: DaemonConnection) -> None:
        super().__init__(cairn, dry_run=False, on_progress=lambda: None, is_following=True)
        self._whole: dict[str, Any] = {"folders": [], "messages": [], "activity": None}
        self._conversations = 0

    @property
    def whole(self) -> dict[str, Any] | None:
        """None unless the file held just one transcript, and a short one."""
        messages, activity = self._whole["messages"], self._whole["activity"]
        is_short = 0 < len(messages) <= MOST_MESSAGES
        is_short &= not activity or len(activity["steps"]) <= MOST_STEPS
        is_one = self._conversations == 1 and "source" in self._whole
        return self._whole if is_one and is_short else None

    def send(self, conversation: Transcript | Export) -> Sent | None:
        self._conversations += 1
        return super().send(conversation)

    def _ask_if_admitted(self, source: str, source_id: str, folder: str | None) -> bool:
        self._whole["folders"].append(folder)
        return True

    def _ask_known(self, source: dict[str, str], ids: list[str]) -> Any:
        return {"conversation_id": None, "known": []}

    def _stage(
        self,
        chunks: Iterable[list[Any]],
        source: dict[str, str],
        ending: Callable[[], dict[str, Any]],
        sent: Sent,
    ) -> None:
        messages = [message for chunk in chunks for message in chunk]
        self._whole |= source | {"messages": messages} | ending()
        sent.added = len(messages)

    def _add_activity(self, activity: dict[str, Any]) -> None:
        earlier = self._whole["activity"]["steps"] if self._whole["activity"] else []
        self._whole["activity"] = activity | {"steps": earlier + activity["steps"]}


def send_together(cairn: DaemonConnection, transcripts: list[dict[str, Any]]) -> list[bool]:
    """Say of each whether it was stored. The others have to be sent alone."""
    try:
        if transcripts:
            return list(cairn.call("imports.add_new", {"transcripts": transcripts})["stored"])
    except (InvalidParams, Limit):
        pass  # Sending them alone names the one at fault.
    return [False] * len(transcripts)
