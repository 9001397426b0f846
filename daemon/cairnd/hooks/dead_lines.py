"""Tells an agent of the dead lines in a checkout's instruction files, with a memory or without.

A checkout has at most one look running and one waiting, which every hook that comes meanwhile
shares. A hook waits briefly for a look, and never for git's history: that is read in the
background, and what it shows is due at a later event.
"""

import hashlib
import logging
import os
from collections import OrderedDict
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import Literal

import anyio
import anyio.to_thread

from cairn_common.decoding import decode
from cairn_common.inodes import is_same_file
from cairn_common.record_view import fate_text
from cairnd.feature.checkouts import find_project
from cairnd.feature.daemon import Daemon
from cairnd.hooks.conversations import Context
from cairnd.hooks.wording import Entry, Message, Statement, name, quoted
from cairnd.memory.evidence.worktree import Worktree
from cairnd.memory.index.reads import Json
from cairnd.memory.layout import MEMORY, checkout_path
from cairnd.memory.notes.agent_files import (
    INSTRUCTION_FILES,
    RULE_FOLDERS,
    agent_of_rule,
    agents_loading,
    follows_imports,
    is_instruction_file,
)
from cairnd.memory.notes.checker import TOO_SLOW, MentionChecker
from cairnd.memory.notes.discovery import adopted_includes
from cairnd.memory.notes.present import Present
from cairnd.memory.notes.relevance import covers
from cairnd.memory.records.front_matter import read_front_matter
from cairnd.memory.records.parse import with_line_feeds
from cairnd.memory.records.pointers import read_globs
from cairnd.memory.records.record import Pointer
from cairnd.memory.watching.finding import find_memory
from cairnd.memory.watching.registry import Registry
from cairnd.rpc.errors import RpcError
from cairnd.storage.connection import Transaction

TOKENS = 250
MOST_CHECKOUTS = 16
LOOK_SECONDS = 0.05
# An edit's result is the moment to tell, so its look gets longer.
EDIT_SECONDS = 0.8
PATIENCE_SECONDS = 900.0
HEADING = "These lines of the project's instructions name something that is not there now:"
ENDING = "Do not rely on them, and mend them where you can."

After = Literal["edit", "reading", "waiting"]

log = logging.getLogger(__name__)


def root_without_memory(path: str) -> str | None:
    """The checkout, if it has an instruction file at its top and no memory."""
    with suppress(RpcError, OSError):
        names = os.listdir(root := find_memory(path))
        has_instructions = any(map(is_instruction_file, names)) or any(
            os.path.exists(f"{root}/{file}") for file in (*INSTRUCTION_FILES, *RULE_FOLDERS)
        )
        return root if has_instructions and MEMORY not in names else None
    return None


class _Lines:
    """What is known of one checkout."""

    def __init__(self, daemon: Daemon, checker: MentionChecker) -> None:
        self.checker = checker
        self.dead: list[Json] = []
        # By path, the names under which each file is loaded.
        self.names: dict[str, set[str]] = {}
        # The globs of the rules with dead lines.
        self._globs: dict[str, list[Pointer]] = {}
        self.has_looked = False
        self._daemon = daemon
        self._next: anyio.Event | None = None
        self._turn = anyio.Lock()
        self._is_tracing = False

    def look(self) -> anyio.Event:
        if self._next is None:
            self._next = anyio.Event()
            self._daemon.tasks.start_soon(self._look, self._next)
        return self._next

    async def _look(self, done: anyio.Event) -> None:
        async with self._turn:
            self._next = None
            lacks_history = await self.update(may_trace=False)
            self.has_looked = True
        done.set()
        if lacks_history and not self._is_tracing:
            self._is_tracing = True
            await self.update(may_trace=True)
            self._is_tracing = False

    async def update(self, *, may_trace: bool) -> bool:
        """Whether git's history has more to say."""
        checker = self.checker

        def check(adopted: list[str]) -> bool:
            files = checker.instructions.find(adopted, is_thorough=False)
            if may_trace:  # Which takes long, so the files are looked at again after it.
                checker.check([*files], PATIENCE_SECONDS)
            dead = checker.check([*files], PATIENCE_SECONDS, may_trace=False)
            notes = {checkout_path(each["path"]) for each in dead.found}
            self._globs = {n: _globs_of(checker.root, n) for n in notes if agent_of_rule(n)}
            self.dead, self.names = dead.found, {note.path: own for note, own in files.items()}
            return TOO_SLOW in dead.limitations

        try:
            adopted = await self._daemon.database.read(partial(adopted_includes, checker.root))
            return await anyio.to_thread.run_sync(check, adopted, abandon_on_cancel=True)
        except Exception as error:
            # An error's text may quote a note, and logs hold no content.
            log.error("checking %s failed with %s", checker.root, type(error).__name__)
            return False

    def is_loaded(self, dead: Json, agent: str | None, paths: Collection[str]) -> bool:
        """By that agent, or by any, when it works on those paths."""
        note = checkout_path(dead["path"])
        for other in self.names.get(note, ()):
            agents = {
                each
                for path in paths
                for each in agents_loading(
                    self.checker.root, other, path, applies=self._applies(other, path)
                )
            }
            if not is_same_file(*(f"{self.checker.root}/{each}" for each in (note, other))):
                agents = {each for each in agents if follows_imports(each, other)}
            if agent in agents or (agent is None and agents):
                return True
        return False

    def _applies(self, rule: str, path: str) -> bool:
        if not (globs := self._globs.get(rule)):
            return bool((agent := agent_of_rule(rule)) and agent.loads_rules_without_globs)
        return any(each.role == "always" or covers(rule, each.target, path) for each in globs)


class DeadLines:
    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon
        self._checkouts: OrderedDict[str, _Lines] = OrderedDict()

    async def for_brief(self, root: str) -> str:
        lines = self._lines(root)
        await lines.update(may_trace=True)
        return _text([dead for dead in lines.dead if lines.is_loaded(dead, None, [""])])

    def prepare(self, root: str) -> None:
        self._lines(root).look()

    async def news(
        self, root: str, agent: str, paths: Sequence[str], context: Context | None, after: After
    ) -> str:
        """Each is told once to a context, or without one, once for the project.

        It is those in the files that the agent loads, and any that its edit has just killed.
        """
        lines = self._lines(root)
        before = {*map(_digest, lines.dead)} if lines.has_looked and after == "edit" else None
        if after != "reading":
            with anyio.move_on_after(EDIT_SECONDS if after == "edit" else LOOK_SECONDS):
                await lines.look().wait()
        due = [
            dead
            for dead in lines.dead
            if lines.is_loaded(dead, agent, paths)
            or (before is not None and not dead["commit"] and _digest(dead) not in before)
        ]
        digests = {*map(_digest, due)}
        if context:
            digests = {each for each in digests if f"{root}\n{each}" not in context.given}
            context.given |= {f"{root}\n{each}": ("", []) for each in digests}
        elif digests:
            project, database = find_project(root), self._daemon.database
            sql = "SELECT digest FROM told_mentions WHERE project = ?"
            digests -= {*await database.read(lambda db: db.column(sql, (project,)))}
            if digests:
                digests = await database.write(partial(_note_told, project, digests))
        return _text([dead for dead in due if _digest(dead) in digests])

    def _lines(self, root: str) -> _Lines:
        watched = self._daemon.service(Registry).checkouts.get(root)
        known = self._checkouts.pop(root, None)
        if known is None or (watched and known.checker is not watched.mentions):
            known = _Lines(self._daemon, watched.mentions if watched else MentionChecker(root))
        self._checkouts[root] = known
        if len(self._checkouts) > MOST_CHECKOUTS:
            self._checkouts.popitem(last=False)
        return known


def _globs_of(root: str, rule: str) -> list[Pointer]:
    text = decode(Present(Worktree(root)).read(rule)).text
    return read_globs(read_front_matter(with_line_feeds(text)).fields)


def _digest(dead: Json) -> str:
    return hashlib.sha256(ascii((dead["path"], dead["mention"])).encode()).hexdigest()[:16]


def _note_told(project: str, digests: set[str], tx: Transaction) -> set[str]:
    """Those that no other hook has taken meanwhile."""
    sql = "INSERT OR IGNORE INTO told_mentions (project, digest) VALUES (?, ?)"
    return {each for each in digests if tx.execute(sql, (project, each)).rowcount}


def _text(dead: list[Json]) -> str:
    message = Message(TOKENS, ENDING)
    entries = [
        Entry(
            "",
            "",
            f"{name(checkout_path(each['path']))}:{each['line']}",
            [Statement(0, quoted(fate_text(each)))],
        )
        for each in sorted(dead, key=lambda each: each["commit"] is not None)
    ]
    message.add_entries(HEADING, entries, "({} more: `cairn check`)")
    return message.text() if message.entries else ""
