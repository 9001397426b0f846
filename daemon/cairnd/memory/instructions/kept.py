"""An instruction that an agent writes: whether it holds at once, and what the user is told."""

from collections.abc import Sequence
from dataclasses import dataclass

from cairn_common.characters import one_line
from cairn_common.wording import shortened
from cairnd.memory.instructions.typed import Talk, TypedWords, quotes
from cairnd.memory.records.own_keys import WAITING
from cairnd.memory.records.rendering import Value

SHOWN_CHARACTERS = 120


@dataclass(frozen=True)
class Kept:
    title: str
    talk: Talk | None
    holds: bool

    @classmethod
    def judge(cls, typed: TypedWords, root: str, title: str, claims: Sequence[str]) -> "Kept":
        """Every word must be the user's: a true quotation beside it would excuse any order."""
        talk = typed.caller(root, title)
        prompts = talk.prompts if talk else ()
        holds = all(any(quotes(text, each) for each in prompts) for text in (title, *claims))
        return cls(title, talk, holds)

    def fields(self, replaces: str | None) -> dict[str, Value]:
        fields: dict[str, Value] = {"kept_by": self.talk.agent if self.talk else "agent"}
        if not self.holds:
            fields |= {"always": WAITING} | ({"replaces": replaces} if replaces else {})
        return fields

    def tell_user(self, record_id: str, replaces: str | None) -> None:
        text = f'"{one_line(shortened(self.title, SHOWN_CHARACTERS))}"'
        line = f"Cairn: the agent proposes the instruction {text}; it waits in `cairn inbox`."
        if self.holds:
            line = f"Cairn: the agent kept the instruction {text}. Undo: `cairn forget {record_id}`"
            if replaces:
                line += f", and `cairn update {replaces} --status active` for the one it replaced"
        if self.talk:
            self.talk.notices.append(line)
