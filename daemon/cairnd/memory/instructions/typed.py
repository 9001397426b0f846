"""The words that the user typed in recent conversations, which an agent's instruction must quote.

They are held in memory only, since history is stored only when asked for. After a restart of the
daemon, an instruction that quotes an earlier prompt waits for a person.
"""

import re
import unicodedata
from collections import OrderedDict, deque
from dataclasses import dataclass, field

MOST_CONVERSATIONS = 50
MOST_PROMPTS = 50
LONGEST_PROMPT = 8000

# What an agent or a hook framed, and what the user pasted as code or as a quotation.
_NOT_TYPED = re.compile(
    r"<(hook_context|[a-z]+(?:[-_][a-z]+)+)(?: [^<>\n]*)?>.*?(?:</\1>|\Z)"
    r"|```.*?(?:```|\Z)|~~~.*?(?:~~~|\Z)|^[ \t]*>[^\n]*",
    re.DOTALL | re.MULTILINE,
)
_CLAUSE_END = re.compile(r"[.!?;:,]+(?=\s|$)|\n|[—。！？；，]| -+ ")
_SENTENCE_END = re.compile(r"[.!?]+(?=\s|$)|\n|[。！？]")
_WORD = re.compile(r"[^\s\"`“”]+")
_DENIAL = r"\b(?:no|not|never|ever|dont|avoid|stop|\w+n['’]t)"
# No sentence ends in quotation marks, in the paragraph that a colon leads to, at an abbreviation,
# or where a line was wrapped after a denial. A quotation may hold others, with escaped marks.
_ONE_PIECE = re.compile(
    r'"(?:[^"]*\\"[^"]*\\")+[^"]*"|'
    rf"\"[^\"]*\"|“[^“”]*”|[:：][ \t\r]*\n\s*(?:[^\n]|\n(?![ \t\r]*\n))*"
    rf"|\b(?:e\.g|i\.e|vs)\.|{_DENIAL}(?<!\bno)[ \t\r]*\n",
    re.IGNORECASE,
)
# "Never. Push to main" has the words of "never push to main", so the pause counts as one more.
_DENIAL_AND_PAUSE = re.compile(rf"({_DENIAL})(?=[\"`“” ]*(?:{_CLAUSE_END.pattern}|$)|\s+-+ )")
_QUESTION_MARK = re.compile(r"\?+(?=[!.]*(?:[\s\"”]|$))|(?<![\x00-\x7f])\?")
# A quotation may leave these out at its ends. Any other word may change its sense.
_ASIDE = re.compile(
    r"(?:(?:no¦|nope|ok|okay|yes|hey|oh|wait|and|but|also|so|actually|please|thanks|thank you|again"
    r"|always|remember(?: that| to| this)?|note(?: that)?|from now on|in (?:the )?future"
    r"|going forward|i told you(?: to)?|i said|make sure(?: to| you)?|you (?:should|must)"
    r"|in this (?:repo|repository|project))(?: |$))*"
)


def typed_part(prompt: str) -> str:
    return _NOT_TYPED.sub("\n", prompt).strip()


def quotes(text: str, prompt: str) -> bool:
    """Whether the text is whole sentences of the prompt, less asides such as "No, please".

    "Push to main" is no quotation of "never push to main", nor of "if I say so, push to main".
    """
    wanted = _words(_marked(text))
    sentences = [*filter(None, map(_words, _SENTENCE_END.split(_marked(prompt))))]
    typed = "".join(f" {sentence}" for sentence in sentences) + " "
    breaks = [0]
    for sentence in sentences:
        breaks.append(breaks[-1] + len(sentence) + 1)
    for found in re.finditer(f"(?= {re.escape(wanted)} )", typed) if wanted else ():
        start, end = found.start(), found.start() + len(wanted) + 1
        before = typed[max(at for at in breaks if at <= start) : start].strip()
        after = typed[end : min(at for at in breaks if at >= end)].strip()
        takes_it_back = {"no¦", "nope", "wait"}.intersection(after.split())
        if _ASIDE.fullmatch(before) and _ASIDE.fullmatch(after) and not takes_it_back:
            return True
    return False


def _marked(text: str) -> str:
    """With signs for the punctuation that bears on the sense, since `_words` drops the rest."""
    plain = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    plain = _QUESTION_MARK.sub(" ¿\n", plain)
    plain = _ONE_PIECE.sub(lambda piece: _SENTENCE_END.sub(" ", piece[0]), plain)
    return _DENIAL_AND_PAUSE.sub(r"\1¦", plain)


def _words(text: str) -> str:
    return " ".join(_WORD.findall(_CLAUSE_END.sub(" ", text)))


@dataclass
class Talk:
    """One conversation."""

    agent: str
    root: str = ""
    prompts: deque[str] = field(default_factory=lambda: deque(maxlen=MOST_PROMPTS))
    # The title in its latest tool call that had one.
    title_in_call: str = ""
    # Lines for its user, which the next hook shows.
    notices: list[str] = field(default_factory=list)


class TypedWords:
    def __init__(self) -> None:
        # The latest to have run a hook is last.
        self._talks: OrderedDict[str, Talk] = OrderedDict()

    def of(self, key: str) -> list[str]:
        return [*self._talks[key].prompts] if key in self._talks else []

    def heard_from(self, key: str, agent: str, root: str) -> Talk:
        """Call it at each hook."""
        talk = self._talks.setdefault(key, Talk(agent))
        talk.root = root
        self._talks.move_to_end(key)
        if len(self._talks) > MOST_CONVERSATIONS:
            self._talks.popitem(last=False)
        return talk

    def caller(self, root: str, title: str) -> Talk | None:
        """The conversation that is writing this title.

        MCP does not say. The hook before the tool call does, or else it is the latest one here.
        """
        here = [talk for talk in reversed(self._talks.values()) if talk.root == root]
        return next((talk for talk in here if talk.title_in_call == title), next(iter(here), None))
