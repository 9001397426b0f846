"""How much a turn of the user's sounds like an instruction that outlasts its task. Pure.

No cue is right often enough alone, so a score only orders turns for a person or a model to judge.
The cues are English, but for a few words. The circumstances of a turn count in any language.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from cairnd.text.query import STOP_WORDS
from cairnd.text.terms import words_of

# People state a rule in few words. What comes after this many characters is mostly pasted.
READ_CHARACTERS = 500
WORDING_CHARACTERS = 240
FEWEST_WORDS = 3

# What the circumstances add to the score of the words.
REFUSED = 2.0
INTERRUPTED = 0.5
OPENING = -0.5
# Times the root of the number of other conversations, up to three.
REPEATED = 1.5

# Each kind counts once in a turn. A cue is one word or two.
_KINDS = {
    "remember": (
        3.5,
        """remember, memorize, now on, in future, the future, next time, going forward, every time,
        keep in, don't forget, told you, many times, as rule, a rule, claude.md, agents.md,
        gemini.md, recuerda, lembre, souviens, retiens, merk dir, merke dir, запомни, 记住, 以后,
        今後, 覚え, 기억""",
    ),
    "always": (
        1.5,
        """always, never, whenever, wherever, everywhere, every, each, all tests, by default,
        siempre, nunca, sempre, toujours, jamais, immer, niemals, всегда, никогда, 总是, 永远,
        必ず, 常に, 항상""",
    ),
    "forbid": (
        1.5,
        """don't, do not, avoid, stop, let's not, we not, must not, shouldn't, no need, no more,
        not as, nicht, 不要""",
    ),
    "prefer": (
        1.5,
        """prefer, instead, rather, should, must, make sure, ensure, stick to, i'd like, keep,
        convention, on purpose, intentional, deliberately, explicitly, consistent""",
    ),
    "means": (1.0, "use, via"),
    "order": (1.0, "first, before"),
    "reuse": (1.0, "already, existing, duplicate, reuse, helper, our"),
    "practice": (
        1.0,
        """test, tdd, commit, branch, review, lint, format, style, spelling, naming, prefix,
        docs, documentation, changelog, comment, issue, ticket, subagent, workflow, library,
        dependency, types, logging""",
    ),
    "request": (0.5, "please, can we, could we, let's, can you"),
    "passing": (-1.5, "for now, this time, never mind, just now, right now, today"),
    "report": (-1.0, "error, i see, i'm seeing, i got, explain, why, happens, wondering"),
}
_CORRECTION = re.compile(
    r"\W*(?:no\b(?! (?:problem|worries|idea))|nope\b|wrong\b|wait\b|again\b|not\b|stop\b)"
    r"|.*\b(?:(?:is|'s) (?:not correct|not right|wrong|incorrect)|not what i|i said|i asked)\b",
    re.IGNORECASE,
)
_CORRECTS = 1.5
_COMMAND = re.compile(
    r"(?:^|[.!] )(?:please )?(?:always|never|don.?t|do not|use|prefer)\b|, not\b", re.I
)
_COMMANDS = 1.0
_ASKS_ABOUT = frozenset(words_of("what why how where when which who is are does did was").split())
_ASKS = -1.5
_IS_LONG = -2.0
_IS_PASTED = -1.0
_IS_BARE = -2.5
_NEGATIONS = frozenset(words_of("not don't never avoid stop without shouldn't").split())
_FILLERS = "please ok okay yes yeah yep sure no also just let's again always remember thanks"
_UNTELLING = frozenset(words_of(" ".join([*STOP_WORDS, _FILLERS])).split()) | _NEGATIONS
_CODE_BLOCK = re.compile(r"```.*?(?:```|\Z)", re.DOTALL)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])|\s*\n\s*")


def _keyed(cue: str) -> str | tuple[str, ...]:
    terms = words_of(cue).split()
    return terms[0] if len(terms) == 1 else tuple(terms)


_CUES = {_keyed(cue): kind for kind, (_, cues) in _KINDS.items() for cue in cues.split(",")}
_WEIGHTS = {kind: weight for kind, (weight, _) in _KINDS.items()}
# For `rough_score`. A word of a cue of two counts for a third.
_ROUGH = {
    word: weight if len(cue) == 1 else weight / 3
    for size in (2, 1)
    for weight, cues in _KINDS.values()
    for cue in map(str.split, cues.split(","))
    if len(cue) == size
    for word in cue
    if word not in STOP_WORDS
} | {"no,": _CORRECTS, "remember:": _KINDS["remember"][0]}
_ROUGH_WORDS = frozenset(_ROUGH)


class Reading(NamedTuple):
    score: float
    asks_to_remember: bool
    corrects: bool
    is_bare: bool


def read(text: str, length: int | None = None) -> Reading:
    """`length` is that of the whole turn, if `text` is only its start."""
    text, length = text[:READ_CHARACTERS], length or len(text)
    is_pasted = "```" in text or text.count("\n") > 6
    words = words_of(_CODE_BLOCK.sub(" ", text) if is_pasted else text).split()
    kinds = {_CUES[cue] for cue in _CUES.keys() & {*words, *pairwise(words)}}
    corrects = bool(_CORRECTION.match(text, 0, 80))
    # Such as "go on", or a slash command alone.
    is_bare = len(words) < FEWEST_WORDS or (text[0] == "/" and " " not in text.rstrip())
    score = sum(map(_WEIGHTS.__getitem__, kinds))
    if corrects:
        score += _CORRECTS
    if kinds and _COMMAND.search(text, 0, WORDING_CHARACTERS):
        score += _COMMANDS
    if is_bare:
        score += _IS_BARE
    elif words[0] in _ASKS_ABOUT and "?" in text:
        score += _ASKS
    if length > WORDING_CHARACTERS:
        score += _IS_LONG * min(length / (2 * WORDING_CHARACTERS), 1.25)
    if is_pasted:
        score += _IS_PASTED
    return Reading(score, "remember" in kinds, corrects, is_bare)


def rough_score(text: str, length: int) -> float:
    """A tenth of the work of `read`, to choose the turns of a long history that are worth that."""
    words = _ROUGH_WORDS.intersection(text[:WORDING_CHARACTERS].lower().split())
    return sum(map(_ROUGH.__getitem__, words)) + (_IS_LONG if length > WORDING_CHARACTERS else 0)


def wording(text: str) -> str:
    """A short turn whole, and of a longer one the sentence that sounds most like a rule."""
    if len(text) > WORDING_CHARACTERS:
        sentences = _SENTENCE_END.split(_CODE_BLOCK.sub("\n", text[:READ_CHARACTERS]))
        text = max(filter(None, sentences), key=lambda each: read(each).score, default=text)
    return " ".join(text.split())


def gist(text: str) -> frozenset[str]:
    """The terms by which two sayings are compared. `not` stands for every way to say no."""
    words = set(words_of(text).split())
    telling = frozenset(words - _UNTELLING)
    return telling if words.isdisjoint(_NEGATIONS) or not telling else telling | {"not"}
