"""Finds a project's instruction files, rules and ADRs, and the includes that would index them."""

import json
import os
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from pydantic import Field

from cairnd.feature.checkouts import find_project, project_or_folder
from cairnd.feature.models import Result
from cairnd.memory.index.scan import Scan
from cairnd.memory.index.scope import Scope
from cairnd.memory.layout import CONFIG, RECORDS, is_in_records
from cairnd.memory.notes.agent_files import INSTRUCTION_FILES, INSTRUCTION_NAMES, RULE_FOLDERS
from cairnd.memory.records.adr import adr_number, is_adr_folder
from cairnd.rpc.errors import StorageFailed
from cairnd.storage.backups import link_as_new
from cairnd.storage.connection import Snapshot, Transaction

# With more files of one name, a wildcard reads better than a list. But it watches every folder.
MOST_LISTED = 20

# Among a project's adopted includes, it says that instruction files which come later count too.
ADOPTS_LATER_FILES = RECORDS
# It marks a cairn.toml as written by `cairn init`, on any machine and by any release.
CONFIG_HEADING = "# Markdown that Cairn searches and checks, besides records/."

NoteKind = Literal["instructions", "rules", "decisions"]

# These hold samples and other people's code, whose notes are not about this project.
NOT_OURS = [
    *("vendor/", "third_party/", "third-party/", "testdata/", "*fixtures*/", "test/", "tests/"),
    *("*-tests/", "__tests__/", "examples/", "templates/", "template/"),
]
_EVERYWHERE = [
    *("**", *INSTRUCTION_NAMES, *INSTRUCTION_FILES),
    *(f"{start}{folder}/**" for folder in RULE_FOLDERS for start in ("", "**/")),
]


class FoundNotes(Result):
    kind: NoteKind
    path: str = Field(description="A file or a folder, relative to the checkout.")
    include: str = Field(description="The glob for cairn.toml.")
    files: int
    included: bool = Field(description="False when a cairn.toml that was there leaves it out.")


def adopt_notes(root: str) -> tuple[list[FoundNotes], bool]:
    """What there is, and whether a new cairn.toml was written for it."""
    places = _find_notes(root)
    includes = {place: _include_for(*place, places) for place in places}
    created = bool(places) and _create_config(f"{root}/{CONFIG}", includes.values())
    scope = Scope(root)
    notes = [
        FoundNotes(
            kind=kind,
            path=path,
            include=includes[kind, path],
            files=len(files),
            included=any(map(scope.holds_file, files)),
        )
        for (kind, path), files in places.items()
    ]
    return notes, created


def note_adoption(root: str, notes: list[FoundNotes], tx: Transaction) -> None:
    sql = "INSERT OR IGNORE INTO adopted_includes (project, glob) VALUES (?, ?)"
    project = find_project(root)
    globs = [each.include for each in notes if each.included]
    # Whoever has left one out keeps the list by hand.
    if all(each.included or each.kind == "decisions" for each in notes):
        globs.append(ADOPTS_LATER_FILES)
    tx.executemany(sql, [(project, glob) for glob in globs])


def adopted_includes(root: str, db: Snapshot) -> list[str]:
    project = project_or_folder(root)  # The global memory lies in no checkout.
    return db.column("SELECT glob FROM adopted_includes WHERE project = ?", (project,))


def _find_notes(root: str) -> dict[tuple[NoteKind, str], list[str]]:
    """The files in each place."""
    # No wildcard leads into a dot-folder, so those that may hold ADRs are named.
    hidden = [
        f"{folder.relative_to(root)}/**"
        for pattern in (".*", ".*/*")
        for folder in Path(root).glob(pattern)
        if is_adr_folder(folder.name.removeprefix("."))
    ]
    scope = Scope(root, {"include": _EVERYWHERE + hidden, "exclude": NOT_OURS})
    scan = Scan(root, scope, lambda _folder: None)
    scan.everything()
    # A second name is listed too, so that nothing is lost if it becomes a file of its own.
    files = [path for path, seen in (scan.files | scan.second_names).items() if not seen.problems]
    places = defaultdict(list)
    # A folder of any name holds ADRs if most of its notes are named `adr-1` and so on.
    votes: Counter[str] = Counter()
    for folder, name in map(posixpath.split, files):
        votes[folder] += 1 if re.match(r"(?i)adr[-_ ]?\d", name) else -1
    for path in sorted(files, key=lambda path: (path.count("/"), path)):
        if not is_in_records(path) and (place := _place_of(path, votes)):
            places[place].append(path)
    return {
        (kind, path): files
        for (kind, path), files in places.items()
        if kind != "decisions" or _are_decisions(files)
    }


def include_of_instructions(path: str) -> str | None:
    """For an instruction file or a rule of a kind that `cairn init` includes."""
    place = _place_of(path, Counter())
    return _include_for(*place, ()) if place and place[0] != "decisions" else None


def _place_of(path: str, votes: Counter[str]) -> tuple[NoteKind, str] | None:
    folder, name = posixpath.split(path)
    if path in INSTRUCTION_FILES or name in INSTRUCTION_NAMES:
        return "instructions", path
    for rules in RULE_FOLDERS:
        if (start := f"/{path}".find(f"/{rules}/")) >= 0:
            return "rules", path[: start + len(rules)]
    steps = folder.split("/")
    for depth, step in enumerate(steps, 1):
        if is_adr_folder(step.removeprefix(".")):
            return "decisions", "/".join(steps[:depth])
    return ("decisions", folder) if folder and votes[folder] > 0 else None


def _are_decisions(files: list[str]) -> bool:
    """Source code has `adr` folders too, with at most a README in them."""
    return any(adr_number(path) is not None for path in files) or len(files) > 1


def _include_for(kind: NoteKind, path: str, places: Iterable[tuple[NoteKind, str]]) -> str:
    folder, name = posixpath.split(path)
    # A wildcard does not lead into dot-folders.
    is_nested = folder and name in INSTRUCTION_NAMES and "/." not in f"/{folder}"
    if is_nested and sum(other.endswith(f"/{name}") for _, other in places) > MOST_LISTED:
        return f"**/{name}"
    return re.sub(r"[][*?]", r"[\g<0>]", path) + ("" if kind == "instructions" else "/**")


def _create_config(file: str, includes: Iterable[str]) -> bool:
    """False when there is one already."""
    lines = [CONFIG_HEADING, "include = ["]
    lines += (f"  {json.dumps(glob, ensure_ascii=False)}," for glob in dict.fromkeys(includes))
    draft = Path(f"{file}.{os.urandom(6).hex()}.tmp")
    if os.path.lexists(file):
        return False
    try:
        draft.write_text("\n".join([*lines, "]", ""]), "utf-8")
        with suppress(OSError):  # It follows the repository's permissions, where there are any.
            draft.chmod(draft.parent.stat().st_mode & 0o664)
        link_as_new(str(draft), file)
    except FileExistsError:
        return False
    except OSError as error:
        raise StorageFailed(f"cannot write {file}: {error.strerror}") from None
    finally:
        with suppress(OSError):
            draft.unlink()
    return True
