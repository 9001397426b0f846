"""Judges what an instruction file names, the checkout lacks, and git cannot show to have gone.

Most of that is an example, or is yet to be made. So it takes more than absence: something with
nearly that name, a list whose other entries are real, or a sentence that sends the reader there.
"""

import posixpath
import re
from bisect import bisect_left
from collections.abc import Callable, Sequence
from difflib import get_close_matches

from cairnd.memory.notes.agent_files import is_loaded_at_start, is_procedure
from cairnd.memory.notes.history import Fate
from cairnd.memory.notes.mentions import Mention, Place
from cairnd.memory.notes.present import COMMON_NAME, Present
from cairnd.memory.notes.signs import RUNNERS, Sign
from cairnd.memory.notes.wording import is_placeholder, leaves_it_open, points_at_it

MISSING = "does not exist"
MOST_NAMESAKES = 5
# The mentions within so many lines are one list.
LINES_BESIDE = 3
# So many mentions on either side stand for a longer list.
MOST_BESIDE = 150
# A list is trusted if it has so many real entries for each one that never existed.
REAL_FOR_EACH = 2

# Tools keep their state in hidden folders.
_HIDDEN = re.compile(r"(?:^|/)\.(?!github/)")
# Marks of a list or a table, and the label of one of Cursor's links.
_ROW_OPENING = re.compile(r"[\W\d]*+(?:(?<=\[)[^\]]*\]\(mdc:)?")
_SUFFIX = re.compile(r"\w\.[a-z]{1,6}$")


def near_miss(present: Present, note: str, mention: Mention) -> Fate | None:
    if isinstance(target := mention.target, Place):
        now = _respelt(present, mention, target) or _misplaced(present, note, mention, target)
    else:
        now = _longer_name(present, target, mention.row) if target.kind == "name" else None
    if now:
        return Fate("misspelled", now=now)
    # Without a suffix it may be a person or a package.
    is_lost = mention.kind == "import" and re.search(r"\.(?:mdc?|txt)$", mention.written)
    return Fate("loads nothing") if is_lost and is_loaded_at_start(note) else None


def is_missing(
    present: Present,
    note: str,
    mention: Mention,
    others: Sequence[Mention],
    is_real: Callable[[Place | Sign], bool],
) -> bool:
    """`others` are the note's mentions, in order. One is real if its thing is there, or was."""
    at = bisect_left(others, mention.line, key=lambda m: m.line)
    others = others[max(0, at - MOST_BESIDE) : at + MOST_BESIDE]
    if isinstance(target := mention.target, Sign):
        return _is_missing_task(present, note, mention, target, others, is_real)
    if mention.kind == "link":
        return _is_broken_link(present, note, mention, target)
    # In a fence, arguments are often made up, and trees are drawn loosely or leave out a level.
    if mention.kind != "path" or mention.fence is not None or _is_in_tree(mention):
        return False
    is_file = _SUFFIX.search(target.ending) is not None
    is_entry = _opens_its_row(mention)
    is_anchored = (is_file or mention.written.endswith("/")) and bool(_anchored(present, target))
    is_source = is_entry and _has_own_name(target) and not COMMON_NAME.fullmatch(target.ending)
    if not ((is_anchored or is_source) and _is_stated(note, mention)):
        return False
    if is_anchored and points_at_it(mention.context, is_file=is_file):
        return True
    near = (m for m in others if m.fence is None and abs(m.line - mention.line) <= LINES_BESIDE)
    beside = {m.target for m in near if isinstance(m.target, Place)}
    # Without a folder that is there, only its likeness to the others shows that it is a file.
    return _are_trusted([p for p in beside if is_anchored or _is_alike(p, target)], is_real)


def _is_missing_task(
    present: Present,
    note: str,
    mention: Mention,
    task: Sign,
    others: Sequence[Mention],
    is_real: Callable[[Place | Sign], bool],
) -> bool:
    if not (_must_be_declared(mention, task) and _is_stated(note, mention)):
        return False
    tasks = {m.target for m in others if isinstance(m.target, Sign) and m.kind == "task"}
    own = [each for each in tasks if each.detail == task.detail]
    return _are_trusted(own, is_real) and not _may_be_built(present, task)


def _is_broken_link(present: Present, note: str, mention: Mention, place: Place) -> bool:
    if mention.written.startswith("/") or not _SUFFIX.search(place.readings[0]):
        return False  # It may be a page of a site.
    # A link with too few or too many `../` still leads an agent to its file.
    ending = posixpath.normpath(mention.written.partition("#")[0]).replace("../", "")
    return _is_stated(note, mention) and not present.find_place(Place((ending,), ending))


def _is_stated(note: str, mention: Mention) -> bool:
    """A skill or a command is often written for any project."""
    if is_procedure(note) or is_placeholder(mention.written):
        return False
    return not leaves_it_open(f"{mention.context}\n{mention.row[mention.end :][:100]}")


def _are_trusted(listed: Sequence[Place | Sign], is_real: Callable[[Place | Sign], bool]) -> bool:
    real = sum(map(is_real, listed))
    return real >= REAL_FOR_EACH * max(1, len(listed) - real)


def _is_alike(one: Place, other: Place) -> bool:
    is_beside = posixpath.dirname(one.ending) == posixpath.dirname(other.ending)
    return is_beside and one.ending.endswith(posixpath.splitext(other.ending)[1])


def _opens_its_row(mention: Mention) -> bool:
    return _ROW_OPENING.fullmatch(mention.row[: mention.start]) is not None


def _is_in_tree(mention: Mention) -> bool:
    is_drawn = re.search("[├└]─", mention.row) is not None
    return is_drawn or (mention.fence is not None and _opens_its_row(mention))


def _has_own_name(place: Place) -> bool:
    """A file whose name has several words. Any folder may have an `index.ts`."""
    name = posixpath.basename(place.ending)
    return bool(re.search(r"[a-z][-_A-Z]", name) and _SUFFIX.search(name))


def _anchored(present: Present, place: Place) -> str | None:
    """The reading whose folder is there."""
    readings = (p for p in place.readings if "/" in p and "/" in place.ending)
    inside = (p for p in readings if not _HIDDEN.search(p) and present.has(posixpath.dirname(p)))
    return next(inside, None)


def _must_be_declared(mention: Mention, sign: Sign) -> bool:
    """Other runners also take a program, a file or a command of their own in that place."""
    may_be_a_program = sign.detail in ("bun", "yarn") and ":" not in sign.name
    if sign.kind != "task" or may_be_a_program or re.search("[./]", sign.name):
        return False
    words = mention.written.split()
    is_here = not re.search(r"\bcd |\s-[Cf-]", mention.row[: mention.start])
    return is_here and (words[:-1] in (["make"], ["just"]) or words[1:-1] == ["run"])


def _may_be_built(present: Present, task: Sign) -> bool:
    """A pattern rule or a variable may make the task, and an included file may declare it."""
    files = re.compile(rf"(?i)(?:^|/)(?:{RUNNERS[task.detail].files})$")
    built = r"^[^\s#:=]*[\w-]%[^\s:]*:|^%[\w-]*:|^\$[({]|^-?(?:include|import)\s+(?!\S*env)"
    texts = (present.read(path).decode(errors="replace") for path in present.files_like(files))
    return any(re.search(built, text, re.MULTILINE) for text in texts)


def _respelt(present: Present, mention: Mention, place: Place) -> str | None:
    """The one file beside it whose name is nearly the one written."""
    is_sure_to_be_a_path = mention.kind != "path"
    for path in place.readings:
        folder, name = posixpath.split(path)
        other = re.sub(r"\.y(a?)ml$", lambda m: ".yml" if m[1] else ".yaml", path)
        if other != path and present.has(other):
            return other
        if is_sure_to_be_a_path or ("/" in place.ending and "." in name):
            beside = [p.rpartition("/")[2] for p in present.inside(folder)]
            close = [n for n in beside if _is_slip(n.lower(), name.lower())]
            if is_sure_to_be_a_path and not close:
                close = get_close_matches(name, beside, 2, 0.87)
            if len(close) == 1 and present.has(found := posixpath.join(folder, close[0])):
                return found
    return None


def _is_slip(one: str, other: str) -> bool:
    """They differ by two letters that changed places, at most."""
    return sorted(one) == sorted(other) and sum(map(str.__ne__, one, other)) <= 2


def _misplaced(present: Present, note: str, mention: Mention, place: Place) -> str | None:
    """The only file with that name, if it lies under the same top folder."""
    name = posixpath.basename(place.ending)
    if _is_in_tree(mention) or not (_has_own_name(place) and "/" in place.ending):
        return None
    same = [path for path in present.paths.named_like(name) if path.endswith(f"/{name}")]
    if len(same) != 1 or not (path := _anchored(present, place)) or not present.has(same[0]):
        return None
    is_near = same[0].partition("/")[0] == path.partition("/")[0]
    return same[0] if is_near and _is_stated(note, mention) else None


def _longer_name(present: Present, sign: Sign, row: str) -> str | None:
    """A file that the same line names may declare the name with one more word."""
    if not re.search(r"[a-z]_?[A-Z]|[a-z]_[a-z]", sign.name):
        return None
    longer = re.compile(rf"\b{sign.name}(?:_[a-z]+|[A-Z][a-z]+)\b")
    names = set()
    for file in re.findall(r"`([\w./-]+\.\w+)`", row):
        for path in present.paths.meant_by(Place((file,), file))[:MOST_NAMESAKES]:
            text = present.read(path).decode(errors="replace")
            words = set(longer.findall(text))
            names |= {w for w in words if Sign("name", w).is_declared_in(path, text)}
    return names.pop() if len(names) == 1 else None
