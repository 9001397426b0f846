"""Tells from the words around a mention whether its line claims that the thing is there. Pure.

Git shows that a thing went. The line is still true if it tells of the past, forbids the thing,
has it made, allows for its absence, or only gives it as an example.
"""

import re
from typing import NamedTuple

WORDS_BESIDE = 12

# In these patterns a code mark stands for the mention.
# Words which say that it is gone or elsewhere, unlike "rows are deleted by `gc.py`".
_GONE = re.compile(
    r"\b(?:(?:deleted|removed|retired|renamed|moved|migrated|dropped|superseded)\b(?! by| in `)"
    r"|(?:move|migrate)s? (?:in)?to\b|replace[ds]\b|no longer\b|formerly\b|used to\b(?= be| have)"
    r"|previously\b|originally\b|historical|obsolete\b|deprecated\b|(?:is|are) gone\b"
    r"|(?:not|n't) exist|there (?:is|are) no\b|re-?(?:introduce|add|create)\b"
    r"|(?:was|were|(?:delet|remov|renam|retir)(?:e|es|ing)):? `$"
    r"|(?:old|former|legacy|previous|no|not) (?:\w+ )?`$|(?<!this )repo:? `$"
    r"|eliminad[oa]|removid[oa]|ya no\b|não existe|supprimé|entfernt|удал[её]н)"
    r"|已删除|已移除|废弃|不再|削除済|廃止|삭제됨|제거됨|~~",
    re.IGNORECASE,
)
_FORBIDDEN = re.compile(
    r"(?:\b(?:never|avoid|not|don't|instead of|rather than|over|no)\b|❌)"
    # With one of these words between, the sentence asks for it after all.
    r"(?: (?!without|forget|skip|bypass|before|until|unless)[^\s,:—]+){0,4} `$",
    re.IGNORECASE,
)
_EXAMPLE = re.compile(r"\b(?:e\.g|such as|like|examples?|for instance)\b", re.IGNORECASE)
_PROPOSED = re.compile(r"\b(?:create|write|save|generate|named?|called)\b", re.IGNORECASE)
_MADE = re.compile(
    r"\b(?:create|write|save|generate|output|produce)s?:?(?: (?:an?|the|new|file|it|to|as))* `$",
    re.IGNORECASE,
)
_OPTIONAL = re.compile(
    r"\b(?:if|when|whether)\b[^,]{0,30}\b(?:exists?|present|any|missing|absent)\b", re.IGNORECASE
)
# Elsewhere than in a list of the stack or after such words, a version tells when a feature came.
_STACK = re.compile(
    r"^[-+|]?(?:[^:|]{0,30}[:|])?(?: ?(?:[A-Z\d][^\s(]*|with|and|[-+/&|,]))* ?`$"
    r"|\b(?i:we use|uses|using|requires?|needs|built|based|runs|is|are|stack)\b[^(]*(?<! since)"
    r"(?<! before)(?<! until)(?<! from)(?<! against)(?<! of)(?<! in) `$|\b(?i:written) in `$"
)
# An agent's tools come from servers that are seldom the project's own.
_TOOL = re.compile(r"(?:MCP )?tool\b")
_FEATURES = re.compile(
    r"\W*(?:\w+ )?(?:features?|release|add|introduc|style|syntax)", re.IGNORECASE
)
_PAST_HEADING = re.compile(
    r"\b(?:change ?log|recent (?:changes|updates|work)|(?:version|session|change|release|decision)"
    r" (?:history|log|notes)|removed|deprecated|completed|20\d\d-\d\d-\d\d)\b|^history$",
    re.IGNORECASE,
)
_PAST_ITEM = re.compile(r"\W*(?:\[x\]|20\d\d-\d\d-\d\d)", re.IGNORECASE)
_WRONG_SAMPLE = re.compile(
    r"❌|(?://|#|--) *(?:bad|wrong|incorrect|avoid|don't|never|before|old)\b", re.IGNORECASE
)
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!?;]\s")


class Sentence(NamedTuple):
    # It ends in a code mark.
    before: str
    after: str

    @classmethod
    def around(cls, text: str, start: int, end: int, *, is_code: bool) -> "Sentence":
        before, after = text[max(0, start - 300) : start], text[end : end + 300]
        if is_code:
            before, after = before.rpartition("\n")[2], after.partition("\n")[0]
        sides = _SENTENCE_END.split(before)[-1], _SENTENCE_END.split(after)[0]
        # The words in other paths say nothing about this one.
        others = r"[*>]|[^\s~]*(?:`|\]\()[^\s~]*"
        lead, rest = (re.sub(others, "", side).split() for side in sides)
        return cls(" ".join([*lead[-WORDS_BESIDE:], "`"]), " ".join(rest[:WORDS_BESIDE]))

    def calls_it_gone(self) -> bool:
        return any(map(_GONE.search, self))

    def gives_an_example(self) -> bool:
        return bool(_EXAMPLE.search(self.before))

    def holds_without(self, kind: str, written: str) -> bool:
        if _OPTIONAL.search(" ".join(self)):
            return True
        if kind == "path" and "/" in written:  # Even as an example, it is there to be opened.
            return bool(_MADE.search(self.before)) and "." in written.rpartition("/")[2]
        if kind == "path":
            return self.gives_an_example() or bool(_PROPOSED.search(self.before))
        if kind == "version" and (_FEATURES.match(self.after) or not _STACK.search(self.before)):
            return True
        if kind == "name" and _TOOL.match(self.after):
            return True
        is_example = kind in ("name", "dependency", "version") and self.gives_an_example()
        return is_example or bool(_FORBIDDEN.search(self.before))


def heads_the_past(heading: str) -> bool:
    return _PAST_HEADING.search(heading) is not None


def tells_the_past(item: str) -> bool:
    """A task that is ticked off, or an entry of a diary."""
    return _PAST_ITEM.match(item) is not None


def shows_what_not_to_do(code: str) -> bool:
    return _WRONG_SAMPLE.search(code) is not None
