"""Tells from the words around a mention whether its line claims that the thing is there. Pure.

Git shows that a thing went. The line is still true if it tells of the past, forbids the thing,
has it made, allows for its absence, or only gives it as an example.
"""

import re
from typing import NamedTuple

WORDS_BESIDE = 12

# In these patterns a code mark stands for the mention.
# Words which say that it is gone or elsewhere, unlike "rows are deleted by `gc.py`".
_GONE_IN_OTHER_LANGUAGES = (
    r"\b(?:eliminad[oa]|removid[oa]|ya no\b|não existe|supprimé|entfernt|удал[её]н)"
    r"|已删除|已移除|废弃|不再|削除済|廃止|삭제됨|제거됨"
)
_GONE = re.compile(
    r"\b(?<!will be )(?<!to be )"
    r"(?:(?:deleted|removed|retired|renamed|moved|migrated|dropped|superseded)\b(?! by| in `)"
    r"|(?:move|migrate)s? (?:in)?to\b|replace[ds]\b|no longer\b|formerly\b|used to\b(?= be| have)"
    r"|previously\b|originally\b|historical|obsolete\b|deprecated\b|(?:is|are) gone\b"
    r"|(?:not|n't) exist|there (?:is|are) no\b|re-?(?:introduce|add|create)\b"
    r"|(?:was|were|(?:delet|remov|renam|retir)(?:e|es|ing)):? `$"
    r"|(?:old|former|legacy|previous|no|not) (?:\w+ )?`$|(?<!this )repo:? `$)"
    rf"|^(?:was|were|had|used to)\b|旧 ?`$|~~|{_GONE_IN_OTHER_LANGUAGES}",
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
_FILLED = re.compile(
    r"\b(?:creat|writ|sav|stor|generat|output)\w*\b.*\b(?:in|into|to|under) `$", re.IGNORECASE
)
_HIDDEN_FOLDER = re.compile(r"(?:\./)?\.(?!github/)\w\S*/")
_OPTIONAL = re.compile(
    r"\b(?:if|when|whether)\b[^,]{0,30}\b(?:exists?|present|any|missing|absent)\b", re.IGNORECASE
)
# Elsewhere than in a list of the stack or after such words, a version tells when a feature came.
_STACK = re.compile(
    r"^[-+|]?(?:[^:|]{0,30}[:|])?(?: ?(?:[A-Z\d][^\s(]*|with|and|[-+/&|,]))* ?`$"
    r"|\b(?i:we use|uses|using|requires?|needs|built|based|runs|is|are|stack)\b[^(]*(?<! since)"
    r"(?<! before)(?<! until)(?<! from)(?<! against)(?<! of)(?<! in) `$|\b(?i:written) in `$"
)
# "React 18+" still holds with 19. "Node 18+" does not, once the project needs 20.
_OR_LATER = re.compile(r"(?:\.x)?(?:\+| ?\(?(?:or|and) (?:later|newer|higher|above|up)\b)")
_RUNTIME = re.compile(r"(?:node|python|go|php|ruby|rust|bun|deno)\b", re.IGNORECASE)
# An agent's tools come from servers that are seldom the project's own.
_TOOL = re.compile(r"(?:MCP )?tool\b")
_FEATURES = re.compile(
    r"\W*(?:\w+ )?(?:features?|release|add|introduc|style|syntax)", re.IGNORECASE
)
_PAST_HEADING = re.compile(
    r"\b(?:change ?log|recent (?:changes|updates|work)|(?:version|session|change|release|decision)"
    r" (?:history|log|notes)|removed|deprecated|completed|20\d\d-\d\d-\d\d)\b|^history$"
    rf"|^\[(?:v?\d+\.\d|unreleased)|^v?\d+\.\d+\.\d+$|{_GONE_IN_OTHER_LANGUAGES}",
    re.IGNORECASE,
)
_PAST_LEAD = re.compile(
    r"\b(?:deleted|removed|retired|dropped|obsolete|no longer)\b(?! by| when| if)"
    rf"|^\W*(?:before|old|previously)\W*$|{_GONE_IN_OTHER_LANGUAGES}",
    re.IGNORECASE,
)
# A tool's notes describe its users' folders too, and it may once have had the same ones itself.
_ELSEWHERE = re.compile(
    r"\b(?:your|their|(?:user|customer|consumer)(?:['\u2019]?s['\u2019]?)?|target|consuming"
    r"|downstream|host|generated|scaffolded|another|separate|sibling)(?: own)?"
    r" (?:project|repo|repositor(?:y|ie)|workspace|vault|machine|home|codebase)s?\b"
    r"|(?:~|\$\w+)/[\w./-]*/(?![\w.<{*])",
    re.IGNORECASE,
)
# With such words near it, a thing that never existed may be made up, planned or made later.
_OPEN = re.compile(
    r"\b(?:e\.g|such as|like|for instance|if|when|unless|once|or|will|would|should|may|could"
    r"|go(?:es)?|add(?:ing)?|new|put|plac(?:e|ed|ing)|writ(?:es?|ten|ing)|sav(?:es?|ed)"
    r"|stor(?:es?|ed)|copy|examples?|samples?|templates?|pattern|conventions?|naming|typical"
    r"|plan(?:s|ned)?|target|future|todo|tbd|wip|yet|phase|roadmap|repo|repository|upstream|external"
    r"|runtime|built|local"
    r"|(?:creat|generat|output|produc|propos|recommend|suggest|option|ejemplo|exempl)\w*"
    r"|\w*ignored|untracked|no|not|never|crea\w*|cria\w*|beispiel|созда\w*|пример)\b"
    r"|[例待]|生成|创建|新建|新增|可选|计划|作成|予定|예시|예정|생성|추가",
    re.IGNORECASE,
)
_PLACEHOLDER = re.compile(
    r"(?:\b|_)(?i:my|your|foo|bar|example|sample|some|specific|name|new|file|path|feature|x+|n+"
    r"|y{4})(?![a-z])|[a-z](?:Name|Foo|Xxx)|[\[(]|\.\.\.|\d{3}"
)
_SENDS_TO_FILE = re.compile(r"\b(?:in|see|at|read)\W*$", re.IGNORECASE)
_SENDS_TO_FOLDER = re.compile(
    r"\b(?:lives?|located|defined|found|is|are) (?:in|under|at)(?: the)?\W*$", re.IGNORECASE
)
_PAST_ITEM = re.compile(
    r"\W*(?:\[x\]|20\d\d-\d\d-\d\d|(?:issue|bug|pr|incident) #\d)", re.IGNORECASE
)
_WRONG_SAMPLE = re.compile(
    r"❌|(?://|#|--) *(?:bad|wrong|incorrect|avoid|don't|never|before|old)\b", re.IGNORECASE
)
_RIGHT_SAMPLE = re.compile(
    r"✅|(?://|#|--) *(?:good|right|correct|do|prefer|after|new)\b", re.IGNORECASE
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

    def fills(self, written: str) -> bool:
        """A hidden folder for an agent's own work, which git loses whenever it is empty."""
        return bool(_HIDDEN_FOLDER.fullmatch(written) and _FILLED.search(self.before))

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
        if kind == "version" and _OR_LATER.match(self.after) and not _RUNTIME.match(written):
            return True
        if kind == "name" and _TOOL.match(self.after):
            return True
        is_example = kind in ("name", "dependency", "version") and self.gives_an_example()
        return is_example or bool(_FORBIDDEN.search(self.before))


def heads_the_past(heading: str) -> bool:
    return _PAST_HEADING.search(heading) is not None


def leads_into_the_past(lead: str) -> bool:
    return _PAST_LEAD.search(lead) is not None


def speaks_of_another_place(text: str) -> bool:
    return _ELSEWHERE.search(text) is not None


def leaves_it_open(text: str) -> bool:
    return _OPEN.search(re.sub(r"[\w.-]*[/`][\w./`-]*|\w+\.\w\w+", " ", text)) is not None


def is_placeholder(written: str) -> bool:
    return _PLACEHOLDER.search(written) is not None


def points_at_it(before: str, *, is_file: bool) -> bool:
    """New things are put "in" a folder, so a folder takes a verb that says what is there."""
    return (_SENDS_TO_FILE if is_file else _SENDS_TO_FOLDER).search(before) is not None


def tells_the_past(item: str) -> bool:
    """A task that is ticked off, an entry of a diary, or the story of an issue."""
    return _PAST_ITEM.match(item) is not None


def shows_what_not_to_do(code: str, *, so_far: bool) -> bool:
    """`code` is one paragraph of a fence. A wrong sample lasts until a right one begins."""
    return bool(_WRONG_SAMPLE.search(code)) or (so_far and not _RIGHT_SAMPLE.search(code))


def last_sentence(text: str) -> str:
    return _SENTENCE_END.split(text[-300:])[-1]
