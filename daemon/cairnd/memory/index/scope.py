"""Which files of a checkout are memory: the records folder, adjusted by `cairn.toml`."""

import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from itertools import takewhile

from pathspec import GitIgnoreSpec

from cairn_common.checkouts import has_git
from cairnd.memory.files import cannot_read, read_file, relative_inside
from cairnd.memory.index.ignored import IgnoredPaths
from cairnd.memory.layout import CONFIG, MEMORY, RECORDS, SUFFIXES, is_in_records
from cairnd.memory.records.parse import read_text
from cairnd.memory.records.record import Problem, Unreadable, quoted

CONFIG_BYTES = 1 << 20
INCLUDED_SUFFIXES = (*SUFFIXES, ".mdx", ".mdc")

# Other people's files, which only a glob that names the folder reaches.
_FOREIGN_FOLDERS = ("node_modules", "site-packages", "__pycache__")
_EDITOR_LEFTOVER = re.compile(r"\.|~\$|#.*#$")
_GLOB_FORM = 'write it as include = ["docs/adr/**", "AGENTS.md"]'


class Scope:
    def __init__(
        self,
        root: str,
        globs: dict[str, list[str]] | None = None,
        ignored: IgnoredPaths | None = None,
        implied: Sequence[str] = (),
    ) -> None:
        """`globs` stands in for the checkout's cairn.toml, and `implied` adds to its includes."""
        self.problems: list[Problem] = []
        self.first_line = ""
        self._root = root
        globs = self._read_config(root) if globs is None else globs
        include = [glob.removeprefix("./").strip("/") for glob in globs.get("include", ())]
        self._implied = GitIgnoreSpec.from_lines(f"/{glob}" for glob in implied)
        include += implied
        self.has_includes = bool(include)
        self._included_steps = [glob.split("/") for glob in include]
        # Each include's steps up to its first wildcard.
        self._named = {"/".join(takewhile(_is_literal, steps)) for steps in self._included_steps}
        self._last_steps = {steps[-1] for steps in self._included_steps}
        self.ignored = ignored or IgnoredPaths(root)
        # Anchored, unlike .gitignore: `AGENTS.md` must not mean a walk of the whole checkout.
        self._included = GitIgnoreSpec.from_lines(f"/{glob}" for glob in include)
        self._excluded = GitIgnoreSpec.from_lines(
            glob.removeprefix("./") for glob in globs.get("exclude", ())
        )

    def may_hold(self, name: str) -> bool:
        """A quick test, which most files of a project fail."""
        return name.lower().endswith(INCLUDED_SUFFIXES) or name in self._last_steps

    def holds_file(self, path: str) -> bool:
        folder, _, name = path.rpartition("/")
        if is_in_records(path):
            wanted = name.lower().endswith(SUFFIXES) and not _EDITOR_LEFTOVER.match(name)
        elif not (self.has_includes and self._included.match_file(path)):
            return False
        elif path.split("/") in self._included_steps:
            wanted = True  # Named outright, whatever its suffix.
        else:
            wanted = name.lower().endswith(INCLUDED_SUFFIXES) and not _EDITOR_LEFTOVER.match(name)
        return wanted and self.reaches_folder(folder) and not self.excludes(path)

    def reaches_folder(self, path: str) -> bool:
        """Whether a file that is memory could lie in or under this folder."""
        if path in ("", MEMORY, RECORDS):
            return True
        if self.excludes(path + "/"):
            return False
        if is_in_records(path):
            return "/." not in path[len(RECORDS) :]
        steps = path.split("/")
        return ".git" not in steps and any(_leads_to(glob, steps) for glob in self._included_steps)

    def out_of_reach(self, paths: Iterable[str]) -> set[str]:
        """Those that only a wildcard leads to, and that git ignores or that are other checkouts."""
        wild = [path for path in paths if not self.is_named(path)]
        ignored = self.ignored.among([*wild, *filter(None, self._named)] if wild else [])
        # All of a folder is ignored with it. One that is named outright is wanted all the same.
        wanted = tuple(f"{named}/" for named in self._named if named in ignored)
        return {
            path
            for path in wild
            if (path in ignored and not path.startswith(wanted)) or has_git(f"{self._root}/{path}")
        }

    def is_named(self, path: str) -> bool:
        if path in (MEMORY, RECORDS, CONFIG) or is_in_records(path):
            return True
        return any(f"{named}/".startswith(f"{path}/") for named in self._named)

    def is_implied(self, path: str) -> bool:
        return self._implied.match_file(path)

    def excludes(self, path: str) -> bool:
        return bool(self._excluded.patterns) and self._excluded.match_file(path)

    def _read_config(self, root: str) -> dict[str, list[str]]:
        file = os.path.realpath(f"{root}/{CONFIG}")
        try:
            if not os.path.exists(file):
                return {}
            if relative_inside(root, file) is None:
                raise Unreadable("it is a link that leads out of the checkout", "copy the file in")
            text, _ = read_text(read_file(file, CONFIG_BYTES)[0])
            self.first_line = text.partition("\n")[0].rstrip()
            config = tomllib.loads(text)
        except Unreadable as unreadable:
            self.problems.append(unreadable.problem)
        except OSError as error:
            self.problems.append(cannot_read(error))
        except (tomllib.TOMLDecodeError, RecursionError) as error:
            line = re.search(r"at line (\d+)", str(error))
            reason = f"it is not valid TOML: {error}"
            self.problems.append(Problem(int(line[1]) if line else None, reason, _GLOB_FORM))
        else:
            return {key: self._globs(key, value, text) for key, value in config.items()}
        return {}

    def _globs(self, key: str, value: object, text: str) -> list[str]:
        line = text.count("\n", 0, max(text.find(key), 0)) + 1
        if key not in ("include", "exclude"):
            reason = f"unknown key {quoted(key)}"
            self.problems.append(Problem(line, reason, "the keys are `include` and `exclude`"))
            return []
        globs = []
        for glob in value if isinstance(value, list) else [value]:
            if fault := _fault_in(glob):
                self.problems.append(Problem(line, f"{key}: {quoted(glob)} {fault}", _GLOB_FORM))
            else:
                globs.append(str(glob))
        return globs


def _fault_in(glob: object) -> str | None:
    if not isinstance(glob, str) or not glob.strip("/. "):
        return "is not a glob"
    if ".." in glob.split("/") or glob.startswith(("/", "~")):
        return "must be a path inside the checkout, relative to its top"
    try:
        GitIgnoreSpec.from_lines([glob, f"/{glob}"])
    except (ValueError, re.error):
        return "is not a valid glob"
    return None


def _leads_to(glob: Sequence[str], folder: Sequence[str]) -> bool:
    for depth, name in enumerate(folder):
        if depth == len(glob) or glob[depth] == "**":
            return all(_is_ordinary(name) or name in glob for name in folder[depth:])
        if name != glob[depth] and not (_is_ordinary(name) and fnmatchcase(name, glob[depth])):
            return False
    return True


def _is_literal(step: str) -> bool:
    return not any(wildcard in step for wildcard in "*?[")


def _is_ordinary(folder_name: str) -> bool:
    return not folder_name.startswith(".") and folder_name not in _FOREIGN_FOLDERS
