"""The answers of the history and task tools, as text for a model."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cairn_common.characters import one_line, safe
from cairn_common.rendering import BYTES_PER_TOKEN, clipped

if TYPE_CHECKING:
    from cairn_client.api import typed

DETAIL_BYTES = 400


def message_text(message: typed.Message, max_tokens: int) -> str:
    about = f"{_speaker(message)}, {message['created_at']}"
    heading = f"message {message['id']} ({about}) in conversation {message['conversation_id']}"
    text = f"{heading}\n\n{safe(message['content'])}"
    return clipped(text, max_tokens * BYTES_PER_TOKEN)


def _speaker(said: typed.Message | typed.HistoryHit) -> str | None:
    return f"{said['role']}, rewound by the user" if said["rewound"] else said["role"]


def passage_text(messages: Sequence[typed.Message], max_tokens: int) -> str:
    """The budget is shared out evenly, and what a short message leaves goes to the longer ones."""
    room = max_tokens * BYTES_PER_TOKEN
    texts = {message["id"]: message_text(message, max_tokens) for message in messages}
    left = room
    for done, key in enumerate(sorted(texts, key=lambda key: len(texts[key]))):
        texts[key] = clipped(texts[key], left // (len(texts) - done) - 2, " [cut]")
        left -= len(texts[key].encode()) + 2
    return clipped("\n\n".join(texts.values()), room)


def conversation_text(conversation: typed.Conversation, last: Sequence[typed.Message]) -> str:
    about = ", ".join(filter(None, [conversation["source"], conversation["updated_at"][:10]]))
    lines = [f'conversation {conversation["id"]} ({about}) "{one_line(conversation["title"])}"']
    for message in last:
        start = clipped(one_line(message["content"]), DETAIL_BYTES, " [cut]")
        lines.append(f"last, message {message['id']} ({_speaker(message)}): {start}")
    return "\n".join(lines)


def step_text(hit: typed.ActivityHit) -> str:
    after = f" after message {hit['message_id']}" if hit["message_id"] else ""
    heading = f"{hit['tool_name']} {hit['status']}{after} ({hit['created_at'][:10]})"
    return f'{one_line(heading)} "{one_line(hit["title"])}"\n{one_line(hit["excerpt"])}'


def history_text(hit: typed.HistoryHit) -> str:
    about = ", ".join(filter(None, [_speaker(hit), hit["created_at"][:10]]))
    heading = f'{hit["kind"]} {hit["id"]} ({about}) "{one_line(hit["title"])}"'
    return f"{heading}\n{one_line(hit['excerpt'])}"


def inbox_text(item: typed.InboxItem) -> str:
    lines = [f"message {item['message_id']} ({(item['date'] or '')[:10]}, {item['reason']})"]
    if item["doing"]:
        lines.append(f"after: {one_line(item['doing'])}")
    return "\n".join([*lines, f"user: {clipped(one_line(item['text']), DETAIL_BYTES, ' [cut]')}"])


def task_text(task: typed.AgentTask) -> str:
    lines = [f"task {task['id']} ({task['status']}): {one_line(task['title'])}"]
    if task["lock"]:
        lines.append(f"locked by {one_line(task['lock']['holder'])}")
    if task["description"]:
        lines.append(_detail(task["description"]))
    for step in task["steps"]:
        result = f" -> {_detail(step['result'])}" if step["result"] else ""
        lines.append(f"{step['seq']}. [{step['status']}] {one_line(step['title'])}{result}")
    return "\n".join(lines)


def _detail(text: str) -> str:
    return clipped(one_line(text), DETAIL_BYTES, " [cut; `cairn tasks show` has all]")
