"""A seeded repository of 100,000 files and 2,000 records, with branches and worktrees.

Each record cites one function of a module: half by a pinned symbol, as `cairn remember` writes it,
and half by lines and a revision alone.
"""

import os
import random
import re
import shutil
import subprocess
from contextlib import closing
from typing import NamedTuple

from benchmarks.corpus import record_id, render
from benchmarks.meaning import WORDS
from cairnd.memory.writing.anchors import Anchors
from support.project import GIT_ENVIRONMENT, Project

FOLDERS, FILES_PER_FOLDER = 10_000, 10
MODULES, FUNCTIONS, CITED_FUNCTIONS = 500, 12, 4
RECORDS = MODULES * CITED_FUNCTIONS
NOTES = 200
# How each feature branch differs from main.
BRANCH_FILES, BRANCH_FOLDERS, BRANCH_FUNCTIONS, BRANCH_RECORDS = 300, 10, 20, 20

FUNCTION = '''\
def {name}(items, limit={limit}):
    """{words}."""
    total = {number}
    for item in items:
        if item.weight > limit:
            total += item.{field} * {limit}
    return total


'''
FUNCTION_LINES = FUNCTION.count("\n")


class Prose:
    """Real English, because made-up words take the model several times as many tokens."""

    def __init__(self, seed):
        self.rng = random.Random(seed)

    def __call__(self, count):
        starts = (self.rng.randrange(len(WORDS) - 6) for _ in range(count // 6 + 1))
        return " ".join([word for at in starts for word in WORDS[at : at + 6]][:count]).lower()


class Cited(NamedTuple):
    record_id: str
    path: str
    name: str
    # A line that only this function has.
    line: str


def cited_by(record):
    module, function = divmod(record, CITED_FUNCTIONS)
    number = module * FUNCTIONS + function
    return Cited(record_id(record), _module(module), _name(number), f"    total = {number}\n")


def _folder(number):
    return f"packages/p{number // 100}/part{number // 10 % 10}/unit{number % 10}"


def _module(number):
    return f"{_folder(number * FOLDERS // MODULES)}/module_{number}.py"


def _name(number):
    return f"weigh_{number}_items"


def _filler(number):
    return f"{_folder(number // FILES_PER_FOLDER)}/file_{number}.py"


def _record_path(number):
    return f".agent-memory/records/{record_id(number)}.md"


class Monorepo:
    def __init__(self, folder):
        self.project, self._words = Project.create(folder), Prose(1)
        # A new link to a file changes its ctime, which would make git read it again.
        self.project.git("config", "core.trustctime", "false")
        self.project.git("config", "gc.auto", "0")
        self._fillers = [*map(_filler, range(FOLDERS * FILES_PER_FOLDER))]
        self._modules = {_module(n): self._code(n) for n in range(MODULES)}
        retired = {f"packages/retired/old_{n}.py": "old = True\n" for n in range(NOTES)}
        fillers = {path: self._function(-n) for n, path in enumerate(self._fillers, 1)}
        self._commit("main", None, fillers | self._modules | retired | {".gitignore": "build/\n"})
        self.project.git("reset", "--hard")
        self._revision = self.project.git("rev-parse", "HEAD")
        config = {".agent-memory/cairn.toml": 'include = ["**/*.md"]\n'}
        memory = config | self._records(range(RECORDS)) | self._notes()
        self._commit("main", self._revision, memory | dict.fromkeys(retired))
        self.project.git("reset", "--hard")

    def worktree(self, folder, number):
        """On the branch `work-N`, beside which there is `feature-N`."""
        self._branch(number)
        self.project.git("worktree", "add", "--no-checkout", "-b", f"work-{number}", folder)
        tree = Project(folder)
        # Git replaces a file rather than write to it, and agents edit only the modules.
        for path in self._fillers[::FILES_PER_FOLDER]:
            os.makedirs(f"{tree.root}/{os.path.dirname(path)}")
        for path in self._fillers:
            os.link(f"{self.project.root}/{path}", f"{tree.root}/{path}")
        shutil.copy(self.project.path / ".git/index", tree.git("rev-parse", "--git-dir"))
        tree.git("reset", "--hard")
        for part in range(100):
            tree.write(f"build/part{part}/README.md", "Generated.")
        assert not tree.git("status", "--porcelain")
        return tree

    def _branch(self, number):
        """It edits the functions of the first records, which agents leave alone."""
        files = {
            path: self._function(0) for path in self._words.rng.sample(self._fillers, BRANCH_FILES)
        }
        for new in range(BRANCH_FOLDERS):
            files[f"packages/feature{number}/unit{new}/new.py"] = self._function(0)
        for cited in map(cited_by, range(BRANCH_FUNCTIONS)):
            code = files.get(cited.path, self._modules[cited.path])
            files[cited.path] = code.replace(cited.line, "    total = len(items)\n")
        rewritten = self._words.rng.sample(range(BRANCH_FUNCTIONS, RECORDS), BRANCH_RECORDS)
        files |= self._records(rewritten)
        self._commit(f"feature-{number}", "refs/heads/main", files)

    def _function(self, number):
        fields = {"limit": self._words.rng.randrange(1000), "field": f"size_{abs(number)}"}
        name = _name(number) if number >= 0 else f"count_{-number}"
        return FUNCTION.format(name=name, number=number, words=self._words(10), **fields)

    def _code(self, module):
        return "".join(map(self._function, range(module * FUNCTIONS, (module + 1) * FUNCTIONS)))

    def _records(self, numbers):
        records = {}
        with closing(Anchors(self.project.root)) as anchors:
            for number in numbers:
                cited, first = cited_by(number), number % CITED_FUNCTIONS * FUNCTION_LINES + 1
                source = {"reference": f"{cited.path}:{first}-{first + FUNCTION_LINES - 3}"}
                if number % 2:
                    source = anchors.pin(f"{cited.path}::{cited.name}", "source")
                source["revision"] = self._revision
                lines = "".join(f'    {key}: "{value}"\n' for key, value in source.items())
                text = re.sub("    revision: .*\n", "", render(number, self._words, ""))
                records[_record_path(number)] = re.sub("    reference: .*\n", lines, text)
        return records

    def _notes(self):
        """Each mentions two modules, and a file that has been deleted."""
        words, notes = self._words, {}
        for number in range(NOTES):
            one, other = map(_module, words.rng.sample(range(MODULES), 2))
            notes[f"{_folder(number * FOLDERS // NOTES)}/README.md"] = (
                f"# {words(4)}\n\n{words(20)} `{one}`.\n\n{words(20)} `{other}`.\n\n"
                f"{words(10)} `packages/retired/old_{number}.py`.\n"
            )
        return notes

    def _commit(self, branch, parent, files):
        """A file whose text is None is deleted."""
        lines = [f"commit refs/heads/{branch}", "committer A <a@example.invalid> 1767225600 +0000"]
        lines += ["data 6", "Change", *([f"from {parent}"] if parent else [])]
        for path, text in files.items():
            added = text and f"M 644 inline {path}\ndata {len(text.encode())}\n{text}"
            lines.append(added or f"D {path}")
        subprocess.run(
            ["git", "fast-import", "--quiet"],
            input="\n".join([*lines, ""]).encode(),
            cwd=self.project.path,
            env=os.environ | GIT_ENVIRONMENT,
            check=True,
        )
