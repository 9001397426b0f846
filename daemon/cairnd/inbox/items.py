"""What the inbox offers."""

from typing import Literal

from pydantic import Field

from cairnd.feature.models import Result

Kind = Literal["proposed", "kept", "note", "said", "duplicate", "reaffirmed", "unused"]
Action = Literal["keep", "share", "globalize", "dismiss", "retire", "narrow"]

OF_WORDS: list[Action] = ["keep", "share", "globalize", "dismiss"]
ACTIONS: dict[Kind, list[Action]] = {
    "proposed": OF_WORDS,
    "kept": OF_WORDS,
    "note": OF_WORDS,
    "said": OF_WORDS,
    "duplicate": ["retire", "dismiss"],
    "reaffirmed": ["narrow", "retire", "dismiss"],
    "unused": ["retire", "dismiss"],
}
# Where each kind stands among what the user said, whose best turns score about 7. Upkeep comes
# after those, and before the many doubtful ones.
SCORES: dict[Kind, float] = {
    "proposed": 30,
    "kept": 20,
    "note": 10,
    "duplicate": 3.9,
    "reaffirmed": 3.8,
    "unused": 3.7,
}


class Repeat(Result):
    text: str
    date: str
    conversation_id: int
    message_id: int


class InboxItem(Result):
    id: str
    kind: Kind = Field(
        description="`said` in history; `proposed` or `kept` by an agent; a `note` in an agent's"
        " own memory; or a record that is a `duplicate`, often `reaffirmed`, or `unused`."
    )
    text: str = Field(description="The user's own words, a note's, or a record's title.")
    wording: str | None = Field(default=None, description="What `keep` would make an instruction.")
    reason: str = Field(description="Why it is offered, such as `said in 4 conversations`.")
    actions: list[Action]
    score: float = Field(description="It only orders the items.")
    date: str | None = None
    doing: str | None = Field(default=None, description="What the agent last did or said before.")
    conversations: int = Field(default=0, description="In how many the user said much the same.")
    conversation_id: int | None = None
    message_id: int | None = None
    repeats: list[Repeat] = Field(default=[], description="The other times, or the latest 20.")
    record_id: str | None = None
    file: str | None = Field(default=None, description="The record's or the note's.")
    duplicate_of: str | None = Field(default=None, description="The record that would stay.")
    sources: dict[str, str] = Field(default={}, description="By id, those that can be narrowed.")


def offer(kind: Kind, subject: str, **fields: object) -> InboxItem:
    known = {"id": f"{kind}:{subject}", "kind": kind, "actions": ACTIONS[kind]}
    return InboxItem.model_validate(known | {"score": SCORES.get(kind)} | fields)
