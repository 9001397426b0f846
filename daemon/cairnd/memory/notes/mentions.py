"""Reads what a note names in its project: paths, tasks, names, commands and dependencies. Pure.

It takes whatever could be one. Examples and other projects' names fall out later, since git never
had them.
"""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from typing import Literal, NamedTuple

from cairnd.memory.notes.agent_files import is_agents_folder, is_loaded_at_start
from cairnd.memory.notes.signs import RUNNERS, Sign
from cairnd.memory.notes.wording import (
    Sentence,
    heads_the_past,
    last_sentence,
    leads_into_the_past,
    shows_what_not_to_do,
    speaks_of_another_place,
    tells_the_past,
)
from cairnd.memory.records.front_matter import read_front_matter
from cairnd.memory.records.markdown import read_blocks
from cairnd.memory.records.pointers import INLINE, PATH, pointers_in, readings_of

MOST_MENTIONS = 10_000
LONGEST_LINE = 4000
# Each name is looked for in so many characters of a note's fences.
LONGEST_SAMPLES = 100_000
SILENCER = "cairn-ignore"

MentionKind = Literal[
    "path", "link", "import", "task", "name", "command", "flag", "dependency", "version"
]


class Place(NamedTuple):
    """A file or folder as a note gives it."""

    # The paths that it may mean, the likeliest first.
    readings: tuple[str, ...]
    # Notes leave out the folders above a file, so any path with this ending may be meant too.
    ending: str = ""


class Mention(NamedTuple):
    kind: MentionKind
    target: Place | Sign
    written: str
    line: int
    # The characters of the line, from 0, that hold the name itself: `serve` in `npm run serve`.
    start: int
    end: int
    row: str
    # It may be made up, so only git's word counts that it was ever there.
    is_example: bool = False
    # The line that opens its fence.
    fence: int | None = None
    # Its heading, the line that introduces its list or fence, and the words that lead up to it.
    context: str = ""


class _Found(NamedTuple):
    kind: MentionKind
    target: Place | Sign
    start: int
    end: int
    # Where the words begin that lead up to it, such as `npm run`.
    lead: int | None = None


_COMMENT = re.compile(r"<!--(?:(?!<!--).){0,5000}?-->", re.DOTALL)
_FENCE = re.compile(r"(?:`{3,}|~{3,})\s*([\w-]*)")
_PLAIN_FENCE = re.compile(r"|te?xt|plain(?:text)?|(?:ba|z|fi|pw)?sh|(?:power)?shell.*|console|cmd")
_URL = re.compile(r"\b\w{2,10}://\S+")
_WORD = re.compile(r"""[^\s"'`=,;|&()]+""")
_BARE_PATH = re.compile(r"[\w.][\w.@+/-]*(?:/|\.[A-Za-z]\w{0,9})|[\w.-]+(?:/[\w.-]+){2,}")
_BARE_TASK = re.compile(r"\b(?:npm|pnpm|yarn|bun|mise) run \w(?:[\w:.-]*\w)?")
_IDENTIFIER = re.compile(r"(?<![\w/<{-])[A-Za-z_]\w{3,80}+(?![/>*-]|\.[a-z]{1,4}\b(?!\())")
_CODE_LIKE = re.compile(r"[^\W_]_[^\W_]|[a-z\d][A-Z]|[A-Z]{2}[a-z]{2}")
_FLAG = re.compile(r"(?<![\w-])--[a-z][a-z\d-]{1,60}")
_PACKAGE = re.compile(r"(?:@[\w.-]+/)?[A-Za-z][\w.-]{2,60}(?:/[\w.-]+){0,3}")
_BOLD = re.compile(r"\*\*([A-Z][\w.-]{2,40})\*\*(?!:)")
_VERSION = re.compile(
    r"(?<![\w/.-])([A-Za-z@][\w./-]{1,40}+)[`*]{0,2}(?: v?|@| \(v| +\| +v?)"
    r"(\d{1,3}(?:\.\d+){0,2})(?![\w%-])"
)
_COMMAND = re.compile(r"(?:[^\s;&|#()]|(?<=\S)#| (?!#))+")
_BEFORE_PROGRAM = re.compile(r"[$>%]|\w+=\S*|sudo|time|npx|bunx|uvx?|poetry|run|exec")
# A package's name may look like a file's, as `chart.js` does.
_INSTALL = re.compile(r"\b(?:npm|pnpm|yarn|bun|brew) (?:i|install|add) ")
_SUBCOMMAND = re.compile(r"[a-z][a-z\d-]{1,40}")
_TASK = re.compile(r"\w[\w:./-]*(?<![:.])")
_TAKES_VALUE = {"-C", "-f", "-F", "--filter", "--prefix", "--dir", "--cwd", "--workspace"}
_BRANCH = re.compile(r"([\s│├└─┬|`+\\-]*+)([\w.@\[\]()+/-]+)(?=\s|$)")
_DRAWN = re.compile(r"[├└]|[|`+\\]--")
_BOX_BRANCH = re.compile(r"^[ │]*[├└]─", re.MULTILINE)
# Files such as `<name>.py`. A tree with several of them is a scheme for any project.
_BLANK_FILE = re.compile(r"^[ │├└─]*[<\[{][\w-]+[>\]}][\w.-]*\.\w+(?: |$)", re.MULTILINE)
# As in `changes/<id>`. Git loses such a folder whenever it is empty.
_TO_BE_FILLED = re.compile(r"/(?:<[\w-]+>|\{[\w-]+\}|\[[\w-]*(?:name|-id)\])")
# A tree that shows a home folder, or any user's project.
_OTHER_TREE = re.compile(
    r"^( *+)(?:[~$]|<?(?:my|your|user|target)[-_])\S*/(?: .*)?(?:\n++\1(?! *```)[ │├└|].*)*",
    re.MULTILINE,
)
# In a fence, a sentence is a sample of some output or message.
_SENTENCE = re.compile(r"[\s*>\d.-]*[A-Z][a-z]+:? ")


class _Passage(NamedTuple):
    text: str
    # Its first line, from 0.
    first: int
    # Of a fence. None for prose.
    language: str | None
    # Its heading, and the line that introduces its list or fence.
    above: str
    fence: int | None = None


def read_mentions(text: str, path: str) -> list[Mention]:
    """`text` has line feeds, and `path` is the note's own, within the checkout."""
    rows = text.split("\n")
    passages = [*_passages(text)]
    samples = "\n".join(each.text for each in passages if each.language is not None)
    samples = samples[:LONGEST_SAMPLES]
    is_made_here = cache(lambda target: isinstance(target, Sign) and target.is_made_in(samples))
    mentions: dict[tuple[int, int, Place | Sign], Mention] = {}
    gone: set[Place | Sign] = set()
    containers = {
        re.split(r"[^\w.-]", before[-100:])[-1] for before in _TO_BE_FILLED.split(text)[:-1]
    }
    found = ((passage, each) for passage in passages for each in _in_passage(passage, path))
    for (part, first, language, above, fence), each in islice(found, MOST_MENTIONS):
        at = first + part.count("\n", 0, each.start)
        start = each.start if each.lead is None else each.lead
        written, is_example = part[start : each.end], False
        margin = part.rfind("\n", 0, each.start) + 1
        words = part[max(start - 300, 0 if language is None else margin) : start]
        context = f"{above}\n{last_sentence(words)}"
        is_container = written.rstrip("/").rpartition("/")[2] in containers
        if each.kind == "path" and (is_container or speaks_of_another_place(context)):
            continue
        if each.kind not in ("link", "import"):
            sentence = Sentence.around(part, start, each.end, is_code=language is not None)
            if sentence.calls_it_gone() or sentence.fills(written):
                gone.add(each.target)
            if sentence.holds_without(each.kind, written):
                continue
            if language is not None and is_made_here(each.target):
                continue
            is_argument = part[start - 1 : start] != "`" and part.count("`", 0, start) % 2 == 1
            is_example = is_argument or sentence.gives_an_example()
        if not _is_silenced(rows, at):
            place = at + 1, each.start - margin, each.end - margin, rows[at]
            mention = Mention(each.kind, each.target, written, *place, is_example, fence, context)
            mentions.setdefault((at, mention.start, each.target), mention)
    # A package that the note runs as a program may be installed on the machine.
    programs = {m.target.program for m in mentions.values() if isinstance(m.target, Sign)}
    gone.update(Sign("dependency", program) for program in programs)
    return sorted((m for m in mentions.values() if m.target not in gone), key=lambda m: m[3:5])


def _passages(text: str) -> Iterator[_Passage]:
    """The blocks that speak of the project as it is."""
    rows, shown = text.split("\n"), _COMMENT.sub(_blanked, text).replace("\N{NO-BREAK SPACE}", " ")
    lines = [line[:LONGEST_LINE] for line in _OTHER_TREE.sub(_blanked, shown).split("\n")]
    front = read_front_matter(shown)
    fence, end = None, front.body_line - 1
    # The level of the heading under which the note tells of the past.
    past = None
    heading = lead = ""
    # How far in the items of the list must be that `lead` introduces.
    depth = 0
    # The fence that is in the middle of a wrong sample.
    wrong = None
    for block in read_blocks(shown[front.body_start :], front.body_line):
        first = block.line - 1
        for at in range(end, first):
            fence = at if _FENCE.search(lines[at]) else fence
        end = first + len(block.lines)
        part = "\n".join(lines[first:end])
        if block.kind == "heading" and block.level <= (past or block.level):
            past = block.level if block.level > 1 and heads_the_past(block.text) else None
        heading = block.text[:300] if block.kind == "heading" else heading
        if block.kind in ("heading", "paragraph") or (block.kind == "item" and block.level < depth):
            lead, depth = "", 0
        is_past = past or leads_into_the_past(lead)
        if is_past or (block.kind in ("item", "row") and tells_the_past(block.text)):
            continue
        if block.kind != "code":
            yield _Passage(part, first, None, f"{heading}\n{lead}")
            if block.kind != "heading" and not lead and part.rstrip("* ").endswith((":", "\uff1a")):
                lead = last_sentence(block.text)
                depth = block.level + 1 if block.kind == "item" else 0
        elif not (fence is None or _is_silenced(rows, fence)):
            wrong = fence if shows_what_not_to_do(part, so_far=wrong == fence) else None
            if wrong is None:
                language = _FENCE.findall(lines[fence])[0].lower()
                yield _Passage(part, first, language, f"{heading}\n{lead}", fence)


def _blanked(found: re.Match[str]) -> str:
    return re.sub(".", " ", found[0])


def _is_silenced(rows: list[str], at: int) -> bool:
    above = rows[at - 1].strip(" \t<!->#/") if at else ""
    return SILENCER in rows[at] or above == SILENCER


def _in_passage(passage: _Passage, note: str) -> Iterator[_Found]:
    text, language = passage.text, passage.language
    if len(_BLANK_FILE.findall(text)) > 1:
        return iter(())
    if _BOX_BRANCH.search(text) or (language is not None and _PLAIN_FENCE.fullmatch(language)):
        return _in_fence(text, note)
    if language in ("markdown", "md"):  # A sample of a document, not of the project's code.
        return iter(())
    return _in_prose(text, note) if language is None else _names(text, 0)


def _in_prose(text: str, note: str) -> Iterator[_Found]:
    for found in INLINE.finditer(text):
        if (code := (found["code"] or "").strip()) and "\n" not in code:
            yield from _in_code_marks(code, text.index(code, found.start("code")), note)
        elif (url := found["url"] or "").startswith("mdc:"):  # Cursor's link to a file.
            if PATH.fullmatch(file := url.removeprefix("mdc:")):
                yield from _path(file, found.end("url") - len(file), note)
        elif pointers := [p for p in pointers_in(found, note, 0) if p.role in ("link", "import")]:
            start = text.rindex(written := pointers[0].written, 0, found.end())
            kind: MentionKind = "link" if pointers[0].role == "link" else "import"
            readings = [pointer.target for pointer in pointers]
            if kind == "import" and not is_loaded_at_start(note):  # A command's start at the top.
                readings += readings_of(written, note)
            yield _Found(kind, Place(tuple(readings)), start, start + len(written))
    for found in _VERSION.finditer(text):
        sign = Sign("version", found[1].lower(), found[2])
        yield _Found("version", sign, *found.span(2), found.start())
    plain = _URL.sub(_blanked, INLINE.sub(_blanked, text))
    for path in _paths(plain, 0, note, _BARE_PATH):
        # Within a sentence, a bare name is as likely to be a product's, such as Node.js.
        if "/" in plain[path.start : path.end] or not text[: path.start].strip("-*+|# "):
            yield path
    for found in _BARE_TASK.finditer(plain):
        yield from _in_commands(found[0], found.start(), note)
    for found in _BOLD.finditer(plain):
        yield _Found("dependency", Sign("dependency", found[1].lower()), *found.span(1))
    yield from _names_among_words(plain, 0)


def _in_code_marks(code: str, at: int, note: str) -> Iterator[_Found]:
    if "://" in code and " " not in code:
        return
    if PATH.fullmatch(code):
        yield from _path(code, at, note)
    else:
        yield from _in_commands(code, at, note)
    if _PACKAGE.fullmatch(code):
        yield _Found("dependency", Sign("dependency", code.lower()), at, at + len(code))
    if flag := _FLAG.match(code):
        yield _Found("flag", Sign("flag", flag[0]), at, at + flag.end())
    if "/" not in code or " " in code:
        yield from _names(code, at)


def _in_fence(text: str, note: str) -> Iterator[_Found]:
    """Commands, or a tree of files, drawn or only indented."""
    is_drawn = _DRAWN.search(text) is not None
    above: list[tuple[int, str]] = []
    at = 0
    for line in _URL.sub(_blanked, text).split("\n"):
        if _SENTENCE.match(line):
            pass
        elif branch := _BRANCH.match(line):
            depth, name = branch.end(1), branch[2]
            above = [each for each in above if each[0] < depth]
            if above or name.endswith("/") or _DRAWN.search(branch[1]):
                if above or "/" in name or "." in name:
                    steps = [*(step for _, step in above), name]
                    yield from _branch(steps, at + depth, note)
            else:
                yield from _in_commands(line, at, note)
            if name.endswith("/") or (is_drawn and not line[branch.end() :].split("#")[0].strip()):
                above.append((depth, name))
        else:
            yield from _in_commands(line, at, note)
        yield from _names_among_words(line, at)
        at += len(line) + 1


def _branch(steps: list[str], at: int, note: str) -> Iterator[_Found]:
    whole, below_top = ("/".join(s.strip("/") for s in each) for each in (steps, steps[1:]))
    if steps[-1].strip("./"):
        # The top of a tree is often the project's name.
        readings = (*readings_of(whole, note), *readings_of(below_top, note))
        place = Place(readings, posixpath.normpath(whole))
        yield _Found("path", place, at, at + len(steps[-1]))


def _in_commands(line: str, at: int, note: str) -> Iterator[_Found]:
    line = _URL.sub(_blanked, line)
    if not _INSTALL.search(line):
        yield from _paths(line, at, note, PATH)
    for command in _COMMAND.finditer(re.split(r"(?:^|\s)#", line)[0]):
        words = [*re.finditer(r"\S+", command[0])]
        while words and _BEFORE_PROGRAM.fullmatch(words[0][0]):
            del words[0]
        if len(words) > 1:
            program, shift = words[0][0].rpartition("/")[2], at + command.start()
            if not _SUBCOMMAND.fullmatch(program):
                continue
            found = _task(program, words) if program in RUNNERS else _own_words(program, words)
            for sign, start, end in found:
                yield _Found(sign.kind, sign, shift + start, shift + end, shift + words[0].start())


def _task(program: str, words: list[re.Match[str]]) -> Iterator[tuple[Sign, int, int]]:
    runner, rest, is_run = RUNNERS[program], iter(words[1:]), False
    for word in rest:
        if word[0] in _TAKES_VALUE or word[0] == "workspace":
            next(rest, None)
        elif word[0] in runner.verbs and not is_run:
            is_run = True
        elif not (word[0].startswith("-") or "=" in word[0]):
            if _TASK.fullmatch(word[0]) and (is_run or not re.fullmatch(runner.own, word[0])):
                yield Sign("task", word[0], program), *word.span()
            if program != "make":
                return


def _own_words(program: str, words: list[re.Match[str]]) -> Iterator[tuple[Sign, int, int]]:
    """Subcommands and flags. They count only if the program turns out to be the project's."""
    parent = ""
    for word in words[1:3]:
        if not _SUBCOMMAND.fullmatch(word[0]):
            break
        yield Sign("command", word[0], parent, program), *word.span()
        parent = word[0]
    for word in words[1:]:
        if word[0] == "--":
            break
        if flag := _FLAG.search(word[0]):
            start = word.start() + flag.start()
            yield Sign("flag", flag[0], program=program), start, start + len(flag[0])


def _paths(text: str, at: int, note: str, form: re.Pattern[str]) -> Iterator[_Found]:
    for word in _WORD.finditer(text):
        path = word[0].removeprefix("**").removesuffix("/...").rstrip(".:!?").removesuffix("**")
        if form.fullmatch(path) and not (word[0].endswith("/**") or word[0] == "@" + path[1:]):
            yield from _path(path, at + text.index(path, word.start()), note)


def _path(written: str, at: int, note: str) -> Iterator[_Found]:
    file = re.split("[:#]", written)[0].replace("\\", "/")
    # `dev:app.web` is a task, though there may be a folder `dev`.
    is_task = file != written and not PATH.fullmatch(file)
    is_ours = not (is_task or file.startswith("/") or is_agents_folder(file))
    if is_ours and (readings := readings_of(file, note)):
        ending = "" if file.startswith("../") else posixpath.normpath(file)
        yield _Found("path", Place(tuple(readings), ending), at, at + len(written))
        if symbol := re.search(r"::(?:[\w$]+(?:\.|::))*([\w$]+)(?:\(\))?$", written):
            sign = Sign("name", symbol[1], readings[0])
            yield _Found("name", sign, at + symbol.start(1), at + symbol.end(1), at)


def _names_among_words(text: str, at: int) -> Iterator[_Found]:
    """Prose and diagrams have words such as GitHub, so there it takes more than a capital."""
    return (
        n for n in _names(text, at) if re.search(r"_|\w\(", text[n.start - at : n.end - at + 1])
    )


def _names(text: str, at: int) -> Iterator[_Found]:
    for found in _IDENTIFIER.finditer(text):
        is_alone = len(text) - len(found[0]) <= 2 and (text[0].isupper() or text.endswith("()"))
        if is_alone or _CODE_LIKE.search(found[0]):
            yield _Found("name", Sign("name", found[0]), at + found.start(), at + found.end())
