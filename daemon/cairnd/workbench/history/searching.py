"""`history.search`: its filters, its pages and what each hit shows."""

import re
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from typing import Annotated, Literal

from pydantic import Field

from cairnd.feature.checkouts import project_or_folder
from cairnd.feature.declare import Methods
from cairnd.feature.models import Paged, Result, bad_cursor
from cairnd.storage.connection import Snapshot
from cairnd.text.excerpts import Marker
from cairnd.text.query import MOST_PARTS, read_query
from cairnd.text.secrets import mask
from cairnd.workbench.fields import ScopeFilter, StepStatus, Time
from cairnd.workbench.history.conversations import ConversationStatus, worked_in
from cairnd.workbench.history.messages import Rewound, Role
from cairnd.workbench.search.ranking import RANKED_PER_WORD, Match, Ranking, SearchedTable, rank
from cairnd.workbench.search.terms import terms_of

TITLE_BOOST = 1.2
EXCERPT_CHARACTERS = 200

methods = Methods()

HitKind = Literal["conversation", "message", "prompt"]

# The hits passed so far, then each table's last id when the search began.
_CURSOR = re.compile(r"[0-9]{1,18}(?:\.[0-9]{1,18}){3,4}")
_SHOWN = {
    "conversation": """
        SELECT id AS conversation_id, title, workspace_root, NULL AS role, created_at, title AS text
        FROM conversations WHERE id = ?""",
    "message": """
        SELECT conversation_id, title, workspace_root, role, messages.created_at, content AS text,
            messages.id IN rewound_messages AS rewound
        FROM messages JOIN conversations ON conversations.id = conversation_id
        WHERE messages.id = ?""",
    "prompt": """
        SELECT NULL AS conversation_id, title, NULL AS workspace_root, NULL AS role, created_at,
            title || ': ' || content AS text
        FROM prompts WHERE id = ?""",
}


class HistoryQuery(Paged):
    query: Annotated[str, Field(description='Any text. `"Words in quotes"` must all be there.')]
    limit: Annotated[int, Field(ge=1, le=1000)] = 20
    root: ScopeFilter = None
    status: Annotated[ConversationStatus | None, Field(description="Of the conversation.")] = None
    since: Annotated[Time | None, Field(description="Created at or after this time.")] = None
    until: Annotated[Time | None, Field(description="Created before this time.")] = None
    conversation_id: int | None = None
    role: Role | None = None
    kind: HitKind | None = None
    activity: Annotated[bool, Field(description="Also search what agents did.")] = False


class HistoryHit(Result):
    kind: Annotated[HitKind, Field(description="`conversation` is a match in a title.")]
    id: int
    conversation_id: int | None
    title: Annotated[str, Field(description="Of the conversation or the prompt.")]
    workspace_root: str | None
    role: Role | None
    created_at: str
    excerpt: Annotated[str, Field(description="With the matches in `[ ]`.")]
    rewound: Rewound = False
    score: float


class ActivityHit(Result):
    id: Annotated[int, Field(description="Of the agent step.")]
    conversation_id: int
    title: str
    workspace_root: str | None
    tool_name: str | None
    status: StepStatus | None
    created_at: str
    message_id: Annotated[int | None, Field(description="The last message before it.")]
    excerpt: str
    score: float


class HistoryHits(Result):
    items: list[HistoryHit]
    activity: Annotated[
        list[ActivityHit], Field(description="Commands, paths and failures, when asked for.")
    ]
    next_cursor: str | None
    omissions: Annotated[list[str], Field(description="What the search left out, in sentences.")]


@methods.read("history.search")
def search_history(db: Snapshot, params: HistoryQuery) -> HistoryHits:
    """Search conversations' titles, messages and prompts, best first.

    A hit need not hold every word: more and rarer ones rank higher, and so do words that stand
    close together. Prompts belong to no project or conversation, so those filters leave them out.
    """
    passed, *last_ids = _position(db, params.cursor)
    query = read_query(params.query)
    if not (query.words or query.phrases):
        return HistoryHits(
            items=[], activity=[], next_cursor=None, omissions=["The query holds no word."]
        )
    if params.conversation_id is not None:
        last = "SELECT ifnull(max(id), 0) FROM messages WHERE conversation_id = ?"
        last_ids[1] = min(last_ids[1], db.value(last, (params.conversation_id,)))
    terms = terms_of(query)
    ranking = rank(db, _sources(params, *last_ids), terms)
    marker = Marker(terms.marked, EXCERPT_CHARACTERS)
    end = passed + params.limit
    said = list(islice(_without_repeats(db, ranking.matches), end + 1))
    done = [match for match in ranking.matches if match.kind == "activity"]
    has_more = end < max(len(said), len(done))
    return HistoryHits(
        items=[_hit(db, match, marker) for match in said[passed:end]],
        activity=[_activity_hit(db, match, marker) for match in done[passed:end]],
        next_cursor=".".join(map(str, [end, *last_ids])) if has_more else None,
        omissions=_omissions(ranking, query.truncated),
    )


def _position(db: Snapshot, cursor: str | None) -> list[int]:
    if cursor is None:
        tables = ("conversations", "messages", "prompts", "activity")
        return [0, *(db.value(f"SELECT ifnull(max(id), 0) FROM {table}") for table in tables)]
    if not _CURSOR.fullmatch(cursor):
        raise bad_cursor()
    return [int(number) for number in cursor.split(".")]


def _sources(
    params: HistoryQuery,
    last_conversation: int,
    last_message: int,
    last_prompt: int,
    last_step: int = 0,
) -> list[SearchedTable]:
    dates = {"hit.created_at >= ?": params.since, "hit.created_at < ?": params.until}
    scope = {
        worked_in("conversation"): project_or_folder(params.root),
        "conversation.status = ?": params.status,
        "conversation.id = ?": params.conversation_id,
    }
    committed = "ifnull(hit.import_id, 0) NOT IN (SELECT id FROM staged_imports)"
    # Lets the index stop at a conversation's first message.
    first = "found.rowid >= (SELECT min(id) FROM messages WHERE conversation_id = ?)"
    in_messages = {first: params.conversation_id, "hit.role = ?": params.role, committed: True}
    # CROSS JOIN keeps the full-text index as the outer loop.
    sources = [
        SearchedTable(
            "message",
            "messages",
            "CROSS JOIN messages AS hit INDEXED BY messages_for_search ON hit.id = found.rowid"
            " CROSS JOIN visible_conversations AS conversation"
            " ON conversation.id = hit.conversation_id",
            {**dates, **scope, **in_messages},
            last_message,
        )
    ]
    if params.role is None:
        joins = (
            "CROSS JOIN conversations AS hit ON hit.id = found.rowid"
            " CROSS JOIN visible_conversations AS conversation ON conversation.id = hit.id"
        )
        sources.append(
            SearchedTable(
                "conversation",
                "conversations",
                joins,
                dates | scope,
                last_conversation,
                TITLE_BOOST,
            )
        )
        if all(value is None for value in scope.values()):
            joins = "CROSS JOIN prompts AS hit ON hit.id = found.rowid"
            sources.append(SearchedTable("prompt", "prompts", joins, dates, last_prompt))
    if params.activity and params.role is None:
        joins = (
            "CROSS JOIN activity AS hit ON hit.id = found.rowid"
            " CROSS JOIN visible_agent_runs AS run ON run.id = hit.run_id"
            " CROSS JOIN visible_conversations AS conversation"
            " ON conversation.id = run.conversation_id"
        )
        sources.append(SearchedTable("activity", "activity", joins, dates | scope, last_step))
    return [source for source in sources if params.kind in (None, source.kind)]


def _without_repeats(db: Snapshot, matches: list[Match]) -> Iterator[Match]:
    """Of what was said. A fork repeats its parent's messages.

    Claude Code keeps their ids and times. Codex keeps neither, but names the parent.
    """
    seen = set()
    first_said_in: dict[int, int] = {}
    origin_of = cache(partial(_origin, db))
    for match in matches:
        if match.kind == "message":
            sql = """SELECT conversation_id, source_id, created_at, role, content
                     FROM messages WHERE id = ?"""
            conversation_id, source_id, time, *said = db.execute(sql, (match.id,)).fetchone()
            if source_id:
                same_line = hash((source_id, time, *said))
                same_words = hash((origin_of(conversation_id), *said))
                first = first_said_in.setdefault(same_words, conversation_id)
                if same_line in seen or first != conversation_id:
                    continue
                seen.add(same_line)
        if match.kind != "activity":
            yield match


def _origin(db: Snapshot, conversation_id: int) -> tuple[str, str]:
    """The source's id for the conversation that this one descends from, or for itself."""
    sql = "SELECT source, source_id FROM conversations WHERE id = ?"
    source, source_id = db.execute(sql, (conversation_id,)).fetchone()
    sql = "SELECT parent_source_id FROM forks WHERE source = ? AND source_id = ?"
    passed = set()
    while source_id not in passed and (parent := db.value(sql, (source, source_id))):
        passed.add(source_id)
        source_id = parent
    return source, source_id or str(conversation_id)


def _activity_hit(db: Snapshot, match: Match, marker: Marker) -> ActivityHit:
    [row] = db.all(
        """SELECT step.id, run.conversation_id, title, project AS workspace_root, tool_name,
               step.status, step.created_at, activity.content,
               (SELECT id FROM visible_messages AS message
                WHERE message.conversation_id = run.conversation_id
                AND message.created_at <= step.created_at
                ORDER BY message.created_at DESC, id DESC) AS message_id
           FROM activity JOIN agent_steps AS step USING (id)
           JOIN agent_runs AS run ON run.id = step.run_id
           JOIN conversations ON conversations.id = run.conversation_id WHERE activity.id = ?""",
        (match.id,),
    )
    return ActivityHit(excerpt=marker.excerpt(row.pop("content")).text, score=match.score, **row)


def _hit(db: Snapshot, match: Match, marker: Marker) -> HistoryHit:
    [row] = db.all(_SHOWN[match.kind], (match.id,))
    found = {"kind": match.kind, "id": match.id, "score": match.score}
    found["rewound"] = bool(row.get("rewound"))
    return HistoryHit.model_validate(row | found | {"excerpt": marker.excerpt(row["text"]).text})


def _omissions(ranking: Ranking, is_truncated: bool) -> list[str]:
    sentences = []
    if is_truncated:
        sentences.append(f"Only the first {MOST_PARTS} words were searched for.")
    if ranking.unmatched_words:
        sentences.append(f"No hit holds: {mask(', '.join(ranking.unmatched_words))[0]}.")
    if ranking.is_cut:
        sentences.append(
            f"Of the rows that hold only very common words, the last {RANKED_PER_WORD:,} stored"
            " were ranked; add a rarer word or a filter to reach the rest."
        )
    return sentences
