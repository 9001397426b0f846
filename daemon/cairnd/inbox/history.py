"""What the user said in a project's history, ranked, with repeats grouped.

It is worked out from the stored messages each time, so nothing outlives their deletion.
"""

import hashlib
import heapq
import json
from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from math import sqrt
from operator import itemgetter
from typing import Literal, NamedTuple

from cairn_common.wording import shortened
from cairnd.inbox import cues
from cairnd.inbox.repeats import Repeats
from cairnd.storage.connection import Snapshot
from cairnd.text.everyday import EVERYDAY_TERMS

LEAST_SCORE = 1.5
LEAST_IF_REPEATED = cues.OPENING
SHARED_TERMS = 0.6
# Of a history with more different turns, the likeliest so many are ranked.
MOST_READ = 3000
LATEST_TURNS = 3000
DOING_CHARACTERS = 160

Circumstance = Literal["refused", "interrupted", "opening"] | None
_ADDS = {
    "refused": cues.REFUSED,
    "interrupted": cues.INTERRUPTED,
    "opening": cues.OPENING,
    None: 0,
}

_CONVERSATIONS = """
    SELECT id, source_id FROM visible_conversations WHERE workspace_root = ?
    ORDER BY updated_at DESC
"""
_MESSAGES = f"""
    SELECT id, created_at, iif(role = 'user', substr(content, 1, {cues.READ_CHARACTERS}), NULL),
        iif(role = 'user', length(content), 0)
    FROM visible_messages WHERE conversation_id = ? AND id NOT IN rewound_messages
    ORDER BY created_at, id
"""
_STOPPED_CALLS = """
    SELECT conversation_id, step.created_at, step.status
    FROM visible_agent_runs AS run CROSS JOIN agent_steps AS step ON run_id = run.id
    WHERE project = ? AND kind = 'tool_call' AND step.status IN ('denied', 'cancelled')
    ORDER BY step.created_at
"""
_LAST_CALL = """
    SELECT step.created_at, tool_name, arguments
    FROM visible_agent_runs AS run CROSS JOIN agent_steps AS step ON run_id = run.id
    WHERE conversation_id = :conversation AND is_imported AND kind = 'tool_call'
        AND step.created_at <= :time
    ORDER BY step.created_at DESC, step.id DESC LIMIT 1
"""
_LAST_REPLY = """
    SELECT created_at, substr(content, 1, 400) AS content FROM visible_messages
    WHERE conversation_id = :conversation AND role = 'assistant'
        AND (created_at, id) < (:time, :message) AND id NOT IN rewound_messages
    ORDER BY created_at DESC, id DESC LIMIT 1
"""


class Turn(NamedTuple):
    time: str
    message_id: int
    conversation_id: int
    # Only its start.
    text: str
    length: int
    circumstance: Circumstance


@dataclass
class Saying:
    """Turns that say much the same. The first is the one that sounds most like a rule."""

    turns: list[Turn]
    wording: str
    gist: frozenset[str]
    first_score: float

    @cached_property
    def conversations(self) -> int:
        return len({turn.conversation_id for turn in self.turns})

    @cached_property
    def score(self) -> float:
        if self.gist <= EVERYDAY_TERMS:
            return self.first_score
        return self.first_score + cues.REPEATED * sqrt(min(self.conversations - 1, 3))

    def keys(self) -> set[str]:
        return {*map(key_of, {turn.text for turn in self.turns})}


def key_of(text: str) -> str:
    """Names a text without keeping it, so a decision also holds once it is imported anew."""
    return hashlib.sha256(" ".join(text.casefold().split()).encode()).hexdigest()[:16]


def sayings(db: Snapshot, project: str) -> list[Saying]:
    """The best first."""
    same = _same_turns(db, project)
    if len(same) > MOST_READ:
        same = heapq.nlargest(MOST_READ, same, key=_rough_score)
    scored = []
    for turns in same:
        turns.sort(key=lambda turn: (_ADDS[turn.circumstance], turn.time), reverse=True)
        score = cues.read(turns[0].text, turns[0].length).score + _ADDS[turns[0].circumstance]
        if score >= LEAST_IF_REPEATED:
            scored.append((score, turns[0].time, turns))
    found: list[Saying] = []
    repeats: Repeats[Saying] = Repeats(SHARED_TERMS)
    for score, _, turns in sorted(scored, reverse=True):
        wording = cues.wording(turns[0].text)
        if saying := next(repeats.like(gist := cues.gist(wording)), None):
            saying.turns += turns
        elif gist:
            found.append(Saying(turns, wording, gist, score))
            repeats.add(gist, found[-1])
    offered = (each for each in found if each.score >= LEAST_SCORE)
    return sorted(offered, key=lambda each: -each.score)


def _rough_score(turns: list[Turn]) -> float:
    last = turns[-1]
    repeated = cues.REPEATED if last.conversation_id != turns[0].conversation_id else 0
    return cues.rough_score(last.text, last.length) + _ADDS[last.circumstance] + repeated


def _same_turns(db: Snapshot, project: str) -> list[list[Turn]]:
    """All the user's turns, and those with the same text together."""
    stopped: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)
    for conversation_id, time, status in db.execute(_STOPPED_CALLS, (project,)):
        stopped[conversation_id].append((time, status))
    by_text: defaultdict[str, list[Turn]] = defaultdict(list)
    for conversation_id, _ in db.execute(_CONVERSATIONS, (project,)).fetchall():
        calls = stopped.get(conversation_id, [])
        since, follows_user = "", False
        for message_id, time, text, length in db.execute(_MESSAGES, (conversation_id,)).fetchall():
            if text:
                circumstance = _circumstance(since, time, follows_user, calls)
                turn = Turn(time, message_id, conversation_id, text, length, circumstance)
                by_text[text].append(turn)
            since, follows_user = time, bool(text)
    return [*by_text.values()]


def _circumstance(
    since: str, time: str, follows_user: bool, stopped_calls: list[tuple[str, str]]
) -> Circumstance:
    """`since` is the time of the message before."""
    if not since:
        return "opening"
    before = bisect_right(stopped_calls, time, key=itemgetter(0))
    if before and stopped_calls[before - 1][0] >= since:
        return "refused" if stopped_calls[before - 1][1] == "denied" else "interrupted"
    return "interrupted" if follows_user else None


def latest_gists(db: Snapshot, project: str) -> Repeats[str]:
    """Of the latest turns that could be a rule, each with the agent's id of its conversation."""
    turns = (
        (source_id or str(conversation_id), text, length)
        for conversation_id, source_id in db.execute(_CONVERSATIONS, (project,)).fetchall()
        for _, _, text, length in db.execute(_MESSAGES, (conversation_id,)).fetchall()
        if text
    )
    repeats: Repeats[str] = Repeats(SHARED_TERMS)
    for conversation, text, length in islice(turns, LATEST_TURNS):
        if cues.read(text, length).score >= LEAST_IF_REPEATED:
            repeats.add(cues.gist(cues.wording(text)), conversation)
    return repeats


def doing(db: Snapshot, turn: Turn) -> str | None:
    """What the agent had last done or said before the turn."""
    place = {"conversation": turn.conversation_id, "time": turn.time, "message": turn.message_id}
    call, reply = db.one(_LAST_CALL, place), db.one(_LAST_REPLY, place)
    if call and (not reply or call["created_at"] >= reply["created_at"]):
        arguments = json.loads(call["arguments"] or "{}")
        text = f"{call['tool_name']} {arguments.get('subject') or arguments.get('path') or ''}"
    elif reply:
        text = f"said: {reply['content']}"
    else:
        return None
    return shortened(" ".join(text.split()), DOING_CHARACTERS)
